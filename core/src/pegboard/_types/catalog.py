"""Stored sessions as a front end sees them, without opening one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from pegboard._types.entries import Entry
from pegboard._types.errors import ConfigError, StoreError
from pegboard._types.messages import Json


class SessionBusy(StoreError):
    """The session is open elsewhere, in this process or another."""


class _Unsupported(ConfigError, NotImplementedError):
    def __init__(self, verb: str) -> None:
        super().__init__(
            f"The plugin that stores sessions cannot {verb} them: it has no Catalog that does. "
            "To use another, set services.Store in the config."
        )


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    id: str
    title: str
    cwd: Path
    parent: str | None
    """The session that it was forked from or, if it is a `subagent`, started by."""
    subagent: bool
    archived: bool
    created: float
    updated: float
    metadata: Json
    cost: float | None
    """In US dollars. None if a price is unknown."""


@runtime_checkable
class Catalog(Protocol):
    """The service that finds and manages stored sessions. An unknown id is a `ConfigError`.

    In a subclass, a method that is left out raises an error that says so, which is both a
    `ConfigError` and a `NotImplementedError`. Async code calls these through `call_blocking`.
    """

    def list_sessions(self, cwd: Path | None = None, search: str = "") -> Sequence[SessionInfo]:
        """Those of one folder or of all, latest first, that hold every word of `search`."""
        raise _Unsupported("list")

    def describe_session(self, id: str) -> SessionInfo:
        raise _Unsupported("describe")

    def read_session(self, id: str) -> Sequence[Entry]:
        """The entries of all branches, oldest first. See `path_to`.

        If a `BufferedJournal` of this store has the session open, this waits until it has saved.
        """
        raise _Unsupported("read")

    def update_session(
        self,
        id: str,
        *,
        title: str | None = None,
        metadata: Json | None = None,
        archived: bool | None = None,
    ) -> None:
        """Replace the fields that are given."""
        raise _Unsupported("rename or archive")

    def fork_session(self, id: str, entry_id: str | None = None) -> str:
        """Copy the path up to and including an entry, by default the head. Returns the new id."""
        raise _Unsupported("fork")

    def export_session(self, id: str, format: str) -> str:
        """As `jsonl`, `markdown`, `html` or `otel`. Without it, Pegboard uses `read_session`."""
        raise _Unsupported("export")

    def delete_session(self, id: str) -> None:
        """Its sub-agents' sessions go with it. Raises `SessionBusy` if it is open."""
        raise _Unsupported("delete")
