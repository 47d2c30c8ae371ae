"""A project's folder in the store, and who is using it.

undo/NAME/history.db    see `history`
undo/NAME/DIGEST.copy   a copy that is too large for the database
undo/NAME/HOLDER.part   one that is being made
undo/NAME/HOLDER.lock   locked for as long as that holder lives

A holder is one session in one process. Cleaning spares the copies and spans that live ones hold.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pegboard_undo._store.history import History

FIRST_FORMAT = "undo.db"
"""One database for all projects, beside the store. It is read, and cleaned like a project's."""


class Project:
    """Each has a database of its own, so that a session can keep no other project waiting."""

    def __init__(self, folder: Path, database: Path | None = None, wait: float = 10) -> None:
        self.folder = folder
        self.history = History(database or folder / "history.db", wait)

    def lock(self, holder: str) -> FileLock:
        return FileLock(self.folder / f"{holder}.lock", timeout=0, mode=0o600, thread_local=False)

    def live_holders(self) -> set[str]:
        """What dead ones left in the folder is removed on the way."""
        live = set()
        for holder in (path.stem for path in self.folder.glob("*.lock")):
            try:
                with self.lock(holder):
                    for suffix in (".part", ".lock"):
                        with suppress(OSError):
                            (self.folder / f"{holder}{suffix}").unlink()
            except Timeout:
                live.add(holder)
        return live

    def large_copy(self, digest: str) -> Path:
        return self.folder / f"{digest}.copy"


def project_for(data: Path, cwd: str) -> Project:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(cwd))[:40]
    return Project(data / "undo" / f"{name}-{hashlib.sha256(os.fsencode(cwd)).hexdigest()[:12]}")


def first_format(data: Path, wait: float = 10) -> Project | None:
    path = data / FIRST_FORMAT
    return Project(data / "undo" / "format-1", path, wait) if path.exists() else None


def bytes_used(data: Path) -> int:
    total = 0
    for path in (*data.glob("undo/*/*"), *data.glob(f"{FIRST_FORMAT}*")):
        with suppress(OSError):
            total += path.stat().st_size
    return total
