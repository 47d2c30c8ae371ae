"""What a turn did to a repository, whether that can be taken back, and taking it back."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pegboard import replace_file
from pegboard_undo import _git as git
from pegboard_undo import _states as states
from pegboard_undo._store.history import Span
from pegboard_undo._store.store import Store

NOTED = 5
FILES_ONLY = "you chose files only"


@dataclass(frozen=True)
class GitMove:
    """From the state `old`, in which the repository should be now, to `new`."""

    old: git.State
    new: git.State
    story: tuple[str, ...]
    """What the turn did, in sentences that lack their subject."""
    obstacle: str = ""

    @property
    def changes_branch(self) -> bool:
        """Then the files are those of one branch before, and of another after."""
        is_unknown = self.old.reftable != self.new.reftable
        switches = self.old.head != self.new.head and self.old.commit != self.new.commit
        return switches or is_unknown or bool(self.old.under_way or self.new.under_way)


def moves(store: Store, spans: Sequence[Span], forward: bool) -> list[GitMove]:
    by_repository: dict[git.Repository, list[tuple[git.State, git.State]]] = {}
    for step in _steps(store, spans):
        by_repository.setdefault(step[0].repository, []).append(step)
    found = []
    for steps in by_repository.values():
        start, end, is_whole = _joined(steps)
        if forward and _has_stayed_at(end, start, store):
            continue  # The undo was of files only, so git has nothing to redo.
        # Between two steps that do not join up, it was not the agent.
        told = [(start, end)] if is_whole else steps
        if story := tuple(line for step in told for line in _story(*step, store)):
            move = GitMove(start, end, story) if forward else GitMove(end, start, story)
            why = _obstacle(move, store) if is_whole else "it was also changed from outside"
            found.append(replace(move, obstacle=why))
    return found


def outside_switch(store: Store, spans: Sequence[Span], top: str) -> tuple[str, str] | None:
    """The two branches, if somebody else switched between them in the course of these spans."""
    for (_, left), (found, _) in pairwise(_checkouts(store, spans, top)):
        if left.head != found.head and left.commit != found.commit:
            return short(left.head), short(found.head)
    return None


class _Checkout(NamedTuple):
    head: str
    commit: str | None


def _checkouts(
    store: Store, spans: Sequence[Span], top: str
) -> Iterator[tuple[_Checkout, _Checkout]]:
    """What was checked out before and after each of the agent's steps."""
    for span in spans:
        steps = [step for step in _steps(store, [span]) if step[0].top == top]
        for before, after in steps:
            yield _Checkout(before.head, before.commit), _Checkout(after.head, after.commit)
        if not steps and (words := span.branch.split()):
            unchanged = _Checkout(words[0], words[-1])
            yield unchanged, unchanged


def _steps(store: Store, spans: Sequence[Span]) -> list[tuple[git.State, git.State]]:
    return [(git.State(**old), git.State(**new)) for old, new in store.history.git_steps(spans)]


def _has_stayed_at(end: git.State, start: git.State, store: Store) -> bool:
    now = git.read(end.repository, lambda path: store.keep(path, optional=True))
    return (now.head, now.commit) == (end.head, end.commit) != (start.head, start.commit)


def _joined(steps: list[tuple[git.State, git.State]]) -> tuple[git.State, git.State, bool]:
    """The first state and the last, and whether each step began where the one before had ended."""
    first: dict[str, str | None] = {}
    last: dict[str, str | None] = {}
    is_whole, head = True, steps[0][0].head
    for before, after in steps:
        is_whole &= before.head == head
        head = after.head
        for name in before.branches.keys() | after.branches.keys():
            first.setdefault(name, was := before.branches.get(name))
            is_whole &= last.get(name, was) == was
            last[name] = after.branches.get(name)
    start = replace(steps[0][0], branches={name: at for name, at in first.items() if at})
    end = replace(steps[-1][1], branches={name: at for name, at in last.items() if at})
    return start, end, is_whole


