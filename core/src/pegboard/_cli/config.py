"""`pegboard config`: each value and where it came from, changing one, and the schema of all."""

import json
import re
import tomllib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from pegboard._cli.options import as_value
from pegboard._cli.schema import schema, settings_shapes
from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board, loaded, reloaded
from pegboard._plugins.config import merge
from pegboard._plugins.trust import CONFIG as CONFIG_FILE
from pegboard._plugins.validation import is_secret
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.text import printable, suggest

Key = tuple[str, ...]


def _arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    show = verbs.add_parser("show", help="list each value, with its source")
    show.add_argument("--json", action="store_true", help="print a JSON list")
    verbs.add_parser("get", help="print one value").add_argument("key", metavar="KEY")
    change = verbs.add_parser("set", help="change a value in your config file")
    change.add_argument("key", metavar="KEY")
    change.add_argument("value", metavar="VALUE", help="TOML, or plain text")
    unset = verbs.add_parser("unset", help="remove a value from your config file")
    unset.add_argument("key", metavar="KEY")
    for each in (change, unset):
        add_project_option(each)
    verbs.add_parser("schema", help="print the JSON Schema of the config, plugins included")


def add_project_option(parser: ArgumentParser) -> None:
    parser.add_argument("--project", action="store_true", help="in .pegboard/config.toml")


def _run(board: Board, arguments: Namespace) -> None:
    if arguments.verb == "schema":
        print(json.dumps(schema(board), indent=2))
    elif arguments.verb == "show":
        _show(board, arguments.json)
    elif arguments.verb == "get":
        _get(board, _key(arguments.key))
    else:
        value = as_value(arguments.value) if arguments.verb == "set" else None
        save(board, _key(arguments.key), value, arguments.project)


def save(board: Board, key: Key, value: object, project: bool) -> None:
    path = board.save_setting(key, value, project=project)
    print(printable(f"Saved {dotted(key)} in {path}."))
    fresh = reloaded(board)
    if project and CONFIG_FILE.path not in fresh.trusted_files and not fresh.trusted:
        print("It takes effect once you run pegboard trust.")
    elif value is not None and (source := _source(fresh, key)) not in (str(path), "default"):
        print(printable(f"For now, {source} overrides it."))


def _show(board: Board, as_json: bool) -> None:
    rows = []
    for key, value in _leaves(_values(board)):
        shown = "(hidden)" if value and is_secret(key) else value
        rows.append({"name": dotted(key), "value": shown, "source": _source(board, key)})
    if as_json:
        print(json.dumps(rows, indent=2, default=str))
        return
    for row in rows:
        if row["value"] is not None:
            line = f"{row['name']} = {_literal(row['value'])}"
            print(printable(f"{line:56}  # {row['source']}"))
    for warning in board.warnings:
        print(printable(f"# {warning}"))


def _get(board: Board, key: Key) -> None:
    value: Any = _values(board)
    for part in key:
        if not isinstance(value, dict) or part not in value:
            hint = suggest(part, value) if isinstance(value, dict) else ""
            raise ConfigError(f"There is no key {dotted(key)}.{hint}")
        value = value[part]
    if value is not None:
        print(printable(value if isinstance(value, str) else _literal(value)))


def _values(board: Board) -> Json:
    """Every value in force, defaults too."""
    from pydantic_core import to_jsonable_python

    shapes = settings_shapes(board)
    tables = {
        plugin.name: {"enabled": plugin.enabled}
        | to_jsonable_python(board.settings(shapes.get(plugin.name, dict)), fallback=str)
        for plugin in loaded(board).plugins
    }
    return merge([{"plugins": tables}, to_jsonable_python(board.config)])


def _leaves(table: Json, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in sorted(table.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _source(board: Board, key: Key) -> str:
    setting = (layer for layer in reversed(board.layers) if key in dict(_leaves(layer.values)))
    return next((layer.source for layer in setting), "default")


def _key(text: str) -> Key:
    try:
        ((key, _),) = _leaves(tomllib.loads(f"{text} = 0"))
    except ValueError as error:
        raise ConfigError(f"{text!r} is not a key, such as plugins.bash.timeout.") from error
    return key


def dotted(key: Sequence[str | int]) -> str:
    """A key as it is typed. An index is left out, as a list is set whole."""
    names = (part for part in key if isinstance(part, str))
    return ".".join(n if re.fullmatch(r"[A-Za-z0-9_-]+", n) else _literal(n) for n in names)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


CONFIG = Subcommand("config", "show or change the config", _run, _arguments)
