"""Changing one key of a TOML file, with every other value and comment left as it is."""

import codecs
import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json


def with_value(data: bytes, key: Sequence[str], value: object) -> bytes:
    """The TOML with the key set, or removed if the value is None.

    Among dotted keys tomlkit may put a key in the wrong table, so each result is read back.
    """
    original = data.decode("utf-8-sig")
    text = original.replace("\r\n", "\n")
    wanted = table = tomllib.loads(text)
    for depth, part in enumerate(key[:-1], 1):
        if not isinstance(table := table.setdefault(part, {}), dict):
            raise ConfigError(f"{'.'.join(key[:depth])} is not a table.")
    old, table[key[-1]] = table.get(key[-1]), value
    if old is None and value is None:
        return data
    for edited in _attempts(text.removesuffix("\n") + "\n" if text else "", key, old, value):
        with suppress(tomllib.TOMLDecodeError):
            if _leaves(tomllib.loads(edited)) == _leaves(wanted):
                mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
                return mark + edited.replace("\n", "\r\n" if "\r\n" in original else "\n").encode()
    raise ConfigError(f"{'.'.join(key)} cannot be saved in the file's layout. Change it by hand.")


def _attempts(text: str, key: Sequence[str], old: object, value: Any) -> Iterator[str]:
    import tomlkit

    is_longer = isinstance(value, list) and isinstance(old, list) and value[: len(old)] == old
    more = value[len(old) :] if is_longer and isinstance(old, list) else None
    with suppress(tomlkit.exceptions.TOMLKitError):
        yield _edited(text, key, value, more)
        if value is not None:  # On one line, it starts no table that could take in later keys.
            yield _edited(text, key, tomlkit.value(_inline(value)), more)
    if more and all(isinstance(each, dict) for each in more):
        tables = ([f"[[{_dotted(key)}]]", *_pairs(each)] for each in more)
        yield text + "".join("\n" + "\n".join(lines) + "\n" for lines in tables)
    if old is None:
        # As a dotted key, at the top of the file or of a table. Reading back tells which fits.
        lines = text.splitlines(keepends=True)
        starts = [n for n, line in enumerate(lines, 1) if line.lstrip().startswith("[")]
        for start in (*starts, 0):
            for depth in range(len(key)):
                line = f"{_dotted(key[depth:])} = {_inline(value)}\n"
                yield "".join([*lines[:start], line, *lines[start:]])


def _edited(text: str, key: Sequence[str], value: object, more: list[object] | None) -> str:
    """`more` are the items by which a list grows. The comments among the others then stay."""
    import tomlkit

    document = tomlkit.parse(text)
    table: Any = document
    for depth, part in enumerate(key[:-1], 1):
        if part not in table:
            inline = isinstance(table, tomlkit.items.InlineTable)
            is_super = depth < len(key) - 1 or isinstance(value, dict)
            table[part] = {} if inline else tomlkit.table(is_super_table=is_super)
        table = table[part]
    if value is None:
        del table[key[-1]]
    elif more is None:
        table[key[-1]] = value
    for item in more or ():
        table[key[-1]].append(item)
    return tomlkit.dumps(document)


def _dotted(key: Sequence[str]) -> str:
    import tomlkit

    return ".".join(tomlkit.key(part).as_string() for part in key)


def _inline(value: Any) -> str:
    import tomlkit

    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return str(tomlkit.item(value).as_string())


def _pairs(table: Json) -> list[str]:
    return [f"{_dotted([name])} = {_inline(value)}" for name, value in table.items()]


def _leaves(table: Json, above: tuple[str, ...] = ()) -> dict[tuple[str, ...], str]:
    """Each value as text, so that NaN equals itself. An empty table counts for nothing."""
    found: dict[tuple[str, ...], str] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            found |= _leaves(value, (*above, name))
        elif value is not None:
            found[*above, name] = json.dumps(value, sort_keys=True, default=str)
    return found
