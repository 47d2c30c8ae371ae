"""The REPL as one of several windows on a session."""

import asyncio
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pegboard._agent.sharing import Sharing
from pegboard._repl.conversation import Conversation, Line
from pegboard._types.entries import Entry, Rewind, path_to
from pegboard._types.events import Answer, Event, Notice, Question

if TYPE_CHECKING:
    from pegboard._repl.plain import Plain
    from pegboard._repl.screen import Screen

REPLAYED_ENTRIES = 60
JOINED = "Another window has this session now. You can follow it and go on with it here."


class Window:
    """Shows a session's events, and knows how far it has got when that session changes hands."""

    def __init__(self, terminal: "Screen | Plain") -> None:
        self.terminal = terminal
        self.seen = 0
        """The `seq` of the last entry that was shown."""

    def show(self, event: Event) -> None:
        if isinstance(event, Entry):
            self.seen = event.seq
        self.terminal.show(event)

    def replay(self, entries: Sequence[Entry], after: int) -> None:
        for entry in path_to(entries)[-REPLAYED_ENTRIES:]:
            if entry.seq > after:
                self.show(entry)

    async def join(self, sharing: Sharing, session_id: str, lines: Sequence[Line]) -> Conversation:
        """Until the user leaves, or speaks in an idle session and so takes it over."""
        transcript = self.terminal.transcript
        early: list[Event] = []
        conversation: Conversation | None = None

        def hear(event: Event) -> None:
            if conversation is None:
                early.append(event)
                return
            if isinstance(event, Notice) and not conversation.session.busy:
                transcript.settle()  # It may say that the turn was cut off.
            self.show(event)
            if isinstance(event, Entry) and isinstance(event.data, Rewind):
                transcript.say("The conversation was taken back to an earlier point.", "dim")

        async def ask(question: Question) -> Answer | None:
            answer = await self.terminal.ask(question)
            if conversation and conversation.over:  # To leave is not to answer for the others.
                await asyncio.Future()
            return answer

        async def take_over() -> str | None:
            return session_id if await sharing.take(session_id) else None

        asker = ask if sys.stdin.isatty() else None
        async with sharing.join(session_id, after=self.seen, ask=asker, listener=hear) as joined:
            if not self.seen:
                self.replay([each for each in early if isinstance(each, Entry)], 0)
            transcript.say(JOINED, "dim")
            conversation = Conversation(joined, transcript, None)
            conversation.take_over = take_over
            for event in early:
                if not (isinstance(event, Entry) and event.seq <= self.seen):
                    hear(event)
            for line in lines:
                conversation.submit(line)
            await self.terminal.converse(conversation)
        return conversation
