"""`pegboard trust`."""

from argparse import ArgumentParser, Namespace

from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board, loaded
from pegboard._types.text import printable


def _arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--show", action="store_true", help="show the settings, and change nothing")
    which.add_argument("--revoke", action="store_true", help="stop trusting them")


def _run(board: Board, arguments: Namespace) -> None:
    trust = loaded(board).trust
    if not arguments.show:
        trust.save(not arguments.revoke)
    if trust.files and not arguments.revoke:
        print(printable(trust.describe()))
    is_trusted = trust.granted and trust.is_answered
    state = "trusted until its settings change" if is_trusted else "not trusted"
    print(printable(f"{trust.project} is {state}. {trust.problem}".strip()))


TRUST = Subcommand("trust", "trust this folder's own settings", _run, _arguments)
