"""Sharing out what a session has spent among the things that it was spent on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from pegboard import Charge, Entry, Rewind, Usage, path_to
from pegboard_text import WindowParts

REPLIES = "the model's replies and calls"


def by_cause(entries: Sequence[Entry], worth: Callable[[str, Usage], float]) -> dict[str, float]:
    """A step's input is split by the sizes of what it sent, so a result costs at each later step.

    `worth` gives a model's usage in dollars, or in any other measure.
    """
    spent, window = defaultdict[str, float](float), WindowParts()
    for index, entry in enumerate(entries):
        window.add(entry)
        match entry.data:
            case Rewind():
                window = WindowParts(path_to(entries[: index + 1]))
            case Charge(model, "turn", usage) if parts := window.tokens:
                sent = worth(model, replace(usage, output=0, reasoning=0))
                spent[REPLIES] += worth(model, usage) - sent
                total = parts.total()
                for name, tokens in parts.items():
                    spent[name] += sent * tokens / total
            case Charge(model, purpose, usage, agent=agent):
                is_child = agent or purpose == "task"  # An old log does not name the agent.
                spent[f"sub-agent {agent}".strip() if is_child else purpose] += worth(model, usage)
    return spent
