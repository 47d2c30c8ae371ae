"""The side that has joined a session: it shows what happens, and passes on the user's acts."""

import asyncio
import dataclasses
import itertools
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from pegboard import (
    Asker,
    Command,
    Entry,
    Event,
    Json,
    Listener,
    Message,
    Model,
    Notice,
    PegboardError,
    Question,
    TextDelta,
    TurnEnded,
)
from pegboard_sharing._events import UnderWay, decode
from pegboard_sharing._link import Link

NOT_CONNECTED = "The window that had this session open has gone."


class Follower:
    """A `JoinedSession`. It outlives each link that it is given to `follow`."""

    def __init__(self, after: int, ask: Asker | None, listener: Listener) -> None:
        self.model = Model("")
        self.busy = False
        self.commands: dict[str, Command] = {}
        self.inbox: list[Message] = _Inbox(self._steer, partial(self._tell, "withdraw"))
        self.current = asyncio.Event()
        """Set once all that was missed has been shown."""
        self._seq, self._ask, self._listener = after, ask, listener
        self._link: Link | None = None
        self._under_way = UnderWay()
        self._turn_ended = asyncio.Event()
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._questions: dict[int, asyncio.Task[None]] = {}
        self._chores: set[asyncio.Task[None]] = set()

    async def send(self, message: Message) -> None:
        await self._request("send", message=dataclasses.asdict(message))

    async def run(self, message: str) -> None:
        self._turn_ended.clear()
        await self.send(Message.user(message))
        await self._turn_ended.wait()

    def cancel(self) -> None:
        self._tell("cancel")

    async def use_model(self, name: str | None = None) -> None:
        """The process that has the session open has chosen it."""

    async def follow(self, link: Link) -> None:
        """Until the link ends."""
        self._link = link
        link.send("follow", after=self._seq)
        try:
            while received := await link.receive():
                self._receive(received)
        finally:
            self._link = None
            link.close()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)
            while self._questions:
                self._questions.popitem()[1].cancel()

    def left_alone(self) -> None:
        """No process has the session open any more."""
        was_busy, self.busy, self._under_way = self.busy, False, UnderWay()
        list.clear(self.inbox)
        self._turn_ended.set()
        if was_busy:
            self._listener(Notice(f"{NOT_CONNECTED} Its turn was cut off.", "warning"))

    def show_missed(self, event: Event) -> None:
        """Nothing is shown twice, and a reply that was seen in part is completed."""
        match event:
            case Entry(seq=seq) if seq <= self._seq:
                return
            case Entry(data=Message(role="assistant") as reply) if self._under_way.text:
                self._show(self._under_way.unseen(TextDelta(reply.text)))
        self._show(self._under_way.unseen(event))

    def _show(self, event: Event) -> None:
        self._under_way.hear(event)
        self._listener(event)
        if isinstance(event, Entry):
            self._seq = max(self._seq, event.seq)
            if isinstance(event.data, TurnEnded):
                self._turn_ended.set()

    def _receive(self, received: Json) -> None:
        match received["kind"]:
            case "event":
                self._show(decode(received["event"]))
            case "missed":
                self.show_missed(decode(received["event"]))
            case "current":
                self.current.set()
            case "state":
                self.busy, self.model = received["busy"], Model(received["model"])
                self.inbox[:] = map(Message.user, received["inbox"])
            case "commands":
                self.commands = {
                    name: Command(name, help, partial(self._command, name), prefix)
                    for name, help, prefix in received["commands"]
                }
            case "question" if self._ask and isinstance(
                asked := decode(received["event"]), Question
            ):
                number = received["number"]
                self._questions[number] = self._start(self._answer(self._ask, number, asked))
            case "settled" if task := self._questions.pop(received["number"], None):
                task.cancel()
            case "reply" if (reply := self._replies.get(received["number"])) and not reply.done():
                reply.set_result(received)

    async def _answer(self, ask: Asker, number: int, question: Question) -> None:
        answer = await ask(question)
        await self._request("answer", question=number, answer=answer and vars(answer))

    async def _command(self, name: str, argument: str) -> str:
        return str(await self._request("command", name=name, argument=argument))

    def _steer(self, message: Message) -> None:
        self._start(self.send(message), f"It may not have arrived: {message.text}")

    def _tell(self, kind: str) -> None:
        self._start(self._request(kind))

    async def _request(self, kind: str, **fields: object) -> Any:
        if self._link is None:
            raise PegboardError(NOT_CONNECTED)
        number = next(self._numbers)
        self._replies[number] = asyncio.get_running_loop().create_future()
        self._link.send(kind, number=number, **fields)
        try:
            reply = await self._replies[number] or {"error": NOT_CONNECTED}
        finally:
            del self._replies[number]
        if "error" in reply:
            raise PegboardError(reply["error"])
        return reply["value"]

    def _start(self, work: Coroutine[None, None, object], loss: str = "") -> asyncio.Task[None]:
        async def reported() -> None:
            try:
                await work
            except PegboardError as error:
                self._listener(Notice(f"{error} {loss}".strip(), "warning"))

        self._chores.add(task := asyncio.create_task(reported()))
        task.add_done_callback(self._chores.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it begins.
        return task


class _Inbox(list[Message]):
    """A copy of the real inbox. The two changes that a front end makes are passed on."""

    def __init__(self, send: Callable[[Message], None], withdraw: Callable[[], None]) -> None:
        self._send, self._withdraw = send, withdraw

    def append(self, message: Message) -> None:
        super().append(message)
        self._send(message)

    def clear(self) -> None:
        if self:
            super().clear()
            self._withdraw()
