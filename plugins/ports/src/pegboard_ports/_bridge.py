"""Keeping a sandbox's localhost and the host's in step.

A *server* listens in the sandbox, and is published on the same port of the host. A *mirror* listens
in the sandbox on the port of one of the host's services, and leads there if that is allowed.
"""

import asyncio
import errno
import socket
import time
from asyncio import StreamWriter
from contextlib import suppress
from functools import partial

from pegboard import Launch, PegboardError, RunningSandbox, Session
from pegboard_ports._forward import Forward, connect, host_socket, listen
from pegboard_ports._hooks import pegboard_ports_reserved, pegboard_ports_verdict
from pegboard_ports._listeners import DIAG_SOCKET, listeners
from pegboard_ports._news import report, tell_user_early
from pegboard_ports._settings import Settings
from pegboard_ports._state import Server, State, published_ports, root

MAX_SERVERS = 64
MAX_MIRRORS = 128
SHORTEST_PAUSE = 0.1
LONGEST_PAUSE = 2
PAUSE_PER_QUIET_SECOND = 0.02
START_SECONDS = 0.5
"""For so long after a command was announced, it may be yet to start."""
IDLE_SECONDS = 60
"""After so long with nothing running, the mirrors are closed to free their descriptors."""


async def before_command(session: Session, launch: Launch, sandbox: RunningSandbox) -> None:
    state = session.state(State)
    state.commands.append(" ".join(launch.argv)[:2000])
    state.told_user.clear()
    if sandbox not in state.bridges:
        await Bridge(session, sandbox).open()
    # A server that has just been stopped must free its port for this command, in any sandbox.
    for bridge in tuple(root(session).state(State).all_bridges):
        if bridge.servers:
            await bridge.publish()
    await state.bridges[sandbox].expect_command()


