"""A Jupyter notebook as plain text: each cell's source under a heading, and the way back."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from pegboard import Json, ToolError
from pegboard_files._json_spans import indent_at, items, member
from pegboard_files._text import ending_near, split_lines

HEADING = re.compile(r"^\[(code|markdown|raw) cell(?: ([\w-]+))?\]$\n?", re.MULTILINE)
NAME = re.compile(r"[\w-]+")


class Notebook:
    """Raises `ValueError`, with the reason, for a text that cannot be shown as cells."""

    def __init__(self, text: str) -> None:
        self._text = text
        try:
            whole = json.loads(text)
            cells: list[Json] = list(whole["cells"])
            sources = [joined(cell["source"]) for cell in cells]
            is_known = all(cell["cell_type"] in ("code", "markdown", "raw") for cell in cells)
            self._has_ids = whole.get("nbformat_minor", 0) >= 5
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not valid JSON") from error
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError("it is not a notebook of format 4") from error
        if not (is_known and isinstance(whole["cells"], list)):
            raise ValueError("it has cells of an unknown kind")
        if any(map(HEADING.search, sources)):
            raise ValueError("a line in it looks like a cell's heading")
        # An id stays the same as cells come and go. Older notebooks have none.
        names = [str(cell.get("id", "")) for cell in cells]
        if len(set(names)) < len(names) or not all(map(NAME.fullmatch, names)):
            names = [str(number) for number in range(1, len(cells) + 1)]
        self.cells = dict(zip(names, cells, strict=True))

    def cell_text(self, name: str) -> str:
        cell = self.cells[name]
        return f"[{cell['cell_type']} cell {name}]\n{joined(cell['source'])}\n"

    @property
    def sources(self) -> str:
        """What an edit works on: all the cells, without their outputs."""
        return "".join(map(self.cell_text, self.cells))

    def with_sources(self, sources: str) -> str:
        """The notebook's JSON, once its cells are as in this edited copy of `sources`."""
        text = self._text
        array = member(text, text.index("{"), "cells")
        spans = dict(zip(self.cells, items(text, array.start), strict=True))
        cells = []
        for kind, name, source in self._split(sources):
            if name and self.cells[name]["cell_type"] == kind:
                cells.append(self._with_source(name, spans[name], source))
            else:
                cell = self._new_cell(kind, self.cells.get(name, {}), source)
                cells.append(self._dumped(cell, self._indent * 2))
        if not cells:
            return f"{text[: array.start]}[]{text[array.stop :]}"
        if not spans:
            inner, outer = self._line_break(2), self._line_break(1)
            listed = f"[{inner}{f',{inner}'.join(cells)}{outer}]"
            return text[: array.start] + listed + text[array.stop :]
        first, *others = spans.values()
        comma = text[first.stop : others[0].start] if others else f",{self._line_break(2)}"
        return text[: first.start] + comma.join(cells) + text[[first, *others][-1].stop :]

    def _split(self, sources: str) -> Iterator[tuple[str, str, str]]:
        """The kind, name and source of each cell. A new one has no name."""
        before, *parts = HEADING.split(sources)
        if before.strip():
            raise ToolError("That leaves text above the first cell. Head it with [code cell].")
        unused = set(self.cells)
        for kind, name, source in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if name in self.cells and name not in unused:
                raise ToolError(f"That gives two cells {name}. Head a new one [{kind} cell].")
            unused.discard(name)
            yield kind, name if name in self.cells else "", source.rstrip("\n")

    def _with_source(self, name: str, span: slice, source: str) -> str:
        text, old = self._text, self.cells[name]["source"]
        kept = joined(old).rstrip("\n")
        if source == kept:
            return text[span]
        source += joined(old)[len(kept) :]
        place = member(text, span.start, "source")
        value = source if isinstance(old, str) else split_lines(source)
        dumped = self._dumped(value, indent_at(text, place.start) if self._indent else "")
        return text[span.start : place.start] + dumped + text[place.stop : span.stop]

    def _new_cell(self, kind: str, former: Json, source: str) -> Json:
        """`former` is the cell of another kind that it replaces, if any."""
        cell: Json = {"cell_type": kind, "metadata": former.get("metadata", {})}
        cell["source"] = split_lines(source)
        if self._has_ids:
            cell["id"] = former.get("id") or os.urandom(4).hex()
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        elif "attachments" in former:
            cell["attachments"] = former["attachments"]
        return dict(sorted(cell.items()))

    @property
    def _indent(self) -> str:
        """One level of it. A notebook that is all on one line has none."""
        return indent_at(self._text, self._text.index('"'))

    def _line_break(self, depth: int) -> str:
        return ending_near(self._text) + self._indent * depth if self._indent else ""

    def _dumped(self, value: object, margin: str) -> str:
        escapes = self._text.isascii() and bool(re.search(r"\\u(?!00[01])", self._text))
        dumped = json.dumps(value, indent=self._indent or None, ensure_ascii=escapes)
        # Half of a surrogate pair can be written only as an escape.
        dumped = dumped.encode(errors="backslashreplace").decode()
        return dumped.replace("\n", ending_near(self._text) + margin)


def joined(text: Any) -> str:
    """A notebook holds a text either whole or as a list of lines."""
    return "".join(text)
