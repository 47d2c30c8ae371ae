"""Reading `deny.read`, `deny.write` and `unwritable_types` from wherever they may be set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pegboard import Board, ConfigError, Layer
from pegboard_guards._globs import PathGlob
from pegboard_setup import claude_rules

Access = Literal["read", "write"]

TABLES = ("permissions", "protection")
KEYS: dict[str, Access] = {"deny.read": "read", "deny.write": "write", "unwritable_types": "write"}


@dataclass(frozen=True)
class PathDenial:
    """A rule that forbids reading or writing what a glob matches."""

    kind: Access
    text: str
    source: str
    """The layer that has it, named for people."""
    glob: PathGlob = field(compare=False)

    def __str__(self) -> str:
        return f"the rule deny.{self.kind} `{self.text}` ({self.source})"


def path_denials(board: Board) -> list[PathDenial]:
    """Those of every layer and of Claude Code's settings, whichever plugins are loaded."""
    found = (
        denial
        for layer in board.layers
        for table in TABLES
        for key in KEYS
        for denial in _denials(board, layer, table, key)
    )
    return list(dict.fromkeys([*found, *_claudes(board)]))


def _claudes(board: Board) -> Iterator[PathDenial]:
    for decision, kind, text, source in claude_rules(board).rules:
        if decision == "deny" and kind in ("read", "write"):
            try:
                yield PathDenial(kind, text, source, PathGlob(board, text))
            except ValueError as error:
                raise ConfigError(f"{source}: deny cannot hold {text!r}: {error}.") from error


def _denials(board: Board, layer: Layer, table: str, key: str) -> Iterator[PathDenial]:
    place = ("plugins", table, *key.split("."))
    for text in layer_strings(layer, *place) or ():
        glob, source = text, layer.source
        if key == "unwritable_types":
            glob, source = f"*.{text.strip().lstrip('*.')}", f"{key} in {source}"
        try:
            yield PathDenial(KEYS[key], glob, source, PathGlob(board, glob))
        except ValueError as error:
            problem = f"{key} cannot hold {text!r}: {error}."
            raise ConfigError(f"{layer.place(*place)}: {problem}") from error


def layer_strings(layer: Layer, *key: str) -> Sequence[str] | None:
    """The list of strings at a key of one layer, if it is set. Anything else is a `ConfigError`.

    The board checks only the merged config, in which a later layer may cover a mistake.
    """
    value: object = layer.values
    for part in key:
        value = value.get(part) if isinstance(value, dict) else value
    if value is None or (isinstance(value, list | tuple) and all(type(v) is str for v in value)):
        return value
    raise ConfigError(f"{layer.place(*key)}: {'.'.join(key)} is a list of strings.")
