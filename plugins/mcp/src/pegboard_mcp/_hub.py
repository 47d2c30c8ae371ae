"""A session's servers."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pegboard import Board, PegboardError, Session, suggest
from pegboard_mcp._config import Found
from pegboard_mcp._trust import untrusted_note

if TYPE_CHECKING:
    from pegboard_mcp._server import Driver, Server


class Hub:
    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}
        self._own: list[Server] = []
        self._waited = False

    def open(self, session: Session, configs: Mapping[str, Found]) -> None:
        """A sub-agent shares the servers of its parent."""
        inherited = session.parent.state(Hub).servers if session.parent else {}
        for name, config in configs.items():
            from pegboard_mcp._server import Server

            if name in inherited and inherited[name].config == config:
                self.servers[name] = inherited[name]
            else:
                self.servers[name] = server = Server(session, name, config, _load_driver)
                self._own.append(server)
        # A headless run starts them at its first turn, which `pegboard models` never reaches.
        if session.interactive:
            self._start()

    async def wait_once(self, seconds: float | None) -> None:
        if self._own and not self._waited:
            self._start()
            await asyncio.wait([server.attempt for server in self._own], timeout=seconds)
        self._waited = True

    def _start(self) -> None:
        for server in self._own:
            if server.state == "closed":
                server.start()

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._own))

    async def report(self, board: Board, name: str) -> str:
        if name and name not in self.servers:
            raise PegboardError(f"There is no MCP server {name}.{suggest(name, self.servers)}")
        if name:
            await self.servers[name].close()
            self.servers[name].start()
            await asyncio.wait([self.servers[name].attempt])
        lines = [f"{server.name}: {server.summary}" for server in self.servers.values()]
        if note := untrusted_note(board):
            lines.append(note)
        return "\n".join(lines) or "There are no MCP servers. To add one: pegboard mcp add --help"


def _load_driver() -> Driver:
    from pegboard_mcp._server import Driver
    from pegboard_mcp._tools import server_tools
    from pegboard_mcp._transports import connect

    return Driver(connect, server_tools)
