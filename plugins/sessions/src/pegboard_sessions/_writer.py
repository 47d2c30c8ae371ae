"""Writing to the database from the event loop, without waiting there for another writer.

Each write is tried at once, which is all that it usually takes. While the database is locked,
writes queue up and a timer tries them again, as SQLite itself would between sleeps. So waiting
takes no thread, however many sessions wait.
"""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pegboard import StoreError
from pegboard_sessions._database import SessionDatabase, is_locked

if TYPE_CHECKING:
    from sqlite3 import Connection

Statement = tuple[str, tuple[object, ...]]

FIRST_PAUSE, LONGEST_PAUSE = 0.001, 0.1
QUIET_SECONDS = 1.0
"""How long a lock may last before the user is told. Other sessions take it for milliseconds."""


class Writer:
    """Takes over a connection. Any thread may use it."""

    def __init__(self, database: SessionDatabase, db: Connection) -> None:
        self.warn: Callable[[str], None] = lambda _: None
        self._database, self._db = database, db
        self._backlog: list[Statement] = []
        self._using = threading.Lock()
        self._retrying: asyncio.Task[None] | None = None
        self._failure_reported = False
        db.isolation_level = "IMMEDIATE"
        db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 0")

    def write(self, *statements: Statement) -> None:
        """Save these together, after all earlier ones. If this raises, they are not kept."""
        if self._try(statements):
            return
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # There is no loop to hold up, and none to try again later.
            self._flush_or_withdraw(statements)
        else:
            if not self._retrying or self._retrying.done():
                self._retrying = loop.create_task(self._retry())

    async def wait_until_saved(self) -> None:
        for pause in self._attempts():
            await asyncio.sleep(pause)

    def flush(self) -> None:
        """`wait_until_saved`, for a caller that may block."""
        for pause in self._attempts():
            time.sleep(pause)

    def close(self) -> None:
        if self._retrying:
            self._retrying.cancel()
        if not self._failure_reported:
            self.flush()
            return
        with suppress(StoreError):  # One more try, in case the lock has just gone.
            self._try()

    def _flush_or_withdraw(self, statements: Sequence[Statement]) -> None:
        try:
            self.flush()
        except StoreError:
            with self._using:
                withdrawn = set(map(id, statements))
                self._backlog = [each for each in self._backlog if id(each) not in withdrawn]
            raise

    def _attempts(self) -> Iterator[float]:
        """Save the backlog, yielding the pause to make after each try that finds a lock."""
        deadline, pause = time.monotonic() + self._database.wait, FIRST_PAUSE
        try:
            while self._backlog and not self._try():
                if time.monotonic() > deadline:
                    raise self._database.locked()
                yield pause
                pause = min(2 * pause, LONGEST_PAUSE)
        except StoreError:
            self._failure_reported = True
            raise

    async def _retry(self) -> None:
        """Go on for as long as it takes, even after a turn has failed for waiting too long."""
        text = (
            f"{self._database.path} is locked by another program. Saving goes on when it is free."
        )
        warning = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.warn, text)
        pause = FIRST_PAUSE
        try:
            while self._backlog:
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE))
                with suppress(StoreError):  # `wait_until_saved` meets it too, and raises.
                    self._try()
        finally:
            warning.cancel()

    def _try(self, more: Sequence[Statement] = ()) -> bool:
        """Commit the backlog and `more`. False if the database is locked: they are then queued."""
        with self._using:
            try:
                with self._database.explained(), self._db as db:
                    for query, values in (*self._backlog, *more):
                        db.execute(query, values)
            except StoreError as error:
                if not is_locked(error):
                    raise
                self._backlog += more
                return False
            self._backlog.clear()
            self._failure_reported = False
        self._database.checkpoint_if_due()
        return True
