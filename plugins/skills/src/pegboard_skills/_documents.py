"""Reading skills and commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pegboard import PegboardError
from pegboard_text import Document, read_document

Warn = Callable[[str], None]

MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 1024
NAME = r"\w[\w-]{0,63}"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    always: bool
    user_only: bool


def read(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise PegboardError(f"it is not a file of at most {MAX_BYTES >> 10} KiB")
    return path.read_bytes()


def read_skill(path: Path, warn: Warn) -> Skill:
    """Raises `PegboardError` or `OSError` with the reason why it cannot be used."""
    document = parse(read(path), path, warn)
    name = document.text("name") or path.parent.name
    description = " ".join(document.text("description").split())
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
    always, user_only = (_flag(document, key) for key in ("always", "disable-model-invocation"))
    return Skill(name, description, document.body, path.parent.resolve(), always, user_only)


def _flag(document: Document, key: str) -> bool:
    value = document.text(key).lower()
    if value not in ("", "true", "yes", "on", "false", "no", "off"):
        raise PegboardError(f"line {document.line(key)}: {key} is true or false, not {value!r}")
    return value in ("true", "yes", "on")


def parse(data: bytes, path: Path, warn: Warn) -> Document:
    try:
        document = read_document(data)
    except ValueError as error:
        raise PegboardError(str(error)) from error
    for fault in document.faults:
        warn(f"{path}: {fault}. It is read as far as it can be.")
    return document


def fill(body: str, arguments: str) -> tuple[str, bool]:
    """Put in `$ARGUMENTS` and `$1` to `$9`. Also says whether the body had a place for any."""
    found = re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", arguments)
    values = {str(number): "".join(word) for number, word in enumerate(found, 1)}
    values["ARGUMENTS"] = arguments
    text, count = re.subn(r"\$(ARGUMENTS|[1-9])\b", lambda name: values.get(name[1], ""), body)
    return text, count > 0
