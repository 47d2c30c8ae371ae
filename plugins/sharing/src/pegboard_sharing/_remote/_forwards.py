"""The agent's servers over there, opened on this computer's localhost."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pegboard import Board, Notice
from pegboard_sharing._hooks import pegboard_sharing_reserved
from pegboard_sharing._remote._tunnel import Tunnel

MAX_PORTS = 64


class Forwards:
    """They stay open while the link is down, so that an address does not change."""

    def __init__(self, board: Board, host: str, tell: Callable[[Notice], None]) -> None:
        self.tunnel: Tunnel | None = None
        self._board, self._host, self._tell = board, host, tell
        self._servers: dict[int, asyncio.Server] = {}

    async def offer(self, ports: list[int]) -> None:
        if len(ports) > MAX_PORTS:
            self._tell(Notice(f"Only the lowest {MAX_PORTS} ports are forwarded.", "warning"))
        for port in self._servers.keys() - ports[:MAX_PORTS]:
            self._servers.pop(port).close()
        for port in ports[:MAX_PORTS]:
            if port not in self._servers:
                await self._open(port)

    async def aclose(self) -> None:
        await self.offer([])

    async def _open(self, port: int) -> None:
        accept = partial(self._accept, port)
        reserved = await self._board.call_hook(pegboard_sharing_reserved, board=self._board)
        server, reason = None, ""
        if not any(port in (each or ()) for each in reserved):
            with suppress(OSError):
                server = await asyncio.start_server(accept, "localhost", port)
        if server is None:
            server = await asyncio.start_server(accept, "127.0.0.1", 0)
            reason = f", as {port} cannot be had"
        self._servers[port] = server
        here = server.sockets[0].getsockname()[1]
        self._tell(Notice(f"Port {port} of {self._host} is at localhost:{here} here{reason}."))

    def _accept(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        if self.tunnel:
            self.tunnel.open(port, (reader, writer))
        else:
            writer.close()
