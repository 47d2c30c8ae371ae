"""The REPL as one of several windows on a session."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from pegboard._agent.sharing import RemoteSession, Sharing
from pegboard._plugins.board import Board
from pegboard._repl.conversation import Conversation, Line
from pegboard._types.entries import Entry, Rewind, TurnEnded, path_to
from pegboard._types.events import Answer, Event, Notice, Question, Retrying
from pegboard._types.messages import Message, Result
from pegboard._types.models import TextDelta

if TYPE_CHECKING:
    from pegboard._repl.plain import Plain
    from pegboard._repl.screen import Screen

REPLAYED_ENTRIES = 60
JOINED = "Another window has this session. You can follow it here, and go on with it."


class Window:
    """Shows a session's events, and knows how far it has got when that session changes hands."""

    def __init__(self, terminal: "Screen | Plain") -> None:
        self.terminal = terminal
        self.seen = 0
        """The `seq` of the last entry that was shown."""
        self.held: list[Notice] | None = None
        """While it is set, notices wait here: a long replay would push them off the screen."""
        self._conversation: Conversation | None = None
        self._streamed: list[str] = []
        self._cut_off = ""
        """A reply whose process was killed. It is printed, and the next process will log it."""

    def show_held(self) -> None:
        held, self.held = self.held or [], None
        for notice in held:
            self.show(notice)

    def show(self, event: Event) -> None:
        if isinstance(event, Notice) and self.held is not None:
            self.held.append(event)
            return
        if isinstance(event, Entry):
            self.seen = event.seq
            if isinstance(said := event.data, Message):
                cut_off, self._cut_off, self._streamed = self._cut_off, "", []
                if cut_off and said.role == "assistant" and cut_off.startswith(said.text):
                    return
        self.terminal.show(event)

    def replay(self, entries: Sequence[Entry], after: int) -> None:
        for entry in path_to(entries)[-REPLAYED_ENTRIES:]:
            if entry.seq > after:
                self.show(entry)

    def say_if_cut_off(self, path: Sequence[Entry]) -> None:
        """A call is shown with its result, so one that a kill cut off would leave no trace."""
        answered = set()
        for record in (entry.data for entry in reversed(path)):
            if isinstance(record, Result):
                answered.add(record.call_id)
            elif isinstance(record, Message | TurnEnded):
                calls = record.calls if isinstance(record, Message) else ()
                for call in (each for each in calls if each.id not in answered):
                    text = f"Cut off, and perhaps done in part: {call.summary}"
                    self.terminal.transcript.say(text, "yellow")
                return

    def hear(self, event: Event) -> None:
        """Show an event of a session that runs elsewhere."""
        transcript, conversation = self.terminal.transcript, self._conversation
        if isinstance(event, TextDelta):
            self._streamed.append(event.text)
        elif isinstance(event, Retrying):
            self._streamed = []
        elif isinstance(event, Notice) and conversation and not conversation.session.busy:
            transcript.settle()  # It may say that the turn was cut off.
            self._cut_off = "".join(self._streamed)
        self.show(event)
        if isinstance(event, Entry) and isinstance(event.data, Rewind):
            transcript.say("The conversation was taken back to an earlier point.", "dim")

    async def ask(self, question: Question) -> Answer | None:
        """Put a question of a session that runs elsewhere. To leave is not to answer it."""
        answer = await self.terminal.ask(question)
        if self._conversation and self._conversation.over:
            await asyncio.Future()
        return answer

    async def converse(
        self,
        session: RemoteSession,
        board: Board | None,
        lines: Sequence[Line],
        take_over: Callable[[], Awaitable[str | None]] | None = None,
    ) -> Conversation:
        self._conversation = conversation = Conversation(session, self.terminal.transcript, None)
        conversation.board, conversation.take_over = board, take_over
        for line in lines:
            conversation.submit(line)
        await self.terminal.converse(conversation)
        return conversation

    async def join(
        self, board: Board, sharing: Sharing, session_id: str, lines: Sequence[Line]
    ) -> Conversation:
        """Until the user leaves, or speaks in an idle session and so takes it over."""
        early: list[Event] = []
        has_joined, self._conversation = False, None

        def hear(event: Event) -> None:
            (self.hear if has_joined else early.append)(event)

        async def take_over() -> str | None:
            return session_id if await sharing.take(session_id) else None

        async with sharing.join(session_id, after=self.seen, ask=self.ask, listener=hear) as joined:
            unused, is_first = _flags(board), not self.seen
            if is_first:
                self.replay([each for each in early if isinstance(each, Entry)], 0)
            self.terminal.transcript.say(JOINED, "dim")
            has_joined = True
            for event in early:
                if not (isinstance(event, Entry) and event.seq <= self.seen):
                    hear(event)
            if unused:  # They may be stricter, so a prompt that came with them is not sent.
                warning = f"While it is there, it runs without this window's {', '.join(unused)}."
                unsent = [f"Not sent: {line}" for line in lines if is_first]
                self.terminal.transcript.say("\n".join([warning, *unsent]), "yellow")
            lines = () if unused and is_first else lines
            return await self.converse(joined, board, lines, take_over)


async def session_to_join(sharing: Sharing | None, wanted: str | None, take: bool) -> str | None:
    """The id of the wanted session, if another process has it open and is left to keep it."""
    if not (sharing and wanted):
        return None
    if take:
        return None if await sharing.take(wanted) else wanted
    found = [each for each in await sharing.activity() if each.startswith(wanted)]
    return found[0] if len(found) == 1 else None


def _flags(board: Board) -> list[str]:
    """Those that could limit the agent. The status line shows which model is in use."""
    flags = (layer.source for layer in board.layers if layer.source.startswith("--"))
    return [flag for flag in flags if flag not in ("--model", "--base-url")]
