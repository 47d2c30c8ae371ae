"""The REPL in a real terminal. The input stays live while a turn runs."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, DynamicCompleter, merge_completers
from prompt_toolkit.document import Document
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindingsBase, merge_key_bindings
from prompt_toolkit.output import Output
from prompt_toolkit.output.vt100 import Vt100_Output

from pegboard._agent.session import Session
from pegboard._agent.sharing import Sharing
from pegboard._plugins.board import loaded
from pegboard._plugins.dispatch import log
from pegboard._repl.completion import CommandCompleter
from pegboard._repl.conversation import Conversation
from pegboard._repl.dialog import MARGIN, TYPING_PAUSE_SECONDS, Dialog
from pegboard._repl.paint import Painter
from pegboard._repl.parts import ReplPart
from pegboard._repl.scrollback import Scrollback
from pegboard._repl.transcript import Transcript
from pegboard._types.entries import Store
from pegboard._types.errors import explain
from pegboard._types.events import Answer, CallOutput, Event, Question
from pegboard._types.models import TextDelta, ThinkingDelta


class Screen:
    """The state of the terminal. `build_screen` gives it its layout and keys."""

    def __init__(self, output: Output, input: Input | None = None) -> None:
        self.conversation: Conversation | None = None
        self.parts: Sequence[ReplPart] = ()
        self.owners: Sequence[str] = ()
        """The plugin of each part."""
        self.dialog: Dialog | None = None
        self.about_to_leave = False
        self.on_print: Callable[[Sequence[str]], None] = lambda _: None
        self._wake = asyncio.Event()
        self._last_typed = 0.0
        self._left = self._sent_early = False

        self.draft = Buffer(
            completer=DynamicCompleter(self._completer),
            complete_while_typing=True,
            on_text_changed=lambda _: self._typed(),
        )
        if isinstance(output, Vt100_Output):
            # Not knowing where the cursor is keeps the layout as short as its content.
            output.enable_cpr = False
        self.added_keys: KeyBindingsBase | None = None
        self.app: Application[None] = Application(
            erase_when_done=True, min_redraw_interval=0.03, input=input, output=output
        )
        self._scrollback = Scrollback(self.app)
        paint = Painter(colour=True, columns=lambda: output.get_size().columns)
        self.transcript = Transcript(paint, self._print)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        drawn = asyncio.Event()
        self.app.after_render += lambda _: drawn.set()
        asyncio.get_running_loop().set_exception_handler(self._report)
        running = asyncio.create_task(self.app.run_async(set_exception_handler=False))
        running.add_done_callback(lambda _: drawn.set())
        running.add_done_callback(lambda _: self.leave())
        animation = asyncio.create_task(self._animate())
        try:
            await drawn.wait()
            yield
        finally:
            animation.cancel()
            self.clear_draft()  # The history keeps what was never sent.
            if self.app.is_running and not self.app.is_done:
                self.app.exit()
            with suppress(EOFError, OSError):  # The terminal has gone.
                await running
                self._scrollback.flush()

    async def converse(self, conversation: Conversation) -> None:
        session = conversation.session
        conversation.give_back = lambda line: self._to_draft([line])
        conversation.wake = self._wake.set
        self.conversation = conversation
        conversation.over |= self._left
        if isinstance(session, Session):
            if sharing := session.board.service(Sharing):
                sharing.offer(session, give_up=conversation.give_up, submit=conversation.submit)
            hooks = loaded(session.board).hooks.bound(session=session, repl=self)
            found = hooks.collect("repl", ReplPart, session.warn)
        elif board := conversation.board:
            hooks = loaded(board).hooks.bound(board=board, remote=session, repl=self)
            found = hooks.collect("remote_repl", ReplPart, lambda text: self.say(text, "yellow"))
        else:
            found = []
        self.owners, self.parts = [name for name, _ in found], [part for _, part in found]
        conversation.own_commands += [each for part in self.parts for each in part.commands]
        self.added_keys = merge_key_bindings([p.key_bindings for p in self.parts if p.key_bindings])
        if self._sent_early:
            self.submit()

        await conversation.choose_model()
        while not conversation.over:
            self._wake.clear()
            await conversation.catch_up()
            self.app.invalidate()
            if not conversation.over:
                await self._wake.wait()
        if conversation.switching:  # On exit, the session saves waiting messages itself.
            self.withdraw()
        elif isinstance(session, Session) and session.messages:
            self._say_how_to_resume(session)
        self.draft.text = self._expanded()  # The next session's plugins could not expand it.
        self.conversation, self.parts = None, ()

    def show(self, event: Event) -> None:
        self.transcript.show(event)
        # Streams are drawn at the spinner's pace, and a block at once when it is finished.
        if not isinstance(event, TextDelta | ThinkingDelta | CallOutput):
            self.app.invalidate()

    async def ask(self, question: Question) -> Answer | None:
        # Wait for a pause in typing, so that a letter meant for the draft cannot be the answer.
        await asyncio.sleep(0.02)
        while (wait := self._last_typed + TYPING_PAUSE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        if self._left:
            return None
        detail = self.transcript.detail(question, MARGIN)
        paint, rows = self.transcript.paint.narrowed(MARGIN), self.app.output.get_size().rows
        if len(paint.text(question.text)) > rows // 4:
            self.say(question.text, "bold yellow")  # It would push its choices off the screen.
            question = replace(question, text="Your answer:")
        if detail and question.is_list:  # The list needs the room.
            self._print(["", *detail])
            detail = []
        self.draft.cancel_completion()
        self.dialog = Dialog(question, detail, rows, paint)
        self.app.layout.focus(self.dialog.input)
        self.app.invalidate()
        try:
            return await self.dialog.answer
        except asyncio.CancelledError:  # Another window has answered, or the turn was stopped.
            if typed := self.dialog.typed:
                self.say("The question has closed. What you had typed is in the prompt.", "yellow")
                self._to_draft([typed])
            raise
        finally:
            self.dialog = None
            self.app.layout.focus(self.draft)
            self.app.invalidate()

    # What keys and plugins can do

    @property
    def seconds_busy(self) -> float | None:
        return self.conversation.seconds_busy if self.conversation else None

    def say(self, text: str, style: str = "") -> None:
        self.transcript.say(text, style)

    def submit(self, later: bool = False) -> None:
        self._sent_early = self.conversation is None
        if self.conversation and self.draft.text.strip():
            self.conversation.submit(self.clear_draft(), later)
            self._last_typed = 0

    def clear_draft(self) -> str:
        """Move the draft into the history, expanded, and return it."""
        self.draft.text = text = self._expanded()
        self.draft.reset(append_to_history=True)
        return text

    def withdraw(self) -> bool:
        waiting = self.conversation.withdraw() if self.conversation else []
        if waiting:
            self._to_draft(waiting)
        return bool(waiting)

    def interrupt(self) -> None:
        if self.conversation and not self.conversation.stop_asides():
            self.withdraw()
            self.conversation.interrupt()

    def switch(self, session_id: str | None) -> None:
        if self.conversation:
            self.conversation.switch(session_id)

    def leave(self) -> None:
        self._left = True
        if self.dialog:
            self.dialog.close()
        if self.conversation:
            self.conversation.over = True
            self.conversation.let_go()
            self._wake.set()

    def _say_how_to_resume(self, session: Session) -> None:
        if session.board.service(Store):
            self.say(f"To go on later: pegboard --resume {session.id}", "dim")

    def _to_draft(self, lines: Sequence[str]) -> None:
        self.draft.document = Document("\n".join(filter(None, [*lines, self.draft.text])))

    def _print(self, lines: Sequence[str]) -> None:
        self._scrollback.print(lines)
        self.on_print(lines)

    async def _animate(self) -> None:
        while True:
            was_busy, status = self.seconds_busy is not None, self._joined_status()
            await asyncio.sleep(0.1)
            if was_busy or self.seconds_busy is not None or status != self._joined_status():
                self.app.invalidate()

    def _joined_status(self) -> object:
        """Another window may change a mode, and no event says so."""
        return getattr(self.conversation and self.conversation.session, "status", None)

    def _expanded(self) -> str:
        text = self.draft.text
        for part in self.parts:
            text = part.expand(text) if part.expand else text
        return text

    def _report(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """A failure of a key, a completer or a background task gets a line, not a traceback."""
        error = context.get("exception")
        log.debug(context["message"], exc_info=error)
        if isinstance(error, Exception):
            self.say(explain(error), "red")

    def _typed(self) -> None:
        self._last_typed, self.about_to_leave = time.monotonic(), False

    def _completer(self) -> Completer:
        added = [part.completer for part in self.parts if part.completer]
        own = [CommandCompleter(self.conversation)] if self.conversation else []
        return merge_completers([*own, *added])
