"""Reading and replacing one file, without following a link that was planted after a check."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pegboard._types.errors import ToolError

MAX_FILE_BYTES = 64 << 20

# Windows lacks the first three, and needs the last.
_NO_LINK = getattr(os, "O_NOFOLLOW", 0)
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0) | _NO_LINK
_BINARY = getattr(os, "O_BINARY", 0)


def read_file(path: Path) -> bytes | None:
    """The bytes at a resolved path, or None if nothing is there."""
    try:
        with _pinned(path) as (folder, name):
            _check_regular(path, os.stat(name, dir_fd=folder))
            # Without O_NONBLOCK, a pipe swapped in just now would hang the agent.
            flags = os.O_RDONLY | _NO_LINK | _NO_WAIT | _BINARY
            with open(os.open(name, flags, dir_fd=folder), "rb") as file:
                _check_regular(path, os.fstat(file.fileno()))
                return file.read()
    except FileNotFoundError:
        return None


def _check_regular(path: Path, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path} is a folder, not a file.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is not a regular file.")
    if status.st_size > MAX_FILE_BYTES:
        raise ToolError(
            f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Use a command on a part of it."
        )


def replace_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file so that a crash leaves the old bytes or the new, making folders as needed.

    An existing file keeps its mode and owner; a new one gets `mode`, less the umask. `path` must
    be free of links. A file with several hard links is written in place, so that they stay one.
    """
    with _pinned(path, create=True) as (folder, name):
        try:
            old = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            old = None
        if old and old.st_nlink > 1:
            with open(os.open(name, os.O_WRONLY | _NO_LINK | _BINARY, dir_fd=folder), "wb") as file:
                file.write(data)
                file.truncate()
            return
        draft = os.path.join(os.path.dirname(name), f".pegboard-{os.urandom(6).hex()}.tmp")
        try:
            with _drafting(folder, draft, 0o600 if old else mode) as file:
                file.write(data)
                file.flush()
                if old and os.name == "posix":
                    with suppress(PermissionError):  # Only root may give a file away.
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


@contextmanager
def _drafting(folder: int | None, name: str, mode: int) -> Iterator[BinaryIO]:
    """A new file. On Linux it gets its name only once whole, so a crash leaves no part of it."""
    unnamed = None
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # Not every file system can do it.
            unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY, mode, dir_fd=folder)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
    with open(unnamed or os.open(name, flags, mode, dir_fd=folder), "wb") as file:
        yield file
        if unnamed:
            os.link(f"/proc/self/fd/{unnamed}", name, dst_dir_fd=folder)


def delete_file(path: Path) -> None:
    with _pinned(path) as (folder, name):
        os.unlink(name, dir_fd=folder)


@contextmanager
def _pinned(path: Path, create: bool = False) -> Iterator[tuple[int | None, str]]:
    """Open the file's folder one step at a time, refusing links, and yield it with the name.

    A background command could otherwise swap a checked folder for a link that leads elsewhere.
    """
    if os.open not in os.supports_dir_fd:
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield None, str(path)
        return
    folder = os.open(path.anchor, _FOLDER)
    try:
        for part in path.parts[1:-1]:
            try:
                inner = os.open(part, _FOLDER, dir_fd=folder)
            except FileNotFoundError:
                if not create:
                    raise
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
                inner = os.open(part, _FOLDER, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder, path.name or "."
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(folder)
