"""Which servers there are: those of `.mcp.json`, and over them those of the config."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pegboard import Board, Json, not_utf8
from pegboard_mcp._config import ServerConfig, Settings

FILE = ".mcp.json"
TABLE = "mcpServers"

Lines = dict[tuple[Any, ...], int]


def configured(board: Board, warn: Callable[[str], None]) -> dict[str, ServerConfig]:
    servers = dict(board.settings(Settings).servers)
    if FILE in board.trusted_files:
        path = board.project / FILE
        try:
            entries, lines = _entries(board.trusted_files[FILE])
        except (ValueError, RecursionError) as error:
            warn(f"{path} is ignored: {error}.")
            entries, lines = {}, {}
        for name, entry in entries.items():
            try:
                # A command in this file is written from the project's root.
                server = _server(name, entry, lines)
                servers.setdefault(name, replace(server, cwd=server.cwd or str(board.project)))
            except ValueError as error:
                warn(f"{path}: the server {name} is skipped: {error}.")
    return {name: server for name, server in sorted(servers.items()) if server.enabled}


def _entries(data: bytes) -> tuple[Json, Lines]:
    try:
        text = data.decode(json.detect_encoding(data))
        whole = (
            json.loads(text, object_pairs_hook=partial(_no_repeats, text)) if text.strip() else {}
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from error
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from error
    entries = whole.get(TABLE, None if whole else {}) if isinstance(whole, dict) else None
    lines = dict(_keys(text))
    if not isinstance(entries, dict):
        line = lines.get((TABLE,), 1)
        raise ValueError(f'line {line}: its form must be {{"{TABLE}": {{NAME: ...}}}}')
    return entries, lines


def _no_repeats(text: str, pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for name, value in pairs:
        if name in found and found[name] != value:
            line = _second_line(text, name)
            raise ValueError(f"line {line}: {name} is given twice, with different values")
        found[name] = value
    return found


def _second_line(text: str, name: str) -> int:
    seen = set()
    for key, line in _keys(text):
        if key[-1] == name and key in seen:
            return line
        seen.add(key)
    return 1


def _keys(text: str) -> Iterator[tuple[tuple[Any, ...], int]]:
    """Each key, from the top down, with its line. The parser does not tell."""
    key: list[str] = []
    line = 1
    for token in re.finditer(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\n]', text):
        if token[0] == "{":
            key.append("")
        elif token[0] == "}":
            key.pop()
        elif token[2]:
            key[-1] = json.loads(token[1])
            yield tuple(key), line
        line += token[0].count("\n")


def _server(name: str, entry: Any, lines: Lines) -> ServerConfig:
    """Other programs read this file too, so keys that are not ours are let be."""
    from pydantic import TypeAdapter, ValidationError

    if isinstance(entry, dict):
        entry = {key: value for key, value in entry.items() if value is not None}
        entry.setdefault("enabled", not entry.get("disabled"))
    try:
        return TypeAdapter(ServerConfig).validate_python(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        key = (TABLE, name, *problem["loc"])
        line = next(filter(None, (lines.get(key[:end]) for end in range(len(key), 0, -1))))
        cause = problem["msg"].removeprefix("Value error, ").replace("tuple", "list")
        words = (f"line {line}", ".".join(map(str, problem["loc"])), cause)
        raise ValueError(": ".join(filter(None, words))) from error
