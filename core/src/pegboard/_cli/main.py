"""The `pegboard` command."""

import argparse
import asyncio
import inspect
import io
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from pegboard._agent.signals import discard_unread_output, end_on_signals
from pegboard._cli.config import CONFIG, dotted
from pegboard._cli.doctor import DOCTOR
from pegboard._cli.options import (
    CORE_FLAGS,
    Parser,
    as_layers,
    common_options,
    take_common,
    take_one,
)
from pegboard._cli.plugins import plugins_command
from pegboard._cli.subcommand import Subcommand
from pegboard._cli.trust import TRUST
from pegboard._plugins.board import Board, Recipe, loaded, make_board
from pegboard._plugins.installing import extras, install_pegboard
from pegboard._types.entries import Store
from pegboard._types.errors import ConfigError, PegboardError, SettingError, explain
from pegboard._types.supplies import Flag
from pegboard._types.text import nearest, printable

FAILED, MISUSED, INTERRUPTED = 1, 2, 130
BUILT_IN = {command.name: command for command in (CONFIG, DOCTOR, plugins_command({}), TRUST)}
MENDING = (["doctor"], ["plugins"], ["config", "set"], ["config", "unset"], ["config", "schema"])


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has every character.
    if debug := "--debug" in argv:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("pegboard").setLevel(logging.DEBUG)
    try:
        end_on_signals()
        status = _dispatch(argv)
        sys.stdout.flush()
        return status
    except (KeyboardInterrupt, asyncio.CancelledError):
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone. Keep Python from complaining again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        discard_unread_output()
        if debug:
            logging.getLogger("pegboard").exception("The command failed")
        more = "" if debug or isinstance(error, PegboardError | OSError) else " (see --debug)"
        print(f"pegboard: {printable(explain(error))}{more}", file=sys.stderr)
        return MISUSED if isinstance(error, ConfigError) else FAILED


def _dispatch(argv: Sequence[str]) -> int:
    # Options decide which plugins load, and plugins add options, so there are two passes.
    first, rest = take_common(argv, CORE_FLAGS)
    first.config = [
        text for text in first.config if text.strip().startswith(("plugins", "profile"))
    ]
    # If a flag sends the run elsewhere, the folder, profile and trust are meant for there.
    here = argparse.Namespace(**{**vars(first), "cd": ".", "--profile": None, "trust": False})
    try:
        board, supplied = _load(first, rest)
    except ConfigError:
        if here == first or not (divert := _diversion(_load(here, ["doctor"])[1], argv)):
            raise
    else:
        divert = _diversion(supplied, argv)
    if divert:
        return asyncio.run(_awaited(divert(board if here == first else _load(here, rest)[0]))) or 0
    subcommands = all_subcommands(supplied)
    if rest and rest[0] in subcommands and (rewrite := subcommands[rest[0]].rewrite):
        argv = rewrite(board, argv)

    flags = _usable(supplied.values())
    options, remaining = take_common(argv, flags)
    if as_layers(options, flags) != as_layers(first, CORE_FLAGS):
        board = _board(options, flags, remaining)

    if remaining and remaining[0] in subcommands:
        command = subcommands[remaining.pop(0)]
        prog = f"pegboard {command.name}"
        parser = Parser(prog=prog, description=command.help, parents=[common_options(flags)])
        if command.arguments:
            command.arguments(parser)
        # Words may follow options, as in `exec resume ID --json PROMPT`, unless there are verbs.
        intermixed = not parser.has_verbs and "--" not in remaining
        arguments = (parser.parse_intermixed_args if intermixed else parser.parse_args)(remaining)
        outcome = command.run(_moved(board, options, flags), arguments)
    else:
        _check_not_a_command(remaining, subcommands)
        arguments = _repl_parser(flags, subcommands).parse_args(remaining)
        outcome = _repl(_moved(board, options, flags), arguments)
    if not inspect.isawaitable(outcome):
        return outcome or 0
    with loaded(board).managed.renewing_on_error():
        return asyncio.run(_awaited(outcome)) or 0


def _load(
    options: argparse.Namespace, words: Sequence[str]
) -> tuple[Board, Mapping[str, Subcommand | Flag]]:
    with redirect_stdout(sys.stderr):  # A plugin that prints must not spoil JSON or a protocol.
        board = _board(options, CORE_FLAGS, words)
        return board, loaded(board).hooks.by_name("cli", (Subcommand, Flag), board.warnings.append)