def _story(start: git.State, end: git.State, store: Store) -> Iterator[str]:
    if start.reftable != end.reftable:
        yield "changed its branches, which are in the reftable format"
    for name in sorted(start.branches.keys() | end.branches.keys()):
        if (was := start.branches.get(name)) != (now := end.branches.get(name)):
            yield from _story_of_a_branch(end.repository, name, was, now)
    if start.head != end.head:
        yield f"switched from {short(start.head)} to {short(end.head)}"
    for verb, stashes, others in (("made", end, start), ("dropped", start, end)):
        for line in _other_stashes(stashes.stashes, others.stashes):
            yield f'{verb} the stash "{line.partition(chr(9))[2]}"'
    if end.under_way != start.under_way:
        yield f"began {end.under_way}" if end.under_way else f"ended {start.under_way}"
    if start.commit == end.commit and not _same_index(start, end, store):
        yield "changed what is staged"
    if start.extras != end.extras:
        yield "changed its settings or tags"


def _story_of_a_branch(
    repository: git.Repository, name: str, was: str | None, now: str | None
) -> Iterator[str]:
    if not now:
        yield f"deleted the branch {short(name)}"
        return
    notes = git.logged_between(repository, name, was, now)
    if not was:
        yield f"made the branch {short(name)}"
        notes = [note for note in notes if not note.startswith("branch: ")]
    commits = [f'"{note.partition(": ")[2]}"' for note in notes if note.startswith("commit")]
    if commits and len(commits) == len(notes):
        count = f"{len(commits)} commits" if commits[1:] else "1 commit"
        yield f"made {count} on {short(name)}: {', '.join(commits[-NOTED:])}"
    elif was or notes:
        how = f" ({'; '.join(notes[-NOTED:])})" if notes else ""
        yield f"moved {short(name)} to {short(now)}{how}"


def short(name: str) -> str:
    return name.removeprefix(git.BRANCHES) if name.startswith("refs/") else name[:7]


def _other_stashes(lines: list[str], known: list[str]) -> list[str]:
    commits = {line.split(" ")[1] for line in known if " " in line}
    return [line for line in lines if " " in line and line.split(" ")[1] not in commits]


def tracked(move: GitMove, store: Store) -> set[str]:
    """The paths in either index."""
    found = (git.staged(store.read(s.index) or b"", s.commit) for s in (move.old, move.new))
    names = (os.fsdecode(name) for entries in found for name, _ in entries or ())
    return {os.path.normpath(os.path.join(move.old.top, name)) for name in names}


def _same_index(one: git.State, other: git.State, store: Store) -> bool:
    def staged(state: git.State) -> object:
        data = store.read(state.index) if state.index else b""
        entries = None if data is None else git.staged(data, state.commit)
        return state.index if entries is None else entries

    return one.index == other.index or staged(one) == staged(other)


def _obstacle(move: GitMove, store: Store) -> str:
    old, new = move.old, move.new
    now = git.read(old.repository, lambda path: store.keep(path, optional=True))
    if old.reftable != new.reftable:
        return "undo cannot read that format"
    if what := now.under_way or old.under_way or new.under_way:
        return f"{what} is under way" if now.under_way else f"{what} was under way"
    if (now.head, now.commit) != (old.head, old.commit):
        return "HEAD has moved since"
    for name, commit in new.branches.items():
        if now.branches.get(name) not in (commit, old.branches.get(name)):
            return f"{short(name)} has moved since"
    if not new.commit and old.commit:
        return "there is no earlier commit to go back to"
    if not _same_index(now, old, store):
        return "other changes have been staged since"
    if new.index and store.read(new.index) is None:
        return "there is no copy of its index"
    return ""


