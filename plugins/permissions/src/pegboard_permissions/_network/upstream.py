"""Going on through the proxy that the user's own environment names."""

import asyncio
import base64
import ipaddress
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
SOCKS, NO_LOGIN, PASSWORD_LOGIN, CONNECT, BY_NAME = 5, 0, 2, 1, 3
SOCKS_ADDRESS_BYTES = {1: 4, 4: 16}


class UpstreamError(OSError):
    """Its text never holds the user's credentials."""


@dataclass(frozen=True, repr=False)
class Upstream:
    variable: str
    scheme: str
    host: str
    port: int
    user: bytes
    password: bytes

    @property
    def speaks_http(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def headers(self) -> list[bytes]:
        login = base64.b64encode(self.user + b":" + self.password)
        return [b"Proxy-Authorization: Basic " + login] if self.user else []

    async def connect(self) -> tuple[StreamReader, StreamWriter]:
        try:
            return await asyncio.open_connection(
                self.host, self.port, ssl=self.scheme == "https" or None
            )
        except (OSError, UnicodeError) as error:
            raise self._error(f"cannot be reached ({error})") from error

    async def tunnel(self, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
        reader, writer = await self.connect()
        with ExitStack() as on_failure:
            on_failure.callback(writer.close)
            greet = self._greet_http if self.speaks_http else self._greet_socks
            try:
                await greet(reader, writer, host, port)
            except (EOFError, ValueError, asyncio.LimitOverrunError) as error:
                raise self._error(f"did not answer as a {self.scheme} proxy does") from error
            on_failure.pop_all()
        return reader, writer

    async def _greet_http(
        self, reader: StreamReader, writer: StreamWriter, host: str, port: int
    ) -> None:
        target = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()
        lines = [b"CONNECT %s HTTP/1.1" % target, b"Host: " + target, *self.headers, b"", b""]
        writer.write(b"\r\n".join(lines))
        _, status, *_ = (await reader.readuntil(b"\r\n\r\n")).split(maxsplit=2)
        if int(status) // 100 != 2:
            raise self._error(f"answered {int(status)}")

    async def _greet_socks(
        self, reader: StreamReader, writer: StreamWriter, host: str, port: int
    ) -> None:
        methods = [NO_LOGIN, PASSWORD_LOGIN] if self.user else [NO_LOGIN]
        writer.write(bytes([SOCKS]) + _counted(bytes(methods)))
        _, refused = await reader.readexactly(2)
        if refused == PASSWORD_LOGIN:
            writer.write(b"\1" + _counted(self.user) + _counted(self.password))
            _, refused = await reader.readexactly(2)
        if refused:
            raise self._error("refused the login")
        request = bytes([SOCKS, CONNECT, 0, BY_NAME]) + _counted(host.encode())
        writer.write(request + struct.pack("!H", port))
        _, failure, _, kind = await reader.readexactly(4)
        if failure:
            raise self._error(f"answered with SOCKS error {failure}")
        length = SOCKS_ADDRESS_BYTES.get(kind) or (await reader.readexactly(1))[0]
        await reader.readexactly(length + 2)  # its own address and port

    def _error(self, what: str) -> UpstreamError:
        return UpstreamError(f"the user's own proxy, in {self.variable}, {what}")


def upstream_for(environ: Mapping[str, str], scheme: str, host: str, port: int) -> Upstream | None:
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    name = next((name for name in names if environ.get(name, "").strip()), None)
    exempt = (environ.get("no_proxy") or environ.get("NO_PROXY", "")).replace(",", " ").split()
    if name is None or any(_exempts(entry.lower(), host, port) for entry in exempt):
        return None
    value = environ[name].strip()
    with suppress(ValueError):
        url = urlsplit(value if "://" in value else f"http://{value}")
        if url.hostname and url.scheme in PORTS:
            login = (unquote(part or "").encode() for part in (url.username, url.password))
            return Upstream(name, url.scheme, url.hostname, url.port or PORTS[url.scheme], *login)
    raise UpstreamError(f"the user's {name} is not the address of an HTTP or SOCKS5 proxy")


def _exempts(entry: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.removesuffix(f":{port}").lstrip("*.")
    return entry == "*" or f".{host}".endswith(f".{domain}")


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data
