"""Reading JSON as people write it: with comments, and with commas before a closing bracket."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from pegboard import Json, not_utf8

STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
TRAILING_COMMA = r",(?=\s*+[\]}])"


class JsonFile(NamedTuple):
    """A JSON object, from `read_json`."""

    values: Json
    text: str = ""
    """As it was parsed, with every line in its place."""

    def line(self, *key: object) -> int:
        """Where a key is set, or else the nearest table around it, or else 1."""
        lines = dict(reversed([*_keys(self.text)]))
        return next(filter(None, (lines.get(key[:end]) for end in range(len(key), 0, -1))), 1)


def read_json(data: bytes) -> JsonFile:
    """An empty file is an empty object. Raises `ValueError` with the cause and the line."""
    try:
        text = data.decode(json.detect_encoding(data))
        text = _without(TRAILING_COMMA, _without(COMMENT, re.sub(r"\r\n?", "\n", text)))
        values = json.loads(text, object_pairs_hook=partial(_table, text)) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from error
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from error
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if not isinstance(values, dict):
        raise ValueError("line 1: it must be an object, between { and }")
    return JsonFile(values, text)


def _without(pattern: str, text: str) -> str:
    """Strings are matched too, so that nothing inside one is."""

    def kept(found: re.Match[str]) -> str:
        return found[1] or " " + "\n" * found[0].count("\n")

    return re.sub(f'({STRING}|"[^\\n]*)|{pattern}', kept, text)


def _table(text: str, pairs: list[tuple[str, Any]]) -> Json:
    """JSON keeps only the last of two, which could drop a `deny` without a word."""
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


def _keys(text: str) -> Iterator[tuple[tuple[object, ...], int]]:
    """Each key, from the top down, with its line. The parser does not tell."""
    key: list[str] = []
    line = 1
    for token in re.finditer(rf"({STRING})(\s*:)?|[{{}}\n]", text):
        if token[0] == "{":
            key.append("")
        elif token[0] == "}":
            key.pop()
        elif token[2]:
            key[-1] = json.loads(token[1])
            yield tuple(key), line
        line += token[0].count("\n")
