"""`pegboard plugins`: what is installed, and what became of it."""

import json
from argparse import ArgumentParser, Namespace

from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board
from pegboard._plugins.installing import install_command, install_pegboard
from pegboard._plugins.loading import Plugin
from pegboard._types.messages import Json
from pegboard._types.text import printable


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def _run(board: Board, arguments: Namespace) -> None:
    rows = [_row(plugin) for plugin in board._plugins]
    if arguments.json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print(f"No plugins are installed. For the default set, run: {install_pegboard()}")
    else:
        width = max(len(row["name"]) for row in rows)
        for row in rows:
            state = f"failed: {row['error']}" if row["error"] else ", ".join(row["hooks"])
            start = f"{row['name']:{width}}  {row['version']:10} {row['load_ms']:5.1f} ms"
            print(printable(f"{start}  {state if row['enabled'] else 'disabled'}"))
        print(f"\nTo add one: {install_command('PACKAGE')}")


def _row(plugin: Plugin) -> Json:
    package = plugin.entry_point and plugin.entry_point.dist
    return {
        "name": plugin.name,
        "package": package.name if package else "",
        "version": package.version if package else "",
        "enabled": plugin.enabled,
        "hooks": [hook.removeprefix("pegboard_") for hook in plugin.hooks],
        "load_ms": round(plugin.seconds * 1000, 1),
        "error": plugin.error or None,
    }


PLUGINS = Subcommand("plugins", "list the installed plugins", _run, _arguments)
