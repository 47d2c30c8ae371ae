"""Reaching the other computer, and reaching it again when the link is lost."""

import asyncio
import json
import signal
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from importlib.metadata import version
from typing import TypeVar, cast

from pegboard import ConfigError, Json, Notice, PegboardError
from pegboard_sharing._link import MAX_LINE_BYTES, Gone, Link
from pegboard_sharing._remote._forwards import Forwards
from pegboard_sharing._remote._place import Place
from pegboard_sharing._remote._tunnel import FORMAT, Tunnel

T = TypeVar("T")

REDIAL_SECONDS = 20
LONGEST_PAUSE_SECONDS = 8
NOT_FOUND = 127


class Connection:
    def __init__(self, place: Place, tell: Callable[[Notice], None]) -> None:
        self._place, self._tell = place, tell
        self._forwards = Forwards(place.board, place.host, tell)

    async def keep_up(self, work: Callable[[Tunnel], Awaitable[T]]) -> T:
        """Do `work`, and begin it again in a new tunnel each time that it raises `Gone`."""
        host, is_first, pause, last_problem = self._place.host, True, 0.25, ""
        async with aclosing(self._forwards):
            while True:
                is_connected = False
                try:
                    async with self._tunnel(is_first) as tunnel:
                        if not is_first:
                            self._tell(Notice(f"Connected to {host} again."))
                        is_connected, is_first, pause, last_problem = True, False, 0.25, ""
                        return await work(tunnel)
                except Gone:
                    lost = (
                        f"The connection to {host} is lost. The work there goes on. Trying again."
                    )
                    self._tell(Notice(lost, "warning"))
                except PegboardError as error:
                    if is_first or is_connected or isinstance(error, ConfigError):
                        raise
                    if str(error) != last_problem:
                        self._tell(Notice(last_problem := str(error), "warning"))
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))

    @asynccontextmanager
    async def _tunnel(self, is_first: bool) -> AsyncIterator[Tunnel]:
        process = await self._start(is_first)
        stdin = cast(asyncio.StreamWriter, process.stdin)
        stdout, stderr = (
            cast(asyncio.StreamReader, each) for each in (process.stdout, process.stderr)
        )
        said: deque[str] = deque(maxlen=5)
        tasks = [listening := asyncio.create_task(_keep_lines(stderr, said))]
        try:
            # The far side runs a bare `sh`, as ssh and `docker exec` would need different quoting.
            stdin.write(self._place.script.encode(errors="surrogateescape"))
            try:
                async with asyncio.timeout(None if is_first else REDIAL_SECONDS):
                    hello = await _hello(stdout)
                    status = None if hello else await process.wait()
            except TimeoutError:
                raise PegboardError(f"{self._place.host} does not answer.") from None
            if not hello:
                await asyncio.wait([listening], timeout=1)
            self._check(hello, status, " ".join(said))
            self._forwards.tunnel = tunnel = Tunnel(Link(stdout, stdin), self._hear)
            tasks.append(asyncio.create_task(tunnel.run()))
            yield tunnel
        finally:
            self._forwards.tunnel = None
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await _end(process)

    async def _start(self, is_first: bool) -> Process:
        """Only the first may ask for a password. By a later one, the terminal is in use."""
        command = self._place.command
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C must not cut the link.
        try:
            return await asyncio.create_subprocess_exec(
                *command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                limit=MAX_LINE_BYTES,
                start_new_session=not is_first,
            )
        except OSError as error:
            raise ConfigError(f"{command[0]} cannot be run: {error.strerror}.") from error
        finally:
            signal.signal(signal.SIGINT, handler)

    def _check(self, hello: Json | None, status: int | None, said: str) -> None:
        place, ours = self._place, version("pegboard-core")
        if hello and (hello["format"], hello["version"]) == (FORMAT, ours):
            return
        if hello:
            problem = f"{place.host} has Pegboard {hello['version']}, and this is {ours}."
        elif status == NOT_FOUND:
            problem = f"There is no {place.program} on {place.host}."
        elif "no command remote" in said:
            problem = f"The Pegboard on {place.host} is too old, or lacks the sharing plugin."
        else:
            raise PegboardError(f"The connection to {place.host} failed. {said}".strip())
        raise ConfigError(f"{problem} {place.how_to_install()}")

    async def _hear(self, request: Json) -> None:
        if request["kind"] == "ports":
            await self._forwards.offer(request["ports"])


async def _hello(output: asyncio.StreamReader) -> Json | None:
    """A login script may print something first."""
    while line := await output.readline():
        if (start := line.find(b'{"kind": "hello"')) >= 0:
            hello: Json = json.loads(line[start:])
            return hello
    return None


async def _keep_lines(stream: asyncio.StreamReader, lines: deque[str]) -> None:
    while line := await stream.readline():
        lines.append(line.decode(errors="replace").strip())


async def _end(process: Process) -> None:
    """The bridge leaves when its input ends. If the link is dead, ssh does not notice."""
    assert process.stdin
    process.stdin.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), 1)
    with suppress(ProcessLookupError):
        process.kill()
    with suppress(TimeoutError):  # A process that it has started may hold its pipes open.
        await asyncio.wait_for(process.wait(), 1)
