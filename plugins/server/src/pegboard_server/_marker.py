"""Letting every Pegboard process know which ports are a server's, so that no agent gets to one.

The system takes a mark away when its process ends, however that happens.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from pegboard import Board

if TYPE_CHECKING:
    from filelock import BaseFileLock


@contextmanager
def marked(board: Board, port: int) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # A server on another address has marked the same port.
            if sys.platform == "linux":
                stack.enter_context(_unix_socket()).bind(_abstract_name(port))
            else:
                stack.enter_context(_lock(board, port, seconds=1))
        yield


def is_served(board: Board, address: str, port: int) -> bool:
    return _is_marked(board, port) and _is_this_computer(address)


def _is_marked(board: Board, port: int) -> bool:
    if sys.platform == "linux":
        with _unix_socket() as probe:
            return probe.connect_ex(_abstract_name(port)) == 0
    with suppress(OSError), _lock(board, port, seconds=0):
        return False
    return True


def _is_this_computer(address: str) -> bool:
    """Only its own addresses can be bound."""
    address = address.removeprefix("::ffff:")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((address, 0))
        return True
    return False


def _unix_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)


def _abstract_name(port: int) -> str:
    """Such a name belongs to the network, like the port, and not to a user or a home folder."""
    return f"\0pegboard-server-{port}"


def _lock(board: Board, port: int, seconds: float) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(board.folders.data / "servers" / f"{port}.lock", timeout=seconds)
