"""What is at a path, as a short string, and reaching a path without following links.

""                  nothing
"file 644 DIGEST"   DIGEST names a copy of the bytes
"link 0 DIGEST"     the same, for a link's target
"folder 755"
"unsaved STAMP WHY" something of which there is no copy
"""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTHING = ""
UNWATCHED = "unsaved - it is not watched"

# Windows lacks these, and has no descriptors for folders.
NO_LINK = getattr(os, "O_NOFOLLOW", 0)
READ = os.O_RDONLY | NO_LINK | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0) | NO_LINK

Keep = Callable[[bytes], str]
"""Stores a copy, and returns its digest."""


def kind(state: str) -> str:
    return state.partition(" ")[0]


def mode(state: str) -> int:
    return int(state.split()[1], 8)


def digest(state: str) -> str | None:
    return state.split()[2] if kind(state) in ("file", "link") else None


def why_unsaved(state: str) -> str:
    return state.split(" ", 2)[2] if kind(state) == "unsaved" else ""


def stamp(status: os.stat_result) -> str:
    """Any change to a file changes its ctime, which no program can set."""
    return f"{status.st_ctime_ns}:{status.st_size}:{status.st_ino}"


def is_fresh(status: os.stat_result) -> bool:
    """Whether another change could still fall in the same tick of the file system's clock."""
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return abs(time.time_ns() - status.st_ctime_ns) < tick


def folder_state(status: os.stat_result) -> str:
    return f"folder {stat.S_IMODE(status.st_mode):o}"


def unsaved(status: os.stat_result, why: str) -> str:
    return f"unsaved {stamp(status)} {why}"


def look(path: str, keep: Keep, max_bytes: int) -> str:
    """The state of a path now, with a copy kept of it. Nothing is there if a link leads to it."""
    try:
        with pinned(path) as (folder, name):
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                return folder_state(status)
            if stat.S_ISLNK(status.st_mode):
                return f"link 0 {keep(os.fsencode(os.readlink(name, dir_fd=folder)))}"
            if not stat.S_ISREG(status.st_mode):
                return "unsaved - it is not a regular file"
            if status.st_size > max_bytes:
                return unsaved(status, "it is larger than max_file_mb")
            with open(os.open(name, READ, dir_fd=folder), "rb", buffering=0) as file:
                data = file.read(status.st_size + 1) or b""
            if len(data) != status.st_size:
                return unsaved(status, "it changed as it was read")
    except (FileNotFoundError, NotADirectoryError):
        return NOTHING
    except OSError:
        return "unsaved - it could not be read"
    return f"file {stat.S_IMODE(status.st_mode):o} {keep(data)}"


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
