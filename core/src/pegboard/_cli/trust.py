"""`pegboard trust`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board, loaded
from pegboard._plugins.trust import Trust
from pegboard._plugins.trust_report import review, warnings
from pegboard._types.text import printable


def _arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--show", action="store_true", help="show the settings, and change nothing")
    which.add_argument("--revoke", action="store_true", help="stop trusting them")


async def _run(board: Board, arguments: Namespace) -> int:
    trust, status = loaded(board).trust, 0
    if arguments.revoke:
        trust.revoke()
    elif arguments.show:
        _show(trust)
    elif sys.stdin and sys.stdin.isatty() and not trust.problem:
        status = await _ask(trust)
    else:  # A script has no one to ask, and running this command is its answer.
        trust.grant()
        _show(trust)
    print(printable(_state(trust)))
    return status


async def _ask(trust: Trust) -> int:
    from pegboard._repl.repl import run_trust_question

    if trust.granted and not trust.pending:
        return 0
    # The question must be seen even if the output goes to a file.
    with redirect_stdout(sys.stdout if sys.stdout.isatty() else sys.stderr):
        status = await run_trust_question(trust)
    return status or int(bool(trust.pending) or not trust.granted)


def _show(trust: Trust) -> None:
    if names := {*trust.files, *trust.pending}:
        print(printable(review(trust, names)))


def _state(trust: Trust) -> str:
    if trust.granted and not trust.pending:
        return f"{trust.project} is trusted until its settings change."
    if trust.record.trusted:
        return "\n".join(warnings(trust))
    return f"{trust.project} is not trusted. {trust.problem}".strip()


TRUST = Subcommand("trust", "trust this folder's own settings", _run, _arguments)
