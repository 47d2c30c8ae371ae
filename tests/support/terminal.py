"""The real command in a pseudo-terminal, with an emulator to read its screen."""

import time

import pexpect
import pyte

from support import eventually


def _line(cells, columns):
    """The second cell of a wide character is empty."""
    return "".join(cells[x].data if x in cells else " " for x in columns).rstrip()


class Terminal:
    def __init__(self, cli, *arguments, columns=80, rows=24, **environ):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self.raw, self._text = b"", None
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(
            str(cli.program),
            list(arguments),
            cwd=cli.workspace,
            env={**cli.environ, "TERM": "xterm-256color", **environ},
            dimensions=(rows, columns),
        )
        self.child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.child.close(force=True)

    @property
    def text(self):
        """The scrollback and the screen."""
        self._catch_up()
        if self._text is None:  # Tests poll this, and reading every cell is slow.
            columns = range(self.screen.columns)
            rows = [self.screen.buffer[y] for y in range(self.screen.lines)]
            lines = [_line(row, columns) for row in (*self.screen.history.top, *rows)]
            self._text = "\n".join(lines).rstrip()
        return self._text

    def wait_for(self, wanted, seconds=30):
        try:
            eventually(lambda: wanted in self.text, seconds)
        except AssertionError:
            raise AssertionError(f"{wanted!r} never appeared in:\n{self.text}") from None

    def wait_until_idle(self, seconds=30):
        eventually(lambda: "Esc stops" not in self.text, seconds)

    def send(self, keys):
        self.child.send(keys)

    def enter(self, line):
        """Type a line and, as a person would, press Enter a moment later."""
        self.send(line)
        self.wait_for(line[-20:])
        time.sleep(0.06)
        self.send("\r")

    def wait_for_exit(self):
        eventually(lambda: self._catch_up() or not self.child.isalive())
        return self.child.exitstatus

    def _catch_up(self):
        try:
            while True:
                data = self.child.read_nonblocking(1 << 16, timeout=0)
                self.raw += data
                self._text = None
                self._stream.feed(data)
        except (pexpect.TIMEOUT, pexpect.EOF):
            pass
