"""Commands that run on in the background."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pegboard import CallContext, Capture, Effects, Process, Result, ToolError, tool

MAX_JOBS = 32
MAX_WAIT_SECONDS = 600


@dataclass
class Job:
    command: str
    process: Process
    output: Capture
    ended: asyncio.Task[int | None]
    end_told: bool = False

    def report(self) -> Result:
        self.end_told = self.ended.done()
        state = _ending(self.ended.result()) if self.ended.done() else "Still running"
        output = self.output.take().removesuffix("\n")
        text = f"{output}\n[{state}]" if output else f"[{state}; no new output]"
        return Result(text, details={} if self.ended.done() else {"waiting": True})


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}

    @property
    def running(self) -> int:
        return sum(not job.ended.done() for job in self._jobs.values())

    async def start(
        self, context: CallContext, argv: list[str], command: str, seconds: float | None
    ) -> str:
        if self.running >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running. Stop one with job_stop first.")
        process, output = await context.start(argv), context.session.capture()
        ended = asyncio.create_task(process.communicate(output.write, seconds))
        number = len(self._jobs) + 1
        self._jobs[number] = Job(command, process, output, ended)
        return (
            f"Started job {number}. Use job_output(job={number}) or job_stop(job={number}). "
            "While you work on, you will be told when it ends."
        )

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
    """Read what a background job has printed since you last looked."""
    found = context.session.state(Jobs).find(job)
    await asyncio.wait([found.ended], timeout=min(max(0, wait), MAX_WAIT_SECONDS))
    return found.report()


@tool(effects=Effects())
async def job_stop(context: CallContext, job: int) -> Result:
    """Stop a background job."""
    found = context.session.state(Jobs).find(job)
    found.process.stop()
    await asyncio.wait([found.ended])
    return found.report()
