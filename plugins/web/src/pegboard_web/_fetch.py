"""Downloading a page within limits, from addresses that have been checked."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress

import httpx

from pegboard import Session, ToolError
from pegboard_http import http_client, proxy_for
from pegboard_web._addresses import LOCALHOST, goes_by_port, host_of, is_public, permitted_addresses
from pegboard_web._hooks import pegboard_web_verdict
from pegboard_web._settings import Settings

MAX_BYTES = 5 << 20
MAX_REDIRECTS = 5
CONNECT_SECONDS = 10
HEADERS = {
    "User-Agent": "Pegboard",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@asynccontextmanager
async def explained(host: str, seconds: float) -> AsyncIterator[None]:
    """Limit the time as a whole, and turn a failure into words for the model."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError as error:
        raise ToolError(f"{host} took more than {seconds:g} s.") from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ToolError(f"{host} could not be read: {error or type(error).__name__}") from error


async def fetch(session: Session, address: str) -> str:
    settings = session.board.settings(Settings)
    host, url = host_of(address), httpx.URL(address.strip())
    port, by_port = _port(url), goes_by_port(host, settings.allow_private)
    if by_port:  # The user's time to answer is no part of the time limit.
        await _require(session, url, LOCALHOST[host][:1], is_approved=False)
    async with explained(host, settings.timeout):
        for _ in range(MAX_REDIRECTS + 1):
            if by_port:
                addresses = LOCALHOST[host]
            else:
                addresses = await permitted_addresses(host, settings.allow_private)
                await _require(session, url, addresses, is_approved=True)
            async with _get(url, addresses, session.board.environ) as response:
                if not response.has_redirect_location:
                    return await _text(response, url)
                url = url.join(response.headers["location"])
            # Only this host has been approved and, on localhost, only this port.
            if host_of(str(url)) != host or (by_port and _port(url) != port):
                return f"[This redirects to another host. To follow, fetch {url}]"
    raise ToolError(f"{host} redirected more than {MAX_REDIRECTS} times.")


def _port(url: httpx.URL) -> int:
    port = (443 if url.scheme == "https" else 80) if url.port is None else url.port
    if not 0 < port < 1 << 16:
        raise ToolError(f"{port} is not a port.")
    return port


async def _require(
    session: Session, url: httpx.URL, addresses: list[str], is_approved: bool
) -> None:
    facts = {"session": session, "url": str(url), "port": _port(url), "is_approved": is_approved}
    for address in addresses:
        verdicts = await session.board.call_hook(pegboard_web_verdict, address=address, **facts)
        for verdict in verdicts:
            if verdict and verdict.decision != "allow":
                raise ToolError(verdict.reason or "Refused.")
        if not (verdicts or is_approved):
            raise ToolError(
                "Refused: no plugin decides which ports of localhost may be fetched. "
                "The user can list localhost in plugins.web.allow_private."
            )


@asynccontextmanager
async def _get(
    url: httpx.URL, addresses: list[str], environ: Mapping[str, str]
) -> AsyncIterator[httpx.Response]:
    """Each request has a client of its own, so no cookie is kept."""
    url = url.copy_with(userinfo=b"")
    # A private address means another machine on the proxy's network, and that was not checked.
    proxy = proxy_for(str(url), environ) if all(map(is_public, addresses)) else None
    if proxy and url.scheme == "https":
        # Proxies filter by name. If theirs resolves to a private server, that server has no
        # certificate for the name, and the connection fails before the request is sent.
        targets = [url]
    else:
        # httpcore writes an IPv6 address for a proxy without its brackets.
        usable = [address for address in addresses if not (proxy and ":" in address)]
        if not (targets := [url.copy_with(host=address) for address in usable]):
            raise ToolError(f"{url.host} has no IPv4 address to give the proxy. Try https://.")
    # Through a proxy, httpcore would check the proxy's own certificate against this name.
    extensions = {} if proxy else {"sni_hostname": url.raw_host.decode()}
    headers = {**HEADERS, "Host": url.netloc.decode()}
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    async with http_client(str(url), environ, proxy=proxy, timeout=timeout) as client:
        requests = [
            client.build_request("GET", target, headers=headers, extensions=extensions)
            for target in targets
        ]
        async with aclosing(await _first_to_connect(client, requests)) as response:
            yield response


async def _first_to_connect(
    client: httpx.AsyncClient, requests: list[httpx.Request]
) -> httpx.Response:
    for request in requests[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await client.send(request, stream=True)
    return await client.send(requests[-1], stream=True)


async def read_body(response: httpx.Response) -> bytes:
    if response.status_code >= 300:
        raise ToolError(f"The server answered {response.status_code} {response.reason_phrase}.")
    # Each layer of compression can make a chunk a thousand times larger before it is counted.
    if response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise ToolError("The answer is compressed in a way that was not asked for.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        if len(body) + len(chunk) > MAX_BYTES:
            raise ToolError(f"The answer is larger than {MAX_BYTES >> 20} MiB.")
        body += chunk
    return bytes(body)


async def _text(response: httpx.Response, url: httpx.URL) -> str:
    body = await read_body(response)
    kind = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    if "html" in kind:
        from pegboard_web._markdown import to_markdown

        return await asyncio.to_thread(to_markdown, body, response.charset_encoding, str(url))
    if kind.startswith("text/") or kind.endswith(("json", "xml", "javascript", "yaml", "toml")):
        return body.decode(response.encoding or "utf-8", errors="replace")
    raise ToolError(f"This is {kind[:100]}, and not text.")
