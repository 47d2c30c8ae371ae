"""A SQLite file that several processes share: its set-up, its version, and its failures."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from pegboard._types.errors import StoreError

if TYPE_CHECKING:
    from sqlite3 import Connection

P = ParamSpec("P")
T = TypeVar("T")

CAUSES = {
    "FULL": "the disk is full",
    "BUSY": "another program has it locked",
    "CORRUPT": "it is damaged. Put back a copy, or move it aside to start afresh",
    "NOTADB": "it is damaged, or not a database. Put back a copy, or move it aside",
    "IOERR": "the disk failed, or is full",
}


async def call_blocking(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a method that may wait for a disk or a lock, such as one of a `Catalog`.

    If its object has `thread_safe = True`, it runs in a thread and other sessions go on meanwhile.
    Otherwise it is called directly.
    """
    if not getattr(getattr(method, "__self__", None), "thread_safe", False):
        return method(*args, **kwargs)
    from concurrent.futures import ThreadPoolExecutor

    # A thread of its own: a few calls that wait for a lock would fill the loop's shared pool.
    pool = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(pool.submit(partial(method, *args, **kwargs)))
    finally:
        pool.shutdown(wait=False)


class Database:
    """Private to the user, in WAL mode, and made when first opened.

    Schema N is what the first N `migrations` make, each a list of statements. Add to the list;
    never change what is in it. `wait` is how many seconds to wait for another writer.
    """

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]], wait: float = 10) -> None:
        self.path = path
        self._migrations = migrations
        self._wait = wait

    def open(self) -> Connection:
        """A connection to the latest schema, for the caller to close. Raises `StoreError`."""
        import sqlite3

        with self.explained():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Only a new file is opened here: closing one drops this process's locks on it.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            db = sqlite3.connect(self.path, timeout=self._wait, check_same_thread=False)
            try:
                if self._version(db) < len(self._migrations):
                    self._migrate(db)
                # A commit then outlives the process without waiting for the disk.
                db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            except BaseException:
                db.close()
                raise
        return db

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A connection of its own, which commits unless there is an error."""
        with closing(self.open()) as db, self.explained(), db:
            yield db

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of SQLite or of the disk into a `StoreError` that names the cause."""
        import sqlite3

        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "_").split("_")[1]
            raise self._failure(CAUSES.get(kind, str(error))) from error
        except OSError as error:
            raise self._failure(str(error.strerror)) from error

    def _version(self, db: Connection) -> int:
        query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = db.execute(query).fetchone()
        if version > len(self._migrations):
            raise self._failure(f"a newer Pegboard wrote it (schema {version}). Upgrade to use it")
        if tables and version < 1:
            raise self._failure("another program made it")
        return int(version)

    def _migrate(self, db: Connection) -> None:
        import sqlite3

        # Going over to WAL does not wait for others who are starting at the same moment.
        deadline = time.monotonic() + self._wait
        while True:
            try:
                db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        with db:
            db.execute("BEGIN IMMEDIATE")
            for migration in self._migrations[self._version(db) :]:
                for statement in migration:
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _failure(self, cause: str) -> StoreError:
        return StoreError(f"Cannot use {self.path}: {cause}.")
