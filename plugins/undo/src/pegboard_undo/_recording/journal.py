"""Recording changes that are known of beforehand: a tool's writes, and a watched command's calls.

A path is *opened* just before it changes, which keeps what is there. It is *settled* once the
change is over, which notes what is there then. Many calls on one path so make one step.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._recording.hard_links import HardLinks
from pegboard_undo._recording.record import Record
from pegboard_undo._states import NOTHING
from pegboard_undo._store.history import Step
from pegboard_undo._workspace import has_mark_of_a_cache

MAX_NEW_FILES_READ = 200
"""When more files are made at once, as from an archive, the rest are recorded without a copy."""
SMALL = 1 << 20
"""What the agent leaves in a larger file is copied only when it is about to be destroyed."""
MAX_OPEN_AT_A_MOVE = 2000
STARTING_SECONDS = 0.5
"""A call that has been let go may take this long to happen."""


Risk = Literal["mode", "append", "loss"]
"""What a change can do to a file's content: nothing, add to it, or destroy it."""


@dataclass(slots=True)
class Opened:
    before: str
    by: int | str
    """A thread of a command, or the session whose call is writing it."""
    time: float
    seen: str = NOTHING
    """`before` with a stamp in place of the digest, to tell cheaply whether it has changed."""
    may_go: bool = True
    """Its content has been kept, or is the turn's own, or the user has agreed to lose it."""
    row: int | None = None
    """Its step, if that is on disk already."""
    certain: bool = True
    bulky: bool = False


class Move(NamedTuple):
    source: str
    target: str
    inode: int
    row: int


