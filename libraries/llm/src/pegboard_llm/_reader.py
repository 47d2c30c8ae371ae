"""Turning a streamed response into deltas, and then a reply."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from pegboard import Json, ProviderError, Reply, TextDelta, ThinkingDelta, Usage
from pegboard_llm._errors import provider_error
from pegboard_llm._framing import Lines

if TYPE_CHECKING:
    from pegboard_llm._connection import Response

Delta = TextDelta | ThinkingDelta | Usage

MAX_UNFRAMED_BYTES = 5000


class Reader(ABC):
    """Builds one reply from the JSON events of a stream."""

    ended: bool = False
    """Set it at the stream's last event, and reading stops. A `[DONE]` event sets it too."""

    @abstractmethod
    def feed(self, event: Json) -> Sequence[Delta]:
        """Take in one event, and return what to show. An empty delta holds off the stall timer."""

    @abstractmethod
    def reply(self) -> Reply | None:
        """The whole reply, or None if the stream stopped short."""


async def read_stream(
    response: Response, framing: Lines, reader: Reader
) -> AsyncGenerator[Delta, None]:
    unframed: bytes | None = b""  # The start of the body, until an event is found in it.
    async for chunk in response.chunks:
        if events := framing.feed(chunk):
            unframed = None
        elif unframed is not None:
            unframed = (unframed + chunk)[:MAX_UNFRAMED_BYTES]
        for delta in _merged(_read(events, reader)):
            yield delta
        if reader.ended:
            await response.drain()
            return
    media = response.headers.get("content-type", "")
    if unframed and media.startswith(("text/html", "application/json")):
        if b'"error"' in unframed:
            raise provider_error(unframed.decode(errors="replace"))
        raise ProviderError(f"The server sent {media}, not a stream. Check the base URL.")


def _read(events: list[bytes], reader: Reader) -> Iterator[Delta]:
    for data in events:
        if data == b"[DONE]":
            reader.ended = True
        elif data.lstrip().startswith(b"{"):  # Anything else is filler, to keep the connection.
            yield from reader.feed(json.loads(data.decode(errors="replace")))
        if reader.ended:
            return


def _merged(deltas: Iterator[Delta]) -> Iterator[Delta]:
    """Each delta costs every listener a call, so a run of text becomes one."""
    for kind, run in groupby(deltas, type):
        if kind is Usage:
            yield from run
        else:
            yield kind("".join(map(attrgetter("text"), run)))
