"""A question on screen. It has a buffer of its own, so the user's draft is left as it was."""

import asyncio
import time
from collections.abc import Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Window
from prompt_toolkit.layout.processors import BeforeInput

from pegboard._repl.paint import Painter
from pegboard._types.events import Answer, Choice, Question
from pegboard._types.text import printable

LISTED = 10
TYPING_PAUSE_SECONDS = 0.6


class Dialog:
    """`detail` is painted lines, of which `page` are shown at a time."""

    def __init__(
        self, question: Question, detail: Sequence[str], page: int, paint: Painter
    ) -> None:
        self._paint = paint
        self.answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._question = question
        self._detail, self._page, self._top = detail, page, 0
        self._chosen: Choice | None = None
        self._selected = 0
        self._deaf_until = 0.0
        self._buffer = Buffer(
            multiline=False, on_text_changed=lambda _: self._move(-self._selected)
        )
        prompt = BeforeInput(self._prompt, "bold")
        self.input = BufferControl(self._buffer, [prompt], key_bindings=self._keys())
        controls = [FormattedTextControl(self._text), self.input]
        self.container = HSplit(
            [Window(each, wrap_lines=True, dont_extend_height=True) for each in controls]
        )

    def close(self, answer: Answer | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    @property
    def _matching(self) -> list[Choice]:
        words = self._buffer.text.lower().split()
        choices = self._question.choices
        return [each for each in choices if all(word in each.label.lower() for word in words)]

    def _text(self) -> StyleAndTextTuples:
        text: StyleAndTextTuples = []
        if shown := self._detail[self._top : self._top + self._page]:
            place = f"Lines {self._top + 1}-{self._top + len(shown)} of {len(self._detail)}"
            text += to_formatted_text(ANSI("\n".join(shown)))
            text.append(("dim", f"\n  {place}. Space and the arrows scroll.\n"))
        text.append(("bold ansiyellow", self._wrapped(self._question.text)))
        if not self._question.is_list:
            for choice in self._question.choices:
                key = f"  {printable(choice.key)}  "
                text += [("bold", f"\n{key}"), ("", self._wrapped(choice.label, len(key)))]
            return text
        first = max(self._selected - LISTED + 1, 0)
        for index, choice in list(enumerate(self._matching))[first : first + LISTED]:
            style, mark = ("bold ansicyan", "›") if index == self._selected else ("", " ")
            text.append((style, f"\n{mark} {self._wrapped(choice.label, 2)}"))
        return text

    def _wrapped(self, text: str, indent: int = 0) -> str:
        """The window itself would break a line in mid-word."""
        return "\n".join(self._paint.text(text, lead=" " * indent))[indent:]

    def _prompt(self) -> str:
        if self._question.is_list:
            count = len(self._matching)
            more = f" ({count} in all)" if count > LISTED else ""
            return f"Arrows and Enter choose; type to filter{more}: "
        return "Add a message, or just press Enter: " if self._chosen else "? "

    def _move(self, lines: int) -> None:
        if self._question.is_list:
            self._selected = max(min(self._selected + lines, len(self._matching) - 1), 0)
        else:
            self._top = max(min(self._top + lines, len(self._detail) - self._page), 0)

    def _keys(self) -> KeyBindings:
        keys, question = KeyBindings(), self._question
        takes_keys = bool(question.choices) and not question.is_list
        choosing = Condition(lambda: takes_keys and self._chosen is None)
        moves = {"up": -1, "down": 1, "pageup": -self._page, "pagedown": self._page}
        for name in moves:
            keys.add(name)(lambda event: self._move(moves[event.key_sequence[0].key]))
        keys.add(" ", filter=choosing)(lambda event: self._move(self._page))
        # Pasted text is never taken for a key.
        keys.add("<bracketed-paste>", filter=choosing)(lambda event: None)

        @keys.add("<any>", filter=choosing)
        def choose(event: KeyPressEvent) -> None:
            key, now = event.data.lower(), time.monotonic()
            choice = next((each for each in question.choices if each.key.lower() == key), None)
            if choice is None or now < self._deaf_until:
                # The user is typing a sentence, whose letters must not pick a choice.
                self._deaf_until = now + TYPING_PAUSE_SECONDS
            elif choice.wants_text:
                self._chosen = choice
            else:
                self.close(Answer(choice.key))

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            chosen = self._chosen
            if question.is_list:  # Words that match no choice go to the one that takes text.
                chosen = next((each for each in question.choices if each.wants_text), None)
            if question.is_list and self._matching:
                self.close(Answer(self._matching[self._selected].key))
            elif chosen or not question.choices:
                self.close(Answer(chosen.key if chosen else "", self._buffer.text.strip()))

        return keys