class Journal:
    def __init__(self, tracker: Record) -> None:
        self._tracker, self._store = tracker, tracker.store
        self.opened: dict[str, Opened] = {}
        self.is_in_bulk = False
        """So much is being made that new files are noted only in memory, until they are settled."""
        self._moves: dict[int, Move] = {}
        """By thread. A held call is let go without our learning whether it then succeeds."""
        self._left: dict[str, str] = {}
        """What this turn has left at each path. To change that again takes no copy."""
        self._new_caches: set[str] = set()
        """What this turn has made, and is not on record because it proved to be a cache."""
        self._hard_links = HardLinks()

    @property
    def is_idle(self) -> bool:
        return not (self.opened or self._moves)

    def rows(self) -> set[int | None]:
        """The database rows of the steps that are under way."""
        return {each.row for each in self.opened.values()} | {m.row for m in self._moves.values()}

    # Before a change

    def before_making(self, path: str, by: int, links: bool = False) -> None:
        """Nothing is there now."""
        if links:
            self._hard_links.forget()
        if path not in self.opened:
            self._add(self._tracker.workspace.spelt(path), Opened(NOTHING, by, time.time()))

    def before_changing(
        self,
        path: str,
        by: int | str,
        risk: Risk = "loss",
        in_place: bool = False,
        certain: bool = True,
    ) -> None:
        """Raises `CannotKeep` if there would be a loss."""
        names = [self._tracker.workspace.spelt(path)]
        status = states.status_of(path)
        if in_place and status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            names += self._hard_links.names_of(status, self._tracker.workspace)
        for name in names:
            opened = self.opened.get(name)
            if opened and risk != "mode" and not opened.may_go:
                self._close({name: self._state_after(name)})
            elif opened:
                opened.by, opened.time = by, time.time()
                continue
            self._open(name, by, risk, certain)

    def before_moving(self, source: str, target: str, thread: int) -> None:
        workspace = self._tracker.workspace
        source, replaced = workspace.spelt(source), workspace.spelt(target)
        if not (status := states.status_of(source)):
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if replaced == source:  # Only the case of the name changes.
            target = os.path.join(os.path.dirname(source), os.path.basename(target))
        elif os.path.lexists(replaced) and os.lstat(replaced).st_ino == status.st_ino:
            return  # Two names of one file: nothing happens.
        else:
            self.before_changing(target := replaced, thread)
        is_new = source in self.opened and self.opened[source].before == NOTHING
        if is_new and not is_folder:
            self.before_changing(target, thread)  # As `sed -i` does: this is no move, but a write.
            return
        if (is_new or source in self._new_caches) and has_mark_of_a_cache(source):
            workspace.forget_caches()  # Cargo makes `target` under a temporary name.
            return
        if is_folder and len(self.opened) > MAX_OPEN_AT_A_MOVE:
            self.settle()
        span = self._tracker.span_changes()
        with self._store.writing() as history:
            row = history.add_steps(span, [Step(source, NOTHING, f"open {time.time()}", target)])
        self._moves[thread] = Move(source, target, status.st_ino, row)

    def _open(self, path: str, by: int | str, risk: Risk, certain: bool) -> None:
        self._tracker.span_changes()
        seen = states.look(path)
        opened = Opened(seen, by, time.time(), seen, certain=certain)
        if states.content(seen) and self._left.get(path) != seen:
            opened.bulky = self._tracker.is_bulky(path)
            if risk != "mode":
                opened.before = self._tracker.keep(path, optional=risk == "append")
            opened.may_go = risk == "loss" or not states.is_unread(opened.before)
        self._add(path, opened)

    def _add(self, path: str, opened: Opened) -> None:
        if not self.is_in_bulk and len(self.opened) >= MAX_NEW_FILES_READ:
            self.is_in_bulk = True
            self._tracker.mark()
        if opened.before or not self.is_in_bulk:
            under_way = f"open {opened.time}"
            step = Step(path, opened.before, under_way, None, opened.certain, opened.bulky)
            span = self._tracker.span_changes()
            with self._store.writing() as history:
                opened.row = history.add_steps(span, [step])
        self.opened[path] = opened

    # After a change

    def confirm_moves(self, returned: int | None = None) -> None:
        """Record the renames that have happened, and drop those that failed.

        `returned` is a thread that has made its next call, so its rename is no longer pending.
        """
        for thread, move in list(self._moves.items()) if self._moves else ():
            there = states.status_of(move.target)
            if there and (there.st_ino == move.inode or not os.path.lexists(move.source)):
                del self._moves[thread]
                self._follow(move, stat.S_ISDIR(there.st_mode))
            elif thread == returned or not _is_alive(thread):
                del self._moves[thread]
                self._store.history.remove_step(move.row)

    def _follow(self, move: Move, is_folder: bool) -> None:
        def within(top: str) -> list[str]:
            candidates = self.opened if is_folder else self.opened.keys() & {top}
            return [path for path in candidates if paths.is_within(path, top)]

        self._store.history.close_step(move.row, NOTHING)
        self._hard_links.forget()
        self._tracker.workspace.forget_caches()
        self._close(dict.fromkeys(within(move.target), NOTHING))
        with self._store.writing() as history:
            for path in within(move.source):
                if (opened := self.opened.pop(path)).row:
                    history.remove_step(opened.row)  # It is to come after the move.
                self._add(move.target + path[len(move.source) :], opened)

    def settle(self) -> bool:
        """Record the commands' changes that are over. Returns whether any are not."""
        return bool(self._settle(all_of_them=False) or self._moves)

    @contextmanager
    def cut(self, reopen: bool = True) -> Iterator[None]:
        """Record all that commands have done so far. Files that a job has open are opened anew."""
        going_on = self._settle(all_of_them=True)
        try:
            yield
        finally:
            for path, thread in going_on.items() if reopen else ():
                self.before_changing(path, thread, "append")

    def forget_the_turn(self) -> None:
        self._left.clear()
        self._new_caches.clear()

    def _settle(self, all_of_them: bool) -> dict[str, int]:
        self.confirm_moves()
        self._hard_links.forget()
        threads = {path: each.by for path, each in self.opened.items() if isinstance(each.by, int)}
        new = [path for path in threads if not self.opened[path].before]
        self._note_unread([path for path in new[:-MAX_NEW_FILES_READ] if not self.opened[path].row])
        going_on, after = {}, {}
        for path in [path for path in threads if path in self.opened]:
            if self._is_going_on(path, threads[path]):
                going_on[path] = threads[path]
            if all_of_them or path not in going_on:
                after[path] = self._state_after(path)
        self._close(after)
        if self.is_in_bulk and all(each.row for each in self.opened.values()):
            self.is_in_bulk = False
            self._tracker.mark()
        return going_on

    def _note_unread(self, new: list[str]) -> None:
        found = [Step(path, NOTHING, state) for path in new if (state := _unread(path))]
        if made := [step for step in found if not self._is_part_of_a_cache(step)]:
            self._store.history.add_steps(self._tracker.span_changes(), made)
        self._left.update((step.path, step.after) for step in made)
        for path in new:
            del self.opened[path]

    def finish_call(self, caller: str, written: Collection[str] | None = None) -> None:
        """If the call failed, `written` has the only files that it did write."""
        after = {}
        for path, opened in self.opened.items():
            if opened.by == caller:
                is_ours = written is None or path in written or os.path.isdir(path)
                after[path] = self._state_after(path) if is_ours else opened.before
        self._close(after)

    def _is_going_on(self, path: str, thread: int) -> bool:
        opened = self.opened[path]
        is_starting = time.time() - opened.time < STARTING_SECONDS and _is_alive(thread)
        is_pending = is_starting and states.look(path) == opened.seen
        return is_pending or states.is_open_for_writing(path)

    def _state_after(self, path: str) -> str:
        status, opened = states.status_of(path), self.opened[path]
        if (
            not status
            or status.st_size > SMALL
            or not opened.may_go
            or self._tracker.is_bulky(path)
        ):
            state = states.look(path)
            return opened.before if state == opened.seen else state
        return self._store.keep(path, optional=True)

    def _close(self, states_after: dict[str, str]) -> None:
        if not states_after:
            return
        span, made = self._tracker.span_changes(), []
        for path, after in list(states_after.items()):
            # On a disk that ignores case, what was found may be listed under another name now.
            if after and (listed := self._tracker.workspace.spelt(path)) != path:
                self.opened.setdefault(listed, Opened(NOTHING, self.opened[path].by, 0))
                states_after |= {path: NOTHING, listed: after}
        with self._store.writing() as history:
            for path, after in states_after.items():
                opened = self.opened[path]
                step = Step(path, history.with_digest(opened.before), after, None, opened.certain)
                is_cache = isinstance(opened.by, int) and self._is_part_of_a_cache(step)
                if is_cache:
                    self._new_caches.add(path)
                if is_cache or after in (opened.before, step.before):
                    if opened.row:
                        history.remove_step(opened.row)
                    continue
                if opened.row:
                    history.close_step(opened.row, after)
                else:
                    made.append(step)
                if opened.may_go:
                    self._left[path] = after
                if not opened.bulky:
                    self._tracker.add_version(step, "agent")
            history.add_steps(span, made)
        for path in states_after:
            del self.opened[path]

    def _is_part_of_a_cache(self, step: Step) -> bool:
        """A program may put its mark on a new cache only after it has begun to fill it."""
        if step.before:
            return False
        folder = step.path if step.after.startswith("folder") else step.path.rpartition(os.sep)[0]
        return self._tracker.workspace.is_cache(folder)


def _unread(path: str) -> str:
    status = states.status_of(path)
    if status and stat.S_ISLNK(status.st_mode):
        return states.look(path)
    return states.unread(status) if status else NOTHING


def _is_alive(thread: int) -> bool:
    return os.path.exists(f"/proc/{thread}/cwd")
