"""Reaching a server: by HTTP, or by the pipes of a command that dies with Pegboard."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from pegboard import Process
from pegboard_mcp._config import Found, expanded
from pegboard_mcp._elicitation import elicit
from pegboard_mcp._http import http_client
from pegboard_mcp._server import Server
from pegboard_mcp._tokens import StoredAuth, Tokens
from pegboard_mcp._tools import mend_listing

MAX_MESSAGE_BYTES = 64 << 20
LOG_BYTES = 4096
GRACE_SECONDS = 0.5
GOODBYE_SECONDS = 3
CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)


@asynccontextmanager
async def connect(server: Server) -> AsyncIterator[Client]:
    async def on_message(message: object) -> None:
        if isinstance(message, CHANGES):
            server.changed()

    config = expanded(server.config, server.session.board.environ)
    async with Client(
        _transport(config)(server, config),
        client_info=types.Implementation(name="pegboard", version=version("pegboard-mcp")),
        elicitation_callback=partial(elicit, server),
        message_handler=on_message,
        middleware=[partial(mend_listing, server)],
        cache=None,
    ) as client:
        listening = asyncio.create_task(_listen(server, client))
        try:
            yield client
        finally:
            listening.cancel()


async def _listen(server: Server, client: Client) -> None:
    """A server of the newer protocol tells of changes only if asked to. An older one refuses."""
    with suppress(Exception):
        async with client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
            server.changed()  # It does not report changes from before the subscription.
            async for _ in changes:
                server.changed()


def _transport(config: Found) -> Callable[[Server, Found], Any]:
    if not config.url:
        return _stdio
    looks_older = urlsplit(config.url).path.rstrip("/").endswith("/sse")
    return _sse if config.type == "sse" or (looks_older and not config.type) else _http


def _auth(server: Server, config: Found) -> StoredAuth | None:
    has_key = "authorization" in map(str.lower, config.headers)
    return None if has_key else StoredAuth(Tokens(server.session.board, config.url), server.name)


def _sse(server: Server, config: Found) -> Any:
    """The older transport: answers come on one stream, which may be quiet for any time."""
    timeout = httpx2.Timeout(config.connect_timeout, read=None)
    http = http_client(headers=config.headers, auth=_auth(server, config), timeout=timeout)
    return sse_client(config.url, httpx_client_factory=lambda *_, **__: http)


@asynccontextmanager
async def _http(server: Server, config: Found) -> AsyncIterator[Any]:
    async def notice_restart(response: httpx2.Response) -> None:
        # The protocol says 404 for a session that is unknown. The reference server says 400.
        in_session = (
            response.request.method == "POST" and "mcp-session-id" in response.request.headers
        )
        if in_session and response.status_code == 400:
            server.lost("it no longer knows this session")

    auth, hooks = _auth(server, config), {"response": [notice_restart]}
    timeout = httpx2.Timeout(config.connect_timeout, read=None)  # Each call has its own limit.
    async with (
        http_client(headers=config.headers, auth=auth, timeout=timeout, event_hooks=hooks) as http,
        streamable_http_client(config.url, http_client=http) as streams,
    ):
        try:
            yield streams
        finally:
            http.timeout = httpx2.Timeout(GOODBYE_SECONDS)


@asynccontextmanager
async def _stdio(server: Server, config: Found) -> AsyncIterator[Any]:
    process = await server.session.processes.start(
        [os.path.expanduser(config.command), *config.args],
        cwd=server.session.cwd / config.cwd,
        env=config.env,
        pipes=True,
        unconfined=not config.sandbox,
    )
    assert process.stdin is not None
    heard, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    draining = asyncio.create_task(_drain(server, process))
    reading = asyncio.create_task(_read(server, process, heard, draining))
    writing = asyncio.create_task(_write(process, to_send))
    watching = asyncio.create_task(_watch(server, process, reading, draining))
    try:
        yield incoming, outgoing
    finally:
        process.stdin.close()  # The polite way to end it.
        try:
            await asyncio.wait([watching], timeout=GRACE_SECONDS)
        finally:
            process.stop()
            for task in (reading, writing, draining, watching):
                task.cancel()


async def _watch(
    server: Server, process: Process, reading: asyncio.Task[None], draining: asyncio.Task[None]
) -> None:
    status = await process.wait()
    # A child of the server may hold the pipes for ever.
    await asyncio.wait([reading, draining], timeout=GRACE_SECONDS)
    reading.cancel()
    server.lost(f"it ended with status {status}")


async def _read(
    server: Server,
    process: Process,
    heard: ObjectSendStream[SessionMessage],
    draining: asyncio.Task[None],
) -> None:
    pending = bytearray()
    async with heard:
        while data := await process.stdout.read(1 << 16):
            pending += data
            if len(pending) > MAX_MESSAGE_BYTES:
                server.lost(f"it sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB")
                return
            if b"\n" not in data:
                continue
            *lines, pending = pending.split(b"\n")
            for line in lines:
                try:
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError:
                    server.log = (server.log + line + b"\n")[-LOG_BYTES:]
                    continue
                with suppress(anyio.BrokenResourceError):
                    await heard.send(SessionMessage(message))
        # The end of its stderr often says why it ended.
        await asyncio.wait([draining], timeout=GRACE_SECONDS)


async def _write(process: Process, to_send: ObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin is not None
    async with to_send:
        async for each in to_send:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError):  # If it has gone, the reader says so.
                process.stdin.write(f"{line}\n".encode())
                await process.stdin.drain()


async def _drain(server: Server, process: Process) -> None:
    assert process.stderr is not None
    while data := await process.stderr.read(1 << 16):
        server.log = (server.log + data)[-LOG_BYTES:]
