"""The side that has the session open: it tells other windows what happens, and does as they ask."""

import asyncio
import base64
import itertools
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress

from pegboard import (
    Agents,
    Answer,
    Command,
    Entry,
    Event,
    FileIndex,
    Json,
    Message,
    PegboardError,
    Question,
    Session,
)
from pegboard_sharing._events import UnderWay, encode, reader
from pegboard_sharing._hooks import (
    pegboard_sharing_commands,
    pegboard_sharing_keep,
    pegboard_sharing_status,
)
from pegboard_sharing._link import Calls, Link

STATE_SECONDS = 0.3
MOVING = "The session is moving to another window. Send that again."
NO_MESSAGES = (
    "The program that has this session open takes no messages from other windows. "
    "Close it there, or copy it with: pegboard sessions fork {id}"
)


class Holder:
    def __init__(self) -> None:
        self.give_up: Callable[[], bool] | None = None
        self.submit: Callable[[Message], None] | None = None
        self.is_leaving = False
        """It has been promised to another window."""
        self.is_dismissed = False
        """The last window to follow it was closed on purpose."""
        self.unheard: list[Event] = []
        """Notices for the next window that follows, from a front end with no screen."""
        self._session: Session
        self._commands_running: set[asyncio.Task[str]] = set()
        self._accepted: set[str] = set()
        self._followers: set[Link] = set()
        self._under_way = UnderWay()
        self._questions: dict[int, tuple[Question, asyncio.Future[Answer | None]]] = {}
        self._status: list[str] = []
        self._numbers = itertools.count()

    @property
    def is_followed(self) -> bool:
        return bool(self._followers)

    @property
    def is_working(self) -> bool:
        return bool(self._session.busy or self._questions or self._commands_running)

    def begin(self, session: Session) -> None:
        self._session = session
        session.subscribe(self._hear)
        session.also_ask(self._ask)

    async def serve(self, link: Link) -> None:
        calls, said_goodbye = Calls(link), False
        link.send("state", **self._state())
        watching = asyncio.create_task(self._watch_state(link))
        try:
            while request := await link.receive():
                if request["kind"] == "follow":
                    link.send("commands", commands=await self._described_commands())
                    self._follow(link, request["after"], request["latest"])
                else:
                    said_goodbye |= request["kind"] == "goodbye"
                    calls.answer(request, self._do)
        finally:
            watching.cancel()
            if link in self._followers:
                self._followers.remove(link)
                self.is_dismissed = said_goodbye

    async def _watch_state(self, link: Link) -> None:
        """A mode or the model may change with no event to say so."""
        told = self._state()
        while True:
            await asyncio.sleep(STATE_SECONDS)
            if link in self._followers:
                await self._read_status()
                if told != (told := self._state()):
                    link.send("state", **told)

    async def _read_status(self) -> None:
        session = self._session
        try:
            items = await session.board.call_hook(pegboard_sharing_status, session=session)
        except PegboardError as error:
            items = [str(error)]  # A warning would come three times a second.
        self._status = [item for item in items if item]

    def _follow(self, link: Link, after: int, latest: int | None) -> None:
        link.send("state", **self._state())
        for entry in self._session.log.path()[-latest:] if latest else self._session.log.entries:
            if entry.seq > after:
                link.send("missed", event=encode(entry))
        for event in (*self.unheard, *(self._under_way.events() if self.is_working else ())):
            link.send("missed", event=encode(event))
        for number, (question, _) in self._questions.items():
            link.send("question", number=number, event=encode(question))
        link.send("current")
        self._followers.add(link)
        self.unheard.clear()

    async def _do(self, request: Json) -> object:
        session = self._session
        match request["kind"]:
            case "take":
                kept = await session.board.call_hook(pegboard_sharing_keep, session=session)
                is_free = not (any(kept) or self.is_working)
                self.is_leaving |= bool(is_free and self.give_up and self.give_up())
                return self.is_leaving
            case "send" if request["token"] not in self._accepted:
                self._accept(reader(Message)(request["message"]))
                self._accepted.add(request["token"])
            case "withdraw":
                session.inbox.clear()
            case "cancel" if session.busy:
                session.cancel()
            case "cancel" | "cancel_commands" if not session.busy:
                for task in self._commands_running:
                    task.cancel()
            case "answer" if waiting := self._questions.get(request["question"]):
                with suppress(asyncio.InvalidStateError):  # Another window was quicker.
                    waiting[1].set_result(request["answer"] and Answer(**request["answer"]))
            case "command":
                return await self._run_command(request["name"], request["argument"])
            case "upload":
                folder = session.limits.policy.temp
                descriptor, path = tempfile.mkstemp(request["suffix"], "pasted-", folder)
                with open(descriptor, "wb") as file:
                    file.write(base64.b64decode(request["data"]))
                return path
            case "files" if index := session.board.service(FileIndex):
                return await index.list_files(session)
        return None

    async def _commands(self) -> dict[str, Command]:
        session, added = self._session, []
        try:
            added = await session.board.call_hook(pegboard_sharing_commands, session=session)
        except PegboardError as error:
            session.warn(str(error))
        return {**session.commands, **{each.name: each for some in added for each in some or ()}}

    async def _described_commands(self) -> list[list[object]]:
        commands = (await self._commands()).values()
        return [[each.name, each.help, each.prefix, each.at_once] for each in commands]

    async def _run_command(self, name: str, argument: str) -> str:
        command = Command.find(await self._commands(), name)
        if command.at_once:
            return await command.invoke(argument)
        if self.is_leaving or self.is_working:
            raise PegboardError(MOVING if self.is_leaving else "The session is busy. Wait for it.")
        self._commands_running.add(task := asyncio.create_task(command.invoke(argument)))
        self._tell_state()
        await asyncio.wait([task])
        self._commands_running.remove(task)
        if self.submit and not self._session.busy:  # What waited for the command goes on now.
            waiting, self._session.inbox = list(self._session.inbox), []
            for message in waiting:
                self.submit(message)
        self._tell_state()
        return "" if task.cancelled() else task.result()

    def _accept(self, message: Message) -> None:
        if self.is_leaving:
            raise PegboardError(MOVING)
        if self.submit and not self._commands_running:
            self.submit(message)
        elif self.submit or self._session.busy:
            self._session.inbox.append(message)
        else:
            raise PegboardError(NO_MESSAGES.format(id=self._session.id))

    async def _ask(self, question: Question) -> Answer | None:
        if not (self._session.busy or self._commands_running):
            return await asyncio.Future()  # It belongs to a command that was typed in this window.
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
        agents = session.board.service(Agents)
        agent = [agents.current_agent(session)] if agents else []
        return {
            "id": session.id,
            "pid": os.getpid(),
            "busy": session.busy or bool(self._commands_running),
            "asking": bool(self._questions),
            "model": session.model.name,
            "modes": [session.approval, session.limits.mode, *agent],
            "status": self._status,
            "inbox": [message.text for message in session.inbox],
        }
