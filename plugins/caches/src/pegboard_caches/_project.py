"""What is kept for one project, in `caches-1/NAME/` of the cache folder.

`layers/` has the changes to the user's own folders, and `substitutes/` the folders that commands
were sent to instead. `project` names the project, and is locked by each session that uses it.
"""

import hashlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pegboard import Board

FOLDER = "caches-1"
TRASH = ".trash-"


@dataclass(frozen=True)
class ProjectCache:
    folder: Path
    project: Path

    @staticmethod
    def of(board: Board) -> "ProjectCache":
        return ProjectCache(board.folders.cache / FOLDER / _name(board.project), board.project)

    @staticmethod
    def all(board: Board) -> list["ProjectCache"]:
        """The longest unused first."""
        found = []
        for record in (board.folders.cache / FOLDER).glob("[!.]*/project"):
            with suppress(OSError):
                project = Path(os.fsdecode(record.read_bytes()))
                found.append((record.stat().st_mtime, ProjectCache(record.parent, project)))
        return [cache for _, cache in sorted(found, key=lambda each: each[0])]

    @property
    def substitutes(self) -> Path:
        return self.folder / "substitutes"

    def layer_for(self, place: Path) -> Path:
        return self.folder / "layers" / _name(place)

    def substitute_for(self, place: Path) -> Path:
        return self.substitutes / _name(place)

    def programs(self) -> set[str]:
        """What commands have installed as if for the whole computer, such as by `cargo install`."""
        globs = (
            "layers/bin-*/upper/*",
            "layers/*/upper/bin/*",
            "substitutes/bin-*/*",
            "substitutes/*/bin/*",
        )
        # A `bin` that is a link leads to the user's own programs.
        found = (path for glob in globs for path in self.folder.glob(glob))
        return {path.name for path in found if not path.parent.is_symlink()}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps it from being cleared."""
        record = self.folder / "project"
        while True:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self.substitutes.mkdir(exist_ok=True)
            with record.open("ab", buffering=0) as file:
                _lock(file, shared=True)
                if not (
                    record.exists() and os.path.samestat(record.stat(), os.stat(file.fileno()))
                ):
                    continue  # It was cleared while we waited for the lock.
                record.write_bytes(os.fsencode(self.project))
                yield
                return

    def discard(self) -> bool:
        """Move it to the trash, unless a session is using it."""
        try:
            with (self.folder / "project").open("rb") as file:
                _lock(file, shared=False)
                self.folder.rename(self.folder.with_name(f"{TRASH}{os.urandom(6).hex()}"))
        except FileNotFoundError:
            return True
        except OSError:
            return False
        return True

    def parts(self) -> dict[str, int]:
        """The bytes on disk for each store that has any."""
        sizes: dict[str, int] = {}
        for folder in (*self.folder.glob("layers/*/upper"), *self.folder.glob("substitutes/*")):
            name = (folder.parent if folder.name == "upper" else folder).name.rpartition("-")[0]
            sizes[name] = sizes.get(name, 0) + _size(folder)
        return {name: size for name, size in sizes.items() if size}


def empty_trash(board: Board) -> None:
    for folder in (board.folders.cache / FOLDER).glob(f"{TRASH}*"):
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):  # Go makes its folders read-only, and so does an overlay.
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def _name(path: Path) -> str:
    readable = re.sub(r"[^\w.]+", "_", path.name, flags=re.ASCII).strip(".")[:40]
    return f"{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:10]}"


def _size(folder: Path) -> int:
    total, seen = 0, set()
    for parent, _, names in os.walk(folder) if not folder.is_symlink() else ():
        for name in names:
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                if status.st_nlink == 1 or status.st_ino not in seen:
                    total += (
                        getattr(status, "st_blocks", 0) * 512
                        if os.name == "posix"
                        else status.st_size
                    )
                if status.st_nlink > 1:
                    seen.add(status.st_ino)
    return total


def _lock(file: IO[bytes], *, shared: bool) -> None:
    if sys.platform != "win32":  # Windows refuses to rename a folder with an open file.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
