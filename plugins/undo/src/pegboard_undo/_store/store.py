"""One session's use of the store: keeping copies of files within the cap, and reading them back."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from pegboard import StoreError
from pegboard_undo import _states as states
from pegboard_undo._settings import Settings
from pegboard_undo._store import cleaning, first_format
from pegboard_undo._store.history import History, Span
from pegboard_undo._store.project import bytes_used, project_for

LARGE = 1 << 20
"""Larger copies are files of their own, made with no lock held."""
BATCH_FILES, BATCH_BYTES = 500, 8 << 20
ROW_BYTES = 200
"""About what a copy takes beside its own bytes."""

# How full the store may get for each kind of copy, so that a small edit always finds room.
FOR_SMALL, FOR_LARGE, FOR_OPTIONAL = 1.0, 0.9, 0.75
CLEANED_BY = 0.15
"""This much more is cleaned than is needed, so that cleaning is rare."""

ADD_OR_MEND = """INSERT INTO copies VALUES (?, ?)
    ON CONFLICT (digest) DO UPDATE SET data = excluded.data WHERE data != excluded.data"""


class CannotKeep(Exception):
    def __init__(self, path: str, why: str) -> None:
        self.path, self.why = path, why


class Store:
    def __init__(self, data: Path, cwd: str, session: str, settings: Settings) -> None:
        self._data, self._cwd, self.session = data, cwd, session
        self._project = project_for(data, cwd)
        self._holder = f"{session}.{os.urandom(4).hex()}"
        self._lock = self._project.lock(self._holder)
        self.cap = settings.max_total_mb * 1e6
        self.largest = min(settings.max_file_mb * 1e6, self.cap * FOR_LARGE)
        self._used: float | None = None
        self._cleaned: set[tuple[float, bool]] = set()
        """The cleanings that were tried in vain in this turn."""
        self._held: set[str] = set()
        self._batch: dict[str, bytes] = {}
        self._batch_bytes = 0
        self._new_holds: list[str] = []
        self._stamps: dict[str, str] = {}

    @cached_property
    def history(self) -> History:
        try:
            self._project.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._project.folder.mkdir(0o700, exist_ok=True)
            self._lock.acquire()
        except OSError as error:
            raise StoreError(f"Cannot use {self._project.folder}: {error.strerror}.") from error
        if not self._project.history.path.exists():
            first_format.take_versions(self._data, self._project.history, self._cwd)
        return self._project.history

    def spans(self, session: str, messages: Collection[str]) -> list[Span]:
        first_format.take_spans(self._data, self.history, session, messages)
        return self.history.spans(session, messages)

    def live_sessions(self) -> set[str]:
        """Those that use this project elsewhere."""
        others = self._project.live_holders() - {self._holder}
        return {holder.rpartition(".")[0] for holder in others}

    @contextmanager
    def writing(self) -> Iterator[History]:
        """A transaction, which also saves the copies that have been kept since the last."""
        with self.history.transaction() as db:
            holds = ((self._holder, name) for name in self._new_holds)
            db.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", holds)
            db.executemany(ADD_OR_MEND, self._batch.items())
            db.executemany("REPLACE INTO stamps VALUES (?, ?)", self._stamps.items())
            yield self.history
        self._batch, self._batch_bytes, self._new_holds, self._stamps = {}, 0, [], {}

    def flush(self) -> None:
        if self._batch or self._new_holds or self._stamps:
            with self.writing():
                pass

    def close(self) -> None:
        self._project.history.close()
        if self._lock.is_locked:
            self._lock.release()
            self._project.live_holders()  # This removes the lock's file.

    # Copies

    def keep(self, path: str, optional: bool = False, bulky: bool = False) -> str:
        """The state of a path, with a copy kept of it.

        If there can be none, this raises `CannotKeep`, unless the copy is `optional`.
        No history is dropped to make room for a `bulky` one that is optional.
        """
        try:
            state = states.look(path, partial(self._keep, path, optional, bulky))
        except CannotKeep:
            if not optional:
                raise
            return states.look(path)
        if not optional and (states.is_unread(state) or state == states.UNREADABLE):
            raise CannotKeep(path, "it cannot be read")
        if len(self._batch) >= BATCH_FILES or self._batch_bytes >= BATCH_BYTES:
            self.flush()
        return state

    def keep_bytes(self, data: bytes) -> str | None:
        """Keep what is in no file yet. Returns its digest, or None if there is no room."""
        digest = _digest(data)
        if not (self._has(digest) or self._take_room(len(data) + ROW_BYTES, FOR_OPTIONAL, False)):
            return None
        self.hold([digest])
        self._batch[digest] = data
        self._batch_bytes += len(data)
        return digest

    def has(self, state: str) -> bool:
        return self._has(states.digest(state))

    def read(self, state: str) -> bytes | None:
        """None if there is no such copy, or it has been damaged."""
        if not (digest := states.digest(state)) or digest in self._batch:
            return self._batch.get(digest or "")
        for (inline,) in self.history.run("SELECT data FROM copies WHERE digest = ?", digest):
            data = inline
            with suppress(OSError):
                data = inline or self._project.large_copy(digest).read_bytes()
            if _digest(data) == digest:
                return bytes(data)
        return None

    def _keep(
        self, path: str, optional: bool, bulky: bool, file: BinaryIO, status: os.stat_result
    ) -> str:
        size = status.st_size
        if size > self.largest and stat.S_ISREG(status.st_mode):
            raise CannotKeep(path, f"it has {size / 1e6:,.3g} MB, over undo's max_file_mb")
        data = file.read(LARGE + 1) if size <= LARGE else None
        digest = states.only_digest(file) if data is None else _digest(data)
        self.hold([digest])
        if data is None:
            self.flush()  # With the hold in place, a copy that is there now will stay.
            is_new = not self._project.large_copy(digest).exists()
        else:
            is_new = not self._has(digest)
        share = FOR_OPTIONAL if optional else FOR_LARGE if size > self.cap / 100 else FOR_SMALL
        if is_new and not self._take_room(size + ROW_BYTES, share, not (optional and bulky)):
            raise CannotKeep(path, "undo's store is at its max_total_mb")
        if data is not None:  # Even if it is not new: it may be cleaned away before it is held.
            self._batch[digest] = data
            self._batch_bytes += len(data)
        elif is_new:
            digest = self._keep_large(path, file)
        self._stamps[states.stamp(status)] = digest
        return digest

    def _has(self, digest: str | None) -> bool:
        query = "SELECT 1 FROM copies WHERE digest = ?"
        return digest in self._batch or bool(self.history.run(query, digest))

    def _keep_large(self, path: str, file: BinaryIO) -> str:
        part = self._project.folder / f"{self._holder}.part"
        try:
            with open(part, "w+b", opener=partial(os.open, mode=0o600)) as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                digest = states.only_digest(copy)  # The file may have changed since it was read.
            self.hold([digest])
            with self.writing() as history:
                history.run("REPLACE INTO copies VALUES (?, x'')", digest)
                part.replace(self._project.large_copy(digest))
        except OSError as error:
            part.unlink(missing_ok=True)
            raise CannotKeep(path, f"its copy failed ({error.strerror})") from error
        return digest

    # Room

    def hold(self, names: Collection[str]) -> None:
        """From the next write on, no cleaning drops these copies or spans."""
        self._new_holds += (name for name in names if name not in self._held)
        self._held.update(names)

    def hold_only(self, names: set[str]) -> None:
        """A new turn makes its first change, so the one before it is history like any other."""
        with self.writing() as history:
            for name in self._held - names:
                history.run("DELETE FROM holds WHERE holder = ? AND name = ?", self._holder, name)
        self._held &= names
        self._used = None
        self._cleaned.clear()

    def keep_to_cap(self) -> None:
        if self._lock.is_locked and bytes_used(self._data) > self.cap:
            self.flush()
            self._used = self._clean(FOR_SMALL, 0, True)

    def _take_room(self, size: int, share: float, drop_history: bool) -> bool:
        if self._used is None or size > LARGE:  # Other sessions fill it too.
            self._used = bytes_used(self._data) + self._batch_bytes
        most = self.cap * share
        if size <= most < self._used + size and (share, drop_history) not in self._cleaned:
            self.flush()
            self._used = self._clean(share, size, drop_history)
            if self._used + size > most:
                self._cleaned.add((share, drop_history))
        if fits := self._used + size <= most:
            self._used += size
        return fits

    def _clean(self, share: float, size: int, drop_history: bool) -> int:
        most = self.cap * (share - CLEANED_BY) - size
        return cleaning.make_room(self._data, self._project, most, drop_history)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[: states.DIGEST_LENGTH]
