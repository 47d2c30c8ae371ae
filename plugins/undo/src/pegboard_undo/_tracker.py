"""Telling the agent's changes from everybody else's, by looking before and after each call."""

import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from pegboard_undo import _states as states
from pegboard_undo._fence import Fence
from pegboard_undo._records import Records, Span, Step
from pegboard_undo._settings import Settings
from pegboard_undo._tree import VERSION_CONTROL, TooLarge, Tree

NAMED = 8
CUT_SHORT = "A call never finished, so its changes were not recorded. See /history FILE."
TOO_LARGE = "What commands did: the workspace has more than max_files files."


class Tracker:
    """Callers are named by their session's id, as sub-agents share their parent's tracker."""

    def __init__(
        self, records: Records, cwd: str, roots: Sequence[str], fence: Fence, settings: Settings
    ) -> None:
        self.records = records
        self.hurry = threading.Event()
        """Set when the session closes: a scan that nobody waits for is then given up."""
        self.fence = fence
        self._cwd, self._roots, self._settings = cwd, roots, settings
        self._trees: list[Tree] | None = None
        self._too_large = False
        self._thorough = True
        self._span: Span | None = None
        self._saved = False
        self._commands: set[str] = set()
        self._writes: dict[str, dict[str, str]] = {}

    def watch(self, roots: Sequence[str]) -> None:
        """Follow these folders from now on."""
        if self._trees is not None:
            for tree in [tree for tree in self._trees if tree.root not in roots]:
                tree.close()
                self._trees.remove(tree)
            new = (root for root in roots if root not in self._roots)
            self._trees += [Tree(root, self.records, self._settings) for root in new]
        self._roots = roots

    def look(self, path: str) -> str:
        return states.look(path, self.records.keep, int(self._settings.max_file_mb * 1e6))

    def begin(self, span: Span | None) -> None:
        """End the span that is open, if any, and begin another, or none."""
        for caller in {*self._commands, *self._writes}:
            self.after(caller)
        if self._saved and not span:
            self.records.commit()
            self.records.clean(self._settings.max_total_mb * 1e6, self._roots)
        # Once a turn, every folder is read, for what raises no event: a write by another computer.
        self._span, self._saved, self._thorough = span, False, True

    def get_ready(self) -> None:
        if self._span and self._thorough and not (self._commands or self._writes):
            self.scan(self.hurry)

    def before_command(self, caller: str) -> None:
        self._finish_writes(caller)
        self.scan()
        self._commands.add(caller)
        self._mark()

    def before_write(self, caller: str, paths: Sequence[Path]) -> None:
        self._finish_writes(caller)
        if any(os.path.isfile(path) and path.stat().st_nlink > 1 for path in paths):
            self.before_command(caller)  # Its other names change too, and only a scan finds them.
        watched = self._writes[caller] = {}
        for path in paths:
            if any(part in VERSION_CONTROL for part in path.parts):
                self.remark(f"{self.label(str(path))}: undo never touches version control.")
                continue
            missing = [folder for folder in reversed(path.parents) if not os.path.lexists(folder)]
            for each in [*missing, path]:
                watched[str(each)] = self.look(str(each))
            now = watched[str(path)]
            self._written(Step(str(path), self._indexed(str(path), now), now), ours=False)
        self._mark()

    def after(self, caller: str, written: Collection[str] | None = None) -> None:
        """A call has ended. If it failed, `written` has the only files that it did write."""
        self._finish_writes(caller, written)
        if caller in self._commands:
            try:
                self.scan()
            finally:
                self._commands.discard(caller)
            paths = sorted(path for tree in self._trees or () for path in tree.unwatched)
            if names := [self.label(path) for path in paths if self.fence.is_the_users(path)]:
                more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
                self.remark(f"Whatever commands did in {', '.join(names[:NAMED])}{more}.")
            if self._too_large and self._span:
                self._span = replace(self._span, blind=TOO_LARGE)
        self._mark()

    def scan(self, stop: threading.Event | None = None) -> None:
        if self._trees is None:
            self._trees = [Tree(r, self.records, self._settings) for r in self._roots]
        for tree in list(self._trees):
            try:
                steps = tree.scan(self.fence, self._thorough, stop or threading.Event())
            except TooLarge:
                self._trees.remove(tree)
                self._too_large = True
                continue
            for step in steps:
                self._found(step)
        self._thorough = False

    def remark(self, text: str) -> None:
        if self._span:
            self.records.add_remark(self._span, text)

    def label(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._cwd, ""))

    def close(self) -> None:
        for tree in self._trees or ():
            tree.close()
        self.records.close()

    def _finish_writes(self, caller: str, written: Collection[str] | None = None) -> None:
        for path, before in self._writes.pop(caller, {}).items():
            self._written(Step(path, before, self.look(path)), written is None or path in written)

    def _indexed(self, path: str, otherwise: str) -> str:
        folder, name = os.path.split(path)
        for tree in self._trees or ():
            if folder in tree.listings:
                return tree.listings[folder].get(name, ["", states.NOTHING])[1]
        return otherwise

    def _written(self, step: Step, ours: bool) -> None:
        for tree in self._trees or ():
            tree.note(step.path, step.after)
        self._found(step, ours)

    def _found(self, step: Step, ours: bool = False) -> None:
        path, before, after = step
        if self.fence.is_scaffolding(path, before, after):
            return
        ours = bool(self._span and before != after and (ours or self._commands))
        is_file = "folder" not in (states.kind(before), states.kind(after))
        author = "agent" if ours else "outside"
        is_news = is_file and self.records.add_version(path, after, author, before)
        if self._span and ours:
            self.records.add_step(self._span, step)
        elif is_news and self._saved and before != after:
            self.remark(f"{self.label(path)}: it changed while no call was running.")

    def _mark(self) -> None:
        """Say on disk whether a call is running, so that a crash does not pass for no change."""
        if span := self._span:
            running = bool(self._commands or self._writes)
            self.records.save_span(replace(span, blind=CUT_SHORT) if running else span)
            self._saved = True
