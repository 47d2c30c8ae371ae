"""One running command, as Pegboard sees it."""

import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

DRAIN_SECONDS = 0.1
LOST = -9
"""The status of a command whose spawner was killed."""


class Process:
    """Use `communicate`, or read the streams yourself. A negative status names a signal."""

    def __init__(
        self,
        channel: socket.socket,
        stdin: asyncio.StreamWriter | None,
        stdout: asyncio.StreamReader,
        stderr: asyncio.StreamReader | None,
    ) -> None:
        self.stdin = stdin
        self.stdout = stdout
        self.stderr = stderr
        self._channel = channel
        self._exit = asyncio.create_task(self._hear_status())
        self._pump: asyncio.Task[None] | None = None

    @staticmethod
    def describe(status: int) -> str:
        """An exit status in words."""
        if status < 0:
            return f"Ended by signal {-status} ({signal.strsignal(-status)})"
        return f"Exit status {status}"

    async def wait(self) -> int:
        """The exit status, as soon as the command itself ends, whatever it left running."""
        return await asyncio.shield(self._exit)

    def stop(self) -> None:
        """Send TERM to the command's whole group, and KILL a second later. Does not wait.

        One with a terminal gets HUP in place of TERM, which shells ignore.
        """
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    async def communicate(
        self, write: Callable[[bytes], None], time_limit: float | None = None
    ) -> int | None:
        """Pass `stdout` to `write` until the command ends. Returns None if time ran out.

        The command is stopped at the time limit, and if this is cancelled.
        """
        listening = True

        async def pump() -> None:
            # Reading goes on afterwards, so that a server left behind does not die of SIGPIPE.
            while data := await self.stdout.read(1 << 16):
                if listening:
                    write(data)

        self._pump = asyncio.create_task(pump())
        try:
            in_time, _ = await asyncio.wait([self._exit], timeout=time_limit)
            self.stop()
            status = await self.wait()
            # Never wait for the pipe to close: a child in the background may hold it for ever.
            await asyncio.wait([self._pump], timeout=DRAIN_SECONDS)
            return status if in_time else None
        finally:
            listening = False
            self.stop()

    async def _hear_status(self) -> int:
        try:
            return int(await asyncio.get_running_loop().sock_recv(self._channel, 16))
        except (OSError, ValueError):
            return LOST
        finally:
            self._channel.close()
            if self.stdin:
                self.stdin.close()
