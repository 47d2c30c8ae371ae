"""The package indexes that the user and the project have configured, by the tools' own settings."""

import configparser
import ipaddress
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from pegboard import Session
from pegboard_guards import home_folder
from pegboard_permissions._rules import HOST, LOCALHOST, host_text

MAX_FILE_BYTES = 1 << 20
URL = re.compile(r"https?://[^\s,|\"']+")
NOWHERE = "0.0.0.0"
"""Maven's stock settings block plain HTTP with a mirror at this address."""

Values = Iterator[tuple[str, str]]
"""The settings in a file: each one's dotted key, and its text."""


@dataclass(frozen=True)
class Index:
    host: str
    port: int = 443
    replaces: bool = False
    """It is used in place of the public index, and not beside it."""
    project_file: str = ""
    """The file that names it, if the agent could have written that."""

    @property
    def text(self) -> str:
        return host_text(self.host, self.port)

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return not ipaddress.ip_address(self.host).is_global
        return self.host == "localhost"


def _ini(text: str) -> Values:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(f"[top]\n{text}")
    for section in parser.values():
        yield from ((key, value) for key, value in section.items() if value)


def _lines(text: str) -> Values:
    """For `key = value`, `key: value` and `--key value`, whatever the nesting."""
    for line in text.splitlines():
        if found := re.match(r"\s*[\"']?-*(@?[\w./:-]+?)[\"']?(?:\s*=|:?\s)\s*(\S+)", line):
            yield found[1], found[2]


def _toml(text: str) -> Values:
    def walk(key: str, value: object) -> Values:
        if isinstance(value, dict):
            for name, item in value.items():
                # uv marks the index that replaces PyPI.
                table = f"{key}.default" if value.get("default") is True else key
                yield from walk(f"{table}.{name}", item)
        elif isinstance(value, list):
            for item in value:
                yield from walk(key, item)
        elif isinstance(value, str):
            yield key.removeprefix("."), value

    return walk("", tomllib.loads(text))


def _xml(text: str) -> Values:
    for parent in ElementTree.fromstring(text).iter():
        for child in parent:
            key = ".".join(each.tag.rpartition("}")[2] for each in (parent, child))
            yield key, child.text or ""


@dataclass(frozen=True)
class Tool:
    """Keys and variables are expressions. `files` may start with `~` or with a variable."""

    registry: str
    read: Callable[[str], Values]
    files: str
    main_keys: str
    other_keys: str = ""
    main_variables: str = ""
    other_variables: str = ""


TOOLS = (
    Tool(
        "PyPI",
        _ini,
        "$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf "
        "/etc/xdg/pip/pip.conf ~/Library/Application?Support/pip/pip.conf .venv/pip.conf",
        "index[-_]url",
        "extra[-_]index[-_]url|find[-_]links",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL|PIP_FIND_LINKS",
    ),
    Tool("PyPI", _lines, "requirements*.txt", "i|index-url", "extra-index-url|f|find-links"),
    Tool(
        "PyPI",
        _toml,
        "$UV_CONFIG_FILE $XDG_CONFIG_HOME/uv/uv.toml /etc/uv/uv.toml uv.toml pyproject.toml",
        r"(tool\.uv\.)?((pip\.)?index-url|index\.default\.url)",
        r"(tool\.uv\.)?((pip\.)?extra-index-url|index\.url)|tool\.(poetry|pdm)\.source\.url",
        "UV_DEFAULT_INDEX|UV_INDEX_URL",
        "UV_INDEX|UV_EXTRA_INDEX_URL|UV_FIND_LINKS",
    ),
    Tool(
        "npm",
        _lines,
        "$NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.npmrc /etc/npmrc .npmrc "
        "~/.yarnrc .yarnrc ~/.yarnrc.yml .yarnrc.yml",
        "registry|npmRegistryServer",
        "@.*:registry",
        "NPM_CONFIG_REGISTRY|YARN_REGISTRY|YARN_NPM_REGISTRY_SERVER",
        "COREPACK_NPM_REGISTRY",
    ),
    Tool(
        "crates.io",
        _toml,
        "$CARGO_HOME/config.toml $CARGO_HOME/config .cargo/config.toml",
        r"source\..*\.registry",
        r"registries\..*\.index",
        other_variables="CARGO_REGISTRIES_.*_INDEX",
    ),
    Tool(
        "Go modules",
        _lines,
        "$GOENV $XDG_CONFIG_HOME/go/env ~/Library/Application?Support/go/env",
        "GOPROXY",
        main_variables="GOPROXY",
    ),
    Tool(
        "Maven",
        _xml,
        "~/.m2/settings.xml /etc/maven/settings.xml .mvn/settings.xml pom.xml",
        r"mirror\.url",
        r"(plugin)?repository\.url",
    ),
)


def configured_indexes(session: Session) -> dict[str, list[Index]]:
    """By the name of the registry. A file that cannot be read names none: its tool will say why."""
    found: dict[str, list[Index]] = {}
    environ = session.board.environ
    for tool in TOOLS:
        indexes = found.setdefault(tool.registry, [])
        indexes += _indexes(iter(environ.items()), tool.main_variables, tool.other_variables, "")
        for path in _files(session, tool.files, environ):
            writable = session.limits.policy.can_write(Path(os.path.realpath(path)))
            label = session.files.label(path) if writable else ""
            with suppress(OSError, ValueError, RecursionError, SyntaxError, configparser.Error):
                if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                    values = tool.read(path.read_text(encoding="utf-8-sig", errors="replace"))
                    indexes += _indexes(values, tool.main_keys, tool.other_keys, label)
    return found


def _files(session: Session, patterns: str, environ: Mapping[str, str]) -> Iterator[Path]:
    home = home_folder(session.board)
    defaults = {"XDG_CONFIG_HOME": home / ".config", "CARGO_HOME": home / ".cargo"}
    for pattern in patterns.split():
        first, _, rest = pattern.partition("/")
        if first.startswith("$"):
            if start := environ.get(first[1:]) or defaults.get(first[1:]):
                yield Path(start, rest)
        elif first in ("~", ""):
            yield from (home if first else Path("/")).glob(rest)
        else:
            for folder in dict.fromkeys((session.cwd, session.board.project)):
                yield from folder.glob(pattern)


def _indexes(values: Values, main: str, others: str, project_file: str) -> Iterator[Index]:
    for key, value in values:
        replaces = bool(re.fullmatch(main, key, re.IGNORECASE))
        for url in URL.findall(value) if replaces or re.fullmatch(others, key, re.I) else ():
            with suppress(ValueError):
                parts = urlsplit(url)
                host = (parts.hostname or "").rstrip(".")
                port = parts.port or (80 if parts.scheme == "http" else 443)
                if HOST.fullmatch(host) and host != NOWHERE:
                    host = "localhost" if host in LOCALHOST else host
                    yield Index(host, port, replaces, project_file)
