"""The user's own set-up of Claude Code."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pegboard import Board, Json
from pegboard_guards import PathGlob
from pegboard_import import _shared
from pegboard_import._items import Item, guarded, left
from pegboard_import._ours import KEPT, Ours
from pegboard_import._packs import Packs
from pegboard_import._theirs import (
    SIGN_IN,
    field,
    files_in,
    home,
    label,
    other_files,
    other_keys,
    read,
    read_table,
)
from pegboard_setup import ClaudeRule, ClaudeRules, users_folder
from pegboard_text import read_document

READ_FILES = (
    *("CLAUDE.md", "rules", "agents", "commands", "skills", "plugins"),
    *("settings.json", ".claude.json"),
)
OTHER_FILES = {
    ".credentials.json": SIGN_IN,
    "hooks": "scripts stay where they are, and your hooks run them from there",
    **dict.fromkeys(("projects", "history.jsonl"), "sessions and memories are not brought"),
}
READ_KEYS = (
    *("$schema", "model", "effortLevel", "permissions"),
    *("hooks", "disableAllHooks", "enabledPlugins"),
)
OTHER_KEYS = {
    "env": "commands get the variables that Pegboard is started with",
    "sandbox": "Pegboard has a sandbox of its own: see --sandbox",
    "extraKnownMarketplaces": "name a marketplace when you run pegboard plugins add",
    **dict.fromkeys(("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"), SIGN_IN),
}
GATEWAYS = (
    "ANTHROPIC_BASE_URL",
    *(f"CLAUDE_CODE_USE_{x}" for x in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
ALIASES = {"opusplan": "opus", "best": "opus"}


def find(board: Board) -> Iterator[Item]:
    """What is quick to find comes first, as the first run's offer stops at one item."""
    ours, folder = Ours(board), users_folder(board, "claude")
    state = (folder if board.environ.get("CLAUDE_CONFIG_DIR") else home(board)) / ".claude.json"
    for path in (folder / "CLAUDE.md", *files_in(folder / "rules", ".md", deep=True)):
        yield from guarded(label(board, path), _shared.instructions(ours, path))
    for kind, finder in (("agents", _agent), ("commands", _command)):
        for path in files_in(folder / kind, ".md", deep=True):
            yield from guarded(label(board, path), finder(ours, path, folder / kind))
    yield from _shared.skills(board, folder / "skills")
    yield from guarded(label(board, folder / "settings.json"), _settings(ours, folder))
    yield from guarded(label(board, state), _servers(ours, state))
    yield from other_files(board, folder, READ_FILES, OTHER_FILES)


def _agent(ours: Ours, path: Path, folder: Path) -> Iterator[Item]:
    data = read(path)
    if (document := read_document(data)).front is None:
        yield left(label(ours.board, path), "without front matter it is no agent")
        return
    if document.faults:
        raise ValueError(document.faults[0])
    name = document.text("name") if re.fullmatch(r"[\w-]+", document.text("name")) else path.stem
    yield _copy(ours, f"agent {name}", f"agents/{name}.md", path.relative_to(folder), data)


def _command(ours: Ours, path: Path, folder: Path) -> Iterator[Item]:
    relative = path.relative_to(folder).with_suffix(".md")
    if not all(re.fullmatch(r"\w[\w-]{0,63}", part) for part in relative.with_suffix("").parts):
        raise ValueError("a command's name is up to 64 letters, digits and dashes")
    read_document(data := read(path))
    what = f"command /{':'.join(relative.with_suffix('').parts)}"
    yield _copy(ours, what, f"commands/{relative}", relative, data)


def _copy(ours: Ours, what: str, namesake: str, relative: Path, data: bytes) -> Item:
    """Into a folder that is read by Claude Code's rules, so the file needs no translation."""
    if os.path.exists(own := ours.folder / namesake):
        return Item(what, "there") if read(own) == data else left(what, KEPT)
    return ours.file(what, ours.folder / "claude" / Path(namesake).parts[0] / relative, data)


