"""The `rules` folders: Codex's `prefix_rule` files, and what the user answered "always" to."""

import ast
import glob
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pegboard import Board, ConfigError, not_utf8, suggest
from pegboard_permissions._rules import ANY_WORDS, KINDS, Decision, Rule, make_rule

SAVED_FORMAT = 1
MAX_FILE_BYTES = 1 << 20
FIELDS = ("pattern", "decision", "justification", "match", "not_match")
DECISIONS: dict[str, Decision] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}


def from_files(board: Board, project_folders: Sequence[str]) -> Iterator[Rule]:
    for path in sorted((board.folders.config / "rules").glob("*")):
        if path.suffix.lower() == ".rules":
            yield from _prefix_rules(path, _read(path))
    # The project's are taken as they were when it was trusted, and not as they are on disk now.
    for name, data in board.trusted_files.items():
        if f"{name.rpartition('/')[0]}/" in project_folders and name.lower().endswith(".rules"):
            yield from _prefix_rules(board.project / name, data)
    yield from _saved(board)


def _read(path: Path) -> bytes:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: rules are a file of at most {MAX_FILE_BYTES >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error


def _text(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: {not_utf8(error)}.") from error


def _prefix_rules(path: Path, data: bytes) -> Iterator[Rule]:
    """Codex runs these files as Starlark. We run nothing, and so read only literal calls."""
    try:
        statements = ast.parse(_text(path, data)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line, message = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise ConfigError(f"{path}:{line}: {message}") from error
    for statement in statements:
        source = f"{path}:{statement.lineno}"
        try:
            yield _prefix_rule(source, **_arguments(statement))
        except ValueError as error:
            raise ConfigError(f"{source}: {error}") from error


def _arguments(statement: ast.stmt) -> dict[str, Any]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), ordered, named)) if len(ordered) <= 2:
            given = [
                *zip(FIELDS, ordered, strict=False),
                *((k.arg or "**", k.value) for k in named),
            ]
        case _:
            raise ValueError("only calls of prefix_rule(pattern=[...], ...) are read.")
    arguments = {}
    for name, node in given:
        if name not in FIELDS:
            raise ValueError(f"prefix_rule has no argument {name}.{suggest(name, FIELDS)}")
        if name in arguments:
            raise ValueError(f"{name} is given twice.")
        try:
            arguments[name] = ast.literal_eval(node)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name} must be written out, with no names or operators.") from error
    return arguments


def _prefix_rule(
    source: str,
    pattern: object = None,
    decision: object = "allow",
    justification: object = "",
    match: object = (),
    not_match: object = (),
) -> Rule:
    if not isinstance(decision, str) or decision not in DECISIONS:
        raise ValueError(f"decision cannot be {decision!r}.{suggest(str(decision), DECISIONS)}")
    if not (isinstance(pattern, list) and pattern):
        raise ValueError("pattern is a list of words, each a string or a list of alternatives.")
    choices = [_words([item] if isinstance(item, str) else item, "pattern") for item in pattern]
    text = " ".join("|".join(alternatives) for alternatives in choices)
    words = (*(tuple(map(glob.escape, alternatives)) for alternatives in choices), ANY_WORDS)
    rule = Rule(DECISIONS[decision], "execute", text, source, str(justification), words)
    for name, examples in (("match", match), ("not_match", not_match)):
        if not isinstance(examples, list | tuple):
            raise ValueError(f"{name} is a list of example commands.")
        for example in examples:
            command = _words(shlex.split(example) if isinstance(example, str) else example, name)
            if rule.matches_command(command) != (name == "match"):
                raise ValueError(f"the {name} example `{shlex.join(command)}` does not hold.")
    return rule


def _words(value: object, name: str) -> list[str]:
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        return value
    raise ValueError(f"{name} cannot hold {value!r}: give a string or a list of strings.")


def saved_path(board: Board) -> Path:
    return board.folders.config / "rules" / "saved.toml"


def _saved(board: Board) -> Iterator[Rule]:
    path = saved_path(board)
    text = _text(path, _read(path)) if path.exists() else ""
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    entries = tables.pop("allow", [])
    lines = [n for n, line in enumerate(text.split("\n"), 1) if line.lstrip().startswith("[[")]
    if tables or not isinstance(entries, list) or len(entries) != len(lines):
        raise ConfigError(f"{path} holds only [[allow]] tables.")
    for line, entry in zip(lines, entries, strict=True):
        try:
            yield from _allowances(board, entry, str(path))
        except ConfigError as error:
            raise ConfigError(f"{path}:{line}: {error}") from error


def _allowances(board: Board, entry: object, source: str) -> Iterator[Rule]:
    if not isinstance(entry, dict) or entry.pop("format", None) != SAVED_FORMAT:
        raise ConfigError(f"this [[allow]] is not in format {SAVED_FORMAT}.")
    here = entry.pop("project", str(board.project)) == str(board.project)
    for kind, text in entry.items():
        if kind not in KINDS or not isinstance(text, str):
            hint = f"a string under one of {', '.join(KINDS)}"
            raise ConfigError(f"this [[allow]] has {kind}. Give {hint}.")
        if here:
            yield make_rule(board, "allow", kind, text, source)


def as_toml(values: Mapping[str, object]) -> str:
    import tomli_w

    return tomli_w.dumps(values)


def save(board: Board, rules: Sequence[Rule]) -> None:
    """In one append, so that neither another instance's rules nor the user's edits are lost."""
    head = {"format": SAVED_FORMAT, "project": str(board.project)}
    data = "".join(f"\n[[allow]]\n{as_toml({**head, r.kind: r.text})}" for r in rules).encode()
    saved_path(board).parent.mkdir(parents=True, exist_ok=True)
    with saved_path(board).open("ab", buffering=0) as file:
        file.write(data)
