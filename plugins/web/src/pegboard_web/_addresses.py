"""Which addresses may be fetched. Nothing here opens a connection."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import suppress

from pegboard import ToolError

_HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
_NAT64 = "64:ff9b::/96"
LOCALHOST = {"localhost": ["127.0.0.1", "::1"], "127.0.0.1": ["127.0.0.1"], "::1": ["::1"]}


def host_of(url: str) -> str:
    """As httpx reads it, so that the host that is approved is the one that is contacted."""
    import httpx

    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url.strip())
        host = parsed.raw_host.decode("ascii").lower().removesuffix(".")
        if parsed.scheme in ("http", "https") and _HOST.fullmatch(host):
            return host
    raise ToolError(f"{url[:200]} is not a whole http:// or https:// address.")


def goes_by_port(host: str, allowed: Sequence[str]) -> bool:
    """Localhost is judged as it is for commands, unless the user has opened all its ports."""
    return host in LOCALHOST and not any(_covers(e, host, LOCALHOST[host][0]) for e in allowed)


async def permitted_addresses(host: str, allowed: Sequence[str]) -> list[str]:
    """Connect to these and not to the name, which may resolve otherwise a second time."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise ToolError(f"{host} could not be found: {error}") from error
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    for address in addresses:
        if not (is_public(address) or any(_covers(each, host, address) for each in allowed)):
            raise ToolError(
                f"Refused: {host} is at {address}, which is not a public address. "
                "The user can list it in plugins.web.allow_private."
            )
    return addresses


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ip in ipaddress.ip_network(_NAT64) and ipaddress.IPv4Address(ip.packed[-4:])
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _covers(entry: str, host: str, address: str) -> bool:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(entry.strip(), strict=False)
    except ValueError:
        return entry.strip().lower().removesuffix(".") == host
