"""`/jobs`: the user's own view of the background."""

import asyncio
import time
from collections.abc import Mapping

from pegboard import Action, ConfigError, Session
from pegboard_bash._jobs import Job, Jobs
from pegboard_bash._terminal import as_displayed

SHOWN_LINES = 40


async def jobs_command(session: Session, argument: str) -> str:
    jobs, ports = session.state(Jobs), await session.processes.ports()
    match argument.split():
        case []:
            rows = [_row(job, ports) for job in jobs]
            how = "/jobs N shows a job's output, and /jobs stop N stops it."
            return "\n".join([*rows, "", how]) if rows else "There are no jobs."
        case ["stop", "all"]:
            return await _stop([job for job in jobs if not job.ended.done()])
        case ["stop", number] if number.isdecimal():
            return await _stop([jobs.find(int(number))])
        case ["show", number] | [number] if number.isdecimal():
            job = jobs.find(int(number))
            lines = as_displayed(job.recent.decode(errors="replace")).splitlines()
            cut = [f"Its last {SHOWN_LINES} lines:"] if lines[SHOWN_LINES:] else []
            return "\n".join(
                [_row(job, ports), "", *cut, *(lines[-SHOWN_LINES:] or ["No output."])]
            )
    raise ConfigError("Use /jobs, /jobs N, /jobs stop N or /jobs stop all.")


async def _stop(jobs: list[Job]) -> str:
    if not jobs:
        return "No job is running."
    for job in jobs:
        if not job.ended.done():
            job.stopped_by_user = True
            job.process.stop()
    await asyncio.wait([job.ended for job in jobs])
    return "\n".join(_row(job, {}) for job in jobs)


def _row(job: Job, ports: Mapping[int, Action]) -> str:
    if job.ended.done():
        facts = [job.ending[0].lower() + job.ending[1:]]
    else:
        seconds = int(time.monotonic() - job.started)
        facts = [f"running for {f'{seconds} s' if seconds < 120 else f'{seconds // 60} min'}"]
        facts += [f"port {port}" for port, action in ports.items() if action is job.context.action]
    line, more, _ = job.command.strip().partition("\n")
    command = line[:100] + (" …" if more or line[100:] else "")
    return f"{job.number}  {' · '.join([command, *facts])}"
