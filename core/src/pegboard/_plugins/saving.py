"""Saving a setting: checked first, written whole, and without loss of trust."""

from __future__ import annotations

import codecs
import copy
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pegboard._plugins.config import FORMAT, Layer, lookup, read_layer, stack_layers
from pegboard._plugins.trust import Trust
from pegboard._types.errors import ConfigError
from pegboard._workspace.disk import replace_file

if TYPE_CHECKING:
    from pegboard._plugins.board import Board

PROJECT_FILE = ".pegboard/config.toml"


def save_setting(board: Board, key: Sequence[str], value: object, project: bool) -> Path:
    from filelock import FileLock

    path = board.project / PROJECT_FILE if project else board.folders.config / "config.toml"
    if project and not path.resolve().is_relative_to(board.project):
        raise ConfigError(f"{path} is a link that leads out of the project.")
    board.folders.data.mkdir(parents=True, exist_ok=True)
    with FileLock(board.folders.data / "config.lock", timeout=30):
        before = Trust(board.project, board.folders)
        read_layer(path)  # A file that is broken already is reported, never rewritten.
        old = path.read_bytes() if path.exists() else b""
        new = with_value(old, key, value)
        _check(board, path, new, key, project)
        replace_file(path.resolve(), new, 0o666 if project else 0o600)
        # The user's own change needs no review, but it must not carry another's in with it.
        after = Trust(board.project, board.folders)
        vouched = before.granted or not before.needed
        only_ours = before.files.get(PROJECT_FILE, b"") == old and after.files == {
            **before.files,
            PROJECT_FILE: new,
        }
        if project and vouched and only_ours:
            after.save(True)
    return path


def _check(board: Board, path: Path, data: bytes, key: Sequence[str], project: bool) -> None:
    """Raise `ConfigError` if the next run would. No flag or later file may hide a mistake."""
    values = tomllib.loads(data.decode("utf-8-sig"))
    if values.pop("format", FORMAT) != FORMAT:
        raise ConfigError("format is the version of the file, and cannot be changed.")
    layers = [read_layer(board.folders.config / "config.toml")] if project else []
    layers.append(Layer(f"{path} is left as it was", values))
    if key[0] == "profiles" and key[1:] and isinstance(lookup(values, key[:2]), dict):
        layers.append(Layer("", {"profile": key[1]}))  # Only one that is in use is checked.
    trial = copy.copy(board)
    trial.warnings, trial._settings = [], {}
    trial._configure(stack_layers(layers, {}, ()))
    off = trial._disabled()
    trial._plugins = [replace(each, enabled=each.name not in off) for each in board._plugins]
    trial._keep_guards(
        {n.name for n in board._plugins if not board._managed.allows("plugins", n.name)}
    )
    trial._plugins = board._plugins
    trial._check_tables()


def with_value(data: bytes, key: Sequence[str], value: object) -> bytes:
    """The TOML with the key set, or removed if the value is None."""
    import tomlkit

    text = data.decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document
    for depth, part in enumerate(key[:-1], 1):
        if part not in table:
            if value is None:
                return data
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[part] = (
                {}
                if inline
                else tomlkit.table(is_super_table=depth < len(key) - 1 or isinstance(value, dict))
            )
        table = table[part]
        if not isinstance(table, dict):
            raise ConfigError(f"{'.'.join(key[:depth])} is not a table.")
    if value is None:
        table.pop(key[-1], None)
    else:
        table[key[-1]] = value
    edited = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    return (codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b"") + edited.encode()
