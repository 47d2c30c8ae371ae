"""What a plugin gets from the REPL, and what it supplies to extend it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from pegboard._agent.sharing import RemoteSession
from pegboard._types.events import Asker, Listener
from pegboard._types.supplies import Command

if TYPE_CHECKING:
    from prompt_toolkit.application import Application
    from prompt_toolkit.buffer import Buffer
    from prompt_toolkit.completion import Completer
    from prompt_toolkit.key_binding import KeyBindingsBase


@dataclass(frozen=True)
class Styled:
    """Text with a style: any of bold, dim, italic, underline and reverse, and a colour.

    The colours are the terminal's own red, green, yellow, blue, magenta and cyan.
    """

    text: str
    style: str = ""


@dataclass(frozen=True, kw_only=True)
class ReplPart:
    key_bindings: KeyBindingsBase | None = None
    """Active at the prompt, and not while a question is open."""
    completer: Completer | None = None
    status: Callable[[], str | Styled | Sequence[str | Styled]] | None = None
    """An item of a few words for the status line, or several. Called at every redraw."""
    commands: Sequence[Command] = ()
    """Commands that need a terminal. Each takes the place of any other with its name."""
    expand: Callable[[str], str] | None = None
    """Rewrites what was typed, before commands, hooks or the model see it."""
    widget: Callable[[], str | Styled | Sequence[str | Styled]] | None = None
    """Text to keep above the prompt, a line for each item. Called at every redraw.

    Every event and key redraws. For any other change, call `repl.app.invalidate()`.
    """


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


Opening = Callable[[Asker | None, Listener], AbstractAsyncContextManager[RemoteSession]]
