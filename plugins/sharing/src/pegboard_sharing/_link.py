"""A connection between two of the user's processes, which carries one JSON object on each line."""

import asyncio
import json
from contextlib import suppress

from pegboard import Json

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
