"""What all providers that speak HTTP share. A subclass adds one wire format."""

from __future__ import annotations

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pegboard import (
    ConfigError,
    Json,
    Message,
    Model,
    Piece,
    Provider,
    ProviderError,
    Reply,
    Request,
    Session,
    TextDelta,
    ThinkingDelta,
    suggest,
)
from pegboard_openai._endpoint import Endpoint
from pegboard_openai._failures import failure
from pegboard_openai._framing import Lines, ServerEvents

if TYPE_CHECKING:
    from pegboard_openai._http import Connection

LISTING_SECONDS = 5


class Reader(ABC):
    """Builds one reply from the events of a stream."""

    ended = False
    """The stream's last event has come."""

    @abstractmethod
    def feed(self, event: Json) -> list[TextDelta | ThinkingDelta]: ...

    @abstractmethod
    def reply(self) -> Reply | None:
        """None if the stream stopped short."""


class HttpProvider(Provider):
    path: str
    history_field = "messages"
    framing: type[Lines] = ServerEvents

    def __init__(self, session: Session, name: str, endpoint: Endpoint) -> None:
        self.session = session
        self.name = name
        self.endpoint = endpoint
        self.base_url = session.config.base_url or endpoint.base_url
        self._encoded: dict[int, tuple[Message, bytes]] = {}

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """The body of a request, with only what precedes the messages under `history_field`."""

    @abstractmethod
    def items(self, message: Message) -> list[Json]: ...

    @abstractmethod
    def reader(self) -> Reader: ...

    async def load(self, model_id: str) -> Model:
        if not self.base_url:
            raise ConfigError(f"{self.name} needs the address of a server. Pass --base-url URL.")
        return Model(f"{self.name}/{model_id}")

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        body, reader, framing = self._body(request), self.reader(), self.framing()
        try:
            async with self._connection.open(self.path, self.endpoint.headers, body) as response:
                if response.status != 200:
                    raise failure(await response.text(), response.status, response.headers)
                async for chunk in response.chunks:
                    for data in framing.feed(chunk):
                        if data == b"[DONE]":
                            reader.ended = True
                            break
                        for delta in reader.feed(json.loads(data.decode(errors="replace"))):
                            yield delta
                    if reader.ended:
                        await response.drain()
                        break
        except ProviderError as error:
            if error.kind != "model":
                raise
            raise await self._no_such_model(request.model.id, error) from None
        if reply := reader.reply():
            yield reply

    async def close(self) -> None:
        if "_connection" in vars(self):
            await self._connection.close()

    @cached_property
    def _connection(self) -> Connection:
        from pegboard_openai._http import Connection

        return Connection(self.base_url, self.session.board.environ)

    def _body(self, request: Request) -> bytes:
        """Each message is encoded once, and they go last, so a request's bytes only grow."""
        fields = self.fields(request)
        opening = fields.pop(self.history_field, [])
        known = self._encoded
        encoded = [
            known.get(id(message)) or (message, _encode(self.items(message))[1:-1])
            for message in request.messages
        ]
        if request.purpose == "turn":
            self._encoded = {id(pair[0]): pair for pair in encoded}
        history = b",".join([*map(_encode, opening), *(data for _, data in encoded if data)])
        return b'%s,"%s":[%s]}' % (_encode(fields)[:-1], self.history_field.encode(), history)

    async def _no_such_model(self, model_id: str, error: ProviderError) -> ProviderError:
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                async with self._connection.open("/models", self.endpoint.headers) as response:
                    known = [each["id"] for each in json.loads(await response.text())["data"]]
        except (ProviderError, TimeoutError, ValueError, LookupError, TypeError):
            return ProviderError(f"{error} Check the model's name and the base URL.", "model")
        if model_id in known:
            return error
        hint = suggest(model_id, known)
        return ProviderError(f"{self.name} has no model {model_id}.{hint}", "model")


def _encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
