"""One open session, and the work that clients have asked of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import pegboard as core
from pegboard_server._broadcast import Broadcast
from pegboard_server._bus import Bus
from pegboard_server._errors import Refusal

T = TypeVar("T")


class Hosted(Broadcast):
    def __init__(
        self,
        session: core.Session,
        bus: Bus,
        announce_update: Callable[[str], Awaitable[None]],
        wake: Callable[[], None],
    ) -> None:
        super().__init__(session.id, session.board, session.log.path, bus, wake)
        self.session = session
        self.reverted: str | None = None
        self.used = time.monotonic()
        self.is_closed = False
        self.next_model: str | None = None
        """One that has been chosen, and is loaded before the next turn."""
        self._announce_update = announce_update
        self._work: asyncio.Task[Any] | None = None
        self._is_turn = False
        self._is_ending = False
        """The work is done, and clients are about to be told."""
        self._tried: core.Message | None = None

    @property
    def busy(self) -> bool:
        """Another window may run a turn here through a command."""
        return self._work is not None or self.session.busy

    @property
    def agent(self) -> str:
        agents = self.session.board.service(core.Agents)
        return agents.current_agent(self.session) if agents else "build"

    def hear(self, event: core.Event) -> None:
        if isinstance(event, core.Entry) and isinstance(event.data, core.TurnStarted):
            self.messages.model, self.messages.agent = self.session.model.name, self.agent
            self.reverted = None
        super().hear(event)

    def use_agent(self, name: str | None) -> None:
        if name and name != self.agent:
            if not (agents := self.session.board.service(core.Agents)):
                raise Refusal(400, "No plugin supplies agents.")
            agents.use_agent(self.session, name)

    async def choose(self, model: str | None, agent: str | None) -> None:
        """Switch to a model or an agent, unless it is the one in use."""
        session = self.session
        self.use_agent(agent)
        await self.settle()
        if self.busy:
            self.next_model = model or self.next_model
        elif not session.model.name or model not in (None, session.model.name):
            await self.do(lambda: self._use_model(model), announced=False)
        self._wake()

    async def _use_model(self, name: str | None) -> None:
        """By the command if there is one, as its plugin keeps the choice for a resumed session."""
        if name and "/" in name and (command := self.session.commands.get("model")):
            await command.invoke(name)
        if name != self.session.model.name:
            await self.session.use_model(name)

    async def use_next_model(self) -> None:
        name, self.next_model = self.next_model, None
        if name and name != self.session.model.name:
            await self._use_model(name)

    @property
    def in_turn(self) -> bool:
        """A command such as /review runs a turn too."""
        return self._is_turn or self.session.busy

    def steer(self, message: core.Message) -> asyncio.Task[Any] | None:
        """Add a message to the running turn, and return that turn's task, if there is one."""
        if not self.in_turn:
            return None
        self.session.inbox.append(message)
        return self._work

    def start_turn(self, message: core.Message) -> asyncio.Task[Any]:
        work = self.begin(lambda: self._turns(message))
        self._is_turn, self._tried = True, message
        return work

    def accept(self, message: core.Message) -> None:
        """Start a turn with a message, or have it wait for the next step or the end of the work."""
        self.used = time.monotonic()
        self._check_open()
        # Loading a model may take long, ask questions or fail. Meanwhile the inbox keeps it safe.
        if self.busy or self.next_model or not self.session.model.name:
            self.session.inbox.append(message)
        if not self.busy:
            self.start_turn(message)

    def _check_open(self) -> None:
        if self.is_closed:
            raise Refusal(409, "The session has just gone to another window. Try again.")

    async def settle(self) -> None:
        """Let work that has ended be announced, so that the session does not pass for busy."""
        if self._work and self._is_ending:
            await asyncio.wait([self._work])

    async def do(self, work: Callable[[], Awaitable[T]], announced: bool = True) -> T:
        """Do something that needs the session to itself. It goes on if the client hangs up."""
        await self.settle()
        task = self.begin(work, announced)
        await asyncio.wait([task])
        if task.cancelled():
            raise Refusal(409, "It was aborted.")
        return task.result()

    async def abort(self) -> None:
        if not self._work:
            self.session.cancel()
        while work := self._work:  # As one ends, a message that came late may start another.
            if not (work.cancelling() or self._is_ending):
                work.cancel()
            await asyncio.wait([work])

    def begin(self, work: Callable[[], Awaitable[T]], announced: bool = True) -> asyncio.Task[T]:
        self._check_open()
        if self.busy:
            raise Refusal(409, "The session is busy. Wait for it, or abort it.")

        async def run() -> T:
            try:
                return await work()
            except asyncio.CancelledError:
                await self._keep_unanswered()
                raise
            finally:
                self._is_ending = True
                try:
                    await self.use_next_model()
                except core.PegboardError as error:
                    self.session.warn(f"The model stays as it was. {error}")
                if announced:
                    await self._announce_update(self.session.id)

        def ended(task: asyncio.Task[T]) -> None:
            self._work, self.used = None, time.monotonic()
            self._is_turn = self._is_ending = False
            if announced:
                self.set_busy(False)
            if not task.cancelled() and (late := self._late_message()):
                self.start_turn(late)
            self._wake()

        self._work = task = asyncio.create_task(run())
        task.add_done_callback(ended)
        if announced:
            self.set_busy(True)
        return task

    async def _turns(self, message: core.Message) -> None:
        try:
            await self.use_next_model()
            await self.session.run(message)
            while late := self._late_message():
                await self.session.run(late)
        except core.PegboardError as error:
            self._failed(str(error))
            self.session.warn(str(error))
        finally:
            self._is_turn = False
            await self._keep_unanswered()

    def _late_message(self) -> core.Message | None:
        """One that came too late to steer. Each gets one try, or a failing store would loop."""
        if not self.session.inbox or self.session.inbox[0] is self._tried:
            return None
        self._tried = self.session.inbox[0]
        return self._tried

    async def _keep_unanswered(self) -> None:
        """A message that an abort or a failure overtook was accepted, so it is kept."""
        with suppress(core.StoreError):
            while self.session.inbox:
                await self.session.add(self.session.inbox[0])
