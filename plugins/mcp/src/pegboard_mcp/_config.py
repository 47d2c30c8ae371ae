"""The settings of the plugin, and of each server."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pegboard import PegboardError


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
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    enabled: bool = True
    enabled_tools: tuple[str, ...] | None = None
    """If set, the only tools of the server that are used."""
    disabled_tools: tuple[str, ...] = ()
    connect_timeout: float = 30
    call_timeout: float = 300

    def __post_init__(self) -> None:
        if self.enabled and bool(self.command) == bool(self.url):
            raise ValueError("A server has either a command or a url")
        if not (self.connect_timeout > 0 and self.call_timeout > 0):
            raise ValueError("A time limit is over 0")


@dataclass(frozen=True)
class Found(ServerConfig):
    """A server, with what the place where it was found adds."""

    base: str = ""
    """The folder that its `cwd` starts from. Empty for the working folder."""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    servers: dict[str, ServerConfig] = field(default_factory=dict)
    projects: dict[str, dict[str, ServerConfig]] = field(default_factory=dict)
    """More servers by a folder's path, for sessions in that folder or below it in its project."""
    wait: float = 5
    """Seconds that the first request waits for servers."""
    max_tools: int = 30
    """How many tools are shown to the model. It has to search for the rest."""


def expanded(server: Found, environ: Mapping[str, str]) -> Found:
    """With `${VAR}`, `${env:VAR}` and `${VAR:-default}` filled in."""
    environ = {**environ, **server.variables}

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in environ:
            raise PegboardError(f"the variable {name} is not set")
        return environ.get(name) or default or ""

    def fill(text: str) -> str:
        return re.sub(
            r"\$\{(?:env:)?(\w+|(?:input:|user_config\.)[\w-]+)(?::-([^}]*))?\}", value, text
        )

    return replace(
        server,
        command=fill(server.command).strip(),
        args=tuple(map(fill, server.args)),
        env={name: fill(text) for name, text in server.env.items()},
        cwd=os.path.join(server.base, os.path.expanduser(fill(server.cwd))),
        url=fill(server.url).strip(),
        headers={name: fill(text).strip() for name, text in server.headers.items()},
    )
