"""Printing above a running prompt, once, into the terminal's own scrollback."""

import os
from collections.abc import Sequence

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size


class Scrollback:
    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._lines: list[str] = []
        self._columns = 0
        self._widths: list[int] = []  # of the rows above the cursor, as last drawn
        # A frame must have one size throughout, or a resize in the middle of it goes unnoticed.
        self._frame: Size | None = None
        self._real_size = app.output.get_size
        app.output.get_size = lambda: self._frame or self._real_size()  # type: ignore[method-assign]
        app.before_render += lambda _: self._begin_frame()
        app.after_render += lambda _: self._end_frame()

    def print(self, lines: Sequence[str]) -> None:
        self._lines += lines
        self._app.invalidate()

    def flush(self) -> None:
        """Put finished text where the live area is, just before that is drawn again below it."""
        output, wrapped = self._app.output, self._rows_gained()
        if self._lines or wrapped:
            self._app.renderer.erase()
            output.cursor_up(wrapped)
            output.erase_down()
            output.write_raw("".join(f"{line}\r\n" for line in self._lines))
            output.flush()
            self._lines, self._widths = [], []

    def _begin_frame(self) -> None:
        self._frame = self._real_size()
        self.flush()

    def _rows_gained(self) -> int:
        """A narrowed window wraps the live area. Unless its new rows are erased too, they stay."""
        columns = self._app.output.get_size().columns
        if columns >= self._columns or "XTERM_VERSION" in os.environ:  # xterm alone does not wrap
            return 0
        return sum(max(width - 1, 0) // columns for width in self._widths)

    def _end_frame(self) -> None:
        if screen := self._app.renderer.last_rendered_screen:
            cursor = screen.get_cursor_position(self._app.layout.current_window)
            self._columns = self._app.output.get_size().columns
            self._widths = [
                max(
                    (x + 1 for x, cell in screen.data_buffer[y].items() if cell.char != " "),
                    default=0,
                )
                for y in range(cursor.y)
            ] + [cursor.x]
        self._frame = None
