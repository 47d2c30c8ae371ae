"""One session, many windows. The process that has a session open serves it to the others."""

import socket
from collections.abc import Callable

from pegboard import Board, hookimpl
from pegboard_sharing import _hooks

__all__: list[str] = []


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_hooks.pegboard_sharing_keep]


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    from pegboard_sharing._service import SharedSessions

    return [SharedSessions(board)] if hasattr(socket, "AF_UNIX") else []
