"""A question on screen, as one block. It has its own buffer, so the draft is left as it was."""

import asyncio
import time
from collections.abc import Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, VSplit, Window
from prompt_toolkit.layout.processors import BeforeInput

from pegboard._repl.paint import Painter
from pegboard._types.events import Answer, Choice, Question
from pegboard._types.text import printable

LISTED = 10
MARGIN = 3
"""Columns for the bar down its side, and one that keeps a full line from wrapping."""
SPARE_ROWS = 7
"""For the gaps, the page's number, the input and the status line."""
TYPING_PAUSE_SECONDS = 0.6

EDITING = "Enter accepts · Ctrl-J new line · Ctrl-G opens $EDITOR · Esc cancels"


class Dialog:
    """`detail` is painted lines. If the terminal's `rows` cannot hold them all, they are paged."""

    def __init__(
        self, question: Question, detail: Sequence[str], rows: int, paint: Painter
    ) -> None:
        self._paint = paint
        self.answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._question = question
        self._chosen: Choice | None = None
        # Only a list begins with a selection. Elsewhere Enter may be the end of a sentence.
        self._selected = 0 if question.is_list else None
        self._deaf_until = 0.0
        self._buffer = Buffer(
            document=Document(printable(question.draft), 0),
            multiline=bool(question.draft),
            on_text_changed=lambda _: self._typed(),
            tempfile_suffix=".md",
        )
        taken = len(self._heading()) + len(self._choices()) + SPARE_ROWS
        self._detail, self._page, self._top = detail, max(rows - taken, 4), 0
        self.input = BufferControl(
            self._buffer, [BeforeInput(self._prompt)], key_bindings=self._keys()
        )
        controls = [FormattedTextControl(self._text), self.input]
        windows = [Window(each, wrap_lines=True, dont_extend_height=True) for each in controls]
        bar = Window(char="┃", width=1, style="ansiyellow")
        self.container = VSplit([bar, HSplit(windows)], padding=1)

    @property
    def typed(self) -> str:
        """Words of the user's own that have not been sent."""
        is_own = not self._question.is_list and self._buffer.text != self._question.draft
        return self._buffer.text if is_own else ""

    def close(self, answer: Answer | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    @property
    def _matching(self) -> list[Choice]:
        """In a list, the choice that is typed in full, the one with that number, then the rest."""
        choices, typed = self._question.choices, self._buffer.text.strip().lower()
        if not (self._question.is_list and typed):
            return list(choices)
        named = [each for each in choices if each.label.lower() == typed]
        numbered = [each for each in choices if typed.isdecimal() and each.key == typed]
        others = [each for each in choices if all(w in each.label.lower() for w in typed.split())]
        return list(dict.fromkeys([*named, *numbered, *others]))

    def _text(self) -> ANSI:
        lines = self._heading()
        if shown := self._detail[self._top : self._top + self._page]:
            lines += ["", *shown]
            if len(shown) < len(self._detail):
                place = f"Lines {self._top + 1}-{self._top + len(shown)} of {len(self._detail)}"
                keys = "Space, ← and →" if self._is_choosing() else "PgUp and PgDn"
                lines += self._paint.text(f"{place}. {keys} turn the page.", "dim", "  ")
            lines.append("")
        if self._question.draft:
            lines += [*self._paint.text(EDITING, "dim"), ""]
        return ANSI("\n".join([*lines, *self._choices()]))

    def _heading(self) -> list[str]:
        first, newline, rest = self._question.text.partition("\n")
        return self._paint.spans([(first, "bold"), (newline + rest, "")], ("", ""))

    def _choices(self) -> list[str]:
        rows = list(enumerate(self._matching))
        if self._question.is_list:
            first = max((self._selected or 0) - LISTED + 1, 0)
            rows = rows[first : first + LISTED]
        lines = []
        for index, choice in rows:
            style, mark = ("bold cyan", "›") if index == self._selected else ("", " ")
            lead = f"{mark} {self._key_shown(choice)}"
            lines += self._paint.spans([(choice.label, style)], (lead, style or "bold"))
        return lines

    def _key_shown(self, choice: Choice) -> str:
        if not self._question.is_list:
            return f"{printable(choice.key)}  "
        if not choice.key.isdecimal():
            return "   " * self._question.choices[0].key.isdecimal()
        is_in_label = choice.label.lstrip().startswith(f"{choice.key}  ")
        return "" if is_in_label else f"{choice.key}  "

    def _prompt(self) -> StyleAndTextTuples:
        if self._question.is_list:
            count = len(self._matching)
            more = f" ({count} in all)" if count > LISTED else ""
            return [("dim", f"Arrows and Enter choose; type to filter{more}: ")]
        if self._chosen:
            return [("bold", "Add a message, or just press Enter: ")]
        if self._question.choices:
            return [("dim", "Press a key, or choose with ↑ ↓ and Enter. Esc closes. ")]
        return [] if self._question.draft else [("bold", "? ")]

    def _is_choosing(self) -> bool:
        question = self._question
        return bool(question.choices) and not question.is_list and self._chosen is None

    def _typed(self) -> None:
        if self._question.is_list:
            self._selected = 0

    def _select(self, rows: int) -> None:
        last = len(self._matching) - 1
        if self._selected is None:
            self._selected = 0 if rows > 0 else last
        else:
            self._selected = max(min(self._selected + rows, last), 0)

    def _turn(self, pages: int) -> None:
        if self._question.is_list:
            self._select(pages * LISTED)
        else:
            last = len(self._detail) - self._page
            self._top = max(min(self._top + pages * self._page, last), 0)

    def _choose(self, choice: Choice | None) -> None:
        now = time.monotonic()
        if choice is None or now < self._deaf_until:
            # The user is typing a sentence, of which no key must pick a choice.
            self._deaf_until, self._selected = now + TYPING_PAUSE_SECONDS, None
        elif choice.wants_text:
            self._chosen, self._selected = choice, self._question.choices.index(choice)
        else:
            self.close(Answer(choice.key))

    def _enter(self) -> None:
        question, text = self._question, self._buffer.text.strip()
        if self._is_choosing():
            self._choose(None if self._selected is None else question.choices[self._selected])
        elif not question.is_list:
            self.close(Answer(self._chosen.key if self._chosen else "", text))
        elif self._matching:
            self.close(Answer(self._matching[self._selected or 0].key))
        # Words that match no choice go to the one that takes text.
        elif other := next((each for each in question.choices if each.wants_text), None):
            self.close(Answer(other.key, text))

    def _keys(self) -> KeyBindings:
        keys, question = KeyBindings(), self._question
        choosing = Condition(self._is_choosing)
        selecting = choosing | Condition(lambda: question.is_list)
        editing = Condition(lambda: bool(question.draft))
        keys.add("up", filter=selecting)(lambda event: self._select(-1))
        keys.add("down", filter=selecting)(lambda event: self._select(1))
        keys.add("pageup", filter=~editing)(lambda event: self._turn(-1))
        keys.add("pagedown", filter=~editing)(lambda event: self._turn(1))
        keys.add("left", filter=choosing)(lambda event: self._turn(-1))
        keys.add("right", filter=choosing)(lambda event: self._turn(1))
        keys.add(" ", filter=choosing)(lambda event: self._turn(1))
        keys.add("enter")(lambda event: self._enter())
        keys.add("c-j", filter=editing)(lambda event: self._buffer.insert_text("\n"))
        # Pasted text is never taken for a key.
        keys.add("<bracketed-paste>", filter=choosing)(lambda event: None)

        @keys.add("c-g", filter=editing)
        def edit(event: KeyPressEvent) -> None:
            self._buffer.open_in_editor()

        @keys.add("<any>", filter=choosing)
        def choose(event: KeyPressEvent) -> None:
            key = event.data.lower()
            self._choose(next((each for each in question.choices if each.key.lower() == key), None))

        return keys
