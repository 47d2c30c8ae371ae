"""The requests that an editor makes."""

import asyncio
import datetime
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

import pegboard as core
from pegboard import Board, Json, Layer
from pegboard_acp._prompts import as_message
from pegboard_acp._thread import Thread

MAX_LINE_BYTES = 64 << 20
INVALID_PARAMS = -32602


async def serve(board: Board) -> None:
    board.service(core.Store)  # A wrong choice of store, or a clash, shows now.
    for warning in board.warnings:
        print(core.printable(warning), file=sys.stderr)
    # Only the protocol may reach standard output, whatever a plugin or a library prints.
    with os.fdopen(os.dup(1), "w") as protocol:
        os.dup2(2, 1)
        with redirect_stdout(protocol):
            reader, writer = await acp.stdio_streams(MAX_LINE_BYTES)
        agent, lines = Agent(board), _Lines(reader)
        try:
            with suppress(asyncio.CancelledError):
                await acp.run_agent(cast(acp.Agent, agent), writer, lines)
        finally:
            closing = asyncio.gather(*(thread.close() for thread in agent.threads.values()))
            while not closing.done():  # An editor closes the pipe, and then sends SIGTERM too.
                with suppress(asyncio.CancelledError):
                    await asyncio.shield(closing)
            sys.stdout.flush()
    if lines.too_long:
        raise core.ConfigError(f"A message is over {MAX_LINE_BYTES >> 20} MiB.")


class _Lines(asyncio.StreamReader):
    """Input that ends at a line over the reader's limit. The library would gather all of that."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self.too_long = False
        self._reader = reader

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        try:
            return await self._reader.readuntil(separator)
        except asyncio.LimitOverrunError:
            self.too_long = True
            return b""


class Agent:
    def __init__(self, board: Board) -> None:
        self.threads: dict[str, Thread] = {}
        self._board = board

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        listing: Json = {"list": {}} if self._board.service(core.Catalog) else {}
        abilities = {
            "loadSession": self._board.service(core.Store) is not None,
            "promptCapabilities": {"image": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True},
            "sessionCapabilities": {**listing, "close": {}},
        }
        return schema.InitializeResponse(
            protocol_version=1,
            agent_capabilities=schema.AgentCapabilities.model_validate(abilities),
            agent_info=schema.Implementation(name="pegboard", version=version("pegboard-acp")),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        thread = await self._open(cwd, mcp_servers or (), None)
        return schema.NewSessionResponse(session_id=thread.session.id, modes=thread.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self.close_session(session_id)
        thread = await self._open(cwd, mcp_servers or (), session_id)
        await thread.replay()
        return schema.LoadSessionResponse(modes=thread.modes)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if thread := self.threads.pop(session_id, None):
            await thread.close()
        return schema.CloseSessionResponse()

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        found: Sequence[core.SessionInfo] = ()
        with _explained():
            if catalog := self._board.service(core.Catalog):
                folder = Path(cwd).resolve() if cwd else None
                found = await core.call_blocking(catalog.list_sessions, folder)
            elif self._board.service(core.Store):
                raise core.ConfigError(
                    "The plugin that stores sessions has no Catalog to list them."
                )
        sessions = [
            schema.SessionInfo(
                session_id=info.id,
                cwd=str(info.cwd),
                title=info.title,
                updated_at=datetime.datetime.fromtimestamp(info.updated, datetime.UTC).isoformat(),
            )
            for info in found
            if (info.title or info.updated > info.created) and not (info.archived or info.subagent)
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _explained():
            self._thread(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(
        self, session_id: str, prompt: Sequence[Any], **_: Any
    ) -> schema.PromptResponse:
        with _explained():
            reason = await self._thread(session_id).prompt(as_message(prompt))
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self.threads.get(session_id):
            thread.cancel()

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self.threads:
            raise core.ConfigError(f"The session {session_id} is not open.")
        return self.threads[session_id]

    async def _open(self, cwd: str, servers: Sequence[Any], resume: str | None) -> Thread:
        with _explained():
            board = self._board
            if Path(cwd).resolve() != board.cwd:  # --trust was for that folder alone.
                flags = [layer for layer in board.layers if layer.source.startswith("--")]
                board = Board(cwd, flags, environ=board.environ)
            warnings = board.warnings
            if servers:
                tables = {server.name: _as_config(server) for server in servers}
                board = board.extended(
                    Layer("the editor", {"plugins": {"mcp": {"servers": tables}}})
                )
                board.warnings[:0] = warnings
            thread = Thread(self._client)
            await thread.open(board, resume)
        self.threads[thread.session.id] = thread
        return thread


def _as_config(server: Any) -> Json:
    if isinstance(server, schema.McpServerStdio):
        env = {variable.name: variable.value for variable in server.env}
        return {"command": server.command, "args": server.args, "env": env}
    if isinstance(server, schema.HttpMcpServer):
        return {"url": server.url, "headers": {each.name: each.value for each in server.headers}}
    raise core.ConfigError(f"The MCP server {server.name} must use stdio or HTTP.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except core.PegboardError as error:
        code = INVALID_PARAMS if isinstance(error, core.ConfigError) else -32603
        raise acp.RequestError(code, str(error)) from error
