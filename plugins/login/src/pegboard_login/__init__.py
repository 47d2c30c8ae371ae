"""Keys that outlive a shell: `pegboard login` and `logout`, and the first run's offer."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from functools import partial

from pegboard import Board, Checkup, Command, Repl, ReplPart, Session, Stop, Subcommand, hookimpl
from pegboard_login._store import Keys

__all__: list[str] = []


@dataclass
class _Terminal:
    repl: Repl | None = None


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    return [Keys(board)]


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [
        Subcommand("login", "store a provider's key, typed or piped in", _login, _login_arguments),
        Subcommand("logout", "remove a provider's stored key", _logout, _provider_argument),
    ]


async def _login(board: Board, arguments: Namespace) -> None:
    from pegboard_login._cli import login

    await login(board, arguments)


async def _logout(board: Board, arguments: Namespace) -> None:
    from pegboard_login._cli import logout

    await logout(board, arguments)


def _provider_argument(parser: ArgumentParser) -> None:
    parser.add_argument("provider", nargs="?", default="", metavar="PROVIDER")


def _login_arguments(parser: ArgumentParser) -> None:
    _provider_argument(parser)
    parser.add_argument("--file", action="store_true", help="use a private file, not the keyring")


@hookimpl
def pegboard_repl(session: Session, repl: Repl) -> list[ReplPart]:
    from pegboard_login._repl import login_command

    session.state(_Terminal).repl = repl
    run = partial(login_command, session, repl)
    return [ReplPart(commands=[Command("login", "store a provider's key: [PROVIDER]", run)])]


@hookimpl
async def pegboard_no_model(session: Session) -> str | Stop | None:
    from pegboard_login._repl import first_run

    # Other front ends could take a key only as an answer, which they show and pass on.
    repl = session.state(_Terminal).repl
    return await first_run(session, repl) if repl else None


@hookimpl
def pegboard_checkups(session: Session) -> list[Checkup]:
    from pegboard_login._doctor import check_keys

    return [Checkup("Keys", partial(check_keys, session))]
