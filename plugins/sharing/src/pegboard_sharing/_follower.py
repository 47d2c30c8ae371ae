"""The side that has joined a session: it shows what happens, and passes on the user's acts."""

import asyncio
import base64
import dataclasses
import os
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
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
from pegboard_sharing._link import Calls, Gone, Link

REPLAYED_ENTRIES = 60
RELINK_SECONDS = 3
CUT_OFF = "The process that had this session open has gone. Its turn was cut off."


class Follower:
    """A `JoinedSession`. It outlives each link that it is given to `follow`.

    With a `place`, the session is on another computer. A lost link is then expected to come back,
    so what the user does meanwhile waits for that.
    """

    def __init__(self, after: int, ask: Asker | None, listener: Listener, place: str = "") -> None:
        self.status: Sequence[str] = ()
        self.own_commands: Sequence[Command] = ()
        self.model = Model("")
        self.busy = False
        self.commands: dict[str, Command] = {}
        self.inbox: list[Message] = _Inbox(self._steer, partial(self._tell, "withdraw"))
        self.current = asyncio.Event()
        """Set once all that was missed has been shown."""
        self._seq, self._ask, self._listener = after, ask, listener
        self._calls: Calls | None = None
        self._subscribers: list[Listener] = []
        self._recent: deque[Entry] = deque(maxlen=REPLAYED_ENTRIES)
        self._pid = 0
        self._is_over = False
        self._place = place
        self._linked = asyncio.Event()
        self._starts_again = False
        self._under_way = UnderWay()
        self._turn_ended = asyncio.Event()
        self._questions: dict[int, asyncio.Task[None]] = {}
        self._chores: set[asyncio.Task[None]] = set()

    async def send(self, message: Message) -> None:
        token = os.urandom(8).hex()  # By this the holder knows a message that is sent again.
        while True:
            try:
                await self.request("send", message=dataclasses.asdict(message), token=token)
                return
            except Gone:
                if not self._place or self._is_over:
                    raise
            except asyncio.CancelledError:
                self._listener(Notice(f"This may not have been sent: {message.text}", "warning"))
                raise

    async def run(self, message: str) -> None:
        self._turn_ended.clear()
        await self.send(Message.user(message))
        await self._turn_ended.wait()

    def cancel(self) -> None:
        self._tell("cancel")

    async def use_model(self, name: str | None = None) -> None:
        """The process that has the session open has chosen it."""

    def subscribe(self, listener: Listener) -> None:
        for entry in self._recent:
            listener(entry)
        self._subscribers.append(listener)

    async def list_files(self) -> Sequence[str]:
        return await self.request("files") or []

    async def upload(self, data: bytes, suffix: str) -> str:
        encoded = base64.b64encode(data).decode()
        return str(await self.request("upload", data=encoded, suffix=suffix))

    def start_again(self) -> None:
        """The next link will be to another session."""
        self._starts_again = True
        self.current.clear()

    async def follow(self, link: Link) -> None:
        """Until the link ends."""
        self._calls = calls = Calls(link)
        if self._starts_again:
            self._seq, self._starts_again, self.busy = 0, False, False
        latest = REPLAYED_ENTRIES if self._place and not self._seq else None
        link.send("follow", after=self._seq, latest=latest)
        self._linked.set()
        try:
            while received := await link.receive():
                self._receive(received, calls)
        finally:
            self._linked.clear()
            link.close()
            calls.end()
            while self._questions:
                self._questions.popitem()[1].cancel()

    def report_end(self, linking: asyncio.Task[None]) -> None:
        """The task that finds links has ended. None will come any more, so nothing may wait."""
        if linking.cancelled():
            return
        self._is_over, self.busy = True, False
        for event in (self._linked, self._turn_ended, self.current):
            event.set()
        self._listener(Notice(f"{linking.exception()} Leave, and start again.", "warning"))

    async def close(self) -> None:
        """Name what is still unsent, after giving it a moment."""
        if self._chores:
            _, late = await asyncio.wait(self._chores, timeout=0.5)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def left_alone(self) -> None:
        """No process has the session open any more."""
        was_busy, self.busy, self._under_way = self.busy, False, UnderWay()
        self.status = ()
        list.clear(self.inbox)
        if was_busy:
            self._turn_ended.set()
            self._listener(Notice(CUT_OFF, "warning"))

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
        for listener in (self._listener, *self._subscribers):
            listener(event)
        if isinstance(event, Entry):
            self._recent.append(event)
            self._seq = max(self._seq, event.seq)
            if isinstance(event.data, TurnEnded):
                self._turn_ended.set()

    def _receive(self, received: Json, calls: Calls) -> None:
        match received["kind"]:
            case "event":
                self._show(decode(received["event"]))
            case "missed":
                self.show_missed(decode(received["event"]))
            case "current":
                self.current.set()
            case "state":
                if received["pid"] != self._pid:
                    self.left_alone()
                self._pid = received["pid"]
                self.busy, self.model = received["busy"], Model(received["model"])
                self.status = [
                    *received["modes"],
                    *filter(None, [self._place]),
                    *received["status"],
                ]
                self.inbox[:] = map(Message.user, received["inbox"])
            case "commands":
                self.commands = {
                    name: Command(name, help, partial(self._command, name), prefix, at_once)
                    for name, help, prefix, at_once in received["commands"]
                } | {each.name: each for each in self.own_commands}
            case "question" if self._ask and isinstance(
                asked := decode(received["event"]), Question
            ):
                number = received["number"]
                self._questions[number] = self._start(self._answer(self._ask, number, asked))
            case "settled" if task := self._questions.pop(received["number"], None):
                task.cancel()
            case "reply":
                calls.hear_reply(received)

    async def _answer(self, ask: Asker, number: int, question: Question) -> None:
        answer = await ask(question)
        await self.request("answer", question=number, answer=answer and vars(answer))

    async def _command(self, name: str, argument: str) -> str:
        waits_its_turn = not self.commands[name].at_once
        try:
            return str(await self.request("command", name=name, argument=argument))
        except asyncio.CancelledError:
            if waits_its_turn:
                self._tell("cancel_commands")  # That spares a turn, which only `cancel` stops.
            raise

    def _steer(self, message: Message) -> None:
        sending = self._start(self.send(message), f"It may not have arrived: {message.text}")
        if not self._place:
            notice = Notice(
                "The window that has this session is silent. Is it suspended?", "warning"
            )
            timer = asyncio.get_running_loop().call_later(RELINK_SECONDS, self._listener, notice)
            sending.add_done_callback(lambda _: timer.cancel())

    def _tell(self, kind: str) -> None:
        self._start(self.request(kind))

    async def request(self, kind: str, **fields: object) -> Any:
        with suppress(TimeoutError):  # A session that has just changed hands is soon found again.
            async with asyncio.timeout(None if self._place else RELINK_SECONDS):
                await self._linked.wait()
        if self._calls is None:
            raise Gone
        return await self._calls.ask(kind, **fields)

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
