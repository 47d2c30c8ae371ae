"""The SQLite file: its schema, its locks and its checkpoints."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard import Database, SessionBusy, StoreError

if TYPE_CHECKING:
    from sqlite3 import Connection

WAIT_SECONDS = 10.0
MAX_WAL_BYTES = 4 << 20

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


def is_locked(error: StoreError) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


class SessionDatabase(Database):
    thread_safe = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "sessions.db", MIGRATIONS, WAIT_SECONDS)
        self.wait = WAIT_SECONDS
        self._locks = folder / "locks"
        self._wal = folder / "sessions.db-wal"
        self._checkpointing = threading.Lock()

    def open(self) -> Connection:
        import sqlite3

        db = super().open()
        db.row_factory = sqlite3.Row
        return db

    def locked(self) -> StoreError:
        return StoreError(f"Cannot use {self.path}: another program has it locked.")

    def checkpoint_if_due(self) -> None:
        """In a thread, as it waits for the disk. SQLite would do it inside some commit."""
        with suppress(OSError):
            if self._wal.stat().st_size > MAX_WAL_BYTES and not self._checkpointing.locked():
                threading.Thread(target=self._restart_log).start()

    def checkpoint(self) -> None:
        """Move the write-ahead log into the database. If that fails, the log keeps all it has."""
        with self._checkpointing, suppress(StoreError), self.transaction() as db:
            db.execute("PRAGMA busy_timeout = 0")
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # Most of it, beside writers.
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _restart_log(self) -> None:
        self.checkpoint()
        # The first write to an empty log waits for the disk too, so make one that changes nothing.
        with suppress(StoreError), self.transaction() as db:
            db.executescript("PRAGMA busy_timeout = 0; PRAGMA application_id = 0")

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
