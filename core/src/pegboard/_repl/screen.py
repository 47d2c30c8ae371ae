"""The terminal: finished text scrolls away above a small live area, the input and a status line."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import (
    CompleteEvent,
    Completer,
    Completion,
    DynamicCompleter,
    merge_completers,
)
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    KeyBindings,
    KeyPressEvent,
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
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style

from pegboard._repl.conversation import Conversation
from pegboard._repl.dialog import Dialog
from pegboard._repl.paint import Painter
from pegboard._repl.parts import ReplPart
from pegboard._repl.transcript import Transcript
from pegboard._types.errors import explain
from pegboard._types.events import Answer, Event, Question
from pegboard._types.text import printable

LIVE_LINES = 14
ESCAPE_SECONDS = 0.04
TYPING_PAUSE_SECONDS = 0.6

_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default fg:default dim",
    "completion-menu.meta.completion.current": "bg:default fg:default",
    "scrollbar.background": "bg:default",
    "scrollbar.button": "bg:default",
}


class Screen:
    def __init__(self) -> None:
        self.transcript = Transcript(Painter(colour=True), self._print)
        self._conversation: Conversation | None = None
        self._parts: Sequence[ReplPart] = ()
        self._dialog: Dialog | None = None
        self._unprinted: list[str] = []
        self._submitted = asyncio.Event()
        self._last_typed = 0.0
        self._leaving = False  # after one Ctrl-C with nothing to stop

        self._draft = Buffer(
            completer=DynamicCompleter(self._completer),
            complete_while_typing=True,
            on_text_changed=lambda _: self._typed(),
        )
        self._input = Window(
            BufferControl(self._draft),
            get_line_prefix=lambda line, wrap: [("bold", "  " if line or wrap else "> ")],
            height=Dimension(min=1, max=10),
            wrap_lines=True,
            dont_extend_height=True,
        )
        output = create_output()
        if isinstance(output, Vt100_Output):
            # Not knowing where the cursor is keeps the layout as short as its content.
            output.enable_cpr = False
        self._app: Application[None] = Application(
            self._layout(),
            Style.from_dict(_STYLE),
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=0.03,
            before_render=lambda _: self._flush(),
            output=output,
        )
        self._app.ttimeoutlen = ESCAPE_SECONDS
        self._app.key_processor.after_key_press += lambda _: self._time_sequences()
        self.transcript.paint.width = output.get_size().columns

    def show(self, event: Event) -> None:
        self.transcript.show(event)
        self._app.invalidate()

    async def ask(self, question: Question) -> Answer | None:
        # A letter meant for the draft must not answer the question.
        while (wait := self._last_typed + TYPING_PAUSE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self.transcript.show_detail(question)
        self._dialog = Dialog(question)
        self._app.layout.focus(self._dialog.input)
        self._app.invalidate()
        try:
            if not self._conversation:
                # The session is still opening, so nothing reads the keys yet.
                self._dialog.answer.add_done_callback(lambda _: self._app.exit())
                await self._app.run_async()
            return await self._dialog.answer
        finally:
            self._dialog = None
            self._app.layout.focus(self._input)
            self._app.invalidate()

    async def run(self, conversation: Conversation) -> None:
        session = conversation.session
        self._conversation, self._parts = conversation, session._supplies("repl", ReplPart)
        added = merge_key_bindings([part.key_bindings for part in self._parts if part.key_bindings])
        at_prompt = ConditionalKeyBindings(added, Condition(lambda: self._dialog is None))
        self._app.key_bindings = merge_key_bindings([self._keys(), at_prompt])

        def begin() -> None:
            self._app.create_background_task(self._converse(conversation))
            self._app.create_background_task(self._animate())

        try:
            await self._app.run_async(begin)
        finally:
            self._flush()

    async def _converse(self, conversation: Conversation) -> None:
        await conversation.choose_model()
        while not conversation.over:
            self._submitted.clear()
            await conversation.catch_up()
            self._app.invalidate()
            if not conversation.over:
                await self._submitted.wait()
        self._app.exit()

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self._seconds_busy is not None:
                self._app.invalidate()

    # Drawing

    def _layout(self) -> Layout:
        def lines(text: Callable[[], AnyFormattedText]) -> Window:
            return Window(FormattedTextControl(text), dont_extend_height=True)

        rows = [
            lines(self._live),
            DynamicContainer(lambda: self._dialog.container if self._dialog else self._input),
            CompletionsMenu(max_height=8),
            ConditionalContainer(lines(self._status), ~has_completions),
        ]
        return Layout(HSplit(rows), self._input)

    @property
    def _seconds_busy(self) -> float | None:
        return self._conversation.seconds_busy if self._conversation else None

    def _live(self) -> AnyFormattedText:
        seconds = self._seconds_busy
        if self._dialog or not self._conversation or seconds is None or seconds < 0.05:
            return " "
        height = min(LIVE_LINES, self._app.output.get_size().rows // 2)
        lines = self.transcript.live(height, seconds)
        inbox = [message.text for message in self._conversation.session.inbox]
        for text in [*inbox, *self._conversation.queue][-3:]:
            lines += self.transcript.paint.text(text[:200], "dim", "↳ ", one_line=True)
        return ANSI("\n".join([*lines, ""]))

    def _status(self) -> AnyFormattedText:
        if not self._conversation:
            return ""
        if self._leaving:
            return [("dim", "  Press Ctrl-C again to leave.")]
        items = [self._conversation.session.model.name or "no model"]
        for part in self._parts:
            try:
                items.append(part.status() if part.status else "")
            except Exception as error:
                items.append(explain(error))
        return [("dim", "  " + printable(" · ".join(filter(None, items))).replace("\n", " "))]

    def _print(self, lines: Sequence[str]) -> None:
        self._unprinted += lines
        self._app.invalidate()

    def _flush(self) -> None:
        """Put finished text where the live area is, just before that is drawn again below it."""
        self.transcript.paint.width = self._app.output.get_size().columns
        if self._unprinted:
            self._app.renderer.erase()
            self._app.output.write_raw("".join(f"{line}\r\n" for line in self._unprinted))
            self._app.output.flush()
            self._unprinted.clear()

    # Keys

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        at_prompt = Condition(lambda: self._dialog is None)
        empty = Condition(lambda: not self._draft.text)

        @keys.add("enter", filter=at_prompt)
        def submit(event: KeyPressEvent) -> None:
            if self._conversation and self._draft.text.strip():
                self._conversation.submit(self._draft.text)
                self._draft.reset(append_to_history=True)
                self._last_typed = 0
                self._submitted.set()

        @keys.add("escape", "enter", filter=at_prompt)
        def newline(event: KeyPressEvent) -> None:
            self._draft.insert_text("\n")

        @keys.add("escape")
        def escape(event: KeyPressEvent) -> None:
            if self._dialog:
                self._dialog.close()
            elif self._draft.complete_state:
                self._draft.cancel_completion()
            else:
                self._interrupt()

        @keys.add("c-c")
        @keys.add("<sigint>")
        def control_c(event: KeyPressEvent) -> None:
            if self._dialog:
                self._dialog.close()
            elif self._draft.text:
                self._draft.reset(append_to_history=True)
            elif self._seconds_busy is not None:
                self._interrupt()
            elif self._leaving:
                self._app.exit()
            else:
                self._leaving = True

        @keys.add("c-d", filter=at_prompt & empty)
        def leave(event: KeyPressEvent) -> None:
            self._app.exit()

        return keys

    def _interrupt(self) -> None:
        if self._conversation and self._seconds_busy is not None:
            unsent = [*self._conversation.withdraw(), self._draft.text]
            self._draft.document = Document("\n".join(filter(None, unsent)))
            self._conversation.interrupt()

    def _typed(self) -> None:
        self._last_typed, self._leaving = time.monotonic(), False

    def _time_sequences(self) -> None:
        """Escape alone acts at once, while a sequence such as Ctrl-X Ctrl-E may take its time."""
        pending = [press.key for press in self._app.key_processor.key_buffer]
        self._app.timeoutlen = ESCAPE_SECONDS if pending == ["escape"] else 1.0

    def _completer(self) -> Completer:
        added = [part.completer for part in self._parts if part.completer]
        return merge_completers([_Commands(self._conversation), *added])


class _Commands(Completer):
    def __init__(self, conversation: Conversation | None) -> None:
        self._conversation = conversation

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if self._conversation and typed.startswith("/") and " " not in typed:
            for name, command in sorted(self._conversation.commands.items()):
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=printable(command.help))
