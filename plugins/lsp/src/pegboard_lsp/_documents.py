"""Files as a server sees them, and the errors in them."""

import asyncio
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pegboard import Json, Session, ToolError

MAX_BYTES = 2 << 20
MAX_SURVEYED = 50_000
UNSURVEYED = ("node_modules", "target", "venv", "__pycache__")

Stamp = tuple[int, int, int]


class Problem(NamedTuple):
    """An error. Lines and columns count from 1."""

    line: int
    column: int
    message: str


@dataclass
class Document:
    """A file that is open in a server."""

    text: str
    version: int
    stamp: Stamp | None = None
    """The file on disk when it last held this text."""
    pushed: list[Problem] = field(default_factory=list)
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once `pushed` is of this version."""


def problems(diagnostics: Iterable[Json]) -> list[Problem]:
    errors = (each for each in diagnostics if (each.get("severity") or 1) == 1)
    starts = ((each["range"]["start"], each["message"]) for each in errors)
    return sorted({Problem(at["line"] + 1, at["character"] + 1, text) for at, text in starts})


def text_of(session: Session, path: Path) -> str | None:
    """None for a file that is gone, hidden or too large to be source."""
    with suppress(OSError, ToolError):
        if path.stat().st_size <= MAX_BYTES:
            return session.files.read(path).decode("utf-8-sig", errors="replace")
    return None


def path_of(uri: str) -> Path:
    from pygls.uris import to_fs_path

    return Path(to_fs_path(uri) or uri)


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size


def survey(root: Path, endings: Collection[str]) -> dict[str, Stamp | None]:
    """The stamps of a project's source files. Two surveys show what a command has changed."""
    stamps, count, wanted = {}, 0, tuple(endings)
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in UNSURVEYED)
        paths = (os.path.join(folder, name) for name in names if name.endswith(wanted))
        stamps.update({path: stamp_of(path) for path in paths})
        if (count := count + 1 + len(names)) > MAX_SURVEYED:
            break
    return stamps
