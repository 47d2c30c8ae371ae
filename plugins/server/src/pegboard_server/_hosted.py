"""One open session, and the work that clients have asked of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import pegboard as core
from pegboard import Json
from pegboard_server._bus import Bus
from pegboard_server._errors import Refusal
from pegboard_server._messages import Messages, millis

T = TypeVar("T")


class Hosted:
    def __init__(
        self, session: core.Session, bus: Bus, announce_update: Callable[[str], Awaitable[None]]
    ) -> None:
        self.session = session
        self.reverted: str | None = None
        self.used = time.monotonic()
        self.status: Json = {"type": "idle"}
        self.subject = "pegboard"
        """The tool that a question is most likely about."""
        self._bus, self._announce_update = bus, announce_update
        self._work: asyncio.Task[Any] | None = None
        self._is_turn = False
        self._is_ending = False
        """The work is done, and clients are about to be told."""
        self._retries = 0
        self.messages = self._project()

    @property
    def busy(self) -> bool:
        return self._work is not None

    @property
    def agent(self) -> str:
        agents = self.session.board.service(core.Agents)
        return agents.current_agent(self.session) if agents else "build"

    def publish(self, type: str, properties: Json) -> None:
        folder = str(self.session.cwd)
        self._bus.publish(folder, type, {"sessionID": self.session.id, **properties})

    def hear(self, event: core.Event) -> None:
        match event:
            case core.Entry(data=core.TurnStarted()):
                self.messages.model, self.messages.agent = self.session.model.name, self.agent
                self.reverted, self._retries = None, 0
            case core.Entry(data=core.Rewind()):
                self._rewound()
            case core.Entry(data=core.Compaction()):
                self.publish("session.compacted", {})
            case core.Entry(data=core.TurnEnded(status="failed" | "stopped", reason=reason)):
                self._failed(reason)
            case core.CallStarted(action):
                self.subject = action.call.name
            case core.Notice(text, level):
                self.publish("session.notice", {"text": text, "level": level})
            case core.Retrying(reason, seconds):
                self._retries += 1
                when = millis(time.time() + seconds)
                self._report(
                    {"type": "retry", "attempt": self._retries, "message": reason, "next": when}
                )
            case core.TextDelta() | core.Entry() if self.status["type"] == "retry":
                self._report({"type": "busy"})
        self.messages.hear(event)

    async def choose(self, model: str | None, agent: str | None) -> None:
        """Switch to a model or an agent, unless it is the one in use."""
        session = self.session
        if agent and agent != self.agent:
            if not (agents := session.board.service(core.Agents)):
                raise Refusal(400, "No plugin supplies agents.")
            agents.use_agent(session, agent)
        if (not self.busy and not session.model.name) or model not in (None, session.model.name):
            await self.do(lambda: session.use_model(model), announced=False)

    def steer(self, message: core.Message) -> asyncio.Task[Any] | None:
        """Add a message to the running turn, and return that turn's task, if there is one."""
        if not self._is_turn:
            return None
        self.session.inbox.append(message)
        return self._work

    def start_turn(self, message: core.Message) -> asyncio.Task[Any]:
        work = self._begin(lambda: self._turns(message), announced=True)
        self._is_turn = True
        return work

    async def settle(self) -> None:
        """Let work that has ended be announced, so that the session does not pass for busy."""
        if self._work and self._is_ending:
            await asyncio.wait([self._work])

    async def do(self, work: Callable[[], Awaitable[T]], announced: bool = True) -> T:
        """Do something that needs the session to itself. It goes on if the client hangs up."""
        await self.settle()
        task = self._begin(work, announced)
        await asyncio.wait([task])
        if task.cancelled():
            raise Refusal(409, "It was aborted.")
        return task.result()

    async def abort(self) -> None:
        if work := self._work:
            if not (work.cancelling() or self._is_ending):
                work.cancel()
            await asyncio.wait([work])

    def _begin(self, work: Callable[[], Awaitable[T]], announced: bool) -> asyncio.Task[T]:
        if self._work:
            raise Refusal(409, "The session is busy. Wait for it, or abort it.")

        async def run() -> T:
            try:
                return await work()
            finally:
                if announced:
                    self._is_ending = True
                    await self._announce_update(self.session.id)

        def ended(task: asyncio.Task[T]) -> None:
            self._work, self.used = None, time.monotonic()
            self._is_turn = self._is_ending = False
            if announced:
                self._report({"type": "idle"})
                self.publish("session.idle", {})

        self._work = task = asyncio.create_task(run())
        task.add_done_callback(ended)
        if announced:
            self._report({"type": "busy"})
        return task

    async def _turns(self, message: core.Message) -> None:
        try:
            await self.session.run(message)
            while self.session.inbox:  # It came too late to steer that turn.
                await self.session.run(self.session.inbox[0])
        except core.PegboardError as error:
            self._failed(str(error))
        finally:
            self._is_turn = False
            # A message that an abort overtook was accepted, so it is kept, though not answered.
            with suppress(core.StoreError):
                while self.session.inbox:
                    await self.session.add(self.session.inbox[0])

    def _report(self, status: Json) -> None:
        self.status = status
        self.publish("session.status", {"status": status})

    def _failed(self, reason: str) -> None:
        self.publish(
            "session.error", {"error": {"name": "UnknownError", "data": {"message": reason}}}
        )

    def _project(self) -> Messages:
        messages = Messages(self.session.id, self.session.board, self.session.log.path())
        messages.publish = self.publish
        return messages

    def _rewound(self) -> None:
        before = {message["info"]["id"] for message in self.messages.all}
        self.messages = self._project()
        for id in sorted(before - {message["info"]["id"] for message in self.messages.all}):
            self.publish("message.removed", {"messageID": id})
        for message in self.messages.all:
            if message["info"]["id"] not in before:
                self.publish("message.updated", {"info": message["info"]})
                for part in message["parts"]:
                    self.publish("message.part.updated", {"part": part, "time": millis()})
