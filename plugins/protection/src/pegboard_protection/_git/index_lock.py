"""Git's own lock on the real index, held while a command has a private copy of that.

Refs are shared and the index is not. So if the user and the command both committed, the later
commit would take back the earlier. With the lock, the user's git refuses, as during a commit hook.
"""

from contextlib import suppress
from pathlib import Path

NAME = "index.lock"
MARK = b"Pegboard holds this while an approved git command runs: "


def take(folder: Path, holder: Path) -> None:
    """If another program has it, the command goes ahead, and the two indexes are merged."""
    with suppress(OSError), (folder / NAME).open("xb") as file:
        file.write(MARK + bytes(holder))


def release(folder: Path, holder: Path) -> None:
    """The user may have removed it, and their git taken it since."""
    if _start_of(folder / NAME) == MARK + bytes(holder):
        (folder / NAME).unlink(missing_ok=True)


def is_pegboards(lock: Path) -> bool:
    return _start_of(lock).startswith(MARK)


def _start_of(lock: Path) -> bytes:
    with suppress(OSError):
        if lock.is_file():
            with lock.open("rb") as file:
                return file.read(4096)
    return b""
