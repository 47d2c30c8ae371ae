"""`pegboard plugins`: what is installed and what became of it; switching one; starting one."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Awaitable, Mapping
from functools import partial

from pegboard._agent.session import Session
from pegboard._agent.tools import Replace, Wrap
from pegboard._cli.config import add_project_option, save
from pegboard._cli.subcommand import Subcommand
from pegboard._cli.template import write_plugin
from pegboard._plugins.board import Board, loaded
from pegboard._plugins.installing import install_package, install_pegboard
from pegboard._plugins.loading import Plugin, missing
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.sandbox import SandboxPolicy
from pegboard._types.text import printable, suggest
from pegboard._workspace.leftovers import Claim

OWN_VERBS = ("list", "enable", "disable", "new")
LISTED_HOOKS = (
    *("providers", "tools", "policies", "sandboxes", "prompt_layers", "compactors"),
    *("commands", "cli", "checkups", "services"),
)


def plugins_command(supplied: Mapping[str, Subcommand]) -> Subcommand:
    """With the verbs that plugins supply, as subcommands named `plugins VERB`."""
    verbs = {
        verb: command
        for name, command in supplied.items()
        if name.startswith("plugins ") and (verb := name.partition(" ")[2]) not in OWN_VERBS
    }

    def run(board: Board, arguments: Namespace) -> int | Awaitable[int | None] | None:
        return (verbs[arguments.verb].run if arguments.verb in verbs else _run)(board, arguments)

    return Subcommand("plugins", "list, add or switch plugins", run, partial(_arguments, verbs))


def _arguments(supplied: Mapping[str, Subcommand], parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    verbs = parser.add_subparsers(dest="verb")
    listing = verbs.add_parser("list", help="list them, as with no verb")
    listing.add_argument("--json", action="store_true", default=SUPPRESS, help="print a JSON list")
    for verb in ("enable", "disable"):
        switch = verbs.add_parser(verb, help=f"{verb} one, in your config file")
        switch.add_argument("name", metavar="NAME")
        add_project_option(switch)
    new = verbs.add_parser("new", help="write a working plugin in ./pegboard-NAME")
    new.add_argument("name", metavar="NAME")
    for verb, command in supplied.items():
        inner = verbs.add_parser(verb, help=command.help, description=command.help)
        if command.arguments:
            command.arguments(inner)


def _run(board: Board, arguments: Namespace) -> None:
    if arguments.verb == "new":
        folder = write_plugin(board, arguments.name)
        print(printable(f"Wrote {folder}. To use it, run:\n{install_package('-e', str(folder))}"))
    elif arguments.verb in ("enable", "disable"):
        name, names = arguments.name, [plugin.name for plugin in loaded(board).plugins]
        if name not in names:
            raise ConfigError(f"The {name} plugin is not installed.{suggest(name, names)}")
        if arguments.verb == "disable":
            loaded(board).managed.require_may_disable(name)
        save(board, ("plugins", name, "enabled"), arguments.verb == "enable", arguments.project)
    else:
        _list(board, arguments.json)


def _list(board: Board, as_json: bool) -> None:
    supplies = _supplies(board)
    rows = [_row(plugin, supplies[plugin.name]) for plugin in loaded(board).plugins]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print(f"No plugins are installed. For the default set, run: {install_pegboard()}")
    else:
        width = max(len(row["name"]) for row in rows)
        for row in rows:
            state = f"failed: {row['error']}" if row["error"] else ", ".join(row["hooks"])
            start = f"{row['name']:{width}}  {row['version']:10} {row['load_ms']:5.1f} ms"
            print(printable(f"{start}  {state if row['enabled'] else 'disabled'}"))
            for kind, names in row["supplies"].items():
                print(printable(f"{'':{len(start)}}    {kind}: {', '.join(names)}"))
        for line in missing(loaded(board).plugins, board.config.required_plugins):
            print(printable(f"\n{line}"))
        print(f"\nTo add one: {install_package('SOURCE')}")
    for warning in board.warnings:
        print(printable(warning), file=sys.stderr)


def _supplies(board: Board) -> dict[str, dict[str, list[str]]]:
    """Asked of a session that is never opened, so that listing starts no server."""
    policy = SandboxPolicy(cwd=board.cwd, temp=board.folders.cache / "unused")
    session = Session(board, policy, Claim(board.folders.cache))
    supplies: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for hook in LISTED_HOOKS:
        found = loaded(board).hooks.collect(
            hook, object, lambda _: None, session=session, board=board
        )
        for plugin, item in found:
            supplies[plugin].setdefault(hook, []).append(_label(item))
    return supplies


def _label(item: object) -> str:
    if isinstance(item, Replace):
        return f"{item.tool.name} (replaces)"
    name = str(getattr(item, "name", type(item).__name__.lstrip("_")))
    return f"{name} (wraps)" if isinstance(item, Wrap) else name


def _row(plugin: Plugin, supplies: dict[str, list[str]]) -> Json:
    package = plugin.entry_point and plugin.entry_point.dist
    return {
        "name": plugin.name,
        "package": package.name if package else "",
        "version": package.version if package else "",
        "enabled": plugin.enabled,
        "hooks": [hook.removeprefix("pegboard_") for hook in plugin.hooks],
        "supplies": supplies,
        "load_ms": round(plugin.seconds * 1000, 1),
        "error": plugin.error or None,
    }
