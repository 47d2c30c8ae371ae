"""Reading skills and commands."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pegboard import PegboardError
from pegboard_skills._template import Template
from pegboard_text import Document, read_document

Warn = Callable[[str], None]

MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 1024
NAME = r"\w[\w-]{0,63}"
SAME_SESSION = "it runs in the session that you are in, with that one's model and tools"
WITHOUT_EFFECT = {
    "allowed-tools": "only your own rules and answers allow a call",
    "hooks": "hooks are read from settings and packs",
    "paths": "a skill is always listed",
    "shell": "commands run in the session's shell",
    **dict.fromkeys(("model", "effort", "context", "agent", "disallowed-tools"), SAME_SESSION),
}
"""Keys that do something in Claude Code. Any other that we do not know is only a remark."""


class Origin(NamedTuple):
    """What the place where a file is found says about it."""

    variables: Mapping[str, str] = {}
    is_claudes: bool = False
    prefix: str = ""
    within: Path | None = None
    """It may be no link to outside this folder."""
    may_run: bool = True
    is_codexs: bool = False


@dataclass(frozen=True)
class Prompt:
    """A command, or what a skill has in common with one."""

    name: str
    description: str
    hint: str
    """What its arguments are."""
    template: Template
    unused: Mapping[str, str]
    """Its keys that have no effect, each with the reason."""


@dataclass(frozen=True)
class Skill(Prompt):
    folder: Path
    always: bool
    user_only: bool
    model_only: bool


def read(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise PegboardError(f"it is not a file of at most {MAX_BYTES >> 10} KiB")
    return path.read_bytes()


def read_command(name: str, data: bytes, path: Path, warn: Warn, origin: Origin) -> Prompt:
    """Raises `PegboardError` with the reason why it cannot be used."""
    document = parse(data, path, warn)
    if not document.body:
        raise PegboardError("it has no text to send")
    about = document.text("description") or document.body
    return _prompt(name, about, document, origin, numbered=True)


def read_skill(path: Path, warn: Warn, origin: Origin = Origin()) -> Skill:  # noqa: B008
    """Raises `PegboardError` or `OSError` with the reason why it cannot be used."""
    document = parse(read(path), path, warn)
    name = document.text("name") or path.parent.name
    description = " ".join(f"{document.text('description')} {document.text('when_to_use')}".split())
    if not re.fullmatch(NAME, name):
        name = path.parent.name  # People often give a title as the name.
    if not re.fullmatch(NAME, name):
        line = document.line("name")
        raise PegboardError(f"line {line}: a name is up to 64 letters, digits and dashes")
    line = document.line("description")
    if not description:
        raise PegboardError(f"line {line}: it needs a description, between two lines of ---")
    if len(description) > MAX_DESCRIPTION:
        warn(f"{path}: line {line}: the description is cut at {MAX_DESCRIPTION:,} characters.")
        description = f"{description[:MAX_DESCRIPTION]}…"
    folder = path.parent.resolve()
    origin = origin._replace(variables={**origin.variables, "CLAUDE_SKILL_DIR": str(folder)})
    # In a skill that says nothing of arguments, `$1` is likelier to be part of a script.
    numbered = bool(document.text("argument-hint") or document.text("arguments"))
    return Skill(
        **vars(_prompt(name, description, document, origin, numbered)),
        folder=folder,
        always=_flag(document, "always"),
        user_only=_flag(document, "disable-model-invocation"),
        model_only=not _flag(document, "user-invocable", default=True),
    )


def _prompt(name: str, about: str, document: Document, origin: Origin, numbered: bool) -> Prompt:
    # Claude Code used to count from $1 and now counts from $0, and both kinds of file are about.
    first = 0 if origin.is_claudes and re.search(r"(?<!print )\$0\b", document.body) else 1
    names = re.findall(r"\w+", document.text("arguments"))
    template = Template(
        document.body,
        origin.variables,
        first if numbered else None,
        names,
        origin.may_run,
        origin.is_codexs,
    )
    unused = {key: why for key, why in WITHOUT_EFFECT.items() if key in document.fields}
    return Prompt(origin.prefix + name, about, document.text("argument-hint"), template, unused)


def _flag(document: Document, key: str, default: bool = False) -> bool:
    value = document.text(key).lower()
    if value not in ("", "true", "yes", "on", "false", "no", "off"):
        raise PegboardError(f"line {document.line(key)}: {key} is true or false, not {value!r}")
    return value in ("true", "yes", "on") if value else default


def parse(data: bytes, path: Path, warn: Warn) -> Document:
    try:
        document = read_document(data)
    except ValueError as error:
        raise PegboardError(str(error)) from error
    for fault in document.faults:
        warn(f"{path}: {fault}. It is read as far as it can be.")
    return document
