"""Turning a server's answer to a rename into the new bytes of each file."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pegboard import Json, Session, ToolError
from pegboard_lsp._documents import path_of, text_of
from pegboard_lsp._server import Server
from pegboard_lsp._symbols import Place, defining_files, occurrences, references, units

MAX_FILES = 1000
MAX_NAMED = 20

Edits = dict[Path, list[Json]]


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


async def edits_for(
    session: Session, server: Server, place: Place, old: str, new: str, holders: list[Path]
) -> Edits:
    """The server's edits, and one for each reference that it reports and yet leaves out.

    ty leaves out `import x as x`. `holders` are the project's files that have the old name.
    """
    answer = await server.request("textDocument/rename", place.asked | {"newName": new})
    edits = _edits_by_file(session, answer or {})
    # An edit such as `new as old` keeps the old name alive for its other users, on purpose.
    if not edits or any(each["newText"] != new for file in edits.values() for each in file):
        return edits

    async def uses(of: Place) -> set[Place]:
        found = await references(server, of)
        return {each._replace(path=session.files.resolve(each.path)) for each in found}

    @cache
    def named_in(path: Path) -> set[Place]:
        with suppress(ToolError):
            return set(occurrences(path, text_of(session, path) or "", old, None))
        return set()

    ours = set(map(session.files.resolve, holders))
    homes = set(map(session.files.resolve, await defining_files(server, place)))
    if not homes or not homes <= ours:
        return edits  # An import from a library must go on naming what the library has.
    done = {Place.at(path, e["range"]["start"]) for path, file in edits.items() for e in file}
    waiting = [place]
    while waiting:
        missed = await uses(waiting.pop()) - done
        done |= missed
        # Under another name, a reference is an alias, which stays as it is.
        for each in sorted(e for e in missed if e.path in ours and e in named_in(e.path)):
            start = each.asked["position"]
            end = start | {"character": each.column + units(old)}
            edits[each.path].append({"range": {"start": start, "end": end}, "newText": new})
            waiting.append(each)  # A name that is passed on has users of its own.
    return edits


def planned(session: Session, edits: Edits, old: str) -> Rename:
    """Raises `ToolError` unless all of the edits can be applied."""
    rename = Rename()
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


def _edits_by_file(session: Session, answer: Json) -> Edits:
    documents = answer.get("documentChanges") or []
    if any("kind" in each for each in documents):
        raise ToolError("it would move or create files")
    listed = [(each["textDocument"]["uri"], each["edits"]) for each in documents]
    edits: Edits = defaultdict(list)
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