def outcome(move: GitMove) -> str:
    """What becomes of the repository."""
    old, new = move.old, move.new
    parts = []
    if new.commit and (old.head, old.commit) != (new.head, new.commit):
        branch = f"{short(new.head)} at " if new.head != new.commit else ""
        parts.append(f"HEAD and the index go to {branch}{short(new.commit)}.")
    elif old.index != new.index:
        parts.append("The index is put back.")
    for name, was in old.branches.items():
        if new.branches.get(name) not in (None, was):
            parts.append(f"{short(was)} stays in {short(name)}'s reflog.")
            if remotes := [
                n for n, at in git.refs(old.repository, "refs/remotes/").items() if at == was
            ]:
                parts.append(f"It is also on {remotes[-1].removeprefix('refs/remotes/')}.")
    if back := [short(name) for name in new.branches.keys() - old.branches.keys()]:
        parts.append(f"{', '.join(sorted(back))} will be there again.")
    if _other_stashes(new.stashes, old.stashes):
        parts.append("Dropped stashes come back.")
    is_more = old.branches.keys() - new.branches.keys() or _other_stashes(old.stashes, new.stashes)
    if is_more or old.extras != new.extras:
        parts.append("New branches and stashes, settings and tags stay as they are.")
    return " ".join(parts)


@contextmanager
def prepared(move: GitMove, store: Store) -> Iterator[Callable[[], None]]:
    """Take git's own locks, and yield the function that makes the move.

    Raises `OSError`. If anything fails inside this, the files that were written are put back.
    """
    old, new = move.old, move.new
    now = git.read(old.repository, states.look)
    files = {os.path.join(new.folder, "index"): store.read(new.index)}
    logs = []
    for name, commit in new.branches.items():
        if commit != now.branches.get(name):
            files[os.path.join(new.common, name)] = f"{commit}\n".encode()
            logs.append((os.path.join(new.common, "logs", name), now.branches.get(name), commit))
    pointer = f"ref: {new.head}" if new.head.startswith("refs/") else new.head
    files[os.path.join(new.folder, "HEAD")] = os.fsencode(f"{pointer}\n")
    if new.commit and (new.head, new.commit) != (now.head, now.commit):
        logs.append((os.path.join(new.folder, "logs", "HEAD"), now.commit, new.commit))
    if dropped := _other_stashes(_other_stashes(new.stashes, old.stashes), now.stashes):
        lines = [*now.stashes, *dropped]
        files[os.path.join(new.common, "logs", git.STASH)] = os.fsencode("\n".join(lines) + "\n")
        files[os.path.join(new.common, git.STASH)] = f"{lines[-1].split(' ')[1]}\n".encode()

    originals: dict[str, bytes | None] = {}

    def write(path: str, data: bytes | None) -> None:
        if data != (original := _bytes_of(path)):
            originals[path] = original
            _put(path, data)

    def make() -> None:
        for log, was, commit in logs:
            who = f"Pegboard <undo@localhost> {int(time.time())} +0000"
            line = f"{was or '0' * len(commit)} {commit} {who}\tpegboard: undo or redo\n"
            write(log, (_bytes_of(log) or b"") + line.encode())
        for path, data in files.items():
            write(path, data)

    with ExitStack() as stack:
        for path in files:
            stack.enter_context(_locked(path))
        if why := _obstacle(move, store):
            raise OSError(0, why, new.folder)
        try:
            yield make
        except OSError:
            for path, original in originals.items():
                with suppress(OSError):
                    _put(path, original)
            raise


def _bytes_of(path: str) -> bytes | None:
    return Path(path).read_bytes() if states.kind(states.look(path)) == "file" else None


def _put(path: str, data: bytes | None) -> None:
    if data is not None:
        replace_file(Path(path), data)
    else:
        with states.pinned(path) as (folder, name):
            os.unlink(name, dir_fd=folder)


@contextmanager
def _locked(path: str) -> Iterator[None]:
    if not os.path.isdir(os.path.dirname(path)):  # Then git is not about to write there either.
        yield
        return
    with states.pinned(f"{path}.lock") as (folder, name):
        try:
            os.close(os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666, dir_fd=folder))
        except FileExistsError:
            raise OSError(0, "git has it locked", path) from None
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)
