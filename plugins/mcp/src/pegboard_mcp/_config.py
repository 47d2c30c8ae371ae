"""Which servers there are: those of `.mcp.json`, and over them those of the config."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pegboard import Board, Json, PegboardError

FILE = ".mcp.json"


@dataclass(frozen=True)
class ServerConfig:
    """One server: a `command` to start, or a `url`."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    sandbox: bool = False
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    type: Literal["stdio", "http", "streamable-http"] | None = None
    enabled: bool = True
    connect_timeout: float = 30
    call_timeout: float = 300

    def __post_init__(self) -> None:
        if self.enabled and bool(self.command) == bool(self.url):
            raise ValueError("A server has either a command or a url")
        if not (self.connect_timeout > 0 and self.call_timeout > 0):
            raise ValueError("A time limit is over 0")


@dataclass(frozen=True)
class Settings:
    servers: dict[str, ServerConfig] = field(default_factory=dict)
    wait: float = 5
    """Seconds that the first request waits for servers."""
    max_tools: int = 30
    """How many tools are shown to the model. It has to search for the rest."""


def configured(board: Board, warn: Callable[[str], None]) -> dict[str, ServerConfig]:
    servers = dict(board.settings(Settings).servers)
    if FILE in board.trusted_files:
        path = board.project / FILE
        try:
            entries = _entries(board.trusted_files[FILE])
        except (ValueError, RecursionError) as error:
            warn(f"{path} is ignored: {error}.")
            entries = {}
        for name, entry in entries.items():
            try:
                # A command in this file is written from the project's root.
                server = _server(entry)
                servers.setdefault(name, replace(server, cwd=server.cwd or str(board.project)))
            except ValueError as error:
                warn(f"{path}: the server {name} is skipped: {error}.")
    return {name: server for name, server in sorted(servers.items()) if server.enabled}


def _entries(data: bytes) -> Json:
    try:
        whole = json.loads(data, object_pairs_hook=_no_repeats) if data.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save it as UTF-8") from error
    entries = whole.get("mcpServers", None if whole else {}) if isinstance(whole, dict) else None
    if not isinstance(entries, dict):
        raise ValueError('its form must be {"mcpServers": {NAME: ...}}')
    return entries


def _no_repeats(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"{key} is given twice, with different values")
        found[key] = value
    return found


def _server(entry: Any) -> ServerConfig:
    """Other programs read this file too, so keys that are not ours are let be."""
    from pydantic import TypeAdapter, ValidationError

    if isinstance(entry, dict):
        entry = {key: value for key, value in entry.items() if value is not None}
        entry.setdefault("enabled", not entry.get("disabled"))
    try:
        return TypeAdapter(ServerConfig).validate_python(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        words = (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
        raise ValueError(": ".join(filter(None, words))) from error


def expanded(server: ServerConfig, environ: Mapping[str, str]) -> ServerConfig:
    """With `${VAR}` and `${VAR:-default}` filled in."""

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in environ:
            raise PegboardError(f"the variable {name} is not set")
        return environ.get(name) or default or ""

    def fill(text: str) -> str:
        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)

    return replace(
        server,
        command=fill(server.command).strip(),
        args=tuple(map(fill, server.args)),
        env={name: fill(text) for name, text in server.env.items()},
        cwd=fill(server.cwd),
        url=fill(server.url).strip(),
        headers={name: fill(text).strip() for name, text in server.headers.items()},
    )
