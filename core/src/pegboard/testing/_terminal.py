"""The real REPL in a make-believe terminal, for the rig's session."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pegboard as api

if TYPE_CHECKING:
    from prompt_toolkit.input import PipeInput

    from pegboard._repl.screen import Screen

Wait = Callable[[Awaitable[Any]], Any]


class Terminal:
    """Get one from `Rig.repl`. The REPL runs only while one of these methods waits."""

    def __init__(self, screen: "Screen", keyboard: "PipeInput", wait: Wait) -> None:
        self._screen = screen
        self._keyboard = keyboard
        self._wait = wait
        self._printed: list[str] = []
        self._undrawn: list[str] = []
        screen.on_print = self._undrawn.extend
        screen.app.after_render += lambda _: self._drawn()

    def type(self, text: str) -> None:
        """Type text. A control key is its character: `"\\x14"` is Ctrl-T."""
        self._keyboard.send_text(text)
        self._wait(asyncio.sleep(0.06))  # Keys that come faster are taken for a paste.

    def enter(self, line: str) -> None:
        """Type a message or a command, and press Enter."""
        self.type(line)
        self.type("\r")

    def wait_for(self, text: str, seconds: float = 10) -> None:
        """Let the REPL run until `text` is shown. Raises `AssertionError` if it is not in time."""
        deadline = time.monotonic() + seconds
        while text not in self.text:
            if time.monotonic() > deadline:
                raise AssertionError(f"{text!r} is not shown. The terminal has:\n{self.text}")
            self._wait(asyncio.sleep(0.01))

    @property
    def text(self) -> str:
        """All that has been printed, and then the widgets, the prompt and the status line."""
        live = ("".join(char for char, _ in row).rstrip() for row in self._live_rows())
        return "\n".join([*map(api.printable, self._printed), *live])

    def style_of(self, text: str) -> str:
        """The style of text in a widget or the status line, in the words that `Styled` takes."""
        for row in self._live_rows():
            if (column := "".join(char or " " for char, _ in row).find(text)) >= 0:
                words = (word.removeprefix("ansi") for word in row[column][1].split())
                return " ".join(word for word in words if not word.startswith("class:"))
        raise AssertionError(f"{text!r} is not shown. The terminal has:\n{self.text}")

    def _drawn(self) -> None:
        """Printed lines appear with the next frame, which no longer shows them as running."""
        self._printed += self._undrawn
        self._undrawn.clear()

    def _live_rows(self) -> Iterator[list[tuple[str, str]]]:
        if drawn := self._screen.app.renderer.last_rendered_screen:
            for row in (drawn.data_buffer[number] for number in range(drawn.height)):
                yield [(row[x].char, row[x].style) for x in range(max(row, default=-1) + 1)]


@contextmanager
def terminal(session: api.Session, wait: Wait, columns: int) -> Iterator[Terminal]:
    from prompt_toolkit.data_structures import Size
    from prompt_toolkit.input import create_pipe_input
    from prompt_toolkit.output.vt100 import Vt100_Output

    from pegboard._repl.conversation import Conversation
    from pegboard._repl.layout import build_screen

    with create_pipe_input() as keyboard:
        screen = build_screen(Vt100_Output(io.StringIO(), lambda: Size(40, columns)), keyboard)
        driver = Terminal(screen, keyboard, wait)

        async def converse() -> None:
            async with screen.opened():
                await screen.converse(Conversation(session, screen.transcript, None))

        async def start() -> asyncio.Task[None]:
            return asyncio.create_task(converse())

        unsubscribe, running = session.subscribe(screen.show), wait(start())
        try:
            driver.wait_for(session.model.name)
            yield driver
        finally:
            screen.leave()
            wait(running)
            unsubscribe()
