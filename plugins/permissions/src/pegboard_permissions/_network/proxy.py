"""The sandbox's one way out: an HTTP proxy that reaches only the hosts that the user allows."""

import asyncio
import ipaddress
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from pegboard import PegboardError, Session
from pegboard_permissions._network.clients import Connected
from pegboard_permissions._network.hosts import check, is_named, tell_model, veto
from pegboard_permissions._network.upstream import Upstream, UpstreamError, upstream_for
from pegboard_permissions._rules import HOST, LOCALHOST
from pegboard_permissions._state import State

MAX_CONNECTIONS = 256
WAIT_SECONDS = 30
OUR_HEADERS = (b"host:", b"connection:", b"proxy-")
FORBIDDEN, BAD_GATEWAY = "403 Forbidden", "502 Bad Gateway"

Streams = tuple[StreamReader, StreamWriter]


class Refusal(Exception):
    """Its arguments are an HTTP status and the reason."""


@dataclass(frozen=True)
class Request:
    method: str
    host: str
    port: int
    authority: str
    path: str
    version: str
    headers: Sequence[bytes]

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    def head(self, upstream: Upstream | None = None) -> bytes:
        """As it is sent on, to the host itself or to another proxy."""
        target = f"http://{self.authority}{self.path}" if upstream else self.path
        ours = [f"{self.method} {target} {self.version}", f"Host: {self.authority}"]
        lines = [*map(str.encode, ours), b"Connection: close", *self.headers]
        return b"\r\n".join([*lines, *(upstream.headers if upstream else ()), b"", b""])


class Proxy:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def serve(self, session: Session, reader: StreamReader, writer: StreamWriter) -> None:
        client = Connected(writer.get_extra_info("socket"), session.state(State).latest_command)
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with self._slots:
                head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), WAIT_SECONDS)
                try:
                    request = _understand(head)
                    far_reader, far_writer = await _open(session, request, client)
                except Refusal as refusal:
                    writer.write(_response(*refusal.args))
                    if reason := refusal.args[1]:
                        tell_model(session, f"Proxy: {reason}")
                    await writer.drain()
                    return
                with closing(far_writer):
                    if request.is_tunnel:
                        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                    sending = asyncio.create_task(_relay(reader, far_writer))
                    try:
                        await _relay(far_reader, writer)
                    finally:
                        sending.cancel()


def _understand(head: bytes) -> Request:
    line, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    try:
        method, target, version = line.decode("ascii").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = (url.hostname or "").rstrip("."), url.port or 80
        if not HOST.fullmatch(host) or url.scheme != ("" if method == "CONNECT" else "http"):
            raise ValueError
        if not line.decode().isprintable():
            raise ValueError
    except ValueError:
        raise Refusal("400 Bad Request", "Send CONNECT or a whole http:// address.") from None
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    theirs = [header for header in headers if not header.lower().startswith(OUR_HEADERS)]
    return Request(method, host, port, url.netloc.rpartition("@")[2], path, version, theirs)


async def _open(session: Session, request: Request, client: Connected) -> Streams:
    """A connection on which the client's own bytes come next."""
    host, port = request.host, request.port
    try:
        if (verdict := await check(session, host, port, client)).decision != "allow":
            raise Refusal(FORBIDDEN, verdict.reason)
        addresses = await _addresses(session, host, port)
        return await _connect(session, request, addresses)
    except PegboardError as error:
        raise Refusal(FORBIDDEN, f"The sandbox refused {host}:{port}: {error}") from error
    except OSError as error:
        problem = error.strerror or str(error) or "it did not answer"
        raise Refusal(BAD_GATEWAY, f"{host}:{port} could not be reached: {problem}.") from error


async def _addresses(session: Session, host: str, port: int) -> list[str]:
    """Those that the host may lead to. None at all if only the user's own proxy knows the name."""
    if host in LOCALHOST:
        return sorted(("127.0.0.1", "::1"), key=lambda address: address != host)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    addresses, named = dict.fromkeys(str(e[4][0]) for e in found), is_named(session, host, port)
    for address in addresses:
        if problem := await veto(session, address, port):
            raise Refusal(FORBIDDEN, f"The sandbox refused {host}:{port}: {problem}.")
    if permitted := [address for address in addresses if _may_lead_to(host, address, named)]:
        return permitted
    raise OSError(f"{found[0][4][0]} is a private address, and must itself be in allow.domains")


async def _connect(session: Session, request: Request, addresses: list[str]) -> Streams:
    host, port, upstream = request.host, request.port, None
    if not any(_is_this_computer(address) for address in addresses):
        scheme = "https" if request.is_tunnel else "http"
        upstream = upstream_for(session.board.environ, scheme, host, port)
    if upstream is None:
        reader, writer = await _connect_directly(addresses, port)
    elif request.is_tunnel or not upstream.speaks_http:
        reader, writer = await _in_time(upstream, upstream.tunnel(host, port))
        upstream = None
    else:  # Many proxies allow a tunnel only to port 443.
        reader, writer = await _in_time(upstream, upstream.connect())
    if not request.is_tunnel:
        writer.write(request.head(upstream))
    return reader, writer


async def _in_time(upstream: Upstream, connecting: Awaitable[Streams]) -> Streams:
    try:
        return await asyncio.wait_for(connecting, WAIT_SECONDS)
    except TimeoutError:
        raise UpstreamError(f"the user's own proxy, in {upstream.variable}, is silent") from None


async def _connect_directly(addresses: list[str], port: int) -> Streams:
    failure = OSError("it has no address")
    for address in addresses:
        try:
            return await asyncio.wait_for(asyncio.open_connection(address, port), WAIT_SECONDS)
        except OSError as error:
            failure = error
    raise failure


def _ip(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    ip = ipaddress.ip_address(address)
    return getattr(ip, "ipv4_mapped", None) or ip


def _is_this_computer(address: str) -> bool:
    return _ip(address).is_loopback or _ip(address).is_unspecified


def _may_lead_to(host: str, address: str, named: bool) -> bool:
    """Whoever controls a name must not get to this computer, nor by a wildcard to its network."""
    if _is_this_computer(address) or _ip(address).is_link_local:
        return named and host == address
    return named or _ip(address).is_global


async def _relay(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():  # TLS to the user's proxy cannot be closed by halves.
            writer.write_eof()


def _response(status: str, text: str) -> bytes:
    body = f"{text}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return head.encode() + body
