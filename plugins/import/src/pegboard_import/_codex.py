"""The user's own set-up of Codex."""

import ast
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pegboard import Board, Effort, Json, PegboardError
from pegboard_import import _shared
from pegboard_import._items import Item, guarded, left
from pegboard_import._ours import KEPT, Ours
from pegboard_import._packs import Packs, run_pegboard
from pegboard_import._theirs import (
    SIGN_IN,
    field,
    files_in,
    label,
    other_files,
    other_keys,
    read,
    read_table,
    read_text,
)
from pegboard_setup import codex_server, read_codex_config, users_folder
from pegboard_text import read_document

READ_FILES = (
    *("AGENTS.md", "AGENTS.override.md", "config.toml", "hooks.json"),
    *("rules", "prompts", "agents", "skills", "plugins"),
)
OTHER_FILES = {
    **dict.fromkeys(("auth.json", ".credentials.json"), SIGN_IN),
    **dict.fromkeys(
        ("sessions", "archived_sessions", "history.jsonl", "memories"),
        "sessions and memories are not brought",
    ),
}
READ_KEYS = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "profile"),
    *("profiles", "developer_instructions", "mcp_servers", "agents", "plugins", "hooks"),
)
OTHER_KEYS = {
    "approval_policy": "choose Pegboard's with --approval",
    "projects": "Pegboard asks for trust itself",
    **dict.fromkeys(
        ("sandbox_mode", "sandbox_workspace_write"),
        "Pegboard has a sandbox of its own: see --sandbox",
    ),
}
PROVIDERS = {"openai": "pegboard login openai", "ollama": "", "lmstudio": ""}
"""Those that both have built in, each with the way to give it a key."""
PROVIDER_KEYS = ("name", "base_url", "wire_api", "env_key")
AGENT_KEYS = ("name", "description", "developer_instructions", "config_file")
NAME = r"\w[\w-]{0,63}"


def find(board: Board) -> Iterator[Item]:
    ours, folder = Ours(board), users_folder(board, "codex")
    override, usual = folder / "AGENTS.override.md", folder / "AGENTS.md"
    overriding = list(guarded(label(board, override), _shared.instructions(ours, override)))
    yield from overriding or guarded(label(board, usual), _shared.instructions(ours, usual))
    if overriding and os.path.exists(usual):
        yield left(label(board, usual), "AGENTS.override.md takes its place there")
    for path in files_in(folder / "prompts", ".md", deep=False):
        yield from guarded(label(board, path), _prompt(ours, path))
    yield from _shared.skills(board, folder / "skills")
    yield from guarded(label(board, folder / "config.toml"), _config(ours, folder))
    yield from guarded(label(board, folder / "hooks.json"), _hooks(ours, folder / "hooks.json"))
    for path in files_in(folder / "rules", ".rules", deep=False):
        yield from guarded(label(board, path), _rules(ours, path))
    yield from other_files(board, folder, READ_FILES, OTHER_FILES)


def _prompt(ours: Ours, path: Path) -> Iterator[Item]:
    if not re.fullmatch(NAME, path.stem):
        raise ValueError("a command's name is up to 64 letters, digits and dashes")
    read_document(data := read(path))
    target = ours.folder / "codex" / "prompts" / f"{path.stem}.md"
    yield ours.file(f"command /prompts:{path.stem}", target, data)


def _hooks(ours: Ours, path: Path) -> Iterator[Item]:
    yield from _shared.hooks(ours, read_table(path), path.name)


def _config(ours: Ours, folder: Path) -> Iterator[Item]:
    path, place = folder / "config.toml", "config.toml"
    config = read_codex_config(read(path)) if os.path.lexists(path) else {}
    profiles, chosen = field(config, "profiles", dict), field(config, "profile", str)
    config |= field(profiles, chosen, dict)
    for name in (name for name in profiles if name != chosen):
        yield left(f"profile {name}", "only the set-up that Codex starts with is brought")
    if text := field(config, "developer_instructions", str).strip():
        yield ours.passage(f"developer_instructions in {place}", ours.instructions, text)
    yield from guarded(f"model in {place}", _model(ours, config))
    yield from guarded(f"effort in {place}", _shared.effort(ours, config, "model_reasoning_effort"))
    for name, table in field(config, "mcp_servers", dict).items():
        yield from guarded(f"MCP server {name}", _server(ours, name, table))
    yield from _agents(ours, folder, config)
    yield from guarded(f"hooks in {place}", _shared.hooks(ours, config, place))
    yield from Packs(ours.board).of_codex(folder / "plugins/cache", field(config, "plugins", dict))
    yield from other_keys(config, place, READ_KEYS, OTHER_KEYS)


def _server(ours: Ours, name: str, table: Json) -> Iterator[Item]:
    key = (*_shared.SERVERS, name)
    yield from _shared.server(ours, f"MCP server {name}", key, *codex_server(table))


def _provider(config: Json) -> str:
    """Our name for it. One of the user's own gets a prefix, so that it moves no preset of ours."""
    name = field(config, "model_provider", str) or "openai"
    return f"codex-{name}" if name in field(config, "model_providers", dict) else name


