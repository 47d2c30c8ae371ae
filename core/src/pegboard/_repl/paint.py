"""Turning outside text into styled terminal lines. All of it passes through `printable` here.

Only the terminal's own plain colours are used, so that it reads well on any background.
rich is imported on first use, which is after the prompt is on screen.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from pegboard._repl.blocks import Block
from pegboard._types.text import printable

if TYPE_CHECKING:
    from rich.console import Console, OverflowMethod, RenderableType

# A paragraph longer than any real one is shown as it is: some Markdown takes quadratic time.
MAX_MARKDOWN = 20_000

_THEME = {
    "markdown.code": "cyan",
    **{f"markdown.h{level}": "bold" for level in range(2, 7)},
    "markdown.link": "none",
    "markdown.link_url": "underline",
    "markdown.block_quote": "italic",
}
_PLAIN = re.compile(r"\n*[^\W\d_][^\n\t*_`\[<&\\~|]*\n*")
"""One line that begins with a letter, and has no sign of Markdown's."""

Span = tuple[str, str]
"""Text and its style."""


class Painter:
    def __init__(self, colour: bool, columns: Callable[[], int]) -> None:
        self.columns = columns
        self._colour = colour

    def text(self, text: str, style: str = "", lead: str = "", one_line: bool = False) -> list[str]:
        """`lead` begins the first line, and the others are indented to match."""
        return self.spans([(text, style)], (lead, style), one_line)

    def spans(self, spans: Sequence[Span], lead: Span, one_line: bool = False) -> list[str]:
        from rich.text import Text

        sign, indent = lead[0].rstrip(), len(lead[0])
        text = Text.assemble(*((printable(part), style) for part, style in spans))
        lines = self._render(text, indent, "ellipsis" if one_line else "fold")
        first = self._render(Text(sign, lead[1]), 0)[0] if sign else ""
        first += " " * (indent - len(sign)) + lines[0]
        return [first] if one_line else [first, *(" " * indent + line for line in lines[1:])]

    def diff(self, diff: str, lead: str = "", named: bool = True) -> list[str]:
        """Unless it is `named`, its files' names are left out."""
        from pegboard._repl.diffs import laid_out

        text = laid_out(printable(diff), self._console(len(lead)), named)
        return [lead + line for line in self._render(text, len(lead), "fold")] if text else []

    def narrowed(self, columns: int) -> Painter:
        return Painter(self._colour, lambda: self.columns() - columns)

    def view(self, body: str, syntax: str) -> list[str]:
        """Indented, to stand under the line of a call."""
        if syntax == "text":
            return self.text(body, lead="  ")
        if syntax == "diff":
            return self.diff(body, "  ")
        if syntax != "markdown":
            return self.block(Block(body, language=syntax))
        return [f"  {line}".rstrip() for line in self.narrowed(2).block(Block(body))]

    def block(self, block: Block) -> list[str]:
        if len(block.text) > MAX_MARKDOWN:
            return self.text(block.text)
        if block.language is not None:
            from rich.syntax import Syntax

            language = block.language or "text"
            code = Syntax(printable(block.text), language, theme="ansi_light", word_wrap=True)
            return [f"  {line}" for line in self._render(code, 2)]
        if _PLAIN.fullmatch(block.text):  # Parsing would take most of the time, and find nothing.
            return self.text(block.text.strip())
        from pegboard._repl.markdown import InertMarkdown

        lines = self._render(InertMarkdown(block.text), 0)
        filled = [n for n, line in enumerate(lines) if printable(line).strip()]
        return lines[filled[0] : filled[-1] + 1] if filled else []

    def _console(self, indent: int) -> Console:
        return _console(max(self.columns() - indent, 10), self._colour)

    def _render(
        self, renderable: RenderableType, indent: int, overflow: OverflowMethod | None = None
    ) -> list[str]:
        console = self._console(indent)
        with console.capture() as page:
            console.print(renderable, overflow=overflow, no_wrap=overflow == "ellipsis" or None)
        # Padding to the full width would wrap when the window is made narrower.
        return [line.rstrip(" ") for line in page.get().removesuffix("\n").split("\n")]


@lru_cache
def _console(width: int, colour: bool) -> Console:
    from rich.console import Console
    from rich.theme import Theme

    return Console(
        file=io.StringIO(),
        width=width,
        height=25,
        tab_size=4,
        color_system="standard" if colour else None,
        force_terminal=colour,
        no_color=bool(os.environ.get("NO_COLOR")),
        theme=Theme(_THEME),
    )