def _diversion(
    supplied: Mapping[str, Subcommand | Flag], argv: Sequence[str]
) -> Callable[[Board], Awaitable[int]] | None:
    """The work of a flag that takes the whole command line elsewhere, if one was given."""
    flags = [item for item in supplied.values() if isinstance(item, Flag)]
    given = ((flag.divert, take_one(argv, flag)) for flag in flags if flag.divert)
    if not (found := next(((divert, taken) for divert, taken in given if taken), None)):
        return None
    divert, (value, others) = found
    words = take_common(others, _usable(flags))[1]
    is_repl = not ({*all_subcommands(supplied), "-h", "--help", "--version"} & set(words[:1]))
    return lambda board: divert(board, value, others, is_repl)


def _usable(supplied: Iterable[Subcommand | Flag]) -> list[Flag]:
    """The core's flags, and those of plugins that do not clash with its options."""
    own = common_options(CORE_FLAGS).option_names
    return [*CORE_FLAGS, *(f for f in supplied if isinstance(f, Flag) and f.name not in own)]


def all_subcommands(supplied: Mapping[str, Subcommand | Flag]) -> dict[str, Subcommand]:
    """The core's own, with those that plugins supply."""
    found = {name: item for name, item in supplied.items() if isinstance(item, Subcommand)}
    whole = {name: item for name, item in found.items() if not name.startswith("plugins ")}
    return whole | BUILT_IN | {"plugins": plugins_command(found)}


async def _awaited(outcome: Awaitable[int | None]) -> int | None:
    end_on_signals()
    return await outcome


def _board(options: argparse.Namespace, flags: Sequence[Flag], words: Sequence[str]) -> Board:
    """The commands that find and mend faults go on without a wrong key, and say so."""
    recipe = Recipe(Path(options.cd), as_layers(options, flags), options.trust)
    is_mending = any(list(words[: len(each)]) == each for each in MENDING)
    faults = []
    while True:
        try:
            board = make_board(recipe)
        except SettingError as fault:
            # Drop a plugin's whole setting: an MCP server without its `sandbox` key must not start.
            key = fault.key[: 3 if fault.key[:1] == ("plugins",) else 2]
            if not is_mending or not key or key in recipe.ignored:
                raise
            recipe = replace(recipe, ignored=(*recipe.ignored, key))
            faults.append(f"{fault} To remove it, run: pegboard config unset {dotted(key)}")
        else:
            board.warnings += faults
            return board


def _moved(board: Board, options: argparse.Namespace, flags: Sequence[Flag]) -> Board:
    """Follow the flags that name another folder."""
    for flag in flags:
        if flag.folder and getattr(options, flag.name) is not None:
            left = loaded(board).recipe
            board = make_board(replace(left, cwd=flag.folder(board), moved_from=left))
    return board


def _check_not_a_command(words: Sequence[str], subcommands: Mapping[str, Subcommand]) -> None:
    """A prompt is one argument, so a bare word that others follow was meant as a command."""
    word = words[0] if words else ""
    if not word.isidentifier():
        return
    if word in extras():
        raise ConfigError(f"The {word} plugin is not installed. Run: {install_pegboard(word)}")
    if close := nearest(word, subcommands, cutoff=0.75):
        raise ConfigError(f"There is no command {word}. Did you mean {close}?")
    if len(words) > 1 and not words[1].startswith("-"):
        if subcommands.keys() == BUILT_IN.keys():
            raise ConfigError(f"There is no command {word}. To add more, run: {install_pegboard()}")
        raise ConfigError(f"There is no command {word}. To send a prompt, put it in quotes.")


def _repl_parser(flags: Sequence[Flag], subcommands: Mapping[str, Subcommand]) -> Parser:
    listing = (f"  {name:12}{command.help}" for name, command in sorted(subcommands.items()))
    parser = Parser(
        prog="pegboard",
        usage="pegboard [OPTIONS] [PROMPT]\n       pegboard COMMAND [OPTIONS] ...",
        description="A coding agent for the terminal.\n\ncommands:\n" + "\n".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        parents=[common_options(flags)],
    )
    parser.add_argument("prompt", nargs="?", metavar="PROMPT", help="the first message")
    parser.add_argument("--version", action="store_true", help="print the version")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--continue", dest="latest", action="store_true", help="resume this folder's last session"
    )
    which.add_argument("--resume", metavar="ID", help="resume a stored session")
    return parser


async def _repl(board: Board, arguments: argparse.Namespace) -> int:
    if arguments.version:
        from importlib.metadata import version

        print(f"pegboard {version('pegboard-core')}")
        return 0
    from pegboard._repl.repl import run_repl

    resume = arguments.resume
    if arguments.latest:
        store = board.service(Store)
        if not (resume := store and store.latest_session(board.cwd)):
            raise ConfigError(f"There is no stored session for {board.cwd}.")
    return await run_repl(board, arguments.prompt, resume)
