"""The services that plugins and front ends need of one another, apart from storage and prices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pegboard._types.effects import Action, Verdict
from pegboard._types.entries import Entry
from pegboard._types.messages import Change

if TYPE_CHECKING:
    import pegboard as api


@runtime_checkable
class Agents(Protocol):
    """The service through which a front end lists agents and chooses one."""

    def list_agents(self, session: api.Session) -> Mapping[str, str]:
        """Each agent's name, with its description."""

    def current_agent(self, session: api.Session) -> str: ...

    def use_agent(self, session: api.Session, name: str) -> None:
        """Its limits hold from the next call. Raises `ConfigError` if it is unknown or faulty."""


@runtime_checkable
class Approver(Protocol):
    """The service that settles what policies want asked. Without one, it is a plain yes or no."""

    async def approve(self, session: api.Session, action: Action, reason: str) -> Verdict:
        """Any verdict but `allow` refuses the action."""


@dataclass(frozen=True)
class Restoration:
    """What was, or would be, done to files. `left` has a line for each thing that was not."""

    changes: tuple[Change, ...] = ()
    left: tuple[str, ...] = ()


@runtime_checkable
class Checkpoints(Protocol):
    """The service that takes changes back. It asks nothing; with `preview` it changes nothing."""

    async def revert(
        self,
        session: api.Session,
        entry_id: str,
        *,
        files: bool = True,
        conversation: bool = True,
        preview: bool = False,
    ) -> Restoration:
        """Return to just before one of the user's messages in `session.log.path()`."""

    async def unrevert(self, session: api.Session, *, preview: bool = False) -> Restoration:
        """Take back the last `revert`."""

    async def session_changes(self, session: api.Session) -> Sequence[Change]:
        """What the session has changed in files, less what was taken back."""


@dataclass(frozen=True)
class ChangedFiles:
    """Absolute paths, by how they differ in the end. A move is a deletion and an addition."""

    added: tuple[str, ...] = ()
    updated: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """Further changes, by commands: the files and folders that git ignores, and its own."""
    gaps: tuple[str, ...] = ()
    """A line for each thing that is not on record."""


@runtime_checkable
class ChangeRecord(Protocol):
    """The service that knows which files really changed, through commands and sub-agents too."""

    async def changed_files(self, session: api.Session, entries: Sequence[Entry]) -> ChangedFiles:
        """What was done in answer to the user's messages among these entries of the log.

        The turn may still be running. Ask about a sub-agent's work through its parent.
        """


@runtime_checkable
class FileIndex(Protocol):
    """The service behind the completion of file names."""

    async def list_files(self, session: api.Session) -> Sequence[str]:
        """The working folder's files, less those ignored, by relative path, up to a limit."""


@runtime_checkable
class Rules(Protocol):
    """Several plugins may supply this, each for some kinds of rule, so ask `board.services`.

    Rules travel as a layer of config, which a sub-agent inherits. Whoever has a rule that no
    service takes must refuse to go on.
    """

    def rule_key(self, kind: str) -> str | None:
        """The dotted config key from which it enforces this kind of rule, or None if it does not.

        A kind is `unwritable_types`, or `allow`, `ask` or `deny` with `.tools`, `.read`, `.write`,
        `.execute` or `.domains`. The value is a list of strings. Read it from each of
        `session.board.layers` for every call: a change of agent changes the layers, and no layer
        may remove another's denial.
        """
