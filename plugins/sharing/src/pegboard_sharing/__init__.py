"""One session, many windows. The process that has a session open serves it to the others."""

import socket
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Awaitable, Callable, Sequence

from pegboard import Board, Flag, Subcommand, hookimpl
from pegboard_sharing import _hooks

__all__: list[str] = []


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [
        _hooks.pegboard_sharing_keep,
        _hooks.pegboard_sharing_commands,
        _hooks.pegboard_sharing_status,
        _hooks.pegboard_sharing_reserved,
    ]


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    from pegboard_sharing._service import SharedSessions

    return [SharedSessions(board)] if hasattr(socket, "AF_UNIX") else []


@hookimpl
def pegboard_settings() -> type:
    from pegboard_sharing._settings import Settings

    return Settings


@hookimpl
def pegboard_cli() -> list[Subcommand | Flag]:
    return [
        Flag("--remote", "", "work on another computer, over ssh", "HOST:DIR", divert=_go_there),
        Subcommand("remote", "what --remote runs on the other computer", _far_end, _arguments),
    ]


def _go_there(board: Board, where: str, argv: Sequence[str], is_repl: bool) -> Awaitable[int]:
    from pegboard_sharing._remote._exec import run_there
    from pegboard_sharing._remote._place import Place
    from pegboard_sharing._remote._repl import converse

    place = Place.parse(board, where)
    return converse(board, place, argv) if is_repl else run_there(place, argv)


def _arguments(parser: ArgumentParser) -> None:
    """`keep` takes the REPL's own arguments."""
    parser.usage = "pegboard remote ...   (private: use pegboard --remote HOST:DIR)"
    parser.add_argument("role", choices=["bridge", "keep"], help=SUPPRESS)
    parser.add_argument("prompt", nargs="?", help=SUPPRESS)
    parser.add_argument("--continue", dest="latest", action="store_true", help=SUPPRESS)
    parser.add_argument("--resume", help=SUPPRESS)
    parser.add_argument("--again", help=SUPPRESS)


async def _far_end(board: Board, arguments: Namespace) -> None:
    from pegboard_sharing._remote._bridge import bridge
    from pegboard_sharing._remote._keeper import keep

    await (bridge(board) if arguments.role == "bridge" else keep(board, arguments))
