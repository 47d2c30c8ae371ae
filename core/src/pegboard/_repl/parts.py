"""What a plugin supplies to extend the REPL."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prompt_toolkit.completion import Completer
    from prompt_toolkit.key_binding import KeyBindingsBase


@dataclass(frozen=True, kw_only=True)
class ReplPart:
    """`status` gives a few words for the status line, and is called at every redraw."""

    key_bindings: KeyBindingsBase | None = None
    completer: Completer | None = None
    status: Callable[[], str] | None = None
