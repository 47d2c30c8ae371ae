"""`pegboard serve` and `pegboard attach`. For programs, see `pegboard_server.client`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from pegboard import Board, Session, Subcommand, Verdict, hookimpl
from pegboard_server import _hooks
from pegboard_server._timing import Timing
from pegboard_server._turnstile import pass_through

__all__: list[str] = []

DEFAULT_PORT = 4747


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_hooks.pegboard_routes, _hooks.pegboard_server_stored]


@hookimpl
def pegboard_session(session: Session) -> None:
    if session.interactive:  # In a terminal too, as a page may show any session.
        Timing(session)


# These come just before the costly parts of a step: building a request, and starting a command.
@hookimpl(trylast=True)
async def pegboard_before_request(session: Session) -> None:
    await pass_through(session)


@hookimpl(trylast=True)
async def pegboard_prepare_command(session: Session) -> None:
    await pass_through(session)


def _refuse_own_server(session: Session, address: str, port: int) -> Verdict | None:
    """An agent that reached the server could answer its own questions."""
    from pegboard_server._marker import is_served

    if is_served(session.board, address, port):
        return Verdict("deny", "it is Pegboard's own server, which no agent may reach")
    return None


# Each plugin that makes connections asks us itself, so no permission plugin can leave us out.
@hookimpl(optionalhook=True)
def pegboard_permissions_address(session: Session, address: str, port: int) -> Verdict | None:
    return _refuse_own_server(session, address, port)


@hookimpl(optionalhook=True)
def pegboard_web_verdict(session: Session, address: str, port: int) -> Verdict | None:
    verdict = _refuse_own_server(session, address, port)
    return verdict and Verdict("deny", f"Refused: {verdict.reason}.")


@hookimpl(optionalhook=True)
def pegboard_ports_verdict(session: Session, port: int) -> Verdict | None:
    return _refuse_own_server(session, "127.0.0.1", port)


# While the server is down, an open page sends the password to whatever listens in its place.
@hookimpl(optionalhook=True)
def pegboard_ports_reserved() -> list[int]:
    return [DEFAULT_PORT]


@hookimpl(optionalhook=True)
def pegboard_sharing_reserved() -> list[int]:
    return [DEFAULT_PORT]


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [
        Subcommand("serve", "serve sessions over HTTP, with a web page", _serve, _serve_arguments),
        Subcommand("attach", "open the REPL on a server's session", _attach, _attach_arguments),
    ]


def _serve_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on")
    add("--port", type=int, default=DEFAULT_PORT, help="0 takes any free port")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a name that clients use")
    add("--folder", action="append", default=[], metavar="DIR", help="serve this folder too")
    add("--tls-cert", metavar="FILE", help="a certificate chain, in PEM")
    add("--tls-key", metavar="FILE", help="its private key")
    add("--new-password", action="store_true", help="replace the password, print the link and exit")


async def _serve(board: Board, arguments: Namespace) -> None:
    from pegboard_server._serve import serve

    await serve(board, arguments)


def _attach_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the link that the server printed")
    parser.add_argument("--session", metavar="ID", help="default: a new one")


async def _attach(board: Board, arguments: Namespace) -> int:
    from pegboard_server._attach import attach

    return await attach(board, arguments.url, arguments.session)
