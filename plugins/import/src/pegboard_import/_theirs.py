"""Reading the other agent's files. A fault is a `ValueError` or an `OSError` with the cause."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pegboard import Board, Json, not_utf8
from pegboard_import._items import Item, left
from pegboard_text import read_json

MAX_TEXT_BYTES = 256 << 10
MAX_TABLE_BYTES = 128 << 20
"""Older versions of Claude Code keep the history of prompts in `.claude.json`."""
KINDS: dict[type, str] = {dict: "a table", list: "a list", str: "text", bool: "true or false"}
NO_SUCH_FEATURE = "Pegboard has nothing of this kind, or keeps its own"
ONLY_IF_IMPORTED = "it is read in place, if your instructions import it with @"
SIGN_IN = "sign-ins are never taken: use pegboard login, and pegboard mcp login"

T = TypeVar("T")


def home(board: Board) -> Path:
    return Path(board.environ.get("HOME") or os.path.expanduser("~"))


def label(board: Board, path: Path) -> str:
    is_below = path.is_relative_to(home(board))
    return f"~/{path.relative_to(home(board)).as_posix()}" if is_below else str(path)


def read(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if path.stat().st_size > limit or not path.is_file():
        raise ValueError(f"it is not a file of at most {limit >> 10:,} KiB")
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return read(path).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from error


def read_table(path: Path) -> Json:
    """A JSON file. One that is not there is empty."""
    return read_json(read(path, MAX_TABLE_BYTES)).values if os.path.lexists(path) else {}


def field(table: Any, key: str, kind: type[T]) -> T:
    """The value of a key, or an empty one."""
    if not isinstance(table, dict):
        raise ValueError(f"what holds {key} must be a table")
    if (value := table.get(key)) is None:
        return kind()
    if not isinstance(value, kind):
        raise ValueError(f"{key} must be {KINDS[kind]}")
    return value


def files_in(folder: Path, suffix: str, *, deep: bool) -> Iterator[Path]:
    """Links are followed, as people keep these with their dotfiles. A folder is entered once."""
    waiting, seen = [folder] if os.path.isdir(folder) else [], set()
    for each in waiting:
        if (real := each.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(path for path in each.iterdir() if not path.name.startswith(".")):
            if os.path.isdir(path):
                waiting += [path] if deep else []
            elif path.suffix.lower() == suffix:
                yield path


def other_files(
    board: Board, folder: Path, known: Collection[str], reasons: Mapping[str, str]
) -> Iterator[Item]:
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name not in (*known, ".DS_Store", ".git", ".gitignore"):
            usual = ONLY_IF_IMPORTED if name.endswith(".md") else NO_SUCH_FEATURE
            yield left(label(board, folder / name), reasons.get(name, usual))


def other_keys(
    table: Json, place: str, known: Collection[str], reasons: Mapping[str, str]
) -> Iterator[Item]:
    for key in table:
        if key not in known:
            yield left(f"{key} in {place}", reasons.get(key, NO_SUCH_FEATURE))
