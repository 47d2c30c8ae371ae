"""Commands that run on in the background."""

import asyncio
from typing import Annotated

from pegboard import CallContext, Effects, Process, Result, ToolError, tool
from pegboard_bash._terminal import PLAIN_PROGRAMS, Sign, Terminal, as_displayed

MAX_JOBS = 32
MAX_WAIT_SECONDS = 600
PROMPT_SECONDS = 30
"""How long a call waits for a job on a terminal to want input."""


class Job:
    def __init__(
        self, number: int, command: str, context: CallContext, process: Process, limit: float | None
    ) -> None:
        self.number, self.command, self.process = number, command, process
        self.escalated = context.action.effects.escalate
        self.limits = context.session.limits.in_force
        """Those that it started under. It keeps them, whatever the session's become."""
        self.terminal = Terminal(process) if process.stdin else None
        self.end_told = False
        self._output = context.session.capture()
        self.ended = asyncio.create_task(process.communicate(self._hear, limit))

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
            state = _ending(self.ended.result())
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
        self._output.write(data)
        if self.terminal:
            self.terminal.hear(data)


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}

    @property
    def running(self) -> int:
        return sum(not job.ended.done() for job in self._jobs.values())

    async def start(
        self, context: CallContext, argv: list[str], command: str, seconds: float | None, tty: bool
    ) -> Job:
        if self.running >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running. Stop one with job_stop first.")
        process = await context.start(argv, env=PLAIN_PROGRAMS if tty else None, terminal=tty)
        number = len(self._jobs) + 1
        self._jobs[number] = Job(number, command, context, process, seconds)
        return self._jobs[number]

    def news(self) -> str | None:
        """The jobs that have ended without the model's knowing."""
        lines = []
        for number, job in self._jobs.items():
            if job.ended.done() and not job.end_told:
                job.end_told = True
                lines.append(
                    f"Job {number} ({job.command[:60]}) has ended: "
                    f"{_ending(job.ended.result())}. job_output has what it printed."
                )
        return "\n".join(lines) or None

    def find(self, number: int) -> Job:
        if number not in self._jobs:
            known = "; ".join(f"{n}: {job.command[:60]}" for n, job in self._jobs.items())
            raise ToolError(f"There is no job {number}. Jobs: {known or 'none'}.")
        return self._jobs[number]


def _ending(status: int | None) -> str:
    return "Stopped at its timeout" if status is None else Process.describe(status)


@tool(effects=Effects())
async def job_output(
    context: CallContext, job: int, wait: Annotated[float, "seconds to wait for it to end"] = 0
) -> Result:
    """Read a job's new output."""
    found = context.session.state(Jobs).find(job)
    return found.report(await found.wait(min(max(0, wait), MAX_WAIT_SECONDS), guess=False))


@tool(effects=Effects())
async def job_stop(context: CallContext, job: int) -> Result:
    """Stop a job."""
    found = context.session.state(Jobs).find(job)
    found.process.stop()
    await asyncio.wait([found.ended])
    return found.report()
