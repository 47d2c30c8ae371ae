"""Kept-alive connections to a model server. Imported only when a request is due.

It uses httpx's transport, httpcore. The client above that, with its cookies, decoders and command
line, would cost time at start-up and on every token.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from importlib.util import find_spec
from typing import cast
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

import httpcore

from pegboard import ConfigError, ProviderError
from pegboard_openai._endpoint import is_local

CONNECT_SECONDS = 20
KEEP_ALIVE_SECONDS = 90
DRAIN_SECONDS = 0.2
MAX_BODY_BYTES = 32 << 20
BROKEN = (
    *(httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError),
    *(httpcore.ProxyError, ssl.SSLError),
)


class Response:
    def __init__(self, response: httpcore.Response) -> None:
        self.status = response.status
        self.headers = {
            name.decode().lower(): value.decode("latin-1") for name, value in response.headers
        }
        self.chunks = _gathered(cast(AsyncIterable[bytes], response.stream))

    async def text(self) -> str:
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise ProviderError(f"The server's answer is over {MAX_BODY_BYTES >> 20} MiB.")
        return body.decode(errors="replace")

    async def drain(self) -> None:
        """A connection is used again only if read to its end, but some servers never send one."""
        with suppress(TimeoutError, *BROKEN):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.text()


class Connection:
    def __init__(self, base_url: str, environ: Mapping[str, str]) -> None:
        try:
            self._base = _parsed(base_url, ("http", "https"))
        except ValueError as error:
            raise ConfigError(f"The base URL is not valid: {error}") from error
        self.address = self._base.netloc
        try:
            self._pool = httpcore.AsyncConnectionPool(
                _trust(self._base, environ),
                _proxy(self._base, environ),
                max_connections=None,
                keepalive_expiry=KEEP_ALIVE_SECONDS,
            )
        except (OSError, ValueError) as error:
            raise ConfigError(f"The proxy or CA variables cannot be used: {error}") from error

    @asynccontextmanager
    async def open(
        self, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[Response]:
        path, _, query = path.partition("?")
        base = self._base
        query = "&".join(filter(None, [base.query, query]))
        url = base._replace(path=base.path.rstrip("/") + path, query=query).geturl()
        usual = {"host": self.address, "content-type": "application/json", "user-agent": "pegboard"}
        with self._typed_failures():
            async with self._pool.stream(
                "GET" if body is None else "POST",
                quote(url, safe="%/:?=&@[]+,;$!*'()"),
                headers=[(k.encode(), v.encode()) for k, v in (usual | dict(headers)).items()],
                content=body,
                extensions={"timeout": {"connect": CONNECT_SECONDS}},
            ) as opened:
                response = Response(opened)
                async with aclosing(response.chunks):
                    yield response

    async def close(self) -> None:
        await self._pool.aclose()

    @contextmanager
    def _typed_failures(self) -> Iterator[None]:
        try:
            yield
        except httpcore.LocalProtocolError:  # Its text would quote the header, which may be a key.
            raise ProviderError("A key or header holds a character that HTTP forbids.") from None
        except BROKEN as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                fix = "If a private authority signed it, name its file in SSL_CERT_FILE."
                raise ProviderError(f"{self.address} is not trusted: {cause}. {fix}") from error
            failed = f"The connection to {self.address} failed: {cause}."
            raise ProviderError(failed, "transient") from error


async def _gathered(chunks: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """All that has arrived, in one piece. A fast server's tokens are then handled in bulk."""
    arrived, news = bytearray(), asyncio.Event()

    async def receive() -> None:
        async for chunk in chunks:
            arrived.extend(chunk)
            news.set()

    receiving = asyncio.create_task(receive())
    receiving.add_done_callback(lambda _: news.set())
    try:
        while arrived or not receiving.done():
            await news.wait()
            news.clear()
            piece = bytes(arrived)
            arrived.clear()
            yield piece
        receiving.result()
    finally:
        receiving.cancel()
        await asyncio.gather(receiving, return_exceptions=True)


def _parsed(text: str, schemes: tuple[str, ...]) -> SplitResult:
    """Without its user and password, which must never be shown."""
    url = urlsplit(text)
    if url.scheme not in schemes or not url.hostname or url.port == 0:
        raise ValueError(f"it must begin with {':// or '.join(schemes)}:// and a host.")
    return url._replace(netloc=url.netloc.rpartition("@")[2].encode("idna").decode(), fragment="")


def _proxy(url: SplitResult, environ: Mapping[str, str]) -> httpcore.Proxy | None:
    def variable(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    if not (proxy := variable(url.scheme) or variable("all")) or is_local(url.geturl()):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(url.netloc, {"no": variable("no")}):
        return None
    given = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    address = _parsed(given.geturl(), ("http", "https", "socks5", "socks5h")).geturl()
    if given.scheme.startswith("socks") and not find_spec("socksio"):
        raise ValueError("a SOCKS proxy needs the socksio package.")
    user, password = (unquote_to_bytes(part or "") for part in (given.username, given.password))
    return httpcore.Proxy(address, (user, password) if user or password else None)


def _trust(url: SplitResult, environ: Mapping[str, str]) -> ssl.SSLContext | None:
    """None is the system's authorities and certifi's, which are loaded only if needed."""
    file = environ.get("SSL_CERT_FILE") or environ.get("REQUESTS_CA_BUNDLE") or None
    folder = environ.get("SSL_CERT_DIR") or None
    if url.scheme == "https" and (file or folder):
        return ssl.create_default_context(cafile=file, capath=folder)
    return None
