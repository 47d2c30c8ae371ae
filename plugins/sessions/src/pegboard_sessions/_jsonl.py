"""Reading an export back: a header line, then one line for each entry."""

import json
import os
import re
from typing import Any, BinaryIO

from pydantic import TypeAdapter, ValidationError

from pegboard import ConfigError, Entry, Message, SessionInfo
from pegboard_sessions._store import Stored

FORMAT = 1
MAX_BYTES = 1 << 30
MAX_HEADER_BYTES = 4 << 20
MAX_ENTRY_BYTES = 128 << 20
MAX_TIME = 2**33
ID = r"\w[\w .:/@+=-]{0,255}"
"""Wide enough for the ids of other stores."""


def load(file: BinaryIO, name: str) -> tuple[SessionInfo, Stored]:
    """Check all of a file before any of it is stored."""
    info, expected, stored, size, number = None, 0, dict[str, tuple[Entry, bytes]](), 0, 0
    too_large = f"an export is at most {MAX_BYTES >> 30} GiB"
    if _known_size(file) > MAX_BYTES:
        raise ConfigError(f"{name}: {too_large}. Nothing was imported.")
    try:
        while line := _line(file, limit := MAX_ENTRY_BYTES if info else MAX_HEADER_BYTES):
            number, size = number + 1, size + len(line)
            if size > MAX_BYTES:
                raise ValueError(too_large)
            if len(line) > limit:
                raise ValueError(f"it is over {limit >> 20} MiB, so this is no Pegboard export")
            if not (text := line.decode("utf-8-sig").strip()):
                continue
            value = json.loads(text, parse_constant=_refuse)
            if info is None:
                info, expected = _header(value), value.get("entries")
                continue
            body = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
            entry = _entry(value)
            if entry.id in stored:
                raise ValueError(f"the entry {entry.id} is there twice")
            stored[entry.id] = (entry, body.encode())
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{name}, line {number}: {_cause(error)}. Nothing was imported."
        ) from None
    if info is None:
        raise ConfigError(f"{name} is empty. Nothing was imported.")
    if len(stored) != expected:
        raise ConfigError(
            f"{name} has {len(stored)} entries, and should have {expected}. Nothing was imported."
        )
    return info, list(stored.values())


def _known_size(file: BinaryIO) -> int:
    """0 for a pipe, whose size shows only as it is read."""
    if not file.seekable():
        return 0
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    return size


def _line(file: BinaryIO, limit: int) -> bytearray:
    """Stops soon after `limit` bytes. One `readline` of that length would hold them twice."""
    line = bytearray()
    while len(line) <= limit and not line.endswith(b"\n") and (part := file.readline(1 << 20)):
        line += part
    return line


def _header(value: Any) -> SessionInfo:
    if not isinstance(value, dict) or value.get("type") != "pegboard.session":
        raise ValueError("this is not the start of a Pegboard export")
    if (version := value.get("format")) != FORMAT:
        raise ValueError(f"it is in format {version!r}, and this Pegboard reads {FORMAT}")
    info = TypeAdapter(SessionInfo).validate_python(value)
    if not all(re.fullmatch(ID, id) for id in (info.id, info.parent or info.id)):
        raise ValueError(
            "a session's id is hexadecimal, or a name that begins with a letter or digit"
        )
    _check_times(info.created, info.updated)
    return info


def _entry(value: Any) -> Entry:
    entry = Entry.from_json(value)
    _check_times(entry.time)
    message = entry.data
    if isinstance(message, Message) and (message.role == "tool" or message.results):
        raise ValueError("a result is an entry of its own, not part of a message")
    return entry


def _check_times(*times: float) -> None:
    if not all(0 <= time < MAX_TIME for time in times):
        raise ValueError("a time is in seconds since 1970")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc'])) or 'the entry'}: {problem['msg']}"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON ({error.msg}, column {error.colno})"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text"
    return "it is nested too deep" if isinstance(error, RecursionError) else str(error)
