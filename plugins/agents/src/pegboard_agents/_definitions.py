"""Reading an agent's file."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pegboard import Effort, Json, suggest
from pegboard_agents._claude import ToolList, tool_list, translated
from pegboard_setup import Pack
from pegboard_text import Document, read_document

NAME = r"[\w-]{1,64}"
MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 300
KEYS = (
    *("name", "description", "model", "effort", "max_steps"),
    *("tools", "disallowed_tools", "permissions", "read_only"),
)
DECISIONS = ("allow", "ask", "deny")
SUBJECTS = ("tools", "read", "write", "execute", "domains")
RULE_KINDS = (
    *(f"{each}.{subject}" for each in DECISIONS for subject in SUBJECTS),
    "unwritable_types",
)
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    source: str
    description: str = ""
    prompt: str = ""
    model: str = ""
    """PROVIDER/MODEL, or a bare name such as `opus`, which the session has to resolve."""
    effort: str = ""
    tools: tuple[str, ...] | None = None
    """Globs for the tools that it may call. None is all."""
    disallowed_tools: tuple[str, ...] = ()
    sub_agents: tuple[str, ...] = ()
    """If there are any, it may start no other."""
    permissions: Mapping[str, list[str]] = field(default_factory=dict)
    """Its rules by kind, such as `deny.write`."""
    read_only: bool = False
    max_steps: int | None = None
    unused: Mapping[str, str] = field(default_factory=dict)
    """What its file has that is without effect, each with the reason."""
    fault: str = ""
    """Why it cannot be used."""


def load(
    path: Path, data: bytes | None = None, is_claudes: bool = False, pack: Pack | None = None
) -> Agent:
    name, prefix = path.stem, f"{pack.name}:" if pack else ""
    try:
        if data is None and path.stat().st_size <= MAX_BYTES and path.is_file():
            data = path.read_bytes()
        if data is None or len(data) > MAX_BYTES:
            raise ValueError(f"an agent is a file of at most {MAX_BYTES >> 10} KiB")
        document = read_document(data, MAX_BYTES)
        if is_claudes and re.fullmatch(NAME, document.text("name")):
            name = document.text("name")
        if not re.fullmatch(NAME, name):
            raise ValueError("an agent's name is up to 64 letters, digits and dashes")
        agent = _parse(prefix + name, path, document, is_claudes)
        for variable, value in pack.variables.items() if pack else ():
            agent = replace(agent, prompt=agent.prompt.replace(f"${{{variable}}}", value))
        return agent
    except OSError as error:
        fault = str(error.strerror)
    except ValueError as error:
        fault = str(error)
    return Agent(name=prefix + name, source=str(path), fault=f"{path}: {fault.removesuffix('.')}.")


def _parse(name: str, path: Path, document: Document, is_claudes: bool) -> Agent:
    if document.front is None:
        raise ValueError("it must begin with front matter, between two lines of ---")
    if document.faults:  # A guess at what was meant could drop a `deny`.
        raise ValueError(document.faults[0])
    values, unused = translated(document.fields, KEYS, forgiving=is_claudes)
    for key in values.keys() - KEYS:
        raise ValueError(f"there is no key {key}.{suggest(str(key), KEYS)}")
    for key in (key for key, value in values.items() if value is None):
        raise ValueError(f"{key} has no value")
    for key in ("description", "model"):
        if not isinstance(values.get(key, ""), str):
            raise ValueError(f"{key} is text")
    if (read_only := BOOLEANS.get(str(values.get("read_only", False)).lower())) is None:
        raise ValueError("read_only is true or false")
    if values.get("effort", "high") not in get_args(Effort):
        raise ValueError(f"effort is one of {', '.join(get_args(Effort))}")
    allowed, forbidden = _tools(values, "tools"), _tools(values, "disallowed_tools")
    return Agent(
        name=name,
        source=str(path),
        description=" ".join(values.get("description", "").split())[:MAX_DESCRIPTION],
        prompt=document.body,
        model="" if values.get("model") == "inherit" else values.get("model", ""),
        effort=values.get("effort", ""),
        tools=allowed.globs if "tools" in values else None,
        disallowed_tools=forbidden.globs,
        sub_agents=allowed.agents,
        unused=unused | allowed.unused | forbidden.unused,
        permissions=_permissions(values.get("permissions", {})),
        read_only=read_only,
        max_steps=_steps(values["max_steps"]) if "max_steps" in values else None,
    )


def _steps(value: Any) -> int:
    with suppress(TypeError, ValueError):
        if 0 < (steps := int(value, 0)) < 10**9:
            return steps
    raise ValueError("max_steps is a whole number from 1 up")


def _tools(values: Json, key: str) -> ToolList:
    value = values.get(key, [])
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError(f"{key} is a list of names")
    return tool_list(entries, forbids=key != "tools")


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