def _model(ours: Ours, config: Json) -> Iterator[Item]:
    model, provider = field(config, "model", str).strip(), _provider(config)
    for name, table in field(config, "model_providers", dict).items():
        if not model or provider != f"codex-{name}":
            yield left(f"provider {name}", "it is not that of the chosen model")
        elif not field(table, "base_url", str):
            raise ValueError(f"the provider {name} has no base_url")
        else:
            yield from _endpoint(ours, name, table)
    if model and (provider in PROVIDERS or provider.startswith("codex-")):
        yield _shared.model(ours, model, f"{provider}/{model}", PROVIDERS.get(provider, ""))
    elif model:
        yield left(f"model {model}", f"Pegboard has no provider {provider}")


def _endpoint(ours: Ours, name: str, table: Json) -> Iterator[Item]:
    endpoint = {
        "base_url": table["base_url"],
        "api": field(table, "wire_api", str) or "responses",
        "key_variable": field(table, "env_key", str),
    }
    key = ("plugins", "openai", "endpoints", f"codex-{name}")
    yield ours.setting(f"provider {name}", key, endpoint, f"as the endpoint codex-{name}")
    for other in (other for other in table if other not in PROVIDER_KEYS):
        why = "only a provider's address, API and key's variable are brought, and no sign-in"
        yield left(f"{other} of the provider {name}", why)


def _agents(ours: Ours, folder: Path, config: Json) -> Iterator[Item]:
    """An agent is a file in `agents`, or a table of the config that may name a file."""
    named = set()
    for name, table in field(config, "agents", dict).items():
        if not isinstance(table, dict):
            yield left(f"agents.{name} in config.toml", "Pegboard's limits are in [plugins.agents]")
            continue
        file = table.get("config_file") and folder / os.path.expanduser(str(table["config_file"]))
        named.add(file)
        yield from guarded(f"agent {name}", _agent(ours, config, file, {"name": name, **table}))
    for path in files_in(folder / "agents", ".toml", deep=True):
        if path not in named:
            yield from guarded(label(ours.board, path), _agent(ours, config, path, {}))


def _agent(ours: Ours, config: Json, path: Path | None, table: Json) -> Iterator[Item]:
    table = ({"name": path.stem, **read_codex_config(read(path))} if path else {}) | table
    if not re.fullmatch(NAME, name := field(table, "name", str)):
        raise ValueError("an agent's name is up to 64 letters, digits and dashes")
    front: Json = {"description": field(table, "description", str)}
    used = list(AGENT_KEYS)
    if model := field(table, "model", str):
        front["model"] = f"{_provider(config | table)}/{model}"
        used += ["model", "model_provider"]
    if table.get("model_reasoning_effort") in get_args(Effort):
        front["effort"] = table["model_reasoning_effort"]
        used.append("model_reasoning_effort")
    if table.get("sandbox_mode") == "read-only":
        front["read_only"] = True
        used.append("sandbox_mode")
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in front.items()]
    text = "\n".join(
        ["---", *lines, "---", field(table, "developer_instructions", str).strip(), ""]
    )
    claudes = files_in(ours.folder / "claude" / "agents", ".md", deep=True)
    if any((read_document(read(each)).text("name") or each.stem) == name for each in claudes):
        yield left(f"agent {name}", KEPT)
    else:
        yield ours.file(f"agent {name}", ours.folder / "agents" / f"{name}.md", text.encode())
    yield from other_keys(table, f"the agent {name}", used, OTHER_KEYS)


def _rules(ours: Ours, path: Path) -> Iterator[Item]:
    """Rule by rule, as Codex goes on adding to its file, and may have kinds that we do not read."""
    try:
        statements = ast.parse(read_text(path)).body
    except (SyntaxError, RecursionError, MemoryError) as error:
        line, message = getattr(error, "lineno", 1), getattr(error, "msg", "it is too deep")
        raise ValueError(f"line {line}: {message}") from error
    target, items = ours.folder / "rules" / f"codex-{path.stem}.rules", {}
    for statement in statements:
        if _is_plain_rule(statement):
            text = ast.unparse(statement)
            items[text] = ours.passage(f"rule {text}", target, text)
        else:
            why = "only calls of prefix_rule with their arguments written out are read"
            yield left(f"line {statement.lineno} of {label(ours.board, path)}", why)
    if new := [text for text, item in items.items() if item.outcome == "new"]:
        _check_rules(ours.board, new)
    yield from items.values()


def _is_plain_rule(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), ordered, named)):
            plain = (ast.Constant, ast.List, ast.Tuple, ast.Load)
            values = [*ordered, *(each.value for each in named)]
            return all(isinstance(node, plain) for each in values for node in ast.walk(each))
    return False


def _check_rules(board: Board, rules: list[str]) -> None:
    """A wrong rule would stop every session, so they are tried in an empty config folder."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "rules", "tried.rules")).parent.mkdir()
        path.write_text("\n".join(rules), encoding="utf-8")
        try:
            run_pegboard(board, "rules", "check", "true", home=scratch)
        except PegboardError as error:
            if found := re.search(r"tried\.rules:(\d+): (.*)", str(error)):
                raise ValueError(f"{rules[int(found[1]) - 1]}: {found[2]}") from error
            raise
