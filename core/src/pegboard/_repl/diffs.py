"""A unified diff for people: line numbers, syntax colour, and the changed words marked."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

MAX_COLOURED = 20_000
"""Characters in one hunk. Some lexers take quadratic time."""
MAX_COMPARED = 400
"""Characters in a line whose changed words are looked for."""
MAX_REPLACED = 12
"""How far ahead a removed line's new form is looked for."""
ALIKE = 0.5

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_WORD = re.compile(r"\w+|\s+|.")
_COLOURS = {"+": "green", "-": "red"}


class Row(NamedTuple):
    """A line of a hunk has a `sign`, and any other line has none."""

    text: Text
    sign: str = ""
    number: int | None = None


def laid_out(diff: str, console: Console, named: bool) -> Text:
    """`diff` is inert already, and may have other text between its files."""
    rows = list(_rows(deque(diff.removesuffix("\n").split("\n")), named))
    digits = len(str(max((row.number or 0 for row in rows), default=0)))
    lines: list[Text] = []
    for text, sign, number in rows:
        if not sign:
            lines += text.wrap(console, console.width, overflow="fold")
            continue
        gutter, room = f"{number or '':>{digits}} {sign}", max(console.width - digits - 2, 4)
        for part in text.wrap(console, room, overflow="fold") if text.cell_len > room else [text]:
            lines.append(Text.assemble((gutter, _COLOURS.get(sign, "dim")), part))
            gutter = " " * len(gutter)
    return Text("\n").join(lines)


def _rows(lines: deque[str], named: bool) -> Iterator[Row]:
    name, follows_hunk = "", False
    while lines:
        line = lines.popleft()
        if header := _HUNK.match(line):
            if follows_hunk:
                yield Row(Text(), "⋮")
            yield from _styled(list(_hunk(header, lines)), name)
        elif line.startswith("--- ") and lines and lines[0].startswith("+++ "):
            old, new = line[4:], lines.popleft()[4:]
            name = old if new == "/dev/null" else new
            if named:
                yield Row(Text.assemble((name, "bold"), (_fate(old, new), "dim")))
        else:
            yield Row(Text(line.expandtabs(4), _COLOURS.get(line[:1], "")))
        follows_hunk = header is not None


def _fate(old: str, new: str) -> str:
    if old == "/dev/null":
        return " · new file"
    if new == "/dev/null":
        return " · deleted"
    return "" if old.removeprefix("a/") == new.removeprefix("b/") else f" · was {old}"


def _hunk(header: re.Match[str], lines: deque[str]) -> Iterator[Row]:
    """It ends by the header's counts, as a line of code may itself look like a header."""
    old, new = int(header[1]), int(header[3])
    old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
    while lines:
        sign, code = lines[0][:1] or " ", lines[0][1:].expandtabs(4)
        if sign == "\\":
            yield Row(Text(code, "dim"), sign)
        elif sign in " +-" and (old < old_end or new < new_end):
            yield Row(Text(code), sign, old if sign == "-" else new)
            old += sign != "+"
            new += sign != "-"
        else:
            return
        lines.popleft()


def _styled(rows: list[Row], name: str) -> list[Row]:
    """New lines have their syntax colours, old ones are red, and those around them are dim."""
    _colour([row.text for row in rows if row.sign in " +"], name)
    removed: deque[Text] = deque()
    for text, sign, _ in rows:
        if sign == "-":
            text.stylize("red")
            removed.append(text)
        elif sign == "+":
            _mark_replacement(removed, text)
        elif sign == " ":
            text.spans = []  # Dim colours are hard to read on a light background.
            text.stylize("dim")
            removed.clear()
    return rows


def _colour(lines: Sequence[Text], name: str) -> None:
    code = "".join(f"{line.plain}\n" for line in lines)
    syntax = _syntax(os.path.basename(name).rpartition(".")[2].lower())
    if syntax and len(code) <= MAX_COLOURED:
        for line, coloured in zip(lines, syntax.highlight(code).split("\n"), strict=False):
            if coloured.plain == line.plain:
                line.spans = coloured.spans


@lru_cache
def _syntax(suffix: str) -> Syntax | None:
    lexer = (
        Syntax("", suffix or "text").lexer or Syntax("", Syntax.guess_lexer(f"a.{suffix}")).lexer
    )
    return Syntax("", lexer, theme="ansi_light") if lexer else None


def _mark_replacement(removed: deque[Text], added: Text) -> None:
    """Mark how `added` differs from the first removed line that is like it, and use that up."""
    if not removed or len(added) > MAX_COMPARED:
        return
    new = _WORD.findall(added.plain)
    for index in range(min(len(removed), MAX_REPLACED)):
        if len(gone := removed[index]) > MAX_COMPARED:
            continue
        old = _WORD.findall(gone.plain)
        steps = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
        kept = "".join("".join(old[i:end]) for kind, i, end, _, _ in steps if kind == "equal")
        if _ink(kept) >= max(ALIKE * min(_ink(gone.plain), _ink(added.plain)), 1):
            for kind, i, i_end, j, j_end in steps:
                if kind != "equal":
                    _mark(gone, old, i, i_end, "red")
                    _mark(added, new, j, j_end, "green")
            for _ in range(index + 1):
                removed.popleft()
            return


def _ink(text: str) -> int:
    return len(text) - text.count(" ")


def _mark(line: Text, words: list[str], first: int, end: int, colour: str) -> None:
    start, stop = (sum(map(len, words[:count])) for count in (first, end))
    if ink := line.plain[start:stop].strip():  # Spaces are marked only if nothing else changed.
        start = line.plain.index(ink, start)
        stop = start + len(ink)
    line.stylize(f"not dim reverse {colour}", start, stop)
