"""Reading Markdown with front matter, as leniently as its meaning allows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pegboard import PegboardError

Warn = Callable[[str], None]

MAX_BYTES = 256 << 10
MAX_FRONT_CHARS = 16 << 10
MAX_DESCRIPTION = 1024
NAME = r"\w[\w-]{0,63}"


class Document(NamedTuple):
    fields: dict[str, str]
    body: str
    front: str
    """The text down to the end of the front matter."""

    def line(self, key: str) -> int:
        """Where a field is set, or else where the file begins."""
        found = re.search(rf"""(?im)^["']?{key}["']?\s*:""", self.front)
        return self.front.count("\n", 0, found.start() if found else 0) + 1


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
    name = document.fields.get("name") or path.parent.name
    description = " ".join(document.fields.get("description", "").split())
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
    value = document.fields.get(key, "").lower()
    if value not in ("", "true", "yes", "on", "false", "no", "off"):
        raise PegboardError(f"line {document.line(key)}: {key} is true or false, not {value!r}")
    return value in ("true", "yes", "on")


def parse(data: bytes, path: Path, warn: Warn) -> Document:
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PegboardError(f"line {line} is not UTF-8 text. Save it as UTF-8") from error
    lines = text.split("\n")
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    fences = [number for number, line in enumerate(lines) if line.rstrip() == "---"]
    if lines[first].strip() != "---":
        return Document({}, text.strip(), "")
    last = next((number for number in fences if number > first), None)
    if last is None:
        raise PegboardError(f"line {first + 1}: this --- has no closing ---")
    front = "\n".join(lines[first + 1 : last])
    if len(front) > MAX_FRONT_CHARS:
        raise PegboardError(f"its front matter is over {MAX_FRONT_CHARS:,} characters")
    fields = _fields(front, lambda line: warn(_not_yaml(path, first + 2 + line)))
    return Document(fields, "\n".join(lines[last + 1 :]).strip(), "\n".join(lines[:last]))


def _not_yaml(path: Path, line: int) -> str:
    return f"{path}: line {line}: this is not valid YAML, so each line is read as KEY: TEXT."


def _fields(front: str, warn_of_line: Callable[[int], None]) -> dict[str, str]:
    import yaml

    try:
        # Every scalar stays text, so that a skill named `no` or `1.10` keeps its name.
        values = yaml.load(front, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        warn_of_line(getattr(getattr(error, "problem_mark", None), "line", 0))
        return _by_line(front)
    if not isinstance(values, dict):
        warn_of_line(0)
        return _by_line(front)
    texts = {key.lower(): value.strip() for key, value in values.items() if isinstance(value, str)}
    return _by_line(front) | texts  # YAML takes `description: [beta]` for a list.


def _by_line(front: str) -> dict[str, str]:
    fields = {}
    for entry in re.split(r"\n(?=\S)", front):
        key, _, value = entry.partition(":")
        value = re.sub(r"^[>|][+-]? ", "", " ".join(value.split()))
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        fields[key.strip().lower()] = value[1:-1] if quoted else value
    return fields


def fill(body: str, arguments: str) -> tuple[str, bool]:
    """Put in `$ARGUMENTS` and `$1` to `$9`. Also says whether the body had a place for any."""
    found = re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", arguments)
    values = {str(number): "".join(word) for number, word in enumerate(found, 1)}
    values["ARGUMENTS"] = arguments
    text, count = re.subn(r"\$(ARGUMENTS|[1-9])\b", lambda name: values.get(name[1], ""), body)
    return text, count > 0
