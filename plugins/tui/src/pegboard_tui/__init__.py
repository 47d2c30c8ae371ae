"""The comforts of the REPL. Nothing here is imported until a terminal shows a session."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pegboard import Board, Command, RemoteSession, Repl, ReplPart, Session, Subcommand, hookimpl

__all__: list[str] = []


@hookimpl(tryfirst=True)  # so that its status items follow the model's name
def pegboard_repl(session: Session, repl: Repl) -> list[ReplPart]:
    from pegboard_tui._tui import furnish

    return [furnish(session, repl)]


@hookimpl(tryfirst=True)
def pegboard_remote_repl(board: Board, remote: RemoteSession, repl: Repl) -> list[ReplPart]:
    from pegboard_tui._tui import furnish_remote

    return [furnish_remote(board, remote, repl)]


@hookimpl(optionalhook=True)
def pegboard_sharing_commands(session: Session) -> list[Command]:
    from pegboard_tui._commands import commands_for_joined

    return commands_for_joined(session)


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("completion", "print a shell's completion script", _completion, _shell)]


@hookimpl
def pegboard_settings() -> type:
    from pegboard_tui._settings import Settings

    return Settings


def _shell(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def _completion(board: Board, arguments: Namespace) -> None:
    script = Path(__file__).with_name(f"completion.{arguments.shell}")
    print(script.read_text(encoding="utf-8"), end="")
