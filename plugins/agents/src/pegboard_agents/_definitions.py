"""Finding agents' files, and reading them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pegboard import Board, ConfigError, Json, suggest
from pegboard_text import Document, read_document

FILES = "agents/[!.]*.[mM][dD]"
MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 300
KEYS = ("name", "description", "model", "tools", "permissions", "read_only", "max_steps")
DECISIONS = ("allow", "ask", "deny")
SUBJECTS = ("tools", "read", "write", "execute", "domains")
RULE_KINDS = (
    *(f"{each}.{subject}" for each in DECISIONS for subject in SUBJECTS),
    "unwritable_types",
)
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@runtime_checkable
class AgentFiles(Protocol):
    """The service with which a plugin brings agents of its own."""

    def agent_files(self) -> Iterable[Path]: ...


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    source: str
    description: str = ""
    prompt: str = ""
    model: str = ""
    tools: tuple[str, ...] | None = None
    """Globs for the tools that it may call. None is all."""
    permissions: Mapping[str, list[str]] = field(default_factory=dict)
    """Its rules by kind, such as `deny.write`."""
    read_only: bool = False
    max_steps: int | None = None
    fault: str = ""
    """Why it cannot be used. It still hides others of its name, which may have more rights."""


def find_agents(board: Board) -> dict[str, Agent]:
    agents = {path.stem: _load(path) for path in _paths(board)}
    # The project's are taken as they were when it was trusted, and not as they are on disk now.
    for name, data in board.trusted_files.items():
        if Path(name).match(f".pegboard/{FILES}"):
            agents[Path(name).stem] = _load(board.project / name, data)
    return agents


def pick(agents: Mapping[str, Agent], name: str) -> Agent:
    if name not in agents:
        raise ConfigError(f"There is no agent {name}.{suggest(name, agents)}")
    if agents[name].fault:
        raise ConfigError(agents[name].fault)
    return agents[name]


def _paths(board: Board) -> Iterator[Path]:
    """Weakest first."""
    yield from _files(Path(__file__).parent)
    for service in board.services(AgentFiles):
        yield from map(Path, service.agent_files())
    yield from _files(board.folders.config)


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob(FILES))


def _load(path: Path, data: bytes | None = None) -> Agent:
    try:
        if not re.fullmatch(r"[\w-]{1,64}", path.stem):
            raise ValueError("an agent's name is up to 64 letters, digits and dashes")
        if data is None and path.stat().st_size <= MAX_BYTES and path.is_file():
            data = path.read_bytes()
        if data is None or len(data) > MAX_BYTES:
            raise ValueError(f"an agent is a file of at most {MAX_BYTES >> 10} KiB")
        return _parse(path, read_document(data, MAX_BYTES))
    except OSError as error:
        fault = str(error.strerror)
    except ValueError as error:
        fault = str(error)
    return Agent(name=path.stem, source=str(path), fault=f"{path}: {fault.removesuffix('.')}.")


def _parse(path: Path, document: Document) -> Agent:
    if document.front is None:
        raise ValueError("it must begin with front matter, between two lines of ---")
    if document.faults:  # A guess at what was meant could drop a `deny`.
        raise ValueError(document.faults[0])
    values = document.fields
    for key in values.keys() - KEYS:
        raise ValueError(f"there is no key {key}.{suggest(str(key), KEYS)}")
    for key in (key for key, value in values.items() if value is None):
        raise ValueError(f"{key} has no value")
    for key in ("description", "model"):
        if not isinstance(values.get(key, ""), str):
            raise ValueError(f"{key} is text")
    if (read_only := BOOLEANS.get(str(values.get("read_only", False)).lower())) is None:
        raise ValueError("read_only is true or false")
    return Agent(
        name=path.stem,
        source=str(path),
        description=" ".join(values.get("description", "").split())[:MAX_DESCRIPTION],
        prompt=document.body,
        model=values.get("model", ""),
        tools=_tools(values["tools"]) if "tools" in values else None,
        permissions=_permissions(values.get("permissions", {})),
        read_only=read_only,
        max_steps=_steps(values["max_steps"]) if "max_steps" in values else None,
    )


def _steps(value: Any) -> int:
    with suppress(TypeError, ValueError):
        if 0 < (steps := int(value, 0)) < 10**9:
            return steps
    raise ValueError("max_steps is a whole number from 1 up")


def _tools(value: Any) -> tuple[str, ...]:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("tools is a list of names")
    return tuple(names)


def _permissions(value: Any) -> dict[str, list[str]]:
    """`deny.execute` may be one key or two nested ones, as in the config."""
    if not isinstance(value, dict):
        raise ValueError(f"permissions holds keys from: {', '.join(DECISIONS)}, unwritable_types")
    by_kind: Json = {}
    for key, rules in value.items():
        if key in DECISIONS and isinstance(rules, dict):
            by_kind |= {f"{key}.{subject}": texts for subject, texts in rules.items()}
        elif key in DECISIONS:
            raise ValueError(f"permissions.{key} holds keys from: {', '.join(SUBJECTS)}")
        else:
            by_kind[str(key)] = rules
    for kind, rules in by_kind.items():
        if kind not in RULE_KINDS:
            raise ValueError(f"there is no key permissions.{kind}.{suggest(kind, RULE_KINDS)}")
        if not (isinstance(rules, list) and all(isinstance(rule, str) for rule in rules)):
            raise ValueError(f"permissions.{kind} is a list of strings")
    return by_kind
