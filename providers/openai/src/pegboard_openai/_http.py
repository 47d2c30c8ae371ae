"""One kept-alive connection to a model server. Imported only when a request is due."""

import asyncio
import ssl
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import cast

from pegboard import ConfigError, ProviderError
from pegboard_openai._endpoint import is_local

# httpx does without its command line if that cannot be imported, which spares rich and click.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

CONNECT_SECONDS = 20
KEEP_ALIVE_SECONDS = 90
DRAIN_SECONDS = 0.2
MAX_BODY_BYTES = 32 << 20


class Response:
    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.headers = response.headers
        self.chunks = aiter(cast(httpx.AsyncByteStream, response.stream))

    async def text(self) -> str:
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise ProviderError(f"The server's answer is over {MAX_BODY_BYTES >> 20} MiB.")
        return body.decode(errors="replace")

    async def drain(self) -> None:
        """A connection is used again only if read to its end, but some servers never send one."""
        with suppress(TimeoutError, httpx.TransportError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.text()


class Connection:
    """Uses httpx's transport alone: a client's cookies and decoders cost time on every token."""

    def __init__(self, base_url: str, environ: Mapping[str, str]) -> None:
        try:
            self._base = httpx.URL(base_url)
        except httpx.InvalidURL as error:
            raise ConfigError(f"The base URL is not valid: {error}") from error
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise ConfigError("A base URL starts with http:// or https:// and a host.")
        self.address = self._base.netloc.decode()
        limits = httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS)
        try:
            proxy, trust = _proxy(self._base, environ), _trust(self._base, environ)
            self._transport = httpx.AsyncHTTPTransport(trust, limits=limits, proxy=proxy)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            raise ConfigError(f"The proxy or CA variables cannot be used: {error}") from error

    @asynccontextmanager
    async def open(
        self, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[Response]:
        path, _, query = path.partition("?")
        url = self._base.copy_with(path=self._base.path.rstrip("/") + path)
        request = httpx.Request(
            "GET" if body is None else "POST",
            url.copy_merge_params(query) if query else url,
            headers={"content-type": "application/json", "user-agent": "pegboard", **headers},
            content=body,
            extensions={"timeout": {"connect": CONNECT_SECONDS}},
        )
        with self._typed_failures():
            response = await self._transport.handle_async_request(request)
            try:
                yield Response(response)
            finally:
                await response.aclose()

    async def close(self) -> None:
        await self._transport.aclose()

    @contextmanager
    def _typed_failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.LocalProtocolError:  # Its text would quote the header, which may be a key.
            raise ProviderError("A key or header holds a character that HTTP forbids.") from None
        except (httpx.TransportError, ssl.SSLError) as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                fix = "If a private authority signed it, name its file in SSL_CERT_FILE."
                raise ProviderError(f"{self.address} is not trusted: {cause}. {fix}") from error
            failed = f"The connection to {self.address} failed: {cause}."
            raise ProviderError(failed, "transient") from error


def _proxy(url: httpx.URL, environ: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    if not (proxy := variable(url.scheme) or variable("all")) or is_local(str(url)):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(url.netloc.decode(), {"no": variable("no")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _trust(url: httpx.URL, environ: Mapping[str, str]) -> ssl.SSLContext:
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used, so load no authorities.
    file = environ.get("SSL_CERT_FILE") or environ.get("REQUESTS_CA_BUNDLE") or None
    folder = environ.get("SSL_CERT_DIR") or None
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx.create_ssl_context(trust_env=False)
