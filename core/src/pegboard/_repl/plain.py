"""The conversation a line at a time, for a pipe or a terminal that cannot move its cursor."""

import asyncio
import itertools
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress

from pegboard._repl.conversation import Conversation
from pegboard._repl.paint import Painter
from pegboard._repl.transcript import Transcript
from pegboard._types.errors import ConfigError
from pegboard._types.events import Answer, Event, Question

MAX_LINE = 16 << 20


class Plain:
    def __init__(self) -> None:
        paint = Painter(colour=False, columns=lambda: shutil.get_terminal_size().columns)
        self.transcript = Transcript(paint, self._print, tallies=sys.stdout.isatty())
        # A pipe may hold any amount, so it is read only as fast as it is used.
        self._lines: asyncio.Queue[str] = asyncio.Queue(0 if sys.stdin.isatty() else 1)

    def show(self, event: Event) -> None:
        self.transcript.show(event)

    async def ask(self, question: Question) -> Answer | None:
        self._print(["", *self.transcript.detail(question)])
        choices = (f"  {choice.key}  {choice.label}" for choice in question.choices)
        self.transcript.say("\n".join([question.text, *choices]))
        while not self._lines.empty():  # What was typed ahead does not answer this.
            self._lines.get_nowait()
        while line := await self._read("? "):
            if not question.choices:
                return Answer(text=line.strip())
            key, _, text = line.strip().partition(" ")
            spellings = (key, key.lower(), {"yes": "y", "no": "n"}.get(key.lower()))
            if choice := next((each for each in question.choices if each.key in spellings), None):
                return Answer(choice.key, text)
        return None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        # A daemon, as a read of the terminal cannot be cancelled and must not hold up the exit.
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        yield

    async def converse(self, conversation: Conversation) -> None:
        await conversation.choose_model()
        await conversation.catch_up()
        while not conversation.over and (line := await self._read("\n> ")):
            if line.strip():
                conversation.submit(line.strip())
                await conversation.catch_up()

    async def _read(self, prompt: str) -> str:
        """The next line, or nothing at the end of the input."""
        if sys.stdin.isatty():
            print(prompt, end="", flush=True)
        if not (line := await self._lines.get()):
            self._lines.put_nowait("")
        if len(line) > MAX_LINE:
            raise ConfigError(f"A line of the input is over {MAX_LINE:,} characters.")
        return line

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError, CancelledError):  # Pegboard may end at any point.
            for line in itertools.chain(_input(), [""]):
                asyncio.run_coroutine_threadsafe(self._lines.put(line), loop).result()

    def _print(self, lines: Sequence[str]) -> None:
        print("\n".join(lines), flush=True)


def _input() -> Iterator[str]:
    """Up to the first line that is too long. A terminal that has gone ends with an error."""
    with suppress(OSError), open(0, encoding="utf-8-sig", errors="replace", closefd=False) as file:
        while line := file.readline(MAX_LINE + 1):
            yield line
            if len(line) > MAX_LINE:
                return
