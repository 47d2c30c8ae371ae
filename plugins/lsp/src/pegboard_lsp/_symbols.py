"""Where a name is in a file, and which of those places the server takes for one symbol."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pegboard import Json, ToolError
from pegboard_lsp._documents import path_of
from pegboard_lsp._server import Server

MAX_LISTED = 10


class Place(NamedTuple):
    """The start of a name. Lines count from 0, and columns in UTF-16 code units."""

    path: Path
    line: int
    column: int

    @classmethod
    def at(cls, path: Path, position: Json) -> "Place":
        return cls(path, position["line"], position["character"])

    @property
    def asked(self) -> Json:
        position = {"line": self.line, "character": self.column}
        return {"textDocument": {"uri": self.path.as_uri()}, "position": position}


def lines_of(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def last_name(symbol: str | None) -> str:
    return (symbol or "").rpartition(".")[2]


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def occurrences(path: Path, text: str, symbol: str | None, line: int | None) -> list[Place]:
    """At least one. Those that are spelt out in full, as Shape.grow, come first."""
    if not symbol:
        raise ToolError("This action needs symbol, a name in the file, and best its line too.")

    def matches(wanted: str) -> Iterator[Place]:
        name = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
        for number, content in enumerate(lines_of(text)):
            for found in name.finditer(content) if line in (None, number + 1) else ():
                yield Place(path, number, units(content[: found.start() + wanted.rfind(".") + 1]))

    # A method is called Shape.grow also where it is defined.
    spellings = filter(None, [symbol, last_name(symbol)])
    if places := list(dict.fromkeys(place for each in spellings for place in matches(each))):
        return places
    raise ToolError(f"{symbol} is not {'in the file' if line is None else f'on line {line}'}.")


async def references(server: Server, place: Place) -> set[Place]:
    """Empty for a word in a comment or a string, and if the server cannot tell."""
    with suppress(ToolError):
        asked = place.asked | {"context": {"includeDeclaration": True}}
        found = await server.request("textDocument/references", asked) or []
        return {Place.at(path_of(each["uri"]), each["range"]["start"]) for each in found}
    return set()


async def defining_files(server: Server, place: Place) -> list[Path]:
    with suppress(ToolError):
        found = await server.request("textDocument/definition", place.asked) or []
        places = found if isinstance(found, list) else [found]
        return [path_of(each.get("targetUri") or each["uri"]) for each in places]
    return []


async def the_symbol(server: Server, places: list[Place], name: str) -> Place:
    """One of the places, if all that are code mean the same symbol."""
    symbols: list[set[Place]] = []
    for place in places if len(places) > 1 else ():
        if not any(place in each for each in symbols) and (uses := await references(server, place)):
            same = [each for each in symbols if each & uses]
            symbols = [*(each for each in symbols if each not in same), uses.union([place], *same)]
    found = [[place for place in places if place in each] for each in symbols]
    if len(found) > 1:
        listed = "; ".join(map(_line_numbers, found[:MAX_LISTED]))
        more = "; …" if len(found) > MAX_LISTED else ""
        problem = f"{name} is {len(found)} different symbols in this file"
        raise ToolError(f"{problem} ({listed}{more}), so rename needs line")
    if not found and len(places) > 1:
        problem = f"it cannot tell whether {name} is one symbol on {_line_numbers(places)}"
        raise ToolError(f"{problem}, so rename needs line")
    return found[0][0] if found else places[0]


def _line_numbers(places: list[Place]) -> str:
    numbers = sorted({place.line + 1 for place in places})
    listed = ", ".join(map(str, numbers[:MAX_LISTED])) + (", …" if numbers[MAX_LISTED:] else "")
    return f"line{'s' if len(numbers) > 1 else ''} {listed}"
