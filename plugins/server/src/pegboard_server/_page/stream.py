"""The page's one source: all that it shows, and from then on whatever changes.

What it shows is a set of named pieces. Each line of the stream has those that differ from the last
sent. A page that reconnects simply gets them all again, so it cannot miss anything.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from starlette.responses import StreamingResponse

import pegboard as core
from pegboard import Json
from pegboard_server._errors import Refusal
from pegboard_server._host import Host
from pegboard_server._needs import Folder, TheHost
from pegboard_server._page.folder import POLL_SECONDS, FolderView, Listing
from pegboard_server._page.pieces import SessionPieces, drawn
from pegboard_server._streams import ClosingStream

router = APIRouter()

HEARTBEAT_SECONDS = 5
PAUSE_SECONDS = 0.03
BYTES_A_SECOND = 500_000
"""A reply is sent whole each time that it grows, so a long one is sent less often."""


@router.get("/stream")
async def stream(
    request: Request,
    host: TheHost,
    board: Folder,
    session: Annotated[str, Query(max_length=100)] = "",
    search: str = "",
    limit: Annotated[int, Query(ge=1)] = 100,
    archived: bool = False,
) -> StreamingResponse:
    folder: FolderView = request.app.state.folders[board.cwd]
    listing = Listing(host, board, search)
    await listing.refresh()  # Here, so that a failure has a status.

    async def lines() -> AsyncGenerator[str, None]:
        async with AsyncExitStack() as stack:
            shown = await _Shown.watch(stack, host, session) if session else None
            sent: Json = {}
            last_line = 0.0
            while True:
                changes = host.views.changes
                folder.poll_other_windows()
                await listing.refresh()
                pieces = {
                    "folder": folder.start,
                    "list": listing.listed(limit, archived),
                    "active": folder.active(listing.all),
                    **(await shown.pieces(listing, folder) if shown else {}),
                }
                pause = PAUSE_SECONDS
                if pieces != sent or time.monotonic() - last_line > HEARTBEAT_SECONDS:
                    line = await asyncio.to_thread(_line, sent, pieces)
                    pause += min(len(line) / BYTES_A_SECOND, 1)
                    sent, last_line = pieces, time.monotonic()
                    yield line
                await asyncio.sleep(pause)
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await host.views.wait_for_change(changes)

    folder.refresh()
    return ClosingStream(lines(), "application/x-ndjson")


class _Shown:
    """The session that a page has open, for as long as that exists."""

    def __init__(self, host: Host, id: str, pieces: SessionPieces) -> None:
        self._host, self._id, self._pieces = host, id, pieces

    @classmethod
    async def watch(cls, stack: AsyncExitStack, host: Host, id: str) -> "_Shown | None":
        with suppress(Refusal):
            view = await stack.enter_async_context(host.watching(id))
            return cls(host, id, SessionPieces(host, view))
        return None

    async def pieces(self, listing: Listing, folder: FolderView) -> Json:
        info = next((each for each in listing.all if each.id == self._id), None)
        try:
            info = info or await self._host.find(self._id)
        except Refusal:
            return {}
        try:
            return await self._pieces.now(info, folder)
        except core.PegboardError as error:
            return {"problem": str(error)}


def _line(sent: Json, pieces: Json) -> str:
    changed = {
        name: drawn(piece)
        for name, piece in pieces.items()
        if name not in sent or not (sent[name] is piece or sent[name] == piece)
    }
    gone = [name for name in sent if name not in pieces]
    return f"{json.dumps({'now': time.time(), 'changed': changed, 'gone': gone})}\n"
