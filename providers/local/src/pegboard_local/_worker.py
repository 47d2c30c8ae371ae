"""Talking to the child process that holds the model.

The engine logs to the terminal, keeps the interpreter busy while it loads, and may run out of
memory. In a child, none of that reaches the session.
"""

import asyncio
import json
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from pegboard import Json, Process, ProviderError, Session


class Worker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._process: Process | None = None
        self._drain: asyncio.Task[None] | None = None
        self._log = b""
        self._jobs = 0
        self._turn = asyncio.Lock()

    async def answer(self, job: str, **arguments: object) -> Json:
        """A job's last report."""
        async with aclosing(self.ask(job, **arguments)) as reports:
            return [report async for report in reports][-1]

    async def ask(self, job: str, **arguments: object) -> AsyncGenerator[Json, None]:
        """Yield a job's reports. Closing this early stops the job."""
        async with self._turn:
            process = self._process or await self._start()
            self._jobs += 1
            self._send({"id": self._jobs, "job": job, "arguments": arguments})
            try:
                while "end" not in (report := await self._receive(process)):
                    yield report
            except BaseException:
                if job == "chat":
                    self._send({"id": self._jobs, "job": "cancel"})
                else:
                    self.stop()
                raise
            if "error" in report:
                raise ProviderError(report["error"])

    def stop(self) -> None:
        if self._process:
            self._process.stop()
            self._process = None

    async def _start(self) -> Process:
        # Isolated, and away from the workspace, so that nothing the agent writes is imported.
        process = self._process = await self._session.processes.start(
            [sys.executable, "-I", "-m", "pegboard_local._worker_main"],
            cwd=Path(self._session.cwd.anchor),
            env=self._session.board.environ,
            pipes=True,
            unconfined=True,
        )
        self._drain = asyncio.create_task(self._keep_log(process))
        return process

    async def _keep_log(self, process: Process) -> None:
        while process.stderr and (data := await process.stderr.read(1 << 16)):
            self._log = (self._log + data)[-2000:]

    def _send(self, message: Json) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _receive(self, process: Process) -> Json:
        while line := await process.stdout.readline():
            report: Json = json.loads(line)
            if report["id"] == self._jobs:  # and not left over from one that was cancelled
                return report
        self._process = None
        if await process.wait() == -9:
            raise ProviderError("The model's process was killed, most likely for want of memory.")
        last_words = self._log.decode(errors="replace").strip().rpartition("\n")[2]
        raise ProviderError(f"The model's process ended. {last_words}")
