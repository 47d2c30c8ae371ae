"""The remaining small objects that hooks hand over."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard._types.errors import ConfigError
from pegboard._types.messages import Message
from pegboard._types.text import suggest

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
    at_once: bool = False
    """At the REPL it does not wait for a running turn to end. It must not start one."""

    @staticmethod
    def parse(line: str) -> tuple[str, str] | None:
        """The name and the argument. A path, such as /etc/hosts, begins a message instead."""
        found = re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)
        return (found[1], found[2] or "") if found else None

    @staticmethod
    def find(commands: "Mapping[str, Command]", name: str) -> "Command":
        """The command with this name. Raises `ConfigError`, with a hint, if there is none.

        One named `family:` stands for each `family:NAME` that is not listed yet, and gets NAME as
        the first word of its argument. A family may be left out where only one has such a member.
        """
        if name in commands:
            return commands[name]
        family, colon, member = name.partition(":")
        if stand_in := commands.get(family + colon):
            return replace(stand_in, run=lambda argument: stand_in.run(f"{member} {argument}"))
        namesakes = [known for known in commands if known.endswith(f":{name}")]
        if len(namesakes) == 1:
            return commands[namesakes[0]]
        choices = [f"/{known}" for known in namesakes or commands]
        hint = f" Choose from: {', '.join(choices)}." if namesakes else suggest(f"/{name}", choices)
        raise ConfigError(f"There is no command /{name}.{hint}")

    async def invoke(self, argument: str) -> str:
        """Run it, whether or not it is async."""
        outcome = self.run(argument)
        return (await outcome if isinstance(outcome, Awaitable) else outcome) or ""


@dataclass(frozen=True)
class Flag:
    """A command-line option that sets a dotted config key; to true, if it has no `metavar`.

    With `folder`, the run moves to the folder which that returns, and `key` may be empty.

    With `divert`, that runs in place of the command, and returns the exit status. It gets the
    flag's value, the other arguments as they were typed, and whether those ask for the REPL.
    """

    name: str
    key: str
    help: str
    metavar: str | None = None
    folder: "Callable[[api.Board], Path] | None" = None
    divert: "Callable[[api.Board, str, Sequence[str], bool], Awaitable[int]] | None" = None


@dataclass(frozen=True)
class FileSummary:
    """What one file of a project holds for a plugin. Each item is a short phrase for the user."""

    does: Sequence[str] = ()
    """As it would follow the file's name: "starts the server docs"."""
    guards: Sequence[str] = ()
    """What holds the agent back only while the file is trusted: "the hook check.sh"."""
    denials: Sequence[str] = ()
    """Its denials and asks that the plugin obeys even without trust."""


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
    """False for what is only text for the model, and is read untrusted."""
    summarize: Callable[[bytes], FileSummary] | None = None
    """Says what a file's untrusted bytes would do. Without it, or if it raises, `meaning` does."""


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
