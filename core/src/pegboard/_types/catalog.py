"""Stored sessions as a front end sees them, without opening one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from pegboard._types.entries import Entry
from pegboard._types.errors import StoreError
from pegboard._types.messages import Json


class SessionBusy(StoreError):
    """The session is open elsewhere, in this process or another."""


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
    """The service that finds and manages stored sessions. An unknown id is a `ConfigError`."""

    def list_sessions(self, cwd: Path | None = None, search: str = "") -> Sequence[SessionInfo]:
        """Those of one folder or of all, latest first, that hold every word of `search`."""

    def describe_session(self, id: str) -> SessionInfo: ...

    def read_session(self, id: str) -> Sequence[Entry]:
        """The entries of all branches, oldest first. See `path_to`."""

    def update_session(
        self,
        id: str,
        *,
        title: str | None = None,
        metadata: Json | None = None,
        archived: bool | None = None,
    ) -> None:
        """Replace the fields that are given."""

    def fork_session(self, id: str, entry_id: str | None = None) -> str:
        """Copy the path up to and including an entry, by default the head. Returns the new id."""

    def export_session(self, id: str, format: str) -> str:
        """As `jsonl`, `markdown`, `html` or `otel`."""

    def delete_session(self, id: str) -> None:
        """Its sub-agents' sessions go with it. Raises `SessionBusy` if it is open."""
