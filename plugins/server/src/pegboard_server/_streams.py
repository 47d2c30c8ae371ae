"""Events, as server-sent events or over a WebSocket that also takes input."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext, suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, WebSocket, WebSocketDisconnect
from pydantic import Field, TypeAdapter, ValidationError
from starlette.responses import StreamingResponse
from starlette.types import Send

from pegboard import Answer, PegboardError
from pegboard_server import _bodies as bodies
from pegboard_server._errors import describe
from pegboard_server._host import Host
from pegboard_server._needs import Folder, TheHost
from pegboard_server._prompts import submit

router = APIRouter()


class _Prompt(bodies.Prompt):
    type: Literal["prompt"]
    sessionID: bodies.Name


class _Abort(bodies.Body):
    type: Literal["abort"]
    sessionID: bodies.Name


class _Answer(bodies.ChoiceReply):
    type: Literal["answer"]
    requestID: bodies.Name


_INPUT: TypeAdapter[_Prompt | _Abort | _Answer] = TypeAdapter(
    Annotated[_Prompt | _Abort | _Answer, Field(discriminator="type")]
)


class ClosingStream(StreamingResponse):
    """Closes its generator when the client goes. Starlette leaves that to garbage collection."""

    def __init__(self, lines: AsyncGenerator[str, None], media_type: str) -> None:
        super().__init__(lines, media_type=media_type)
        self._lines = lines

    async def stream_response(self, send: Send) -> None:
        async with aclosing(self._lines):
            await super().stream_response(send)


@router.get("/event", response_class=StreamingResponse)
async def events(
    host: TheHost,
    board: Folder,
    after: str | None = None,
    last_event_id: Annotated[str | None, Header()] = None,
    watch: Annotated[str | None, Query(max_length=100)] = None,
) -> StreamingResponse:
    """Server-sent events: from now, or after the one that `Last-Event-ID` or `after` names.

    The session that `watch` names has events even while a terminal runs it.
    """
    if watch:
        await host.find(watch)

    async def frames() -> AsyncGenerator[str, None]:
        async with host.watching(watch) if watch else nullcontext():
            async for batch in host.bus.follow(str(board.cwd), last_event_id or after):
                yield "".join(f"id: {id}\ndata: {event}\n\n" for id, event in batch) or ":\n\n"

    return ClosingStream(frames(), "text/event-stream")


@router.websocket("/socket")
async def socket(
    websocket: WebSocket, host: TheHost, board: Folder, after: str | None = None
) -> None:
    async def forward() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # which is how a closed socket fails
            async for batch in host.bus.follow(str(board.cwd), after):
                for _, event in batch:
                    await websocket.send_text(event)

    await websocket.accept()
    forwarding = asyncio.create_task(forward())
    try:
        while (frame := await websocket.receive())["type"] == "websocket.receive":
            if refusal := await _take(host, frame.get("text") or frame.get("bytes") or ""):
                properties = {"status": refusal[0], "message": refusal[1]}
                await websocket.send_text(json.dumps({"type": "refused", "properties": properties}))
    finally:
        forwarding.cancel()


async def _take(host: Host, frame: str | bytes) -> tuple[int, str] | None:
    """Act on one frame of input. Returns the status and cause of a refusal."""
    try:
        match given := _INPUT.validate_json(frame):
            case _Prompt():
                await submit(await host.hosted(given.sessionID), given)
            case _Abort():
                await (await host.hosted(given.sessionID)).abort()
            case _Answer():
                host.asking.find(given.requestID).settle(Answer(given.key, given.text))
    except ValidationError as error:
        problem = error.errors()[0]
        return 400, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except PegboardError as error:
        return describe(error)
    return None
