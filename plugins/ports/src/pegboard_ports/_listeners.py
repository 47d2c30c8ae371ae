"""Asking Linux which TCP ports listen on localhost, without connecting to any.

This is netlink's sock_diag, as `ss` uses it. Reading /proc/net/tcp takes fifty times as long.
"""

import os
import socket
import struct
from collections.abc import Iterator

NETLINK_SOCK_DIAG = 4
DIAG_SOCKET = (socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG)
"""The arguments for a socket that tells of the network in which it is made."""

# Of the kernel's two requests this is the older, which lists IPv4 and IPv6 in one pass.
TCPDIAG_GETSOCK = 18
DUMP_REQUEST = 0x301
NLMSG_ERROR, NLMSG_DONE = 2, 3
TCP_LISTEN = 10
HEADER = struct.Struct("=IH10x")  # length, type
SOCKET = struct.Struct("!B3xH2x16s")  # family, port, address
REQUEST = struct.pack("=IHH8x52xI4x", 76, TCPDIAG_GETSOCK, DUMP_REQUEST, 1 << TCP_LISTEN)

V4, V6 = "127.0.0.1", "::1"
REACHED_AT = {
    "0.0.0.0": (V4,),
    V4: (V4,),
    "::ffff:0.0.0.0": (V4,),
    "::ffff:127.0.0.1": (V4,),  # as Java binds it
    V6: (V6,),
    "::": (V6, V4),
}


def listeners(diag: socket.socket) -> dict[int, tuple[str, ...]]:
    """Each port, with the addresses of localhost at which it is reached."""
    found: dict[int, tuple[str, ...]] = {}
    for family, port, packed in _dump(diag):
        address = socket.inet_ntop(family, packed[:4] if family == socket.AF_INET else packed)
        if address in REACHED_AT:
            found[port] = found.get(port, ()) + REACHED_AT[address]
    return found


def _dump(diag: socket.socket) -> Iterator[tuple[int, int, bytes]]:
    diag.send(REQUEST)
    while True:
        data, start = diag.recv(1 << 15), 0  # The kernel answers at once, so this never waits.
        while start < len(data):
            length, kind = HEADER.unpack_from(data, start)
            if kind in (NLMSG_DONE, NLMSG_ERROR):
                if code := -struct.unpack_from("=i", data, start + HEADER.size)[0]:
                    raise OSError(code, os.strerror(code))
                return
            yield SOCKET.unpack_from(data, start + HEADER.size)
            start += (length + 3) & ~3
