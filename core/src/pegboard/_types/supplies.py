"""The remaining small objects that hooks hand over."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard._types.messages import Message

if TYPE_CHECKING:
    import pegboard as api


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gets what follows the name, and returns plain text to show."""

    name: str
    help: str
    run: Callable[[str], str | Awaitable[str | None] | None]
    prefix: str = ""
    """A sign that stands for the name at the REPL, as in `!ls` for `/shell ls`."""

    @staticmethod
    def parse(line: str) -> tuple[str, str] | None:
        """The name and the argument. A path, such as /etc/hosts, begins a message instead."""
        found = re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)
        return (found[1], found[2] or "") if found else None

    async def invoke(self, argument: str) -> str:
        """Run it, whether or not it is async."""
        outcome = self.run(argument)
        return (await outcome if isinstance(outcome, Awaitable) else outcome) or ""


@dataclass(frozen=True)
class Flag:
    """A command-line option that sets a dotted config key; to true, if it has no `metavar`.

    With `folder`, the run moves to the folder which that returns, and `key` may be empty.
    """

    name: str
    key: str
    help: str
    metavar: str | None = None
    folder: "Callable[[api.Board], Path] | None" = None


@dataclass(frozen=True)
class ProjectFile:
    """A file or folder in which a project keeps settings for a plugin."""

    path: str
    """From the project's root, with `/` between the names and at the end of a folder's."""
    meaning: str
    """What it can do, for the user who is asked to trust it: "adds a slash command"."""
    order: int = 50
    """That question lists the lowest first. Give a low one to what can do much."""
    needs_trust: bool = True
    """False for a part of `.pegboard` that is only text for the model, and is read untrusted."""


@dataclass(frozen=True)
class CompactionJob:
    """A history to shorten toward `target` tokens. `focus` is what the user wants kept.

    Pinned notes are not among the messages: they are put back afterwards.
    """

    messages: Sequence[Message]
    target: int
    focus: str = ""


@dataclass(frozen=True)
class Compactor:
    """`compact` returns a shorter history or None. Compactors run by `order`, lowest first."""

    name: str
    compact: Callable[[CompactionJob], Awaitable[Sequence[Message] | None]]
    order: int = 50


@dataclass(frozen=True)
class Stop:
    """A plugin's wish to end the turn, or to refuse a message. The user is shown the reason."""

    reason: str


@dataclass(frozen=True)
class Finding:
    """A line of `pegboard doctor`. `advice` says how to mend one that is not `ok`."""

    name: str
    ok: bool
    detail: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Checkup:
    """A section of `pegboard doctor`. `run` may be async."""

    name: str
    run: Callable[[], Sequence[Finding] | Awaitable[Sequence[Finding]]]
