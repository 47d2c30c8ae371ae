"""`pegboard plugins add`, `update` and `remove`, and what a session needs of all that was added."""

from argparse import ArgumentParser, Namespace
from functools import partial

from pegboard import Board, Session, Subcommand, hookimpl
from pegboard_installer._in_use import AddedPacks, check_nothing_has_gone, show_packs

__all__: list[str] = []


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    return [AddedPacks(board)]


@hookimpl(tryfirst=True)  # Before another plugin starts a pack's program.
def pegboard_session(session: Session) -> None:
    if not session.parent:
        check_nothing_has_gone(session)
    show_packs(session)


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    verbs = (
        ("add", "add a Python package or a pack, once you have seen what it brings", _add),
        ("added", "list what was added, with its source and pin", _added),
        ("update", "fetch again, show the difference, and ask", _update),
        ("remove", "remove what was added", _remove),
    )
    return [
        Subcommand(f"plugins {verb}", about, partial(_run, verb), arguments)
        for verb, about, arguments in verbs
    ]


def _add(parser: ArgumentParser) -> None:
    forms = "a package's name, a folder, a wheel, a git URL, or ENTRY@MARKETPLACE"
    parser.add_argument("source", metavar="SOURCE", help=forms)
    parser.add_argument("--project", action="store_true", help="use it in this project only")
    parser.add_argument(
        "-e", "--editable", action="store_true", help="run a Python package from its own folder"
    )


def _added(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def _update(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="with none, all that were added")


def _remove(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--project", action="store_true", help="from this project only")


def _run(verb: str, board: Board, arguments: Namespace) -> int | None:
    from pegboard_installer._verbs import VERBS

    return VERBS[verb](board, arguments)
