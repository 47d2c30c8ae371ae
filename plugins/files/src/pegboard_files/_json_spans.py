"""Where values lie in JSON text, so that one can be replaced and the rest keep their bytes."""

import json
import re
from collections.abc import Iterator

_BETWEEN = re.compile(r"[\s,:]*")


def items(text: str, start: int) -> Iterator[slice]:
    """The values of the array at `start`, or the keys and values of the object. It is valid."""
    decoder, position = json.JSONDecoder(), start + 1
    while text[position := _past_punctuation(text, position)] not in "]}":
        end = decoder.raw_decode(text, position)[1]
        yield slice(position, end)
        position = end


def member(text: str, start: int, key: str) -> slice:
    """The value of a key in the object at `start`. Of two, the last counts."""
    spans = items(text, start)
    return {json.loads(text[name]): value for name, value in zip(spans, spans, strict=True)}[key]


def indent_at(text: str, position: int) -> str:
    """The blanks that start the line which holds a position."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _past_punctuation(text: str, position: int) -> int:
    found = _BETWEEN.match(text, position)
    return found.end() if found else position
