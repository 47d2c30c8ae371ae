"""What the user's lines do to a session, whichever kind of terminal they were typed at."""

import asyncio
import textwrap
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from pegboard._agent.inbox import Inbox, Unsent
from pegboard._agent.session import Session
from pegboard._agent.sharing import JoinedSession, RemoteSession
from pegboard._plugins.dispatch import log
from pegboard._repl.transcript import Transcript
from pegboard._repl.trusting import why_no_command
from pegboard._types.errors import ConfigError, PegboardError, StoreError, explain
from pegboard._types.messages import Message
from pegboard._types.supplies import Command

POLL_SECONDS = 0.1

Line = str | Message
"""What was typed here, or a message from another window, which is never taken for a command."""


class Conversation:
    def __init__(self, session: RemoteSession, transcript: Transcript, model: str | None) -> None:
        self.session = session
        self.board = session.board if isinstance(session, Session) else None
        """Whose plugins furnish the terminal."""
        self.over = self.switching = self.given_up = False
        self.next_session: str | None = None
        self.own_commands = [
            Command("help", "list the commands", self._help),
            Command("exit", "leave", self._exit, at_once=True),
            Command("quit", "the same as /exit", self._exit, at_once=True),
        ]
        self.give_back: Callable[[str], None] = lambda line: transcript.say(f"Not sent: {line}")
        """Gets a message for which there was no model, or which another window refused."""
        self.wake: Callable[[], None] = lambda: None
        """Has the terminal call `catch_up`."""
        self.take_over: Callable[[], Awaitable[str | None]] | None = None
        """Set while another window has the session. Gives its id if that window has let it go."""
        self.carried: list[Line] = []
        """What is to be handled once the session that was taken over is open here."""
        self._model = model
        self._queue: deque[Line] = deque()
        self._transcript = transcript
        self._work: asyncio.Task[None] | None = None
        self._asides: set[asyncio.Task[None]] = set()
        self._started = 0.0

    @property
    def commands(self) -> Mapping[str, Command]:
        commands = dict(self.session.commands)
        for each in self.own_commands:
            # A command that replaces another keeps that one's prefix, such as `!`.
            prefix = each.prefix or commands.get(each.name, each).prefix
            commands[each.name] = replace(each, prefix=prefix)
        return commands

    @property
    def seconds_busy(self) -> float | None:
        if self._work or self.session.busy:
            return time.monotonic() - self._started
        # Another client may begin a remote turn unseen, so time it from the last idle moment.
        self._started = time.monotonic()
        return None

    @property
    def waiting(self) -> list[str]:
        lines = (*self.session.inbox, *self._queue)
        return [line if isinstance(line, str) else line.text for line in lines]

    def submit(self, line: Line, later: bool = False) -> None:
        """A message steers the running turn, unless it is for `later`. Most commands wait."""
        if self.session.busy and not later:
            if not (parsed := self._as_command(line)):
                self.session.inbox.append(_as_message(line))
                return
            if (command := self.commands.get(parsed[0])) and command.at_once:
                self._asides.add(task := asyncio.create_task(self._run_aside(command, parsed[1])))
                task.add_done_callback(self._asides.discard)
                return
        if self._queue or self.seconds_busy is not None:
            self._record(Unsent.accept, [line])
        self._queue.append(line)
        self.wake()

    def give_up(self) -> bool:
        """Let another window have the session, if there is nothing to do here."""
        if not (self.over or self._work or self._queue) and isinstance(self.session, Session):
            self.switch(self.session.id)
            self.given_up = True
        return self.over

    def withdraw(self) -> list[str]:
        waiting = self.waiting
        self.session.inbox.clear()
        self._record(Unsent.withdraw, self._queue)
        self._queue.clear()
        return waiting

    def switch(self, session_id: str | None) -> None:
        self.over, self.switching, self.next_session = True, True, session_id
        self.wake()

    def stop_asides(self) -> bool:
        """Cancel the commands that run beside a turn. False if there were none."""
        for task in self._asides:
            task.cancel()
        return bool(self._asides)

    def interrupt(self) -> None:
        if self.session.busy:
            self.session.cancel()
        else:
            self.let_go()

    def let_go(self) -> None:
        """Stop waiting for the work. That ends a local turn, and leaves a remote one running."""
        if self.over:
            self.stop_asides()
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def choose_model(self) -> None:
        if not self.over:
            await self._do(self.session.use_model(self.session.model.name or self._model))

    async def catch_up(self) -> None:
        """Handle the waiting lines, one by one."""
        while not await self._has_taken_over() and self._queue and not self.over:
            await self._do(self._handle(self._queue.popleft()))
            # What came too late to steer that turn begins the next. Whoever has the session open
            # sees to that, or two windows would both send it.
            if not (self.over or isinstance(self.session, JoinedSession)):
                late = list(self.session.inbox)
                self._record(Unsent.accept, late)
                self._queue.extendleft(reversed(late))
                self.session.inbox.clear()

    async def _has_taken_over(self) -> bool:
        while self.session.busy and self._needs_session():  # Another window began that turn.
            await asyncio.sleep(POLL_SECONDS)
        if not self.take_over:
            return False
        if self._needs_session() and (session_id := await self.take_over()) and not self.over:
            self.carried, self._queue = list(self._queue), deque()
            self.switch(session_id)
        return self.switching

    def _needs_session(self) -> bool:
        """Whether a line waits that is not for the terminal alone, as `/exit` is."""
        if self.over or not self._queue:
            return False
        command = self._as_command(self._queue[0])
        if command is None:
            return True
        if any(each.name == command[0] for each in self.own_commands):
            return False
        # One that may run beside a turn, as `/status` does, can be left to whoever has the session.
        known = self.session.commands.get(command[0])
        is_held = isinstance(self.session, JoinedSession) and self.session.status
        return not (known and known.at_once and is_held)

    def _as_command(self, line: Line) -> tuple[str, str] | None:
        """The name and the argument, unless the line is a message."""
        if isinstance(line, Message):
            return None
        if (parsed := Command.parse(line)) or line[:1].isalnum():
            return parsed
        for each in self.commands.values():
            if each.prefix and line.startswith(each.prefix):
                return each.name, line.removeprefix(each.prefix).strip()
        return None

    def _record(self, change: Callable[[Unsent, Message], None], lines: Iterable[Line]) -> None:
        """Queued messages are saved. Commands are not: a resumed session must not run them."""
        for line in lines:
            if isinstance(inbox := self.session.inbox, Inbox) and not self._as_command(line):
                change(inbox.unsent, _as_message(line))

    async def _do(self, work: Awaitable[None]) -> None:
        async def reported() -> None:
            try:
                await work
            except Exception as error:
                log.debug("A command failed", exc_info=error)
                self._transcript.say(explain(error), "red")
                self._transcript.failed |= isinstance(error, StoreError)

        self._work, self._started = asyncio.create_task(reported()), time.monotonic()
        try:
            await asyncio.wait([self._work])
        finally:
            self.let_go()
            await asyncio.wait([self._work])
            self._work = None
            if not self.session.busy:  # A turn that runs elsewhere is still being shown.
                self._transcript.settle()

    async def _handle(self, line: Line) -> None:
        if isinstance(line, Message) or not (command := self._as_command(line)):
            await self._send(line)
            return
        name, argument = command
        self._transcript.say_command(line.strip())
        try:
            found = Command.find(self.commands, name)
        except ConfigError as error:
            why = (
                why_no_command(self.session.board, name)
                if isinstance(self.session, Session)
                else ""
            )
            raise ConfigError(f"{error}{why}") from None
        if text := await found.invoke(argument):
            self._transcript.say(text)

    async def _run_aside(self, command: Command, argument: str) -> None:
        """Beside a running turn. It is printed with its answer, so that nothing comes between."""
        try:
            text, style = await command.invoke(argument), ""
        except Exception as error:
            text, style = explain(error), "red"
        self._transcript.say_typed(f"/{command.name} {argument}".strip())
        if text:
            self._transcript.say(text, style)

    async def _send(self, line: Line) -> None:
        session, message = self.session, _as_message(line)
        try:
            await (
                session.run(message) if isinstance(session, Session) else session.run(message.text)
            )
        except (PegboardError, asyncio.CancelledError) as error:
            is_refused = not isinstance(session, Session) and isinstance(error, PegboardError)
            if is_refused or (isinstance(session, Session) and not session.model.name):
                self.give_back(message.text)
            raise

    def _help(self, argument: str) -> str:
        commands = sorted(self.commands.items())
        width = max(len(name) for name, _ in commands)
        columns, indent = self._transcript.paint.columns(), " " * min(width + 3, 24)
        rows = (f"/{name:{width}}  {command.help}" for name, command in commands)
        return "\n".join(textwrap.fill(row, columns, subsequent_indent=indent) for row in rows)

    def _exit(self, argument: str) -> None:
        self.over = True
        self.wake()
        if self.session.busy:
            asyncio.get_running_loop().call_soon(self.let_go)


def _as_message(line: Line) -> Message:
    return Message.user(line) if isinstance(line, str) else line
