"""What is on screen below the scrollback: the live area, the input or a dialog, and the status."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_completions, is_searching
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.layout import (
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    DynamicContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.controls import SearchBufferControl
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth

from pegboard._types.errors import explain
from pegboard._types.text import printable

if TYPE_CHECKING:
    from pegboard._repl.screen import Screen

LIVE_LINES = 14

_PLAIN = "bg:default fg:default"
STYLE = Style.from_dict(
    {
        "completion-menu": _PLAIN,
        "completion-menu.completion.current": f"{_PLAIN} reverse",
        "completion-menu.meta.completion": f"{_PLAIN} dim",
        "completion-menu.meta.completion.current": _PLAIN,
        "scrollbar.background": _PLAIN,
        "scrollbar.button": _PLAIN,
    }
)


def build_layout(screen: Screen) -> Layout:
    def lines(text: Callable[[Screen], AnyFormattedText]) -> Window:
        return Window(FormattedTextControl(lambda: text(screen)), dont_extend_height=True)

    search = SearchBufferControl(input_processors=[BeforeInput("  search: ", "dim")])
    prompt = Window(
        BufferControl(screen.draft, search_buffer_control=search, preview_search=True),
        get_line_prefix=lambda line, wrap: [("bold", "  " if line or wrap else "> ")],
        height=Dimension(min=1, max=10),
        wrap_lines=True,
        dont_extend_height=True,
    )
    rows = [
        lines(_live),
        DynamicContainer(lambda: screen.dialog.container if screen.dialog else prompt),
        ConditionalContainer(Window(search, height=1), is_searching),
        CompletionsMenu(max_height=8),
        ConditionalContainer(lines(_status), ~has_completions),
    ]
    return Layout(HSplit(rows), prompt)


def _live(screen: Screen) -> AnyFormattedText:
    seconds = screen.seconds_busy
    if screen.dialog or not screen.conversation or seconds is None or seconds < 0.05:
        return " "
    height = min(LIVE_LINES, screen.app.output.get_size().rows // 2)
    lines = screen.transcript.live(height, seconds)
    for text in screen.conversation.waiting[-3:]:
        lines += screen.transcript.paint.text(text[:200], "dim", "↳ ", one_line=True)
    return ANSI("\n".join([*lines, ""]))


def _status(screen: Screen) -> AnyFormattedText:
    if screen.about_to_leave:
        return [("dim", "  Press Ctrl-C again to leave.")]
    items = [screen.conversation.session.model.name] if screen.conversation else []
    for part in screen.parts:
        try:
            items += printable(part.status() if part.status else "").split(" · ")
        except Exception as error:
            items.append(printable(explain(error)))
    rows: list[str] = []
    for item in filter(None, items):
        if rows and get_cwidth(f"{rows[-1]} · {item}") < screen.app.output.get_size().columns:
            rows[-1] += f" · {item}"
        else:
            rows.append(f"  {item}")
    return [("dim", "\n".join(rows))]


class CommandCompleter(Completer):
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed, conversation = document.text_before_cursor, self._screen.conversation
        if conversation and typed.startswith("/") and " " not in typed:
            for name, command in sorted(conversation.commands.items()):
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=printable(command.help))
