"""A provider's HTTP requests: each with its key, and with errors that never quote that."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from pegboard import Json, ProviderError, Session
from pegboard_llm._credentials import Credentials
from pegboard_llm._endpoint import check_base_url
from pegboard_llm._errors import provider_error, redacted

if TYPE_CHECKING:
    from pegboard_llm._connection import Connection, Response


class Addressed(Protocol):
    """What a provider says of its server. It is asked each time, as a subclass may change it."""

    session: Session
    name: str
    base_url: str

    async def key(self) -> str: ...
    def headers(self, key: str) -> dict[str, str]: ...
    def secrets(self) -> list[str]: ...


class Transport:
    def __init__(self, provider: Addressed, credentials: Credentials) -> None:
        self._provider, self._credentials = provider, credentials

    @cached_property
    def connection(self) -> Connection:
        from pegboard_llm._connection import Connection

        provider = self._provider
        check_base_url(provider.base_url, provider.name)
        return Connection(provider.base_url, provider.session.board.environ)

    @asynccontextmanager
    async def open(self, path: str, body: bytes | None) -> AsyncIterator[Response]:
        """A successful response. After a 401, the request is sent once more with a new token."""
        for may_refresh in (True, False):
            key = await self._provider.key()
            headers = self._provider.headers(key) | self._credentials.headers
            async with self.connection.open(path, headers, body) as response:
                if response.status == 200:
                    yield response
                    return
                error = provider_error(await response.text(), response.status, response.headers)
            if not (response.status == 401 and may_refresh and await self._credentials.renew(key)):
                raise error

    async def fetch(self, path: str, fields: Json | None, seconds: float) -> Any:
        body = None if fields is None else json.dumps(fields).encode()
        await self._provider.key()  # The time that this takes is not the server's.
        async with asyncio.timeout(seconds), self.open(path, body) as response:
            return json.loads(await response.text())

    def redacted(self, error: Exception) -> ProviderError:
        if isinstance(error, ProviderError):
            return redacted(error, self._provider.secrets())
        name = self._provider.name
        return ProviderError(f"{name} sent something that is not its API.", "transient")

    async def close(self) -> None:
        if "connection" in vars(self):
            await self.connection.close()
