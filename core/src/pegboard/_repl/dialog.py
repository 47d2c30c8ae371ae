"""A question on screen. It has a buffer of its own, so the user's draft is left as it was."""

import asyncio

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Window
from prompt_toolkit.layout.processors import BeforeInput

from pegboard._types.events import Answer, Choice, Question
from pegboard._types.text import printable


class Dialog:
    def __init__(self, question: Question) -> None:
        self.answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._question = question
        self._chosen: Choice | None = None
        self._buffer = Buffer(multiline=False)
        prompt = BeforeInput(self._prompt, "bold")
        self.input = BufferControl(self._buffer, [prompt], key_bindings=self._keys())
        windows = [FormattedTextControl(self._text), self.input]
        self.container = HSplit(
            [Window(each, wrap_lines=True, dont_extend_height=True) for each in windows]
        )

    def close(self, answer: Answer | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    def _text(self) -> StyleAndTextTuples:
        text: StyleAndTextTuples = [("bold ansiyellow", printable(self._question.text))]
        for choice in self._question.choices:
            text += [("bold", f"\n  {printable(choice.key)}  "), ("", printable(choice.label))]
        return text

    def _prompt(self) -> str:
        return "Add a message, or just press Enter: " if self._chosen else "? "

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        choosing = Condition(lambda: bool(self._question.choices) and self._chosen is None)

        @keys.add("<bracketed-paste>", filter=choosing)
        def ignore(event: KeyPressEvent) -> None:
            """Pasted text is never taken for a key."""

        @keys.add("<any>", filter=choosing)
        def choose(event: KeyPressEvent) -> None:
            for choice in self._question.choices:
                if event.data.lower() == choice.key.lower():
                    self._chosen = choice
                    if not choice.wants_text:
                        self.close(Answer(choice.key))

        @keys.add("enter", filter=~choosing)
        def send(event: KeyPressEvent) -> None:
            self.close(Answer(self._chosen.key if self._chosen else "", self._buffer.text.strip()))

        return keys
