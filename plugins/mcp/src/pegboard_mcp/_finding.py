"""Which servers there are. The config beats `.mcp.json`, which beats Codex's config."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pegboard import Board
from pegboard_mcp._config import Found, ServerConfig, Settings
from pegboard_setup import (
    CODEX_CONFIG,
    claude_settings,
    codex_server,
    packs,
    read_codex_config,
    reads_other_agents,
)
from pegboard_text import JsonFile, read_json

FILE = ".mcp.json"
TABLES = ("mcpServers", "servers")

Warn = Callable[[str], None]
NotUsed = Callable[[str, str], None]


def configured(board: Board, warn: Warn, not_used: NotUsed) -> dict[str, Found]:
    finder = _Finder(board, warn, not_used)
    own = {name: Found(**vars(each)) for name, each in board.settings(Settings).servers.items()}
    servers = dict([*finder.in_packs(), *finder.in_codex_config(), *finder.in_mcp_json()]) | own
    servers |= finder.for_this_folder()
    return {name: server for name, server in sorted(servers.items()) if server.enabled}


@dataclass
class _Finder:
    board: Board
    warn: Warn
    not_used: NotUsed

    def for_this_folder(self) -> Iterator[tuple[str, Found]]:
        """Those that the config gives to a folder of this project. The nearest folder's win."""
        board = self.board
        projects = board.settings(Settings).projects
        by_path = {os.path.realpath(os.path.expanduser(key)): projects[key] for key in projects}
        above = [each for each in board.cwd.parents if each.is_relative_to(board.project)]
        for folder in (board.project, *reversed(above), board.cwd):
            for name, server in by_path.get(str(folder), {}).items():
                yield name, replace(self._placed(server, {}), base=str(folder))

    def in_mcp_json(self) -> Iterator[tuple[str, Found]]:
        if FILE not in self.board.trusted_files:
            return
        source = str(self.board.project / FILE)
        try:
            file = read_json(self.board.trusted_files[FILE])
        except ValueError as error:
            self.warn(f"{source} is ignored: {error}.")
            return
        settings = claude_settings(self.board, lambda _: None)  # Their main readers tell of faults.
        off = [each.file.values.get("disabledMcpjsonServers") for each in settings]
        for name, server in self._in_json(source, file, {}):
            if not any(name in names for names in off if isinstance(names, list)):
                yield name, server

    def in_packs(self) -> Iterator[tuple[str, Found]]:
        """They have the names that Claude Code gives them, which a pack's hooks and agents use."""
        for pack in packs(self.board):
            for source, file in pack.tables("mcpServers", self.warn):
                for name, server in self._in_json(source, file, pack.variables):
                    yield f"plugin_{pack.name}_{name}", server

    def in_codex_config(self) -> Iterator[tuple[str, Found]]:
        if not (CODEX_CONFIG in self.board.trusted_files and reads_other_agents(self.board)):
            return
        source = self.board.project / CODEX_CONFIG
        try:
            tables = read_codex_config(self.board.trusted_files[CODEX_CONFIG])
            if not isinstance(servers := tables.get("mcp_servers", {}), dict):
                raise ValueError("mcp_servers is a table of servers")
        except ValueError as error:
            self.warn(f"{source} is ignored: {error}.")
            return
        for name, table in servers.items():
            try:
                entry, others = codex_server(table)
                yield name, self._placed(_server(entry, lambda *_: ""), {})
            except ValueError as error:
                self.warn(f"{source}: the server {name} is skipped: {error}.")
                continue
            for key in others:
                what = f"mcp_servers.{name}.{key} in {CODEX_CONFIG}"
                self.not_used(what, "Pegboard's MCP servers have no such setting")

    def _in_json(
        self, source: str, file: JsonFile, variables: Mapping[str, str]
    ) -> Iterator[tuple[str, Found]]:
        """The servers may be under either of two keys, or be the whole file."""
        keys: list[tuple[str, ...]] = [(key,) for key in TABLES if key in file.values]
        for above in keys or [()]:
            entries = file.values[above[0]] if above else file.values
            if not isinstance(entries, dict):
                form = f'its form must be {{"{above[0]}": {{NAME: ...}}}}'
                self.warn(f"{source} is ignored: line {file.line(*above)}: {form}.")
                continue
            for name, entry in entries.items():
                if not above and name == "$schema":
                    continue
                try:
                    server = _server(entry, partial(_line, file, *above, name))
                except ValueError as error:
                    self.warn(f"{source}: the server {name} is skipped: {error}.")
                else:
                    yield name, self._placed(server, variables)

    def _placed(self, server: ServerConfig, variables: Mapping[str, str]) -> Found:
        """Its paths are written from the project's root, wherever Pegboard starts."""
        root = str(self.board.project)
        places = {"CLAUDE_PROJECT_DIR": root, "workspaceFolder": root}
        server = replace(server, env={**variables, **server.env})
        return Found(**vars(server), base=root, variables={**places, **variables})


def _line(file: JsonFile, *key: object) -> str:
    return f"line {file.line(*key)}"


def _server(entry: Any, line_of: Callable[..., str]) -> ServerConfig:
    """Other programs read these files too, so keys that are not ours are let be."""
    from pydantic import TypeAdapter, ValidationError

    if isinstance(entry, dict):
        entry = {key: value for key, value in entry.items() if value is not None}
        entry.setdefault("enabled", not entry.get("disabled"))
    try:
        return TypeAdapter(ServerConfig).validate_python(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ").replace("tuple", "list")
        words = (line_of(*problem["loc"]), ".".join(map(str, problem["loc"])), cause)
        raise ValueError(": ".join(filter(None, words))) from error