class Bridge:
    def __init__(self, session: Session, sandbox: RunningSandbox) -> None:
        self.servers: dict[int, Server] = {}
        self.mirrors: dict[int, Forward] = {}
        self.is_watching = False
        """Something may be running in the sandbox."""
        self.last_command = self._last_change = time.monotonic()
        self._session, self._sandbox = session, sandbox
        self._diag: dict[str, socket.socket] = {}
        self._services: dict[int, tuple[str, ...]] = {}
        self._relays: set[asyncio.Task[None]] = set()
        self._has_said_limit = False
        self._lock = asyncio.Lock()
        self._stirred = asyncio.Event()

    async def open(self) -> None:
        session, cleanup = self._session, self._sandbox.cleanup
        try:
            inside = cleanup.enter_context(await self._sandbox.new_socket(*DIAG_SOCKET))
            outside = cleanup.enter_context(await host_socket(*DIAG_SOCKET))
            listeners(outside)
            self._diag = {"sandbox": inside, "host": outside}
        except OSError as error:
            cause = f"this system does not list its ports ({error.strerror or error})"
            report(session, f"The sandbox's localhost is cut off from this computer's: {cause}.")
        session.state(State).bridges[self._sandbox] = self
        root(session).state(State).all_bridges.append(self)
        cleanup.callback(self._close, asyncio.create_task(self._watch()))

    async def expect_command(self) -> None:
        self.last_command = self._last_change = time.monotonic()
        self.is_watching = True
        self._stirred.set()
        await self._mirror()

    async def publish(self) -> None:
        """Open the host's ports for the sandbox's new servers, and close those of ended ones."""
        async with self._lock:
            found = self._listeners("sandbox")
            ports = found.keys() - self.mirrors.keys() - {self._sandbox.proxy_port}
            if ports != self.servers.keys():
                self._last_change = time.monotonic()
            for port in self.servers.keys() - ports:
                if forward := self.servers.pop(port).forward:
                    forward.close()
            for port in sorted(ports):
                server = self.servers.setdefault(port, Server(port))
                server.addresses = found[port]
                # A port that was taken may be free by now, and the sandbox may have ended.
                if not server.forward and self._diag:
                    server.problem = await self._open_on_host(server)

    async def _open_on_host(self, server: Server) -> str:
        """Returns why that could not be done, if so."""
        if not self._session.board.settings(Settings).publish:
            return "publish is off in [plugins.ports]"
        board = self._session.board
        reserved = await board.call_hook(pegboard_ports_reserved, board=board)
        if any(server.port in (each or ()) for each in reserved):
            return "Pegboard keeps that port for itself"
        if sum(bool(each.forward) for each in self.servers.values()) >= MAX_SERVERS:
            return f"{MAX_SERVERS} ports are open already"
        try:
            sockets = await listen(host_socket, server.port)
        except OSError as error:
            taken = error.errno == errno.EADDRINUSE
            return "another program has taken that port there" if taken else str(error.strerror)
        server.forward = Forward(sockets, partial(self._dial_server, server), self._relays)
        await server.forward.start()
        return ""

    async def _mirror(self) -> None:
        """Listen in the sandbox on the ports of the host's services, and on no others."""
        async with self._lock:
            self._services = self._listeners("host")
            ports = sorted(self._services.keys() - self.servers.keys() - {self._sandbox.proxy_port})
            if len(ports) > MAX_MIRRORS and not self._has_said_limit:
                self._has_said_limit = True
                limit = f"only the lowest {MAX_MIRRORS} of this computer's listening ports"
                report(self._session, f"Commands in the sandbox can reach {limit}.")
            del ports[MAX_MIRRORS:]
            for port in self.mirrors.keys() - ports:
                self.mirrors.pop(port).close()
            for port in ports - self.mirrors.keys():
                with suppress(OSError):  # A command has just taken it, or the sandbox has ended.
                    sockets = await listen(self._sandbox.new_socket, port)
                    dial = partial(self._dial_service, port)
                    self.mirrors[port] = Forward(sockets, dial, self._relays)
                    await self.mirrors[port].start()

    def _listeners(self, side: str) -> dict[int, tuple[str, ...]]:
        return listeners(self._diag[side]) if self._diag else {}

    async def _dial_server(self, server: Server, client: StreamWriter) -> socket.socket | None:
        return await connect(self._sandbox.new_socket, server.addresses, server.port, client)

    async def _dial_service(self, port: int, client: StreamWriter) -> socket.socket | None:
        if port in published_ports(self._session) or await self._is_allowed(port, client):
            return await connect(host_socket, self._services.get(port, ()), port, client)
        return None

    async def _is_allowed(self, port: int, client: StreamWriter) -> bool:
        session, connection = self._session, client.get_extra_info("socket")
        cause = "no plugin decides which of this computer's ports commands may reach"
        try:
            if verdicts := await session.board.call_hook(
                pegboard_ports_verdict, session=session, port=port, client=connection
            ):
                refusals = [each for each in verdicts if each and each.decision != "allow"]
                if not refusals:
                    return True
                cause = "; ".join(each.reason for each in refusals if each.reason)
        except PegboardError as error:
            cause = str(error)
        if cause:
            report(session, f"The sandbox refused localhost:{port}: {cause.rstrip('.')}.")
        return False

    async def _watch(self) -> None:
        """Look often after a command or a change, then less often, and never while nothing runs."""
        while True:
            await asyncio.sleep(SHORTEST_PAUSE)
            self._stirred.clear()
            quiet = time.monotonic() - self._last_change
            is_idle = quiet > START_SECONDS and not await self._sandbox.is_busy()
            await self.publish()
            await self._mirror()
            await tell_user_early(self._session, self.servers.values())
            if self._stirred.is_set():
                continue
            if not is_idle:
                pause = min(quiet * PAUSE_PER_QUIET_SECOND, LONGEST_PAUSE)
                await self._rest(pause - SHORTEST_PAUSE)
                continue
            self.is_watching = False
            await self._rest(IDLE_SECONDS)
            if not self._stirred.is_set():
                self._close_mirrors()
                await self._stirred.wait()

    async def _rest(self, seconds: float) -> None:
        """Wait so long, or until the next command."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stirred.wait()

    def _close_mirrors(self) -> None:
        while self.mirrors:
            self.mirrors.popitem()[1].close()

    def _close(self, watching: asyncio.Task[None]) -> None:
        del self._session.state(State).bridges[self._sandbox]
        root(self._session).state(State).all_bridges.remove(self)
        self._diag = {}
        for task in (watching, *self._relays):
            task.cancel()
        self._close_mirrors()
        for server in self.servers.values():
            if server.forward:
                server.forward.close()
