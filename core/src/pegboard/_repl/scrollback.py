"""Printing above a running prompt, once, into the terminal's own scrollback."""

import os
from collections.abc import Sequence

from prompt_toolkit.application import Application


class Scrollback:
    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._lines: list[str] = []
        self._columns = 0
        self._widths: list[int] = []  # of the rows above the cursor, as last drawn
        app.before_render += lambda _: self.flush()
        app.after_render += lambda _: self._measure()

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

    def _rows_gained(self) -> int:
        """A narrowed window wraps the live area. Unless its new rows are erased too, they stay."""
        columns = self._app.output.get_size().columns
        if columns >= self._columns or "XTERM_VERSION" in os.environ:  # xterm alone does not wrap
            return 0
        return sum(max(width - 1, 0) // columns for width in self._widths)

    def _measure(self) -> None:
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
