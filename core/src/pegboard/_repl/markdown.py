"""rich's Markdown, made to show all of a text and to let none of it act."""

from collections.abc import Iterable
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.table import Table

from pegboard._types.text import printable


class _WholeTable(TableElement):
    """A word that is wider than its column, such as a path, is folded and not cut."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class InertMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "table_open": _WholeTable,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_light", hyperlinks=False)
        # With HTML on, rich would silently drop the end of `List<Item>`. References would drop
        # `[1]: address`, which comes after the block that cites it has been printed.
        parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).disable("reference")
        self.parsed = parser.enable(["strikethrough", "table"]).parse(printable(text))
        _mend(self.parsed)


def _mend(tokens: Iterable[Token]) -> None:
    for token in tokens:
        token.content = printable(token.content)  # Parsing decodes `&#x202e;` and a link's `%1B`.
        token.tag = "h2" if token.tag == "h1" else token.tag  # rich would centre it
        _mend(token.children or ())
