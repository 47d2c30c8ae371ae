"""Reading a patch in Codex's format. Nothing here looks at a file."""

import re
from dataclasses import dataclass, field
from typing import NoReturn

from pegboard import ToolError

BEGIN, END, END_OF_FILE, MOVE = (
    "*** Begin Patch",
    "*** End Patch",
    "*** End of File",
    "*** Move to:",
)
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:\s*(.+)")
_HEREDOC = re.compile(r"(?:apply_patch\s+)?<<\s*(['\"]?)(\w+)\1")


@dataclass
class Chunk:
    number: int
    """Its first line in the patch."""
    anchors: list[str] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each a mark (a space, `-` or `+`) and the text."""
    at_end: bool = False


@dataclass
class Section:
    """What a patch does to one file. The content of a new file is one chunk."""

    number: int
    verb: str
    path: str
    move_to: str | None = None
    chunks: list[Chunk] = field(default_factory=list)


def parse(patch: str) -> list[Section]:
    sections: list[Section] = []
    for number, line in _body(patch):
        # In an update, a line that starts with a space is context, even if it looks like a header.
        is_context = line.startswith(" ") and sections and _is_open(sections[-1])
        if not is_context and (header := _HEADER.fullmatch(line.strip())):
            sections.append(Section(number, header[1], header[2]))
        elif sections and sections[-1].verb == "Update":
            _add_to_update(sections[-1], number, line)
        elif sections and sections[-1].verb == "Add" and line.startswith("+"):
            chunks = sections[-1].chunks = sections[-1].chunks or [Chunk(number)]
            chunks[0].lines.append(("+", line[1:]))
        elif sections and sections[-1].verb == "Add":
            _fail(number, "each line of a new file starts with +, even an empty one")
        elif line.strip():
            _fail(number, "expected *** Add File: PATH, or the same with Update or Delete")
    if not sections:
        _fail(1, "the patch names no file")
    for section in sections:
        if section.verb == "Update" and not (section.chunks or section.move_to):
            _fail(section.number, "this update has no chunk")
        for chunk in section.chunks:
            if not chunk.lines:
                _fail(chunk.number, "this chunk has no lines")
    return sections


def _body(patch: str) -> list[tuple[int, str]]:
    """The numbered lines between the first and the last marker."""
    lines = list(enumerate(re.split(r"\r?\n", patch.rstrip()), 1))
    lines = lines[next((index for index, (_, line) in enumerate(lines) if line.strip()), 0) :]
    heredoc = _HEREDOC.fullmatch(lines[0][1].strip())
    if heredoc and len(lines) > 2 and lines[-1][1].strip() == heredoc[2]:
        lines = lines[1:-1]
    if lines[0][1].strip() != BEGIN:
        _fail(lines[0][0], f"the first line must be {BEGIN}")
    if lines[-1][1].strip() != END:
        _fail(lines[-1][0], f"the last line must be {END}")
    return lines[1:-1]


def _is_open(section: Section) -> bool:
    return section.verb == "Update" and not (section.chunks and section.chunks[-1].at_end)


def _add_to_update(section: Section, number: int, line: str) -> None:
    chunks = section.chunks
    if line.startswith(MOVE) and not (chunks or section.move_to):
        section.move_to = line.removeprefix(MOVE).strip() or _fail(number, "the path is missing")
    elif line.rstrip() == "@@" or line.startswith("@@ "):
        # Anchors may be stacked, to name a class and then its method.
        if not chunks or chunks[-1].lines:
            chunks.append(Chunk(number))
        if re.match(r"@@ -\d+(,\d+)? \+\d+(,\d+)? @@", line):
            _fail(number, "@@ takes no line numbers, only a line of the file or nothing")
        chunks[-1].anchors += [line[3:]] if line[3:].strip() else []
    elif line.rstrip() == END_OF_FILE and chunks:
        chunks[-1].at_end = True
    elif not _is_open(section):
        if line.strip():
            _fail(number, f"expected @@ or another file after {END_OF_FILE}")
    elif line[:1] in " -+":
        if not chunks:
            chunks.append(Chunk(number))
        chunks[-1].lines.append((line[:1] or " ", line[1:]))
    else:
        _fail(number, "a line in a chunk starts with a space, - or +")


def _fail(number: int, problem: str) -> NoReturn:
    raise ToolError(f"Syntax error on line {number} of the patch: {problem}. Nothing was changed.")
