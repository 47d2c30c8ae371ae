"""`pegboard mcp`."""

import json
import sys
from argparse import Namespace

from pegboard import Board, ConfigError, Json, PegboardError, open_session, printable, suggest
from pegboard_mcp._config import expanded
from pegboard_mcp._finding import configured
from pegboard_mcp._hub import Hub
from pegboard_mcp._server import explain

TABLE = ("plugins", "mcp", "servers")


async def run(board: Board, arguments: Namespace) -> None:
    if arguments.verb == "list":
        await _list(board, arguments.json)
    elif arguments.verb == "login":
        await _login(board, arguments.name)
    else:
        _change(board, arguments)


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _not_used(what: str, why: str) -> None:
    _warn(f"{what} is not used: {why}.")


async def _list(board: Board, as_json: bool) -> None:
    for warning in board.warnings:
        _warn(warning)
    configured(board, _warn, _not_used)
    async with open_session(board, save=False) as session:
        hub = session.state(Hub)
        await hub.wait_once(None)
        rows = [
            {
                "name": server.name,
                "state": server.state,
                "error": server.problem or None,
                "tools": [each.name for each in server.tools],
                "prompts": [each.name for each in server.prompts],
            }
            for server in hub.servers.values()
        ]
        print(json.dumps(rows, indent=2) if as_json else printable(await hub.report(board, "")))


def _change(board: Board, arguments: Namespace) -> None:
    name, adding = arguments.name, arguments.verb == "add"
    folder = board.project / ".pegboard" if arguments.project else board.folders.config
    path = folder / "config.toml"
    # The board has not read a project's file if that is not trusted.
    layers = [layer for layer in board.layers if layer.source == str(path)]
    if not layers and path.exists():
        raise ConfigError(f"{path} is not trusted. Run pegboard trust first.")
    there = layers[0].values if layers else {}
    for part in TABLE:
        there = there.get(part, {})
    if adding and name in there:
        raise ConfigError(f"{path} has a server {name} already. Remove that first.")
    if not adding and name not in there:
        raise ConfigError(f"{path} has no server {name}.{suggest(name, there)}")
    entry = _entry(arguments) if adding else None
    board.save_setting((*TABLE, name), entry, project=arguments.project)
    print(printable(f"Added {name} to {path}." if adding else f"Removed {name} from {path}."))


def _entry(arguments: Namespace) -> Json:
    first, *rest = arguments.target
    is_url = first.startswith(("http://", "https://"))
    if (rest or arguments.env) if is_url else arguments.header:
        raise ConfigError("A URL takes only --header, and a command only arguments and --env.")
    entry = {
        "url" if is_url else "command": first,
        "args": rest,
        "env": _pairs(arguments.env, "="),
        "headers": _pairs(arguments.header, ":"),
    }
    return {key: value for key, value in entry.items() if value}


def _pairs(texts: list[str], mark: str) -> dict[str, str]:
    parts = [text.partition(mark) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise ConfigError(f"Give it as NAME{mark}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}


async def _login(board: Board, name: str) -> None:
    from pegboard_mcp._login import login

    servers = configured(board, _warn, _not_used)
    remote = {name: each for name, each in servers.items() if each.url}
    if name not in remote:
        raise ConfigError(f"There is no server {name} with a url.{suggest(name, remote)}")
    try:
        needed = await login(board, expanded(remote[name], board.environ).url)
    except Exception as error:
        raise PegboardError(f"The login to {name} failed: {explain(error)}") from error
    print(printable(f"Logged in to {name}." if needed else f"{name} asks for no login."))
