"""What the user's lines do to a session, whichever kind of terminal they were typed at."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Awaitable, Mapping

from pegboard._agent.session import Session
from pegboard._plugins.dispatch import log, settled
from pegboard._repl.transcript import Transcript
from pegboard._types.errors import explain
from pegboard._types.messages import Message
from pegboard._types.supplies import Command
from pegboard._types.text import suggest

# A path, such as /etc/hosts, begins a message and not a command.
_COMMAND = re.compile(r"/([\w:-]+)(?:\s+(.*))?", re.DOTALL)


class Conversation:
    def __init__(self, session: Session, transcript: Transcript) -> None:
        self.session = session
        self.over = False
        self.queue: deque[str] = deque()
        self._transcript = transcript
        self._work: asyncio.Task[None] | None = None
        self._started = 0.0

    @property
    def commands(self) -> Mapping[str, Command]:
        own = [
            Command("help", "list the commands", self._help),
            Command("exit", "leave", self._exit),
        ]
        return {**self.session.commands, **{command.name: command for command in own}}

    @property
    def seconds_busy(self) -> float | None:
        return time.monotonic() - self._started if self._work else None

    def submit(self, line: str) -> None:
        """A message steers the running turn. A command waits until that has ended."""
        if self.session.busy and not _COMMAND.fullmatch(line.strip()):
            self.session.inbox.append(Message.user(line))
        else:
            self.queue.append(line)

    def withdraw(self) -> list[str]:
        """Take back what has not been sent."""
        waiting = [*(message.text for message in self.session.inbox), *self.queue]
        self.session.inbox.clear()
        self.queue.clear()
        return waiting

    def interrupt(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def choose_model(self) -> bool:
        await self._do(self.session.use_model())
        return bool(self.session.model.name)

    async def catch_up(self) -> None:
        """Handle the waiting lines, one by one."""
        while self.queue and not self.over:
            await self._do(self._handle(self.queue.popleft()))
            # What came too late to steer that turn begins the next.
            self.queue.extendleft(message.text for message in reversed(self.session.inbox))
            self.session.inbox.clear()

    async def _do(self, work: Awaitable[None]) -> None:
        async def reported() -> None:
            try:
                await work
            except Exception as error:
                log.debug("A command failed", exc_info=error)
                self._transcript.say(explain(error), "red")

        self._work, self._started = asyncio.create_task(reported()), time.monotonic()
        try:
            await asyncio.wait([self._work])
        finally:
            self.interrupt()
            await asyncio.wait([self._work])
            self._work = None
            self._transcript.settle()

    async def _handle(self, line: str) -> None:
        if not (command := _COMMAND.fullmatch(line.strip())):
            await self.session.run(line)
            return
        name, commands = command[1], self.commands
        self._transcript.say(f"> {line.strip()}", "bold")
        if name not in commands:
            hint = suggest(f"/{name}", (f"/{known}" for known in commands))
            self._transcript.say(f"There is no command /{name}.{hint}", "red")
        elif text := await settled(commands[name].run(command[2] or "")):
            self._transcript.say(text)

    def _help(self, argument: str) -> str:
        commands = sorted(self.commands.items())
        width = max(len(name) for name, _ in commands)
        return "\n".join(f"/{name:{width}}  {command.help}" for name, command in commands)

    def _exit(self, argument: str) -> None:
        self.over = True
