"""Letting the user edit a summary before it takes the history's place."""

from collections.abc import Sequence
from dataclasses import replace

from pegboard import Message, Note, Question, Session
from pegboard_compaction._history import SUMMARY

ASKED = "This summary will replace the older messages. Edit it as you like."


class SummaryReview:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.cancelled = False

    async def __call__(self, messages: Sequence[Message]) -> Sequence[Message] | None:
        old = self._session.messages
        summary = next((m for m in messages if m.origin == "summary" and m not in old), None)
        if summary is None:  # It was enough to drop old output.
            return messages
        text = summary.text.removeprefix("<note>\n").removesuffix("\n</note>").removeprefix(SUMMARY)
        answer = await self._session.ask(Question(ASKED, draft=text))
        if not (answer and answer.text):
            self.cancelled = True
            return None
        edited = replace(Note(SUMMARY + answer.text).message, origin="summary")
        return [edited if each is summary else each for each in messages]
