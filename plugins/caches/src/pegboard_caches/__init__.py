"""Package stores and caches: commands see the user's, and what they add is kept for the project."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from pegboard import Action, Board, Launch, PromptLayer, Session, Subcommand, hookimpl

if TYPE_CHECKING:
    from pegboard_caches._caches import Caches

__all__: list[str] = []

PROMPT = "- Package caches work as usual. What you add to them is kept for this project only."


class _State:
    def __init__(self) -> None:
        self.caches: Caches | None = None
        """Made for the first command, so that a session without any costs nothing."""
        self.closing = ExitStack()


@hookimpl
@contextmanager
def pegboard_session(session: Session) -> Iterator[None]:
    with session.state(_State).closing:
        yield


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    return [PromptLayer("caches", PROMPT, order=13)] if session.limits.in_force else []


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    if caches := session.state(_State).caches:
        caches.stale = True  # The user may have installed something meanwhile.


@hookimpl
async def pegboard_prepare_command(session: Session, launch: Launch) -> None:
    state = session.state(_State)
    if state.caches is None:
        from pegboard_caches._caches import Caches

        state.caches = Caches(session, state.closing)
    await state.caches.prepare(launch)


@hookimpl
def pegboard_after_call(session: Session, action: Action) -> str | None:
    caches, command = session.state(_State).caches, action.effects.command or ""
    return caches.new_programs() if caches and ("install" in command or "bin" in command) else None


@hookimpl
def pegboard_settings() -> type:
    from pegboard_caches._settings import Settings

    return Settings


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("caches", "show or clear what commands have downloaded", _run, _arguments)]


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list")
    parser.add_argument("--all", action="store_true", help="clear every project's, not only this")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def _run(board: Board, arguments: Namespace) -> int:
    from pegboard_caches import _cli

    if arguments.action == "clear":
        return _cli.clear(board, everything=arguments.all)
    return _cli.show(board, as_json=arguments.json)
