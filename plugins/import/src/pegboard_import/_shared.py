"""What both agents keep in much the same form: instructions, skills, MCP servers and hooks."""

import os
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from pegboard import Board, Effort, Json, Redactor
from pegboard_import._items import Item, left
from pegboard_import._ours import KEPT, Key, Ours
from pegboard_import._theirs import SIGN_IN, field, label, read_text
from pegboard_setup import read_hooks, reads_other_agents
from pegboard_text import read_document

SERVERS = ("plugins", "mcp", "servers")
SERVER_KEYS = (
    *("type", "command", "args", "env", "cwd", "url", "headers", "enabled"),
    *("enabled_tools", "disabled_tools", "connect_timeout", "call_timeout"),
)
SIGN_IN_KEYS = ("oauth", "bearer_token", "headersHelper", "scopes", "oauth_resource")
HOOKS = ("plugins", "hooks", "on")
HOOK_IDENTITY = ("event", "matcher", "only_if", "command")
SHORTEST_SECRET = 8


def instructions(ours: Ours, path: Path) -> Iterator[Item]:
    """The file is named in ours and not copied, so that its own imports still lead somewhere."""
    if not os.path.lexists(path) or not (text := read_text(path).strip()):
        return
    name, target = label(ours.board, path), ours.instructions
    what = f"instructions {name}"
    if target.exists() and text in read_text(target):
        yield Item(what, "there")
        return
    if re.search(r"[#*`]|[^\S ]", name):  # An import cannot name it.
        yield ours.passage(what, target, text, f"as text in {label(ours.board, target)}")
        return
    line = "@" + name.replace(" ", "\\ ")
    if globs := read_document(text.encode()).fields.get("paths"):
        globs = ", ".join(map(str, globs)) if isinstance(globs, list) else str(globs)
        line = f"Only for files that match `{' '.join(globs.split())}`: {line}"
    yield ours.passage(what, target, line, f"as a line in {label(ours.board, target)}")


def skills(board: Board, folder: Path) -> Iterator[Item]:
    if not any(folder.glob("[!.]*/SKILL.md")):
        return
    what = f"skills in {label(board, folder)}"
    if reads_other_agents(board):
        yield Item(what, "there", "they are read in place")
    else:
        yield left(what, "plugins.compat.other_agents is false: copy them with pegboard skills add")


def server(ours: Ours, what: str, key: Key, entry: Json, others: list[str]) -> Iterator[Item]:
    """`others` are keys that are known to have no equal here."""
    if not isinstance(entry, dict):
        raise ValueError("a server must be a table")
    table = {k: entry[k] for k in SERVER_KEYS if entry.get(k) not in (None, "", [], {})}
    if entry.get("disabled") is True:
        table["enabled"] = False
    for name in ("env", "headers"):  # Checked here, as the config's message could quote a secret.
        if not all(isinstance(value, str) for value in field(table, name, dict).values()):
            raise ValueError(f"each value of {name} must be text")
    if not (table.get("command") or table.get("url")):
        raise ValueError("it has neither a command nor a url")
    yield ours.setting(what, key, table, _described(ours.board, table))
    for name in (*others, *(k for k in entry if k not in (*SERVER_KEYS, "disabled"))):
        why = SIGN_IN if name in SIGN_IN_KEYS else "Pegboard's MCP servers have no such setting"
        yield left(f"{name} of the {what}", why)


def _described(board: Board, table: Json) -> str:
    """Of variables and headers only the names are shown."""
    words = [field(table, "command", str), *map(str, field(table, "args", list))]
    text = " ".join([*words, field(table, "url", str)]).strip()
    for kind in ("env", "headers"):
        for value in table.get(kind, {}).values():
            text = text.replace(value, "[redacted]") if len(value) >= SHORTEST_SECRET else text
    parts = [_without_secrets(board, text)]
    parts += [f"{kind} {', '.join(table[kind])}" for kind in ("env", "headers") if kind in table]
    return "; ".join([*parts, *(["switched off"] if table.get("enabled") is False else [])])


def _without_secrets(board: Board, text: str) -> str:
    """Of an address only the host is kept, as its path or query may be a key."""
    hosts_only = re.sub(r"(\w://)(?:[^\s/]*@)?([^\s/?#]*)[^\s'\"]*", r"\1\2", text)
    return Redactor(board.environ)(hosts_only)


def hooks(ours: Ours, table: Json, place: str) -> Iterator[Item]:
    """`table` holds them under `hooks`, where Codex also records which of them it trusts."""
    events = {name: each for name, each in field(table, "hooks", dict).items() if name != "state"}
    found, unused = read_hooks(events)
    if "state" in field(table, "hooks", dict):
        unused["hooks.state"] = "which hooks are trusted or switched off there is not read"
    present = ours.value(*HOOKS) or []
    for hook in dict.fromkeys(found):
        when = f"{hook.event} ({hook.matcher})" if hook.matcher else hook.event
        what = f"hook on {when} `{_without_secrets(ours.board, hook.command)}`"
        # One whose other keys the user has changed since, such as `sandbox`, is the same hook.
        if any(all(each.get(k, "") == getattr(hook, k) for k in HOOK_IDENTITY) for each in present):
            yield Item(what, "there")
        else:
            entry = {k: v for k, v in asdict(hook).items() if v and k != "sandbox"}
            yield ours.entry(
                what, HOOKS, entry, "runs in the sandbox, unless you set sandbox = false"
            )
    yield from (left(f"{what} in {place}", why) for what, why in unused.items())


def model(ours: Ours, theirs: str, name: str, login: str) -> Item:
    """`login` says how to give it a key, if it needs one."""
    what = f"model {theirs}"
    # Beside a `base_url`, the model would send its provider's key to that address.
    if not ours.value("model") and (ours.value("base_url") or ours.value("roles", "coder")):
        return left(what, KEPT)
    key = f", which needs a key: {login}" if login else ""
    return ours.setting(what, ("model",), name, f"as {name}{key}")


def effort(ours: Ours, table: Json, key: str) -> Iterator[Item]:
    if (level := field(table, key, str)) in get_args(Effort):
        yield ours.setting(f"effort {level}", ("effort",), level, "")
    elif level:
        yield left(f"effort {level}", f"Pegboard's are {', '.join(get_args(Effort))}")
