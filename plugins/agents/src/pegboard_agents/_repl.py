"""The agent's name in the status line, Shift-Tab, and the completion of @agents."""

import re
from collections.abc import Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_completions
from prompt_toolkit.key_binding import KeyBindings

from pegboard import (
    Command,
    JoinedSession,
    PegboardError,
    RemoteSession,
    Repl,
    ReplPart,
    Session,
    printable,
)
from pegboard_agents._active import Active

_TYPED = re.compile(r"(?:(?<!\S)(@)|\A/agent +)([\w-]*)\Z")


class Names(Completer):
    def __init__(self, active: Active) -> None:
        self._active = active

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        if typed := _TYPED.search(document.text_before_cursor[-80:]):
            at = typed[1] or ""
            for name, agent in self._active.agents.items():
                if name.startswith(typed[2]) and not agent.fault:
                    about = printable(agent.description)
                    yield Completion(at + name, -len(at + typed[2]), name, about)


def part(session: Session) -> ReplPart:
    active, keys = session.state(Active), KeyBindings()

    @keys.add("s-tab", filter=~has_completions)
    def cycle(event: object) -> None:
        try:
            active.use("plan" if active.agent.name == "build" else "build")
        except PegboardError as error:
            session.warn(str(error))

    return ReplPart(key_bindings=keys, completer=Names(active), status=lambda: active.agent.name)


def remote_part(remote: RemoteSession, repl: Repl) -> ReplPart:
    """Shift-Tab where the session runs elsewhere. Its status there names the agent."""
    keys = KeyBindings()
    if isinstance(joined := remote, JoinedSession):

        @keys.add("s-tab", filter=~has_completions)
        async def cycle(event: object) -> None:
            other = "build" if "plan" in joined.status else "plan"
            if joined.status:
                await Command.find(joined.commands, "agent").invoke(other)
            else:  # Nobody has it open. A typed command opens it here.
                draft, repl.draft.text = repl.draft.document, f"/agent {other}"
                repl.submit()
                repl.draft.document = draft

    return ReplPart(key_bindings=keys)
