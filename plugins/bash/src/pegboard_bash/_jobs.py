"""Commands that run on in the background."""

import asyncio
import time
from collections.abc import Iterator
from typing import Annotated, Any

from pegboard import (
    Call,
    CallContext,
    Compaction,
    Effects,
    Entry,
    Event,
    Notice,
    Process,
    Result,
    Rewind,
    ToolError,
    View,
    tool,
)
from pegboard_bash._terminal import PLAIN_PROGRAMS, Sign, Terminal, as_displayed

MAX_JOBS = 32
MAX_WAIT_SECONDS = 600
RECENT_BYTES = 16_000
PROMPT_SECONDS = 30
"""How long a call waits for a job on a terminal to want input."""


class Job:
    """A running command. Until it has a `number`, its output goes to the call that started it."""

    def __init__(
        self, command: str, context: CallContext, process: Process, limit: float | None
    ) -> None:
        self.number, self.command, self.process = 0, command, process
        self.context, self.started = context, time.monotonic()
        self.detached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.recent = bytearray()
        """The end of its output, for the user. To look at it takes nothing from the model."""
        self.stopped_by_user = False
        self.escalated = context.action.effects.escalate
        self.limits = context.session.limits.in_force
        """Those that it started under. It keeps them, whatever the session's become."""
        self.terminal = Terminal(process) if process.stdin else None
        self.end_told = False
        self._output = context.session.capture()
        self.ended = asyncio.create_task(process.communicate(self._hear, limit))

    @property
    def ending(self) -> str:
        if self.stopped_by_user:
            return "Stopped by the user"
        status = self.ended.result()
        return "Stopped at its timeout" if status is None else Process.describe(status)

    @property
    def name(self) -> str:
        return f"Job {self.number} ({self.command[:60]})"

    @property
    def greeting(self) -> str:
        number = self.number
        typing = f"job_input(job={number}, text), " if self.terminal else ""
        return (
            f"Started job {number}. Use {typing}job_output(job={number}) or "
            f"job_stop(job={number}). While you work on, you will be told when it ends."
        )

    async def wait(self, seconds: float, *, guess: bool = True) -> Sign | None:
        """Wait until it ends, or gives a sign that it wants input."""
        if self.terminal:
            return await self.terminal.wait_for_prompt(self.ended, seconds, guess)
        await asyncio.wait([self.ended], timeout=seconds)
        return None

    async def first_report(self, seconds: float | None) -> Result:
        try:
            return self.report(await self.wait(seconds or PROMPT_SECONDS))
        except asyncio.CancelledError:
            self.process.stop()  # The model would never learn its number.
            self.end_told = True
            raise

    def report(self, sign: Sign | None = None) -> Result:
        self.end_told = self.ended.done()
        if self.ended.done():
            state = self.ending
        elif sign is Sign.WEAK:
            state = f"Job {self.number} is silent, and may be waiting for job_input"
        elif sign:
            state = f"Job {self.number} waits for job_input"
        else:
            state = f"Job {self.number} is still running" if self.terminal else "Still running"
        output = self._output.take()
        output = (as_displayed(output) if self.terminal else output).removesuffix("\n")
        text = f"{output}\n[{state}]" if output else f"[{state}; no new output]"
        waiting = {} if self.ended.done() or sign else {"waiting": True}
        return Result(text, details={"job": self.number, **waiting})

    def _hear(self, data: bytes) -> None:
        (self._output if self.number else self.context).write(data)
        self.recent += data
        del self.recent[:-RECENT_BYTES]
        if self.terminal:
            self.terminal.hear(data)


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self.last_number = 0
        self.is_closing = self._may_be_forgotten = False
        self.lost = ""
        """What the model has yet to be told of the time before this session was opened."""
        self.foreground: Job | None = None
        """The command that a call is waiting for."""

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.values())

    @property
    def running(self) -> int:
        return sum(not job.ended.done() for job in self._jobs.values())

    @property
    def status(self) -> str:
        count = self.running
        return f"{count} job{'s' if count > 1 else ''}" if count else ""

    async def start(
        self, context: CallContext, argv: list[str], command: str, seconds: float | None, tty: bool
    ) -> Job:
        self._check_room()
        process = await context.start(argv, env=PLAIN_PROGRAMS if tty else None, terminal=tty)
        return self._add(Job(command, context, process, seconds))

    async def run(
        self, context: CallContext, argv: list[str], command: str, seconds: float
    ) -> Job | int | None:
        """Its exit status, or None if time ran out, or its job if the user has detached it."""
        self.foreground = job = Job(command, context, await context.start(argv), None)
        try:
            either: list[asyncio.Future[Any]] = [job.ended, job.detached]
            in_time, _ = await asyncio.wait(either, timeout=seconds, return_when="FIRST_COMPLETED")
            if job.number:
                return job
            self.foreground = None
            job.process.stop()
            status = await job.ended
            return status if in_time else None
        finally:
            self.foreground = None
            if not job.number:
                job.process.stop()
                job.ended.cancel()

    def detach(self) -> None:
        """Let the command in the foreground run on as a job, with no time limit."""
        if not (job := self.foreground) or job.ended.done():
            return
        if job.context.own_limits:
            raise ToolError("This command was approved to run in the foreground only.")
        messages, call = job.context.session.messages, job.context.action.call
        if all(each.id != call.id for message in messages for each in message.calls):
            raise ToolError("A plugin needs this command's result, so it stays in the foreground.")
        self._check_room()
        self.foreground = None
        self._add(job).detached.set_result(None)

    def _check_room(self) -> None:
        if self.running >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running. Stop one with job_stop first.")

    def _add(self, job: Job) -> Job:
        job.number = self.last_number = self.last_number + 1
        self._jobs[job.number] = job
        job.ended.add_done_callback(lambda _: self._tell_the_user(job))
        return job

    def _tell_the_user(self, job: Job) -> None:
        """In a turn, the model hears of it. Between turns, nobody else would."""
        session = job.context.session
        if not (session.busy or self.is_closing or job.stopped_by_user or job.ended.cancelled()):
            command = job.command.strip().partition("\n")[0][:60]
            text = f"Job {job.number} ({command}) has ended: {job.ending}. See /jobs {job.number}."
            session.emit(Notice(text))

    def hear(self, event: Event) -> None:
        """The call that started a job may have gone from the model's context."""
        if isinstance(event, Entry) and isinstance(event.data, Compaction | Rewind):
            self._may_be_forgotten = True

    def news(self) -> str | None:
        running = [job for job in self if self._may_be_forgotten and not job.ended.done()]
        self._may_be_forgotten = False
        lines = [f"{job.name} is still running." for job in running]
        return "\n".join(filter(None, [*lines, self.endings()])) or None

    def endings(self) -> str | None:
        """The jobs that have ended without the model's knowing."""
        lines, self.lost = [self.lost] if self.lost else [], ""
        for job in self:
            if job.ended.done() and not job.end_told:
                job.end_told = True
                lines.append(f"{job.name} has ended: {job.ending}. job_output has what it printed.")
        return "\n".join(lines) or None

    def find(self, number: int) -> Job:
        if number not in self._jobs:
            known = "; ".join(f"{n}: {job.command[:60]}" for n, job in self._jobs.items())
            raise ToolError(f"There is no job {number}. Jobs: {known or 'none'}.")
        return self._jobs[number]


def show_report(call: Call, result: Result) -> View | None:
    """The line in brackets that ends a job's report becomes marks."""
    output, bracket, state = f"\n{result.text}".rpartition("\n[")
    if "job" not in result.details or not (bracket and state.endswith("]")):
        return None
    state = state[:-1].replace("Exit status", "exit").replace("job_input", "input")
    marks = (state[:1].lower() + state[1:]).split("; ")
    return View(folded=True, tail=True, excerpt=max(len(output) - 1, 0), marks=tuple(marks))


def _title(call: Call) -> str:
    return f"{call.name} {call.arguments.get('job', '')}"


@tool(effects=Effects(), title=_title, show=show_report)
async def job_output(
    context: CallContext, job: int, wait: Annotated[float, "seconds to wait for it to end"] = 0
) -> Result:
    """Read a job's new output."""
    found = context.session.state(Jobs).find(job)
    return found.report(await found.wait(min(max(0, wait), MAX_WAIT_SECONDS), guess=False))


@tool(effects=Effects(), title=_title, show=show_report)
async def job_stop(context: CallContext, job: int) -> Result:
    """Stop a job."""
    found = context.session.state(Jobs).find(job)
    found.process.stop()
    await asyncio.wait([found.ended])
    return found.report()
