"""The SQLite file: its schema, its locks, and what its failures mean."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard import SessionBusy, StoreError

if TYPE_CHECKING:
    from sqlite3 import Connection

WAIT_SECONDS = 10.0

# Schema N is what the first N of these make. Add to the list; never change what is in it.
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

CAUSES = {
    "FULL": "the disk is full",
    "BUSY": "another program has it locked",
    "CORRUPT": "it is damaged. Put back a copy, or move it aside to start afresh",
    "NOTADB": "it is damaged. Put back a copy, or move it aside to start afresh",
    "IOERR": "the disk failed, or is full",
}


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "sessions.db"
        self._locks = folder / "locks"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        import sqlite3

        with self.explained():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Only a new file is opened here: closing one drops this process's locks on it.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            db = sqlite3.connect(self.path, WAIT_SECONDS, check_same_thread=False)
        with closing(db):
            with self.explained():
                db.row_factory = sqlite3.Row
                if self._version(db) < len(MIGRATIONS):
                    self._migrate(db)
                # A commit then outlives the process without waiting for the disk.
                db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            yield db

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connect() as db, self.explained(), db:
            yield db

    @contextmanager
    def explained(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "_").split("_")[1]
            raise self._failure(CAUSES.get(kind, str(error))) from error
        except OSError as error:
            raise self._failure(str(error.strerror)) from error

    @contextmanager
    def lock(self, id: str) -> Iterator[None]:
        """Hold a session. SQLite's locks work on every system, and end with the process."""
        import sqlite3

        with self.explained():
            self._locks.mkdir(0o700, parents=True, exist_ok=True)
            holder = sqlite3.connect(self._locks / id, 0, check_same_thread=False)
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

    def _version(self, db: Connection) -> int:
        query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = db.execute(query).fetchone()
        if version > len(MIGRATIONS):
            raise self._failure(f"a newer Pegboard wrote it (schema {version}). Upgrade to use it")
        if tables and version < 1:
            raise self._failure("another program made it")
        return int(version)

    def _migrate(self, db: Connection) -> None:
        import sqlite3

        # This one statement does not wait for others who are starting at the same moment.
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        with db:
            db.execute("BEGIN IMMEDIATE")
            for migration in MIGRATIONS[self._version(db) :]:
                for statement in migration:
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _failure(self, cause: str) -> StoreError:
        return StoreError(f"Cannot use {self.path}: {cause}.")
