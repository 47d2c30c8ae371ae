"""What is at a path, as a short string, and reaching a path without following links.

""                  nothing
"file 644 DIGEST"   DIGEST names a copy of the bytes
"file 644 @STAMP"   a file that was not read; STAMP tells it from its other versions
"link 0 DIGEST"     DIGEST names a copy of the link's target
"folder 755"
"unsaved - WHY"     something else, of which there is no copy
"""

import hashlib
import io
import os
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

NOTHING = ""
SPECIAL = "unsaved - it is not a regular file"
UNREADABLE = "unsaved - it could not be read"

# Windows lacks these, and has no descriptors for folders.
NO_LINK = getattr(os, "O_NOFOLLOW", 0)
READ = os.O_RDONLY | NO_LINK | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0) | NO_LINK
DIGEST_LENGTH = 32

Digester = Callable[[BinaryIO, os.stat_result], str]
"""Reads a file or a link's target, perhaps keeps a copy, and returns the digest."""


def kind(state: str) -> str:
    return state.partition(" ")[0]


def mode(state: str) -> int:
    return int(state.split()[1], 8)


def content(state: str) -> str | None:
    """The digest or the stamp."""
    return state.split()[2] if kind(state) in ("file", "link") else None


def is_unread(state: str) -> bool:
    return (content(state) or "").startswith("@")


def digest(state: str) -> str | None:
    return None if is_unread(state) else content(state)


def why_unsaved(state: str) -> str:
    return state.split(" ", 2)[2] if kind(state) == "unsaved" else ""


def summary(state: str) -> str:
    if kind(state) in ("file", "folder"):
        return f"{kind(state)}, mode {mode(state):o}"
    return f"no copy, as {why}" if (why := why_unsaved(state)) else kind(state) or "nothing"


def stamp(status: os.stat_result) -> str:
    """It stays the same when the file is renamed."""
    return f"@{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def unread(status: os.stat_result) -> str:
    """The state of anything but a link, from its status alone."""
    bits = stat.S_IMODE(status.st_mode)
    if stat.S_ISREG(status.st_mode):
        return f"file {bits:o} {stamp(status)}"
    return f"folder {bits:o}" if stat.S_ISDIR(status.st_mode) else SPECIAL


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def only_digest(file: BinaryIO, _: object = None) -> str:
    return hashlib.file_digest(cast(io.BytesIO, file), "sha256").hexdigest()[:DIGEST_LENGTH]


def look(path: str, digester: Digester | None = None) -> str:
    """The state of a path now. Nothing is there if a link leads to it.

    A file is read only if there is a `digester`, and it can be opened.
    """
    try:
        with pinned(path) as (folder, name):
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode):
                target = io.BytesIO(os.fsencode(os.readlink(name, dir_fd=folder)))
                return f"link 0 {(digester or only_digest)(target, status)}"
            if not (digester and stat.S_ISREG(status.st_mode) and _can_read(folder, name)):
                return unread(status)
            with open(os.open(name, READ, dir_fd=folder), "rb") as file:
                status = os.fstat(file.fileno())
                return f"file {stat.S_IMODE(status.st_mode):o} {digester(file, status)}"
    except (FileNotFoundError, NotADirectoryError):
        return NOTHING
    except OSError:
        return UNREADABLE


def _can_read(folder: int | None, name: str) -> bool:
    return os.access(name, os.R_OK, dir_fd=folder)


def is_at(path: str, state: str) -> bool:
    return look(path, None if is_unread(state) else only_digest) == state


def is_open_for_writing(path: str) -> bool:
    """Linux grants no lease to read a file while any process has it open, or mapped, to write."""
    if sys.platform != "linux" or not os.path.isfile(path):
        return False
    import fcntl

    with suppress(OSError), open(os.open(path, READ), "rb", buffering=0) as file:
        # Whoever opens it in this moment has us sent a signal. By default, that one would end us.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
    return False


@contextmanager
def pinned(path: str) -> Iterator[tuple[int | None, str]]:
    """Yield a path's folder and name. Undo is not confined, so no planted link may lead it out."""
    if os.open not in os.supports_dir_fd:
        if os.path.realpath(parent := os.path.dirname(path)) != parent:
            raise NotADirectoryError(path)
        yield None, path
        return
    _, *parts, name = path.split(os.sep)
    folder = os.open(os.sep, _FOLDER)
    try:
        for part in parts:
            folder, outer = os.open(part, _FOLDER, dir_fd=folder), folder
            os.close(outer)
        yield folder, name
    finally:
        os.close(folder)


def set_mode(path: str, bits: int) -> None:
    if os.name != "posix":
        return
    with pinned(path) as (folder, name):
        descriptor = os.open(name, READ, dir_fd=folder)
    try:
        os.fchmod(descriptor, bits)
    finally:
        os.close(descriptor)
