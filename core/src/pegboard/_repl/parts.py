"""What a plugin gets from the REPL, and what it supplies to extend it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from pegboard._types.events import Asker, Listener
from pegboard._types.messages import Message
from pegboard._types.models import Model
from pegboard._types.supplies import Command

if TYPE_CHECKING:
    from prompt_toolkit.application import Application
    from prompt_toolkit.buffer import Buffer
    from prompt_toolkit.completion import Completer
    from prompt_toolkit.key_binding import KeyBindingsBase


@dataclass(frozen=True, kw_only=True)
class ReplPart:
    key_bindings: KeyBindingsBase | None = None
    """Active at the prompt, and not while a question is open."""
    completer: Completer | None = None
    status: Callable[[], str] | None = None
    """A few words for the status line. Called at every redraw."""
    commands: Sequence[Command] = ()
    """Commands that need a terminal. Each takes the place of any other with its name."""
    expand: Callable[[str], str] | None = None
    """Rewrites what was typed, before commands, hooks or the model see it."""


class Repl(Protocol):
    """The running REPL."""

    app: Application[None]
    draft: Buffer

    def say(self, text: str, style: str = "") -> None:
        """Print text, in a rich style such as `dim`. A unified diff is coloured."""

    def submit(self, later: bool = False) -> None:
        """Send the draft. It steers a running turn or, with `later`, waits for that to end."""

    def withdraw(self) -> bool:
        """Move all that waits to be sent back into the draft. False if there was nothing."""

    def switch(self, session_id: str | None) -> None:
        """Leave this session for a stored one, or for a new one."""


class RemoteSession(Protocol):
    """The little that the REPL needs of a session. One that runs elsewhere can offer it too."""

    model: Model
    inbox: list[Message]

    @property
    def busy(self) -> bool: ...

    @property
    def commands(self) -> Mapping[str, Command]: ...

    async def run(self, message: str, /) -> object: ...

    def cancel(self) -> None: ...

    async def use_model(self, name: str | None = None) -> None: ...


Opening = Callable[[Asker | None, Listener], AbstractAsyncContextManager[RemoteSession]]


async def run_remote_repl(opening: Opening) -> int:
    """Run the REPL on a session that is elsewhere, and return the exit status.

    `opening` is given the ways to ask the user and to show an event, and opens a `RemoteSession`.
    """
    from pegboard._repl.repl import run_elsewhere

    return await run_elsewhere(opening)
