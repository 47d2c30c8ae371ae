"""One session's record of changes: which span is open, and which calls are being compared."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pegboard_undo import _git as git
from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._recording.journal import Journal
from pegboard_undo._recording.record import Call
from pegboard_undo._recording.recovery import recover
from pegboard_undo._settings import Settings
from pegboard_undo._store.history import Span, Step
from pegboard_undo._store.store import CannotKeep, Store
from pegboard_undo._workspace import Workspace

if TYPE_CHECKING:
    from pegboard_undo._recording.comparison import Comparison

BULKY_BYTES = 100_000
CUT_SHORT = "A call never finished, so not all of its changes were recorded. See /history FILE."

T = TypeVar("T")


class Tracker:
    """Hold `lock` to use it. Callers are named by their session's id, as sub-agents share it."""

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        settings: Settings,
        warn: Callable[[str], object] = lambda _: None,
        may_lose: Callable[[CannotKeep], bool] = lambda _: False,
    ) -> None:
        self.store, self.workspace, self.settings = store, workspace, settings
        self.home = os.path.expanduser("~")
        self.lock = threading.RLock()
        self.is_closing = False
        self.users_calls: set[str] = set()
        """Callers that run something outside a turn, which is the user's doing."""
        self.journal = Journal(self)
        self._may_lose = may_lose
        self.for_the_model: list[str] = []
        self._warn, self._warned = warn, set[str]()
        self._span: Span | None = None
        self._is_saved = self._in_turn = False
        self._held_turn = ""
        self.calls: dict[str, Call] = {}
        """The calls that are running, by caller."""
        self._compared: dict[object, Call] = {}
        """Those of them that cannot be watched, and the jobs that such calls have left running."""
        self._repositories: dict[git.Repository, git.State] = {}

    @cached_property
    def comparison(self) -> Comparison:
        from pegboard_undo._recording.comparison import Comparison

        return Comparison(self, self.journal)

    @property
    def is_comparing(self) -> bool:
        return bool(self._compared and (self._in_turn or self._compared.keys() & self.calls))

    @property
    def is_idle(self) -> bool:
        return self.journal.is_idle and not (self._compared or self._repositories)

    # Spans

    def begin(self, span: Span) -> None:
        with self.journal.cut():
            self.settle()
            self._span, self._is_saved, self._in_turn = span, False, True
            self.journal.forget_the_turn()
        if "comparison" in vars(self):
            self.comparison.thorough = True
        if self._compared:  # What changed between turns is far more likely the user's work.
            self.comparison.scan([*self._compared.values()], is_theirs=False)

    def end_turn(self) -> None:
        for caller in {*self.calls, *(each.by for each in self.journal.opened.values())}:
            if isinstance(caller, str):
                self.after_call(caller)
        self.settle()
        if self._compared:
            self.remark("What a background job did after the turn. /history FILE has each version.")
        self._in_turn = False
        self.store.keep_to_cap()

    def span_changes(self) -> Span:
        """The span that a change belongs to, which is on disk from now on."""
        if not self._in_turn and self.journal.is_idle and self._is_saved:
            self._find_standing_span()
        if not (self._span and self._is_saved):
            self._save_span()
        assert self._span
        return self._span

    def _save_span(self) -> None:
        id = os.urandom(8).hex()
        span = self._span or Span(id, id, self.store.session, "a background job", time.time())
        self._span = span = replace(span, branch=git.checked_out(self.workspace.cwd))
        if self._held_turn != span.turn:
            indexed = self.comparison.digests() if "comparison" in vars(self) else set()
            self.store.hold_only(indexed)
            self._held_turn = span.turn
        self.store.hold([span.id])
        with self.store.writing() as history:
            history.save_span(span)
        self._is_saved = True

    def _find_standing_span(self) -> None:
        """Between turns, a job's changes join the latest turn that has not been undone."""
        standing = [
            span for span in self.store.history.spans(self.store.session) if not span.undone
        ]
        self._span, self._is_saved = (standing[-1], True) if standing else (None, False)

    def remark(self, text: str) -> None:
        self.store.history.add_remark(self.span_changes(), text)

    def is_blind(self, why: str) -> None:
        self._span = replace(self.span_changes(), blind=why)
        self.mark()

    def mark(self) -> None:
        """While some changes are known only in memory, flag the span, in case we are killed."""
        span = self.span_changes()
        is_behind = self.journal.is_in_bulk or self._compared.keys() & self.calls
        blind = CUT_SHORT if is_behind else span.blind
        self.store.history.run("UPDATE spans SET blind = ? WHERE id = ?", blind, span.id)

    # Calls

    def before_write(self, caller: str, files: Sequence[Path]) -> None:
        self.journal.finish_call(caller)
        for file in files:
            if paths.in_version_control(str(file)):
                self.remark(
                    f"{self.workspace.label(str(file))}: undo leaves version control alone."
                )
                continue
            missing = [folder for folder in reversed(file.parents) if not os.path.lexists(folder)]
            for path in (*missing, file):
                self.journal.before_changing(str(path), caller, in_place=True)

    def compare(self, caller: str) -> None:
        """This caller's call is about to run, and cannot be watched. Raises `CannotKeep`."""
        if not (call := self.calls.get(caller)):
            return
        if caller not in self._compared:
            self.journal.settle()
            self.span_changes()
            if self._compared:
                self.comparison.scan([*self._compared.values()], is_theirs=True)
            self.comparison.scan([call], is_theirs=False)
            self._compared[caller] = call
            for root in self.workspace.roots:
                self.git_may_change(root)
            self.mark()
        self.comparison.before(call, caller)

    def cannot_watch(self) -> None:
        """A program's calls cannot be read. It is being held, so there is still time to compare."""
        self.warn("Undo cannot follow one of the programs, so it compares files instead.")
        for caller in list(self.calls):
            self.compare(caller)

    def get_ready(self, call: Call) -> None:
        """Make the first scan of a turn while the model is thinking."""
        if self._in_turn and not self._compared and self.comparison.thorough:
            self.comparison.scan([call], is_theirs=False)

    def after_call(
        self, caller: str, written: Collection[str] | None = None, job: object = None
    ) -> None:
        """If the call failed, `written` has the only files that it wrote. A `job` of it runs on."""
        was_compared = caller in self._compared
        try:
            self.journal.finish_call(caller, None if was_compared else written)
            self.settle(ending=caller)
        finally:
            self.calls.pop(caller, None)
            if (call := self._compared.pop(caller, None)) and job:
                self._compared[job] = call
        if was_compared:
            self.mark()

    def job_ended(self, job: object) -> None:
        self.settle()
        self._compared.pop(job, None)

    def settle(self, ending: str = "") -> None:
        """Record what has happened so far."""
        self.journal.settle()
        if self.is_comparing:
            self.comparison.scan([*self._compared.values()], is_theirs=True)
        if not self.calls.keys() - {ending}:  # A call's changes to git may land only as it ends.
            self._settle_git()

    def close(self) -> None:
        try:
            with self.journal.cut(reopen=False):
                if self._in_turn:
                    self.end_turn()
                self._settle_git()
        finally:
            if "comparison" in vars(self):
                self.comparison.close()
            self.store.close()

    def up_to_date(self, work: Callable[[Tracker], T]) -> T:
        with self.journal.cut():
            self.settle()
            recover(self, self.journal.rows())
            self.workspace.forget()
            return work(self)

    # Copies

    def keep(self, path: str, optional: bool = False) -> str:
        """Raises `CannotKeep`, unless the copy is optional or the file may be lost."""
        is_built = self.workspace.is_build_output(path)
        try:
            return self.store.keep(path, optional or is_built, bulky=is_built)
        except CannotKeep as loss:
            if not self._may_lose(loss):
                raise
            return states.look(path)

    def is_bulky(self, path: str) -> bool:
        status = states.status_of(path)
        is_large = bool(status and status.st_size > BULKY_BYTES)
        workspace = self.workspace
        return bool(workspace.ignored_as(path)) if is_large else workspace.is_build_output(path)

    def add_version(self, step: Step, author: str) -> None:
        path, before, after, *_ = step
        has_copy = states.digest(before) or states.digest(after)
        is_file = "folder" not in (states.kind(before), states.kind(after))
        if has_copy and is_file and not paths.in_version_control(path):
            self.store.history.add_version(path, after, author, before)

    # Git

    def git_may_change(self, folder: str) -> None:
        repository = git.find(folder)
        if repository and repository not in self._repositories and self.workspace.owns(repository):
            self.span_changes()
            self._repositories[repository] = self._read_git(repository)

    def _read_git(self, repository: git.Repository) -> git.State:
        return git.read(repository, lambda path: self.store.keep(path, optional=True))

    def _settle_git(self) -> None:
        repositories, self._repositories = self._repositories, {}
        for repository, before in repositories.items():
            after = self._read_git(repository)
            if after != before and after.head:
                both = git.without_the_same_branches(before, after)
                span = self.span_changes()
                with self.store.writing() as history:
                    history.add_git_step(span, *map(asdict, both))

    # Telling

    def warn(self, text: str, once: str = "") -> None:
        if (once or text) not in self._warned:
            self._warned.add(once or text)
            self._warn(text)

    def failed(self, error: Exception) -> None:
        text = f"Undo cannot record changes, so they are refused: {error}"
        self.warn(text)
        self.for_the_model.append(f"[{text}]")
