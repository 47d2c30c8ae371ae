"""Asking a server for a reply. A subclass adds one wire format."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from itertools import groupby
from operator import attrgetter

from pegboard import (
    Json,
    Message,
    Piece,
    ProviderError,
    Reply,
    Request,
    Session,
    TextDelta,
    ThinkingDelta,
    Usage,
    estimate_tokens,
)
from pegboard_openai._body import Body
from pegboard_openai._endpoint import Endpoint
from pegboard_openai._failures import failure
from pegboard_openai._framing import Lines, ServerEvents
from pegboard_openai._rails import answered, grammar, narrowed
from pegboard_openai._server import MALFORMED, ServerProvider
from pegboard_openai._textual import calls_as_text, tools_as_text, with_calls_from_text

Delta = TextDelta | ThinkingDelta | Usage
Deltas = Sequence[Delta]

EMBEDDING_SECONDS = 60
SMALLEST_WINDOW = 1000
MAX_UNFRAMED_BYTES = 5000


class Reader(ABC):
    """Builds one reply from the events of a stream."""

    ended = False
    """The stream's last event has come."""

    @abstractmethod
    def feed(self, event: Json) -> Deltas: ...

    @abstractmethod
    def reply(self) -> Reply | None:
        """None if the stream stopped short."""


class HttpProvider(ServerProvider):
    path: str
    history_field = "messages"
    framing: type[Lines] = ServerEvents

    def __init__(
        self, session: Session, name: str, endpoint: Endpoint, guessed: bool = False
    ) -> None:
        super().__init__(session, name, endpoint, guessed)
        self.without_calls: set[str] = set()
        """The ids of the models that are known to have no native calls."""
        self._bodies: dict[bool, Body] = {}
        self._warned_of_cut = self._refused_rails = False

    # The wire format

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """The body of a request, with only what precedes the messages under `history_field`."""

    @abstractmethod
    def items(self, message: Message, after: str) -> list[Json]:
        """A message on the wire. `after` is the role of the one before it."""

    @abstractmethod
    def reader(self) -> Reader: ...

    def holding_to(self, schema: Json) -> Json:
        """The fields that make a reply JSON of this shape. Empty, if the server has none."""
        return {}

    # Requests

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        native, rails = self.endpoint.native_calls, {}
        if request.model.small and request.tools and not (native or self._refused_rails):
            rails = self.holding_to(grammar(request))
        if rails:
            request, native = narrowed(request), False
        native = request.model.id not in self.without_calls if native is None else native
        body, reader = self._body(request, native, rails), self.reader()
        try:
            async with aclosing(self.exchange(body, reader)) as deltas:
                async for delta in deltas:
                    yield TextDelta("") if rails and isinstance(delta, TextDelta) else delta
            reply = reader.reply()
        except (ProviderError, *MALFORMED) as error:
            failed = await self._with_fix(self.safe(error), request.model.id)
            if rails and failed.kind == "request":  # It is sent again, in the ordinary way.
                self._refused_rails, failed.kind = True, "transient"
            raise failed from None
        if not reply:
            return
        self._check_not_cut(request, reply, len(body))
        if self.local or not native:
            reply = with_calls_from_text(reply, request)
        if rails:
            reply = answered(reply)
            yield TextDelta(Message("assistant", reply.blocks).text)
        yield reply

    async def exchange(self, body: bytes, reader: Reader) -> AsyncGenerator[Piece, None]:
        framing, headers = self.framing(), await self._all_headers()
        async with self._connection.open(self.path, headers, body) as response:
            if response.status != 200:
                raise failure(await response.text(), response.status, response.headers)
            unframed: bytes | None = b""  # What has come, so long as it has held no event.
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
                raise failure(unframed.decode(errors="replace"))
            raise ProviderError(f"The server sent {media}, not a stream. Check the base URL.")

    async def embed(self, model_id: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        body = json.dumps({"model": model_id, "input": list(texts)}).encode()
        try:
            opening = self._connection.open("/embeddings", await self._all_headers(), body)
            async with asyncio.timeout(EMBEDDING_SECONDS), opening as response:
                text = await response.text()
            if response.status != 200:
                raise failure(text, response.status, response.headers)
            answer = json.loads(text)
            found = {
                row.get("index", at): row["embedding"] for at, row in enumerate(answer["data"])
            }
            vectors = [list(map(float, found[at])) for at in range(len(texts))]
            return vectors, Usage(fresh=int((answer.get("usage") or {}).get("prompt_tokens", 0)))
        except TimeoutError:
            raise ProviderError(f"{self.name}/{model_id} has stalled.", "transient") from None
        except (ProviderError, *MALFORMED) as error:
            raise self.safe(error) from None

    def _body(self, request: Request, native: bool, rails: Json) -> bytes:
        def items(message: Message, after: str) -> list[Json]:
            return self.items(message if native else calls_as_text(message), after)

        body = self._bodies.setdefault(native, Body(self.history_field, items))
        fields = self.fields(request if native else tools_as_text(request))
        return body.encode(fields | rails | self.endpoint.body, request)

    def _check_not_cut(self, request: Request, reply: Reply, body_bytes: int) -> None:
        """Some servers drop the start of a prompt that does not fit, and say nothing."""
        read = reply.usage.input
        if self._warned_of_cut or not SMALLEST_WINDOW <= read < body_bytes / 7:
            return
        opening = Message.user(f"{request.system}{request.tools}")
        if read < (sent := estimate_tokens([opening, *request.messages])) / 2:
            self._warned_of_cut = True
            self.session.warn(
                f"{self.name} read {read:,} tokens of about {sent:,}, so it may be cutting the "
                "prompt. Give the server a larger context, or set context_window to its size."
            )


def _read(events: list[bytes], reader: Reader) -> Iterator[Delta]:
    for data in events:
        if data == b"[DONE]":
            reader.ended = True
        else:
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


def short_id(id: str, valid: str, length: int = 24) -> str:
    """A call's id, or a steady stand-in if another vendor made one that this API refuses."""
    return id if re.fullmatch(valid, id) else hashlib.sha256(id.encode()).hexdigest()[:length]
