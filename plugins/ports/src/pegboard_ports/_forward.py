"""Listening on a port in one network, and passing each connection on to the other."""

import asyncio
import errno
import socket
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing, suppress

MAX_CONNECTIONS = 1024
BACKLOG = 1024
NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, None)

NewSocket = Callable[[int, int, int], Awaitable[socket.socket]]
"""Makes a non-blocking socket in one of the two networks."""
Dial = Callable[[StreamWriter], Awaitable[socket.socket | None]]
"""Connects a client to the other side. None refuses it."""


async def host_socket(family: int, kind: int, protocol: int) -> socket.socket:
    return socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)


async def listen(new_socket: NewSocket, port: int) -> list[socket.socket]:
    """Take a port on both addresses of localhost, as clients differ in which they try first."""
    sockets = []
    with ExitStack() as on_failure:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            try:
                made = await new_socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
                on_failure.enter_context(made)
                made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                made.bind((address, port))
                made.listen(BACKLOG)
                sockets.append(made)
            except OSError as error:
                if family == socket.AF_INET or error.errno not in NO_IPV6:
                    raise
        on_failure.pop_all()
    return sockets


async def connect(
    new_socket: NewSocket, addresses: Sequence[str], port: int, client: StreamWriter
) -> socket.socket | None:
    """Connect to the address that the client chose if it is among these, and else to another."""
    chosen = client.get_extra_info("sockname")[0]
    for address in sorted(addresses, key=lambda address: address != chosen):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with suppress(OSError), ExitStack() as on_failure:
            made = await new_socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
            on_failure.enter_context(made)
            await asyncio.get_running_loop().sock_connect(made, (address, port))
            on_failure.pop_all()
            return made
    return None


class Forward:
    """One port. Connections outlive it, as they outlive any listener, and are kept in `relays`."""

    def __init__(
        self, sockets: list[socket.socket], dial: Dial, relays: set[asyncio.Task[None]]
    ) -> None:
        self._sockets, self._dial, self._relays = sockets, dial, relays
        self._servers: list[asyncio.Server] = []

    async def start(self) -> None:
        # Only serving can be interrupted, so `close` knows of every server by then.
        self._servers = [
            await asyncio.start_server(self._accept, sock=s, backlog=BACKLOG, start_serving=False)
            for s in self._sockets
        ]
        for server in self._servers:
            if server.sockets:
                await server.start_serving()

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        if len(self._relays) >= MAX_CONNECTIONS:
            _reset(writer)
            return
        self._relays.add(relay := asyncio.create_task(self._relay(reader, writer)))
        relay.add_done_callback(self._relays.discard)
        relay.add_done_callback(lambda _: writer.close())

    async def _relay(self, reader: StreamReader, writer: StreamWriter) -> None:
        if (far := await self._dial(writer)) is None:
            _reset(writer)
            return
        far_reader, far_writer = await asyncio.open_connection(sock=far)
        with closing(far_writer):
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()  # That ends the copy in the other direction too.


def _reset(writer: StreamWriter) -> None:
    """Hang up so that the client sees an error, and not an empty answer."""
    with suppress(OSError):
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()
