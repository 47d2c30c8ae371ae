"""The server's events. Each client reads at its own pace, so a slow one holds nothing up."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from pegboard import Json

KEPT_BYTES = 32 << 20
HEARTBEAT_SECONDS = 10


def run_of(event_id: str) -> str:
    """The part of an event's id that stays the same until the server is restarted."""
    return event_id[:-12]


class Bus:
    def __init__(self) -> None:
        self._run = f"evt_{time.time_ns() // 1_000_000:012x}"
        self._kept: dict[int, tuple[str, str]] = {}
        self._oldest, self._newest, self._bytes = 1, 0, 0
        self._news = asyncio.Event()
        self._closed = False

    @property
    def last_id(self) -> str:
        return self._id(self._newest)

    def publish(self, folder: str, type: str, properties: Json) -> None:
        self._newest += 1
        text = self._encode(self._newest, type, properties)
        self._kept[self._newest] = folder, text
        self._bytes += len(text) + 200
        while self._bytes > KEPT_BYTES and self._oldest < self._newest:
            self._bytes -= len(self._kept.pop(self._oldest)[1]) + 200
            self._oldest += 1
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def follow(self, folder: str, after: str | None) -> AsyncIterator[list[tuple[str, str]]]:
        """Batches of ids and events. An empty batch only shows that the server is still there."""
        cursor = self._newest if not after else self._number(after)
        start = self._newest if cursor is None else cursor
        yield [(self._id(start), self._encode(start, "server.connected", {}))]
        while not self._closed:
            if cursor is None or cursor < self._oldest - 1:
                # What it missed is gone. The sessions are not, so it can read those again.
                cursor = self._newest
                yield [(self._id(cursor), self._encode(cursor, "server.reset", {}))]
            elif cursor < self._newest:
                numbers = range(cursor + 1, min(cursor + 200, self._newest) + 1)
                cursor = numbers[-1]
                yield [
                    (self._id(n), self._kept[n][1]) for n in numbers if self._kept[n][0] == folder
                ]
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        await self._news.wait()
                        continue
                yield []

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()

    def _id(self, number: int) -> str:
        return f"{self._run}{number:012x}"

    def _number(self, id: str) -> int | None:
        with suppress(ValueError):
            if id.startswith(self._run) and 0 <= int(id[len(self._run) :], 16) <= self._newest:
                return int(id[len(self._run) :], 16)
        return None

    def _encode(self, number: int, type: str, properties: Json) -> str:
        return json.dumps({"id": self._id(number), "type": type, "properties": properties})
