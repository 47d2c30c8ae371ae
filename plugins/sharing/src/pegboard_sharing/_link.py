"""A connection between two of the user's processes, which carries one JSON object on each line."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from pegboard import ConfigError, Json, PegboardError

MAX_LINE_BYTES = 256 << 20


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    def send(self, kind: str, **fields: object) -> None:
        """This never waits. A reader that has fallen far behind is cut off, and connects again."""
        if self._writer.transport.get_write_buffer_size() > MAX_LINE_BYTES:
            self._writer.transport.abort()
        if not self._writer.is_closing():
            self._writer.write(json.dumps({"kind": kind, **fields}, default=str).encode() + b"\n")

    async def receive(self) -> Json | None:
        """None once the other end has gone."""
        with suppress(OSError, EOFError):
            received: Json = json.loads(await self._reader.readuntil())
            return received
        return None

    def close(self) -> None:
        self._writer.close()


class Gone(PegboardError):
    """A link has ended. What was asked through it may or may not have been done."""

    def __init__(self) -> None:
        super().__init__("The connection to the session is lost.")


class Calls:
    """Requests and their replies on one link. Any number may be under way, in either direction."""

    def __init__(self, link: Link) -> None:
        self._answering: set[asyncio.Task[None]] = set()
        self._link = link
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._is_over = False

    async def ask(self, kind: str, **fields: object) -> Any:
        if self._is_over:
            raise Gone
        number = next(self._numbers)
        self._replies[number] = asyncio.get_running_loop().create_future()
        self._link.send(kind, number=number, **fields)
        try:
            reply = await self._replies[number]
        finally:
            del self._replies[number]
        if reply is None:
            raise Gone
        if "error" in reply:
            raise (ConfigError if reply["is_misuse"] else PegboardError)(reply["error"])
        return reply["value"]

    def hear_reply(self, reply: Json) -> None:
        if (waiting := self._replies.get(reply["number"])) and not waiting.done():
            waiting.set_result(reply)

    def answer(self, request: Json, work: Callable[[Json], Awaitable[object]]) -> None:
        """In a task of its own, as it may take long. It goes on if the link ends."""

        async def reply() -> None:
            try:
                outcome = {"value": await work(request)}
            except Exception as error:
                is_misuse = isinstance(error, ConfigError)
                outcome = {"error": str(error) or repr(error), "is_misuse": is_misuse}
            self._link.send("reply", number=request["number"], **outcome)

        self._answering.add(task := asyncio.create_task(reply()))
        task.add_done_callback(self._answering.discard)

    def end(self) -> None:
        self._is_over = True
        for waiting in self._replies.values():
            if not waiting.done():
                waiting.set_result(None)
