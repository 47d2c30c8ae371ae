"""Pegboard's end of a spawner. `spawner_main` is the other end, and describes the protocol."""

import asyncio
import json
import os
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pegboard._types.errors import ToolError, explain
from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._workspace.process import Process

START_SECONDS = 30
END_SECONDS = 5

Proxy = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_MAIN = Path(__file__).with_name("spawner_main.py")


class Spawner:
    def __init__(self) -> None:
        self.proxy_port: int | None = None
        self._cleanup = ExitStack()
        self._connections: set[asyncio.Future[None]] = set()
        self._transports: list[asyncio.BaseTransport] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._control, self._their_end = socket.socketpair()
        self._control.setblocking(False)

    @property
    def alive(self) -> bool:
        return self._child is not None and self._child.poll() is None

    async def open(
        self, backends: Sequence[Sandbox], policy: SandboxPolicy, proxy: Proxy | None
    ) -> None:
        """Start inside the backends, the first outermost, and wait until it answers."""
        argv = [*bare_python(_MAIN), *(["--listen"] if proxy else [])]
        with self._their_end, tempfile.TemporaryFile() as complaints:
            try:
                for backend in reversed(backends):
                    argv = self._cleanup.enter_context(backend.wrap(argv, policy))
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
                    if await asyncio.get_running_loop().sock_recv(self._control, 1):
                        if proxy:
                            await self._serve(proxy)
                        return
                complaints.seek(0)
                cause = complaints.read(2000).decode(errors="replace").strip()
            except Exception as error:
                cause = explain(error)
        raise ToolError(f"The sandbox did not start, so the command was not run: {cause}")

    async def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], pipes: bool
    ) -> Process:
        self._transports = [each for each in self._transports if not each.is_closing()]
        with ExitStack() as sent, ExitStack() as on_failure:
            channel, their_channel = socket.socketpair()
            sent.enter_context(their_channel)
            on_failure.enter_context(channel)
            channel.setblocking(False)

            stdout, their_stdout = await self._reader(sent)
            stderr, their_stderr = await self._reader(sent) if pipes else (None, their_stdout)
            if pipes:
                stdin, their_stdin = await self._writer(sent)
            else:
                stdin, their_stdin = None, os.open(os.devnull, os.O_RDONLY)
                sent.callback(os.close, their_stdin)

            descriptors = [their_channel.fileno(), their_stdin, their_stdout, their_stderr]
            socket.send_fds(self._control, [b"!"], descriptors)
            request = json.dumps({"argv": list(argv), "cwd": str(cwd), "env": dict(env)})
            await asyncio.get_running_loop().sock_sendall(channel, f"{request}\n".encode())
            on_failure.pop_all()
            return Process(channel, stdin, stdout, stderr)

    async def close(self) -> None:
        """End the spawner, and with it all that it started."""
        self._control.close()
        self._their_end.close()
        for connection in self._connections:
            connection.cancel()
        try:
            if self._child:
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(self._child.wait, END_SECONDS)
                self._child.kill()
                self._child.wait()
        finally:
            for transport in self._transports:
                transport.close()
            self._cleanup.close()

    async def _serve(self, proxy: Proxy) -> None:
        """Take over the socket that listens on the sandbox's own loopback."""

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connection = asyncio.ensure_future(proxy(reader, writer))
            self._connections.add(connection)
            connection.add_done_callback(self._connections.discard)
            connection.add_done_callback(lambda _: writer.close())

        with selectors.DefaultSelector() as selector:
            selector.register(self._control, selectors.EVENT_READ)
            await asyncio.to_thread(selector.select, START_SECONDS)
        _, (descriptor,), _, _ = socket.recv_fds(self._control, 1, 1)
        listener = socket.socket(fileno=descriptor)
        listener.set_inheritable(False)
        self.proxy_port = listener.getsockname()[1]
        self._cleanup.callback((await asyncio.start_server(connected, sock=listener)).close)

    async def _reader(self, sent: ExitStack) -> tuple[asyncio.StreamReader, int]:
        ours, theirs = os.pipe()
        sent.callback(os.close, theirs)
        reader = asyncio.StreamReader()
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(ours, "rb", buffering=0)
        )
        self._transports.append(transport)
        return reader, theirs

    async def _writer(self, sent: ExitStack) -> tuple[asyncio.StreamWriter, int]:
        theirs, ours = os.pipe()
        sent.callback(os.close, theirs)
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()),
            os.fdopen(ours, "wb", buffering=0),
        )
        self._transports.append(transport)
        return asyncio.StreamWriter(transport, protocol, None, loop), theirs


def bare_python(script: Path) -> list[str]:
    """The command that runs a script with the standard library alone, whatever the environment."""
    # The real path: a virtual environment's link and its config may be the agent's to write.
    python = getattr(sys, "_base_executable", sys.executable)
    return [os.path.realpath(python), "-I", "-S", str(script)]


def spawner_environment() -> dict[str, str]:
    """Commands can read the spawner's environment, so it gets only what Python needs to start."""
    names = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "SYSTEMROOT")
    return {name: os.environ[name] for name in names if name in os.environ}
