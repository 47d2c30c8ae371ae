"""`/diff`: a list of the files that the session has changed, and then their diffs."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import partial

from pegboard import Choice, ConfigError, Question, Repl, Session
from pegboard_undo._going_back import Past, changes, past
from pegboard_undo._recorder import track
from pegboard_undo._recording.tracker import Tracker

NOTHING = "No file has been changed."
NAMED_PLACES = 3
NEXT, BACK = Choice("n", "next file"), Choice("p", "previous file")
LIST, DONE = Choice("l", "list of files"), Choice("q", "done")
_KINDS = {"add": "new", "update": "changed", "delete": "deleted"}


@dataclass
class File:
    label: str
    kind: str
    diff: str = ""

    @property
    def row(self) -> str:
        _, _, hunks = self.diff.partition("\n@@")
        signs = Counter(line[:1] for line in hunks.split("\n"))
        counts = [f"{sign}{signs[sign]:,}" for sign in "+-" if signs[sign]]
        return f"{_KINDS[self.kind]:7}  {self.label}  {' '.join(counts)}".rstrip()


@dataclass
class Diff:
    files: list[File]
    ignored: Counter[str]
    """How many more have changed in each place that git ignores."""

    @property
    def folded(self) -> list[str]:
        largest = self.ignored.most_common(NAMED_PLACES)
        rows = [f"ignored  {place}" + (f"  {n:,} files" if n > 1 else "") for place, n in largest]
        if others := self.ignored.total() - sum(n for _, n in largest):
            rows.append(f"ignored  {others:,} more, in other places")
        return [*rows, "To see what git ignores, name it: /diff PATH"] if rows else []

    def __str__(self) -> str:
        listing = "\n".join([*(file.row for file in self.files), *self.folded])
        diffs = (file.diff.rstrip("\n") for file in self.files if file.diff)
        return "\n\n".join([listing, *diffs]) or NOTHING


async def find(session: Session, rest: str) -> Diff:
    name = rest.strip().removeprefix("@").strip("\"'")
    place = str(session.files.resolve(name)) if name else None
    found = await track(session, partial(_gather, past(session), place))
    if place and not found.files:
        raise ConfigError(f"This session has changed nothing at {name}.")
    return found


async def browse(session: Session, repl: Repl, rest: str) -> str:
    """What does not fit the terminal is read a file at a time, in pages."""
    found = await find(session, rest)
    files = found.files
    if not files or str(found).count("\n") < repl.app.output.get_size().rows - 4:
        return str(found)
    if len(files) == 1 and not found.folded:
        await session.ask(Question(files[0].row, (DONE,), files[0].diff, "diff"))
        return ""
    if found.folded:
        repl.say("\n".join(found.folded), "dim")
    rows = tuple(Choice(str(number), file.row) for number, file in enumerate(files, 1))
    while answer := await session.ask(Question("See which file? Esc closes.", rows, is_list=True)):
        if not await _read(session, files, int(answer.key) - 1):
            break
    return ""


async def _read(session: Session, files: list[File], index: int) -> bool:
    """Returns whether the user wants the list again."""
    while True:
        choices = (*([NEXT] if files[index + 1 :] else []), *([BACK] if index else []), LIST, DONE)
        text = f"File {index + 1} of {len(files)}"
        answer = await session.ask(Question(text, choices, files[index].diff, "diff"))
        if not answer or answer.key in (LIST.key, DONE.key):
            return answer is not None and answer.key == LIST.key
        index += 1 if answer.key == NEXT.key else -1


def _gather(past: Past, place: str | None, tracker: Tracker) -> Diff:
    """With a `place`, all that is there, ignored or not."""
    workspace, files, ignored = tracker.workspace, dict[str, File](), dict[str, str]()

    def is_shown(path: str) -> bool:
        if place:
            return path == place or path.startswith(os.path.join(place, ""))
        if folder := workspace.ignored_as(path):
            ignored[path] = workspace.label(folder)
        return not folder

    for change in changes(past, tracker, is_shown):
        file = files.setdefault(change.path, File(workspace.label(change.path), change.kind))
        file.diff += change.diff
    folders = set(map(os.path.dirname, ignored))
    counts = Counter(where for path, where in ignored.items() if path not in folders)
    return Diff(list(files.values()), counts)
