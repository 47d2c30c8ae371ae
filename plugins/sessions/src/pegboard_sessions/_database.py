"""The SQLite file: its schema and its locks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard import Database, SessionBusy

if TYPE_CHECKING:
    from sqlite3 import Connection

WAIT_SECONDS = 10.0

MIGRATIONS = [
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, cwd BLOB NOT NULL, parent TEXT, subagent INTEGER NOT NULL,
            created REAL NOT NULL, updated REAL NOT NULL, archived INTEGER NOT NULL DEFAULT 0,
            title TEXT NOT NULL DEFAULT '', opening TEXT NOT NULL DEFAULT '',
            metadata TEXT NOT NULL DEFAULT '{}', cost REAL, priced REAL)""",
        # The key is not `seq`, which a damaged entry and the one written after it may share.
        """CREATE TABLE entries (
            row INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
            type TEXT NOT NULL, words TEXT NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX entries_by_session ON entries (session)",
        """CREATE TABLE drafts (
            session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, text BLOB NOT NULL)""",
    ),
]


class SessionDatabase(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "sessions.db", MIGRATIONS, WAIT_SECONDS)
        self._locks = folder / "locks"

    def open(self) -> Connection:
        import sqlite3

        db = super().open()
        db.row_factory = sqlite3.Row
        return db

    @contextmanager
    def lock(self, id: str) -> Iterator[None]:
        """Hold a session. SQLite's locks work on every system, and end with the process."""
        import sqlite3

        with self.explained():
            self._locks.mkdir(0o700, parents=True, exist_ok=True)
            holder = sqlite3.connect(self._locks / id, timeout=0, check_same_thread=False)
        with closing(holder):
            with self.explained():
                try:
                    holder.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname != "SQLITE_BUSY":
                        raise
                    raise SessionBusy(
                        f"Session {id} is open elsewhere. Close it there, or copy it with: "
                        f"pegboard sessions fork {id}"
                    ) from None
            yield

    def forget_lock(self, id: str) -> None:
        with suppress(OSError):
            (self._locks / id).unlink()
