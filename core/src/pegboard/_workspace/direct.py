"""Starting commands on Windows, which cannot pass descriptors to a spawner. Each is wrapped."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pegboard._types.errors import ToolError, explain
from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._workspace.launch import RunningSandbox, Streams
from pegboard._workspace.process import Process

POLL_SECONDS = 0.01
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class DirectSpawner(RunningSandbox):
    _alive = True

    def __init__(self) -> None:
        super().__init__()
        self._watchers: list[asyncio.Task[None]] = []

    async def _open(self, backends: Sequence[Sandbox], policy: SandboxPolicy) -> None:
        self._backends, self.policy = backends, policy

    async def _start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams
    ) -> Process:
        if streams == "terminal":
            raise ToolError("The command was not run: it cannot have a terminal on Windows.")
        pipes = streams == "pipes"
        try:
            for backend in reversed(self._backends):
                argv = self.cleanup.enter_context(backend.wrap(argv, self.policy))
            child = await asyncio.create_subprocess_exec(
                *argv,
                stdin=subprocess.PIPE if pipes else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if pipes else subprocess.STDOUT,
                cwd=cwd,
                env=env,
                creationflags=NO_CONSOLE,
            )
        except Exception as error:
            raise ToolError(f"The command was not run: {explain(error)}") from error
        kill = _killer(child, self.cleanup)
        channel, far_end = socket.socketpair()
        channel.setblocking(False)
        far_end.setblocking(False)
        self._watchers.append(asyncio.create_task(_watch(child, far_end, kill)))
        assert child.stdout is not None
        return Process(channel, child.stdin, child.stdout, child.stderr)

    async def is_busy(self) -> bool:
        return not all(watcher.done() for watcher in self._watchers)

    async def _retire(self) -> None:
        if self._watchers:
            await asyncio.wait(self._watchers)

    async def _close(self) -> None:
        self.cleanup.close()
        await asyncio.gather(*self._watchers)


async def _watch(
    child: asyncio.subprocess.Process, channel: socket.socket, kill: Callable[[], None]
) -> None:
    """Play the spawner's part on the channel: stop the command if it shuts, and send the status."""
    with channel:
        # Not `child.wait()`, which also waits for whatever holds the pipes.
        while child.returncode is None:
            with suppress(BlockingIOError):
                channel.recv(1)
                kill()
            await asyncio.sleep(POLL_SECONDS)
        with suppress(OSError):
            channel.send(b"%d" % child.returncode)


def _killer(child: asyncio.subprocess.Process, cleanup: ExitStack) -> Callable[[], None]:
    """Put the child in a job object, so that its children end with it and all with Pegboard."""

    def kill_child() -> None:
        with suppress(ProcessLookupError):
            child.kill()

    cleanup.callback(kill_child)
    if sys.platform == "win32":
        import ctypes
        import struct

        kernel = ctypes.WinDLL("kernel32")
        job = kernel.CreateJobObjectW(None, None)
        cleanup.callback(kernel.CloseHandle, job)
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE alone.
        limits = struct.pack("16xI124x", 0x2000)
        kernel.SetInformationJobObject(job, 9, limits, len(limits))
        process = kernel.OpenProcess(0x0101, False, child.pid)  # to set quotas and to terminate
        joined = kernel.AssignProcessToJobObject(job, process)
        kernel.CloseHandle(process)
        if joined:
            return lambda: kernel.TerminateJobObject(job, 1)
    return kill_child
