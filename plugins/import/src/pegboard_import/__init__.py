"""`pegboard import claude|codex`, the same as `/import`, and the first run's offer of it."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial

from pegboard import Board, Command, Repl, ReplPart, Session, Subcommand, hookimpl, replace_file
from pegboard_setup import reads_other_agents, users_folder

__all__: list[str] = []

AGENTS = ("claude", "codex")
ABOUT = "bring over your set-up from Claude Code or Codex"


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("import", f"{ABOUT}, after a preview", _run, _arguments)]


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", choices=AGENTS, help="whose set-up to bring")


def _run(board: Board, arguments: Namespace) -> int:
    from pegboard_import._running import at_shell

    return at_shell(board, arguments.agent)


@hookimpl
def pegboard_repl(session: Session, repl: Repl) -> list[ReplPart]:
    _offer_once(session.board, repl)
    command = Command("import", f"{ABOUT}: claude|codex", partial(_command, session, repl))
    return [ReplPart(commands=[command])]


async def _command(session: Session, repl: Repl, agent: str) -> str:
    from pegboard_import._running import at_repl

    return await at_repl(session, repl, agent.strip().lower())


def _offer_once(board: Board, repl: Repl) -> None:
    """Their files are read at one start only. Every other start looks for up to three paths."""
    record = board.folders.data / "import-offered-1"
    if not reads_other_agents(board) or os.path.exists(record):
        return
    if present := [agent for agent in AGENTS if os.path.isdir(users_folder(board, agent))]:
        from pegboard_import._running import offers

        for line in offers(board, present):
            repl.say(line, "yellow")
        with suppress(OSError):  # Then it is offered again.
            replace_file(record.resolve(), b"")
