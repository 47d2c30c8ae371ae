"""What this plugin keeps for one session."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pegboard import Board, Notice
from pegboard_guards import PathDenial


@dataclass
class State:
    board: Board | None = None
    """The one that the limits were set from. A change of agent gives the session another."""
    unreadable: list[PathDenial] = field(default_factory=list)
    unwritable: list[PathDenial] = field(default_factory=list)
    revealed: list[Path] = field(default_factory=list)
    """The .env files that the user has revealed for the session."""
    fixtures: list[Path] = field(default_factory=list)
    """The .env files that needed no hiding when they were last looked at."""
    added: dict[str, set[Any]] = field(default_factory=dict)
    """For each field of the sandbox's policy, what must be taken out when the config changes."""
    gaps_told: set[Notice] = field(default_factory=set)
    news: list[str] = field(default_factory=list)
    """What the model is told with its next result."""
    for_next_request: list[str] = field(default_factory=list)
    """What it is told in a note, as it is about a call that the model did not make."""

    def denies_reading(self, path: Path) -> bool:
        return any(rule.glob.matches(path) for rule in self.unreadable)

    def take_news(self) -> str:
        text = "\n".join(self.news)
        self.news.clear()
        return text
