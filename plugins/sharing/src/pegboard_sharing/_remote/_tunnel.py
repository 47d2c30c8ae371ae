"""Many connections, and a heartbeat, over the one pair of pipes that `ssh` gives.

ssh can forward ports itself, but `docker exec` and `kubectl exec`, which may stand in, cannot.
"""

import asyncio
import base64
import itertools
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pegboard import Json
from pegboard_sharing._link import MAX_LINE_BYTES, Calls, Link

FORMAT = 1
HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 10
CHUNK_BYTES = 16 << 10
UNCONFIRMED_CHUNKS = 32
"""A channel sends no more until some have been written out, so a slow reader fills no memory."""

Streams = tuple[StreamReader, StreamWriter]


class Tunnel:
    """`answer` gets the other end's requests, and `dial` connects the channels that it opens."""

    def __init__(
        self,
        link: Link,
        answer: Callable[[Json], Awaitable[Any]],
        dial: Callable[[str | int], Awaitable[Streams | None]] | None = None,
    ) -> None:
        self._link, self._answer, self._dial = link, answer, dial
        self._calls = Calls(link)
        self._channels: dict[int, _Channel] = {}
        self._numbers = itertools.count()
        self._is_over = False

    async def ask(self, kind: str, **fields: object) -> Any:
        """Raises `Gone` if the tunnel ends first."""
        return await self._calls.ask(kind, **fields)

    def open(self, target: str | int, streams: Streams) -> None:
        """Join these streams to a session or a port at the far end."""
        number = next(self._numbers)
        self._link.send("open", channel=number, target=target)
        self._carry(number, partial(_given, streams))
        self._channels[number].task.add_done_callback(lambda _: streams[1].close())

    async def open_link(self, session_id: str) -> Link:
        ours, theirs = socket.socketpair()
        link = Link(*await asyncio.open_connection(sock=ours, limit=MAX_LINE_BYTES))
        streams = await asyncio.open_connection(sock=theirs)
        if self._is_over:
            streams[1].close()
        else:
            self.open(session_id, streams)
        return link

    async def run(self) -> None:
        """Until the other end hangs up or falls silent."""
        beating = asyncio.create_task(self._beat())
        try:
            with suppress(TimeoutError):
                while frame := await asyncio.wait_for(self._link.receive(), SILENCE_SECONDS):
                    self._hear(frame)
        finally:
            self._is_over = True
            self._calls.end()
            tasks = [beating, *(channel.task for channel in self._channels.values())]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _hear(self, frame: Json) -> None:
        if frame["kind"] == "open" and self._dial:
            self._carry(frame["channel"], partial(self._dial, frame["target"]))
        elif frame["kind"] == "reply":
            self._calls.hear_reply(frame)
        elif "number" in frame:
            self._calls.answer(frame, self._answer)
        elif channel := self._channels.get(frame.get("channel", -1)):
            channel.hear(frame)

    def _carry(self, number: int, dial: Callable[[], Awaitable[Streams | None]]) -> None:
        self._channels[number] = channel = _Channel(partial(self._link.send, channel=number), dial)
        channel.task.add_done_callback(lambda _: self._channels.pop(number))

    async def _beat(self) -> None:
        while True:
            self._link.send("heartbeat")
            await asyncio.sleep(HEARTBEAT_SECONDS)


class _Channel:
    def __init__(
        self, send: Callable[..., None], dial: Callable[[], Awaitable[Streams | None]]
    ) -> None:
        self._send = send
        self._arrived: asyncio.Queue[Json] = asyncio.Queue()
        self._room = asyncio.Semaphore(UNCONFIRMED_CHUNKS)
        self.task = asyncio.create_task(self._carry(dial))

    def hear(self, frame: Json) -> None:
        if frame["kind"] == "written":
            self._room.release()
        else:
            self._arrived.put_nowait(frame)

    async def _carry(self, dial: Callable[[], Awaitable[Streams | None]]) -> None:
        try:
            with suppress(OSError):
                if streams := await dial():
                    await self._copy(*streams)
        finally:
            self._send("close")

    async def _copy(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Either side may finish writing first, and still read."""
        sending = asyncio.create_task(self._send_all(reader))
        try:
            while (frame := await self._arrived.get())["kind"] == "data":
                if data := base64.b64decode(frame["data"]):
                    writer.write(data)
                    await writer.drain()
                    self._send("written")
                else:
                    writer.write_eof()
                    sending.add_done_callback(lambda _: self.hear({"kind": "close"}))
        finally:
            sending.cancel()
            writer.close()

    async def _send_all(self, reader: StreamReader) -> None:
        with suppress(OSError):
            while data := await reader.read(CHUNK_BYTES):
                await self._room.acquire()
                self._send("data", data=base64.b64encode(data).decode())
        self._send("data", data="")


async def _given(streams: Streams) -> Streams:
    return streams