def _settings(ours: Ours, folder: Path) -> Iterator[Item]:
    settings, place = read_table(folder / "settings.json"), "settings.json"
    yield from guarded(f"model in {place}", _model(ours, settings))
    yield from guarded(f"effortLevel in {place}", _shared.effort(ours, settings, "effortLevel"))
    yield from guarded(f"permissions in {place}", _rules(ours, settings, folder))
    if settings.get("hooks") and settings.get("disableAllHooks"):
        yield left(f"hooks in {place}", "disableAllHooks switches them off there")
    else:
        yield from guarded(f"hooks in {place}", _shared.hooks(ours, settings, place))
    yield from guarded("installed plugins", _packs(ours.board, folder, settings))
    yield from other_keys(settings, place, READ_KEYS, OTHER_KEYS)


def _packs(board: Board, folder: Path, settings: Json) -> Iterator[Item]:
    yield from Packs(board).of_claude(folder / "plugins", field(settings, "enabledPlugins", dict))


def _model(ours: Ours, settings: Json) -> Iterator[Item]:
    env = field(settings, "env", dict)
    if not (name := (field(env, "ANTHROPIC_MODEL", str) or field(settings, "model", str)).strip()):
        return
    plain = name.lower().removesuffix("[1m]")
    plain = field(env, f"ANTHROPIC_DEFAULT_{plain.upper()}_MODEL", str) or ALIASES.get(plain, plain)
    if gateway := next((each for each in GATEWAYS if env.get(each) not in (None, "", "0")), None):
        yield left(f"model {name}", f"{gateway} sends it elsewhere: set up an endpoint for that")
    elif not re.fullmatch(r"opus|sonnet|haiku|claude-[\w.-]+", plain):
        yield left(f"model {name}", "it names no one model of Anthropic's: choose with /model")
    else:
        yield _shared.model(ours, name, f"anthropic/{plain}", "pegboard login anthropic")


def _rules(ours: Ours, settings: Json, folder: Path) -> Iterator[Item]:
    found, root = ClaudeRules(), glob.escape(label(ours.board, folder))
    found.add(settings.get("permissions") or {}, "settings.json", may_allow=True, root=root)
    for rule in dict.fromkeys(found.rules):
        what = f"rule {rule.decision}.{rule.kind} {rule.text}"
        yield from guarded(what, _rule(ours, what, rule))
    yield from (left(what, why) for what, why in found.unused.items())


def _rule(ours: Ours, what: str, rule: ClaudeRule) -> Iterator[Item]:
    if rule.kind in ("read", "write"):
        PathGlob(ours.board, rule.text)  # In the config, a wrong one would stop every session.
    yield ours.entry(what, ("plugins", "permissions", rule.decision, rule.kind), rule.text)


def _servers(ours: Ours, path: Path) -> Iterator[Item]:
    """The rest of this file is Claude Code's own state, with the account that is signed in."""
    state = read_table(path)
    users = field(state, "mcpServers", dict)
    for name, entry in users.items():
        what = f"MCP server {name}"
        yield from guarded(what, _shared.server(ours, what, (*_shared.SERVERS, name), entry, []))
    for project, table in field(state, "projects", dict).items():
        yield from guarded(f"MCP servers for {project}", _of_project(ours, project, table, users))
    if state.keys() & {"oauthAccount", "primaryApiKey"}:
        yield left(f"the account in {label(ours.board, path)}", SIGN_IN)


def _of_project(ours: Ours, project: str, table: Json, users: Json) -> Iterator[Item]:
    """They stay on the user's side, as in the project their tokens could be committed."""
    own, off = field(table, "mcpServers", dict), field(table, "disabledMcpServers", list)
    for name in (*own, *(name for name in users if name in off and name not in own)):
        what = f"MCP server {name} for {project}"
        key = ("plugins", "mcp", "projects", project, name)
        if not os.path.isdir(project):
            yield left(what, "that folder has gone")
        elif name not in own:
            yield ours.setting(what, key, {"enabled": False}, "switched off")
        else:
            is_off = name in off and isinstance(own[name], dict)
            entry = own[name] | {"enabled": False} if is_off else own[name]
            yield from guarded(what, _shared.server(ours, what, key, entry, []))
    if table.get("allowedTools"):
        yield left(f"allowedTools for {project}", "put them in its .claude/settings.local.json")
