"""A pack's copy outlasts its update or removal for as long as a running Pegboard uses it."""

import os
import shutil
import sys
import weakref
from contextlib import suppress
from pathlib import Path

from pegboard import Board
from pegboard_installer._records import PACKS, read_records


def hold(copy: Path, owner: object) -> None:
    """Keep it until `owner` is collected, or the process ends."""
    if sys.platform == "win32":
        return
    import fcntl

    with suppress(OSError):  # Some file systems have no locks.
        weakref.finalize(owner, os.close, descriptor := os.open(copy, os.O_RDONLY))
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def sweep(board: Board) -> None:
    """Delete each copy that is neither on the list nor held."""
    listed = {each.files(board) for each in read_records(board).values()}
    for copy in list((board.folders.data / PACKS).glob("*/*")):
        if copy not in listed and not _is_held(copy):
            shutil.rmtree(copy, ignore_errors=True)
            with suppress(OSError):  # Another pack may have the same files.
                copy.parent.rmdir()


def _is_held(copy: Path) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(copy, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
