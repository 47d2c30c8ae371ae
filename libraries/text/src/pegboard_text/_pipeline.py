"""Telling a pipeline, whose input will end, from a caller that has left standard input open."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def is_in_pipeline() -> bool:
    """False also where that cannot be told."""
    if writers := set(_writers()):
        # A caller that holds the pipe open is waiting for us, whoever else has inherited it.
        return writers.isdisjoint(_lineage())
    if sys.platform == "win32":
        return False
    # There is no /proc, or the writer is another user's, as under sudo. An interactive shell puts
    # a pipeline in the process group of its first command, which is neither we nor our parent.
    with suppress(OSError):
        return os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid()))
    return False


def _writers() -> Iterator[int]:
    """The visible processes that have our standard input open for writing."""
    try:
        pipe = os.readlink("/proc/self/fd/0")
    except OSError:
        return
    if pipe.startswith("socket:"):  # Its other end has a name of its own.
        return
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if any(_writes_to(pipe, pid, fd) for fd in os.listdir(f"/proc/{pid}/fd")):
                yield int(pid)


def _writes_to(pipe: str, pid: str, fd: str) -> bool:
    with suppress(OSError):
        if os.readlink(f"/proc/{pid}/fd/{fd}") == pipe:
            flags = int(_field(f"/proc/{pid}/fdinfo/{fd}", "flags"), 8)
            return bool(flags & (os.O_WRONLY | os.O_RDWR))
    return False


def _lineage() -> Iterator[int]:
    """This process and its ancestors."""
    pid = os.getpid()
    with suppress(OSError):
        while pid:
            yield pid
            pid = int(_field(f"/proc/{pid}/status", "PPid"))


def _field(path: str, name: str) -> bytes:
    found = re.search(rb"(?m)^%b:\s*(\d+)" % name.encode(), Path(path).read_bytes())
    return found[1] if found else b"0"
