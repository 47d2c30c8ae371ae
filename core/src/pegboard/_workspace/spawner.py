"""Pegboard's end of a spawner. `spawner_main` is the other end, and describes the protocol."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pegboard._types.errors import ToolError, explain
from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._workspace.launch import RunningSandbox, Streams
from pegboard._workspace.process import Process

START_SECONDS = 30
END_SECONDS = 5
COMMAND, SOCKET, FILTER, TERMINAL, BUSY, RETIRE = b"!", b"s", b"f", b"t", b"b", b"r"

_MAIN = Path(__file__).with_name("spawner_main.py")


class Spawner(RunningSandbox):
    def __init__(self) -> None:
        super().__init__()
        self._transports: list[asyncio.BaseTransport] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._control, self._their_end = socket.socketpair()
        self._control.setblocking(False)
        self._ended = asyncio.Event()
        self._waiting: set[asyncio.Event] = set()

    @property
    def _alive(self) -> bool:
        return not self._ended.is_set() and self._child is not None and self._child.poll() is None

    async def _open(self, backends: Sequence[Sandbox], policy: SandboxPolicy) -> None:
        self.policy, argv, loop = policy, bare_python(_MAIN), asyncio.get_running_loop()
        with self._their_end, tempfile.TemporaryFile() as complaints:
            try:
                for backend in reversed(backends):
                    argv = self.cleanup.enter_context(backend.wrap(argv, policy))
                self._child = subprocess.Popen(
                    argv,
                    stdin=self._their_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=complaints,
                    cwd=policy.cwd.anchor,
                    env=spawner_environment(),
                    start_new_session=True,
                )
                self._their_end.close()
                async with asyncio.timeout(START_SECONDS):
                    if await loop.sock_recv(self._control, 1):
                        loop.add_reader(self._control, self._hang_up)  # Readable means closed.
                        return
                complaints.seek(0)
                cause = complaints.read(2000).decode(errors="replace").strip()
            except Exception as error:
                cause = explain(error)
        raise ToolError(f"The sandbox did not start, so the command was not run: {cause}")

    async def _start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams
    ) -> Process:
        self._transports = [each for each in self._transports if not each.is_closing()]
        with ExitStack() as sent:
            stdin = stderr = None
            if streams == "terminal":
                # Made in the sandbox, where it then has a name and may be opened again.
                ours, theirs = await self._descriptors(TERMINAL)
                sent.callback(os.close, theirs)
                stdout, stdin = await self._reader(ours), await self._writer(os.dup(ours))
                their_stdin = their_stdout = their_stderr = theirs
            elif streams == "pipes":
                stdout, their_stdout = await self._output_pipe(sent)
                stderr, their_stderr = await self._output_pipe(sent)
                their_stdin, ours = os.pipe()
                sent.callback(os.close, their_stdin)
                stdin = await self._writer(ours)
            else:
                stdout, their_stdout = await self._output_pipe(sent)
                their_stdin, their_stderr = os.open(os.devnull, os.O_RDONLY), their_stdout
                sent.callback(os.close, their_stdin)

            job = {"argv": list(argv), "cwd": str(cwd), "env": dict(env)}
            channel = await self._request(COMMAND, job, (their_stdin, their_stdout, their_stderr))
            return Process(channel, stdin, stdout, stderr)

    async def new_socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
    ) -> socket.socket:
        (descriptor,) = await self._descriptors(SOCKET, [family, kind, protocol])
        made = socket.socket(fileno=descriptor)
        made.setblocking(False)
        return made

    async def add_filter(self, program: bytes) -> int:
        return (await self._descriptors(FILTER, program.hex()))[0]

    async def _descriptors(self, kind: bytes, job: object = None) -> list[int]:
        with await self._request(kind, job) as channel:
            await self._readable(channel)
            _, descriptors, _, _ = socket.recv_fds(channel, 1, 2)
        if not descriptors:
            raise OSError("The sandbox could not make that socket, filter or terminal.")
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors

    async def is_busy(self) -> bool:
        with suppress(OSError), await self._request(BUSY) as channel:
            return await asyncio.get_running_loop().sock_recv(channel, 1) == b"1"
        return False

    async def _retire(self) -> None:
        with suppress(OSError):
            self._control.send(RETIRE)
            await self._ended.wait()
        # Each pipe closes when it has been read to its end, which may be later than this.
        self._transports.clear()

    async def _close(self) -> None:
        self._hang_up()
        self._their_end.close()
        try:
            if self._child:
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(self._child.wait, END_SECONDS)
                self._child.kill()
                self._child.wait()
        finally:
            for transport in self._transports:
                transport.close()
            self.cleanup.close()

    def _hang_up(self) -> None:
        if not self._ended.is_set():
            self._ended.set()
            asyncio.get_running_loop().remove_reader(self._control)
            self._control.close()
            for wake in self._waiting:
                wake.set()

    async def _request(
        self, kind: bytes, job: object = None, streams: Sequence[int] = ()
    ) -> socket.socket:
        """The channel of a new request, once the spawner has acknowledged it.

        Our copies of the descriptors stay open until then, as macOS may drop one that is closed
        on its way.
        """
        channel, their_channel = socket.socketpair()
        channel.setblocking(False)
        with their_channel, ExitStack() as on_failure:
            on_failure.enter_context(channel)
            line = f"{json.dumps(job)}\n".encode() if job else b""
            sent = channel.send(line)  # As much as fits, which is usually all.
            socket.send_fds(self._control, [kind], [their_channel.fileno(), *streams])
            await self._readable(channel)
            channel.recv(1)
            their_channel.close()
            if sent < len(line):
                await asyncio.get_running_loop().sock_sendall(channel, line[sent:])
            on_failure.pop_all()
        return channel

    async def _readable(self, channel: socket.socket) -> None:
        """Wait until there is an answer, or the spawner has ended and there will be none."""
        loop, wake = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(channel, wake.set)
        self._waiting.add(wake)
        try:
            if not self._ended.is_set():
                await wake.wait()
        finally:
            self._waiting.remove(wake)
            loop.remove_reader(channel)
        if self._ended.is_set():
            raise ConnectionError("The sandbox has ended.")

    async def _output_pipe(self, sent: ExitStack) -> tuple[asyncio.StreamReader, int]:
        ours, theirs = os.pipe()
        sent.callback(os.close, theirs)
        return await self._reader(ours), theirs

    async def _reader(self, ours: int) -> asyncio.StreamReader:
        reader = asyncio.StreamReader()
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: _Output(reader), os.fdopen(ours, "rb", buffering=0)
        )
        self._transports.append(transport)
        return reader

    async def _writer(self, ours: int) -> asyncio.StreamWriter:
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()),
            os.fdopen(ours, "wb", buffering=0),
        )
        self._transports.append(transport)
        return asyncio.StreamWriter(transport, protocol, None, loop)


class _Output(asyncio.StreamReaderProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        # Linux ends a terminal's output with an error, which would discard what is still unread.
        super().connection_lost(None)


def bare_python(script: Path) -> list[str]:
    """The command that runs a script with the standard library alone, whatever the environment."""
    # The real path: a virtual environment's link and its config may be the agent's to write.
    python = getattr(sys, "_base_executable", sys.executable)
    return [os.path.realpath(python), "-I", "-S", str(script)]


def spawner_environment() -> dict[str, str]:
    """Commands can read the spawner's environment, so it gets only what Python needs to start."""
    names = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "SYSTEMROOT")
    return {name: os.environ[name] for name in names if name in os.environ}
