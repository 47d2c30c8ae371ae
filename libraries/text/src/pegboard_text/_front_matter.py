"""Reading Markdown with front matter, as leniently as its meaning allows."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pegboard import not_utf8

_PLAIN_LINE = re.compile(r"(\w[\w-]*):[ \t]+(\w[^#]*)")
_ONE_LINE_OF_PROSE = re.compile(
    r"(?m)^(description:(?=[ \t]+\w)|argument-hint:(?=[ \t]+[\w\[<]))"
    r"[ \t]+(.*)$(?!\s*^[ \t]+[^\s#])"
)


@dataclass(frozen=True)
class Document:
    """A Markdown file, from `read_document`."""

    body: str
    front: str | None
    """The front matter, after as many newlines as the file has above it. None if there is none."""
    fields: dict[str, Any]
    """Lists, tables, text, and None for no value. `no` and `1.10` stay text."""
    faults: tuple[str, ...]
    """Why `fields` may not be what was meant, each with its line. Refuse the file, or warn."""

    def text(self, key: str) -> str:
        """A field as text, whatever the key's case. `[beta]` is then not a list."""
        found = {name.lower(): each for name, each in self.fields.items() if isinstance(each, str)}
        as_written = {name.lower(): each for name, each in _by_line(self.front or "").items()}
        return (as_written | found).get(key.lower(), "").strip()

    def line(self, key: str) -> int:
        """Where a field is set, or else 1."""
        front = self.front or ""
        found = re.search(rf"""(?im)^["']?{re.escape(key)}["']?\s*:""", front)
        return front.count("\n", 0, found.start() if found else 0) + 1


def read_document(data: bytes, max_front: int = 16 << 10) -> Document:
    """Raises `ValueError` with the cause. `max_front` limits the front matter's characters."""
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(not_utf8(error)) from error
    lines = text.split("\n")
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if lines[first].strip() != "---":
        return Document(text.strip(), None, {}, ())
    last = next((n for n in range(first + 1, len(lines)) if lines[n].rstrip() == "---"), None)
    if last is None:
        raise ValueError(f"line {first + 1}: this --- has no closing --- to end the front matter")
    inner = "\n".join(lines[first + 1 : last]).replace("\xa0", " ")  # As pasted from a web page.
    if len(inner) > max_front:
        raise ValueError(f"its front matter is over {max_front:,} characters")
    front = "\n" * (first + 1) + inner + "\n"  # So that its lines are numbered as the file's.
    fields, faults = _fields(front)
    return Document("\n".join(lines[last + 1 :]).strip(), front, fields, tuple(faults))


def _fields(front: str) -> tuple[dict[str, Any], list[str]]:
    # Most are plain lines, for which importing a YAML parser would only slow the start.
    lines = [_PLAIN_LINE.fullmatch(line.rstrip()) for line in front.split("\n") if line.strip()]
    if len(plain := {line[1]: line[2] for line in lines if line}) == len(lines):
        return plain, []
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_scalar(self, node: Any) -> Any:
            return None if node.style is None and node.value in ("", "~") else node.value

    front = re.sub(r"(?m)^([\w-]+):\t", r"\1: ", front)  # YAML allows no tab there.
    # People write : # and [ in these, which YAML would take for a key, a comment or a list.
    quoted = _ONE_LINE_OF_PROSE.sub(
        lambda found: f"{found[1]} {json.dumps(found[2].rstrip(), ensure_ascii=False)}", front
    )
    try:
        values = yaml.load(quoted, Loader) or {}
        faults = [*_unquoted(quoted)] or [*_repeats(yaml.compose(quoted, Loader), "", set())]
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", None) or getattr(error, "reason", "it is too deep")
        last = front.rstrip().count("\n") + 1
        return _by_line(front), [f"line {min(line, last)}: this is not valid YAML ({problem})"]
    if not isinstance(values, dict):
        line = front.count("\n", 0, len(front) - len(front.lstrip())) + 1
        return _by_line(front), [f"line {line}: front matter must be lines of KEY: VALUE"]
    return {str(key): value for key, value in values.items()}, faults


def _unquoted(front: str) -> Iterator[str]:
    """YAML takes `*.py` for a reference, and drops the first word of `!git push` as a tag."""
    import yaml

    event: Any
    for event in yaml.parse(front, yaml.BaseLoader):
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias or (getattr(event, "tag", None) or "").startswith("!"):
            sign = "*" if is_alias else "!"
            yield f"line {event.start_mark.line + 1}: a value that begins with {sign} needs quotes"


def _repeats(node: Any, above: str, seen: set[str]) -> Iterator[str]:
    """YAML keeps only the last of two, which could drop a `deny` without a word."""
    for key, value in node.value if node and node.id == "mapping" else ():
        if (name := f"{above}{key.value}") in seen:
            yield f"line {key.start_mark.line + 1}: {name} is given twice"
        seen.add(name)
        yield from _repeats(value, f"{name}.", seen)


def _by_line(front: str) -> dict[str, Any]:
    fields = {}
    for entry in re.split(r"\n(?=\S)", front.strip()):
        key, _, value = entry.partition(":")
        value = re.sub(r"^[>|][+-]? ", "", " ".join(value.split()))
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        fields[key.strip()] = value[1:-1] if quoted else value
    return fields
