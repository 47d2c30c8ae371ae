"""Turning a server's answer to a rename into the new bytes of each file."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pegboard import Json, Session, ToolError
from pegboard_lsp._documents import path_of

MAX_FILES = 1000
MAX_NAMED = 20


@dataclass
class Rename:
    before: dict[Path, bytes] = field(default_factory=dict)
    after: dict[Path, bytes] = field(default_factory=dict)
    places: int = 0
    leftovers: list[Path] = field(default_factory=list)
    """Files that still have the old name as a word: in a comment, or for something else."""

    def report(self, session: Session, old: str, new: str) -> str:
        def names(paths: list[Path]) -> str:
            more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
            return ", ".join(map(session.files.label, paths[:MAX_NAMED])) + more

        places = f"{self.places} place{'s' if self.places > 1 else ''}"
        text = f"Renamed {old} to {new} in {places}: {names(sorted(self.after))}."
        if self.leftovers:
            text += f"\n[The word {old} is still in {names(self.leftovers)}.]"
        return text


def planned(session: Session, answer: Json | None, old: str) -> Rename:
    """Raises `ToolError` unless all of the answer can be applied."""
    rename, edits = Rename(), _edits_by_file(session, answer or {})
    if len(edits) > MAX_FILES:
        raise ToolError(f"it would change over {MAX_FILES} files")
    for path, changes in edits.items():
        before = session.files.read(path)
        if (after := _edited(before, changes, old)) is None:
            raise ToolError(f"its edits do not fit {session.files.label(path)}")
        if after != before:
            rename.before[path], rename.after[path] = before, after
            rename.places += len(changes)
    if not rename.after:
        raise ToolError(f"it cannot rename {old} here. Name the file and line that define it")
    return rename


def _edits_by_file(session: Session, answer: Json) -> dict[Path, list[Json]]:
    documents = answer.get("documentChanges") or []
    if any("kind" in each for each in documents):
        raise ToolError("it would move or create files")
    listed = [(each["textDocument"]["uri"], each["edits"]) for each in documents]
    edits: dict[Path, list[Json]] = defaultdict(list)
    for uri, changes in listed or (answer.get("changes") or {}).items():
        edits[session.files.resolve(path_of(uri))] += changes
    return edits


def _edited(data: bytes, edits: list[Json], old: str) -> bytes | None:
    """None if edits overlap, or one is not at the old name, as when the server's copy is stale."""
    bom = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    text = data[len(bom) :].decode(errors="surrogateescape")
    starts = [0, *(ending.end() for ending in re.finditer(r"\r\n|\r|\n", text))]

    def offset(position: Json) -> int:
        if position["line"] >= len(starts):
            return len(text)
        # The protocol counts UTF-16 code units, of which a character has one or two.
        index, units = starts[position["line"]], position["character"]
        while units > 0 and index < len(text) and text[index] not in "\r\n":
            index, units = index + 1, units - (2 if text[index] > "\uffff" else 1)
        return index

    # A file that is reached by two names has each of its edits twice.
    spans = dict.fromkeys(
        (offset(each["range"]["start"]), offset(each["range"]["end"]), each["newText"])
        for each in edits
    )
    parts, done = [], 0
    for start, end, new in sorted(spans, key=lambda span: span[:2]):
        if start < done or (start != end and old not in text[start:end]):
            return None
        parts += [text[done:start], new]
        done = end
    return bom + "".join([*parts, text[done:]]).encode(errors="surrogateescape")
