"""The side that has the session open: it tells other windows what happens, and does as they ask."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress

from pegboard import (
    Answer,
    Command,
    Entry,
    Event,
    Json,
    Message,
    PegboardError,
    Question,
    Session,
)
from pegboard_sharing._events import UnderWay, encode, reader
from pegboard_sharing._hooks import pegboard_sharing_keep
from pegboard_sharing._link import Link

NO_MESSAGES = (
    "The program that has this session open takes no messages from other windows. "
    "Close it there, or copy it with: pegboard sessions fork {id}"
)


class Holder:
    def __init__(self) -> None:
        self.give_up: Callable[[], bool] | None = None
        self.submit: Callable[[Message], None] | None = None
        self._session: Session
        self._is_leaving = False
        self._followers: set[Link] = set()
        self._under_way = UnderWay()
        self._questions: dict[int, tuple[Question, asyncio.Future[Answer | None]]] = {}
        self._numbers = itertools.count()
        self._requests: set[asyncio.Task[None]] = set()

    def begin(self, session: Session) -> None:
        self._session = session
        session.subscribe(self._hear)
        session.also_ask(self._ask)

    async def serve(self, link: Link) -> None:
        link.send("state", **self._state())
        try:
            while request := await link.receive():
                if request["kind"] == "follow":
                    self._follow(link, request["after"])
                else:  # A command may take long, and may wait for this same window's answer.
                    self._requests.add(task := asyncio.create_task(self._reply(link, request)))
                    task.add_done_callback(self._requests.discard)
        finally:
            self._followers.discard(link)

    def _follow(self, link: Link, after: int) -> None:
        commands = self._session.commands.values()
        link.send("commands", commands=[[each.name, each.help, each.prefix] for each in commands])
        link.send("state", **self._state())
        for entry in self._session.log.entries:
            if entry.seq > after:
                link.send("missed", event=encode(entry))
        for event in self._under_way.events():
            link.send("missed", event=encode(event))
        for number, (question, _) in self._questions.items():
            link.send("question", number=number, event=encode(question))
        link.send("current")
        self._followers.add(link)

    async def _reply(self, link: Link, request: Json) -> None:
        try:
            link.send("reply", number=request["number"], value=await self._do(request))
        except Exception as error:
            link.send("reply", number=request["number"], error=str(error) or repr(error))
        self._tell_state()

    async def _do(self, request: Json) -> object:
        session = self._session
        match request["kind"]:
            case "take":
                kept = await session.board.call_hook(pegboard_sharing_keep, session=session)
                is_free = not (any(kept) or session.busy or self._questions)
                self._is_leaving |= bool(is_free and self.give_up and self.give_up())
                return self._is_leaving
            case "send":
                self._accept(reader(Message)(request["message"]))
            case "withdraw":
                session.inbox.clear()
            case "cancel":
                session.cancel()
            case "answer" if waiting := self._questions.get(request["question"]):
                with suppress(asyncio.InvalidStateError):  # Another window was quicker.
                    waiting[1].set_result(request["answer"] and Answer(**request["answer"]))
            case "command":
                command = Command.find(session.commands, request["name"])
                return await command.invoke(request["argument"])
        return None

    def _accept(self, message: Message) -> None:
        if self._is_leaving:
            raise PegboardError("The session is moving to another window. Send that again.")
        if self.submit:
            self.submit(message)
        elif self._session.busy:
            self._session.inbox.append(message)
        else:
            raise PegboardError(NO_MESSAGES.format(id=self._session.id))

    async def _ask(self, question: Question) -> Answer | None:
        number = next(self._numbers)
        answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._questions[number] = question, answer
        self._tell("question", number=number, event=encode(question))
        try:
            return await answer
        finally:
            del self._questions[number]
            self._tell("settled", number=number)

    def _hear(self, event: Event) -> None:
        self._under_way.hear(event)
        if self._followers:
            if isinstance(event, Entry):  # First, so that it holds when the entry is shown.
                self._tell_state()
            self._tell("event", event=encode(event))

    def _tell_state(self) -> None:
        self._tell("state", **self._state())

    def _tell(self, kind: str, **fields: object) -> None:
        for link in self._followers:
            link.send(kind, **fields)

    def _state(self) -> Json:
        session = self._session
        return {
            "id": session.id,
            "busy": session.busy,
            "asking": bool(self._questions),
            "model": session.model.name,
            "inbox": [message.text for message in session.inbox],
        }
