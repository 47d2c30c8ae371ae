"""What is on screen below the scrollback: the live area, the input or a dialog, and the status."""

from collections.abc import Callable
from typing import Any

from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    DynamicKeyBindings,
    merge_key_bindings,
)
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
from prompt_toolkit.output import Output
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth

from pegboard._repl.keys import bind_keys, time_escape
from pegboard._repl.parts import Styled
from pegboard._repl.screen import Screen
from pegboard._types.errors import PegboardError, explain
from pegboard._types.text import printable, suggest

LIVE_LINES = 14
WIDGET_LINES = 8

_STYLES = {
    **{name: name for name in ("bold", "dim", "italic", "underline", "reverse")},
    **{name: f"ansi{name}" for name in ("red", "green", "yellow", "blue", "magenta", "cyan")},
}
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


def build_screen(output: Output, input: Input | None = None) -> Screen:
    screen = Screen(output, input)
    screen.app.layout, screen.app.style = _layout(screen), STYLE
    # The application caches its bindings, so those that change with the session must be dynamic.
    added = DynamicKeyBindings(lambda: screen.added_keys)
    at_prompt = ConditionalKeyBindings(added, has_focus(screen.draft))
    screen.app.key_bindings = merge_key_bindings([bind_keys(screen), at_prompt])
    time_escape(screen)
    return screen


def _layout(screen: Screen) -> Layout:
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
        ConditionalContainer(lines(_widgets), Condition(lambda: bool(_widgets(screen)))),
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


def _widgets(screen: Screen) -> StyleAndTextTuples:
    lines: list[tuple[str, str]] = []
    room = min(WIDGET_LINES, screen.app.output.get_size().rows // 4)
    for plugin, part in () if screen.dialog else zip(screen.owners, screen.parts, strict=False):
        own = _items(plugin, part.widget, "\n")
        lines += own if len(own) <= room else [*own[: room - 1], ("dim", "…")]
    fragments: StyleAndTextTuples = []
    for style, text in lines:
        fragments += [("", "\n  " if fragments else "  "), (style, text)]
    return fragments


def _status(screen: Screen) -> AnyFormattedText:
    if screen.about_to_leave:
        return [("dim", "  Press Ctrl-C again to leave.")]
    items = [("", screen.conversation.session.model.name)] if screen.conversation else []
    for plugin, part in zip(screen.owners, screen.parts, strict=False):
        items += _items(plugin, part.status, " · ")
    columns = screen.app.output.get_size().columns
    fragments: StyleAndTextTuples = []
    width = 0
    for style, text in items:
        if text and width and width + get_cwidth(f" · {text}") < columns:
            fragments += [("dim", " · "), (style or "dim", text)]
            width += get_cwidth(f" · {text}")
        elif text:
            fragments += [("", "\n  " if width else "  "), (style or "dim", text)]
            width = get_cwidth(f"  {text}")
    return fragments


def _items(plugin: str, supply: Callable[[], Any] | None, separator: str) -> list[tuple[str, str]]:
    """What a plugin wants shown, as styles and inert text. A failure is shown in its place."""
    try:
        answer = (supply() if supply else None) or ()
        items = [
            Styled(each) if isinstance(each, str) else each
            for each in (answer if isinstance(answer, list | tuple) else [answer])
        ]
        if not all(isinstance(item, Styled) for item in items):
            raise PegboardError("It must give text, a Styled, or a list of those.")
        return [
            (_style(item.style), text)
            for item in items
            for text in printable(item.text).expandtabs(4).split(separator)
        ]
    except Exception as error:
        return [("ansired", printable(f"{plugin}: {explain(error)}"))]


def _style(style: str) -> str:
    if unknown := set(style.split()) - _STYLES.keys():
        raise PegboardError(f"There is no style {min(unknown)}.{suggest(min(unknown), _STYLES)}")
    return " ".join(_STYLES[word] for word in style.split())
