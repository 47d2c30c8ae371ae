"""Removing the folders that a killed session could not.

Each session keeps a record of its folders, and holds a lock on it. The system lets go of the lock
when the process dies, and not while it is suspended. A folder without a record is never touched.
"""

import json
import os
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pegboard._types.errors import explain
from pegboard._workspace.temporary import PREFIX

RECORDS = "running-1"
OUTPUT = "output"
SECONDS_TO_LOCK = 3600


class Claim:
    """A running session's record: a line that names its folders, then lines of work to keep."""

    def __init__(self, cache: Path) -> None:
        name = os.urandom(8).hex()
        self.output = cache / OUTPUT / name
        self._path = cache / RECORDS / name
        self._file: BinaryIO | None = None
        self._kept: list[Path] = []

    @contextmanager
    def held(self, temp: Path) -> Iterator[None]:
        with suppress(OSError):  # A full disk, or one without locks, costs only the cleaning.
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._file = self._path.open("xb", buffering=0)
        self._add({"host": socket.gethostname(), "temp": str(temp)})
        try:
            yield
        finally:
            self._release()

    def _release(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
            with suppress(OSError):
                self._path.unlink()

    @contextmanager
    def keep_if_killed(self, folder: Path) -> Iterator[None]:
        self._kept.append(folder)
        self._add(list(map(str, self._kept)), durably=True)
        try:
            yield
        finally:
            self._kept.remove(folder)
            self._add(list(map(str, self._kept)))

    def _add(self, value: object, durably: bool = False) -> None:
        if not self._file:
            return
        try:
            _lock(self._file, wait=True)
            line = json.dumps(value).encode() + b"\n"
            if self._file.write(line) != len(line):
                raise OSError("The disk is full.")
            if durably:
                os.fsync(self._file.fileno())
        except OSError:
            self._release()  # An incomplete record could get work deleted.

    def others(self) -> list[Path]:
        """The records of other sessions, running or dead."""
        with suppress(OSError):
            return [path for path in self._path.parent.iterdir() if path != self._path]
        return []


def sweep(cache: Path, records: list[Path]) -> list[str]:
    """Clean up after those that are dead. Returns what the user should know."""
    news: list[str] = []
    for record in records:
        with suppress(OSError, ValueError, KeyError), record.open("r+b") as file:
            _lock(file, wait=False)
            status = os.fstat(file.fileno())
            # An empty one may be new, and about to be locked.
            is_new = not status.st_size and time.time() - status.st_mtime < SECONDS_TO_LOCK
            if is_new or not status.st_nlink or status.st_uid != os.getuid():
                continue
            if not status.st_size or _clean(cache, record.name, file, news):
                record.unlink()
    return news


def _clean(cache: Path, name: str, record: BinaryIO, news: list[str]) -> bool:
    head, *changes = map(json.loads, record)
    if head["host"] != socket.gethostname():  # On a shared disk, its lock may not show here.
        return False
    temp = Path(head["temp"])
    if temp.name.startswith(PREFIX) and _is_own_folder(temp):
        for folder in map(Path, changes[-1] if changes else ()):
            if not (temp in folder.parents and _is_own_folder(folder)):
                continue
            place = cache / OUTPUT / f"{folder.name}-{name}"
            try:
                _move(folder, place)
            except OSError as error:
                news.append(f"A killed session left unfinished work in {folder}. {explain(error)}")
                return False
            news.append(f"A killed session left unfinished work. It is kept in {place}")
        _remove(temp)
    _remove(cache / OUTPUT / name)
    return True


def _lock(file: BinaryIO, wait: bool) -> None:
    if sys.platform == "win32":
        raise OSError("Windows has no such locks.")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def _is_own_folder(path: Path) -> bool:
    """A command may have put a link in its place, and after a restart anyone may have its name."""
    return path.is_dir() and path.resolve() == path and path.stat().st_uid == os.getuid()


def _move(folder: Path, place: Path) -> None:
    """So that a kill in the middle loses nothing: `place` exists only once it is whole."""
    if place.exists():
        return
    place.parent.mkdir(0o700, parents=True, exist_ok=True)
    try:
        folder.rename(place)
    except OSError:  # They are on different disks.
        draft = place.with_name(f"{place.name}.part")
        _remove(draft)
        shutil.copytree(folder, draft, symlinks=True, copy_function=_copy_if_regular)
        draft.rename(place)


def _copy_if_regular(source: str, target: str) -> None:
    if os.path.isfile(source):
        shutil.copy2(source, target)


def _remove(folder: Path) -> None:
    for parent, inner, _ in os.walk(folder):  # Some tools, such as Go, leave read-only folders.
        for path in (Path(parent, name) for name in inner):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
