"""Kept-alive connections to a model server. Imported only when a request is due."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import cast

from pegboard import ConfigError, ProviderError
from pegboard_http import http_client

# isort: split
import httpx  # After pegboard_http, which imports it without its slow command line.

CONNECT_SECONDS = 20
KEEP_ALIVE_SECONDS = 90
DRAIN_SECONDS = 0.2
MAX_BODY_BYTES = 32 << 20
HEADERS = {
    "accept-encoding": "identity",  # A gateway that compresses holds tokens back.
    "content-type": "application/json",
    "user-agent": "pegboard",
}
NETWORK_ERRORS = (httpx.TransportError, ssl.SSLError)


class Response:
    def __init__(self, response: httpx.Response) -> None:
        self.status, self.headers = response.status_code, response.headers
        # Not `aiter_bytes`, whose layers of decoding would be paid for with every token.
        self.chunks = _batched(cast(AsyncIterable[bytes], response.stream))

    async def text(self) -> str:
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise ProviderError(f"The server's answer is over {MAX_BODY_BYTES >> 20} MiB.")
        return body.decode(errors="replace")

    async def drain(self) -> None:
        """Read to the end, so that the connection can be reused. Some servers never end a body."""
        with suppress(TimeoutError, *NETWORK_ERRORS):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.text()


class Connection:
    def __init__(self, base_url: str, environ: Mapping[str, str]) -> None:
        try:
            url = httpx.URL(base_url)
        except httpx.InvalidURL:  # Its text may quote a password.
            raise ConfigError("The base URL is not valid.") from None
        self._login = (url.username, url.password) if url.userinfo else None
        self._base = url.copy_with(userinfo=b"", fragment=None)  # httpx logs each URL.
        self.address = url.netloc.decode()
        self._urls: dict[str, httpx.URL] = {}
        self._client = http_client(
            str(self._base),
            environ,
            auth=self._login,
            headers=HEADERS,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # The session detects stalls.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_SECONDS),
        )
        # No model API needs cookies, and looking for them is 3% of a step.
        self._client.cookies.extract_cookies = lambda response: None  # type: ignore[method-assign]

    @asynccontextmanager
    async def open(
        self, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[Response]:
        if self._login and "authorization" in headers:
            raise ConfigError(
                f"{self.address} has both a key and a login in its base URL, and only one can be "
                'sent. Remove the login, or set key_variable = "".'
            )
        method = "GET" if body is None else "POST"
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        request = self._client.build_request(method, self._url(path), headers=encoded, content=body)
        with self._as_provider_errors():
            opened = await self._client.send(request, stream=True)
            try:
                async with aclosing(opened), aclosing((response := Response(opened)).chunks):
                    yield response
            finally:
                # A response and its stream refer to each other. That would keep the request, and
                # so a copy of the whole history, in memory until the next garbage collection.
                opened.stream = httpx.ByteStream(b"")

    async def close(self) -> None:
        await self._client.aclose()

    def _url(self, path: str) -> httpx.URL:
        """httpx's own `base_url` would put the path after a query, such as Azure's api-version."""
        if path not in self._urls:  # Parsing it for every request would slow each step.
            prefix, _, base_query = self._base.raw_path.partition(b"?")
            suffix, _, query = httpx.URL(path).raw_path.partition(b"?")
            self._urls[path] = self._base.copy_with(
                raw_path=prefix.rstrip(b"/") + suffix
            ).copy_with(query=b"&".join(filter(None, [base_query, query])) or None)
        return self._urls[path]

    @contextmanager
    def _as_provider_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.LocalProtocolError:  # Its text would quote the header, which may be a key.
            raise ProviderError("A key or header holds a character that HTTP forbids.") from None
        except NETWORK_ERRORS as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                fix = "If a private authority signed it, name its file in SSL_CERT_FILE."
                raise ProviderError(f"{self.address} is not trusted: {cause}. {fix}") from error
            failed = f"The connection to {self.address} failed: {cause}."
            raise ProviderError(failed, "transient") from error


async def _batched(chunks: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """Yields all that has arrived as one piece, so that a fast stream is handled in bulk."""
    arrived, wakeup = bytearray(), asyncio.Event()

    async def receive() -> None:
        async for chunk in chunks:
            arrived.extend(chunk)
            wakeup.set()

    receiving = asyncio.create_task(receive())
    receiving.add_done_callback(lambda _: wakeup.set())
    try:
        while arrived or not receiving.done():
            await wakeup.wait()
            wakeup.clear()
            piece = bytes(arrived)
            arrived.clear()
            yield piece
        receiving.result()
    finally:
        receiving.cancel()
        await asyncio.gather(receiving, return_exceptions=True)
