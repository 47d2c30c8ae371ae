"""Finding a command's changes by comparing before and after it, where it cannot be watched.

Whatever else changed in that time looks the same. So what the command cannot have done is ruled
out, and the rest is marked as uncertain.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from pegboard import SandboxPolicy
from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._recording.differences import steps_for
from pegboard_undo._recording.index import Index, TooLarge
from pegboard_undo._recording.journal import Journal
from pegboard_undo._recording.named import destroyed_by
from pegboard_undo._recording.record import Call, Record
from pegboard_undo._store.history import Step

NAMED = 5


class Comparison:
    def __init__(self, tracker: Record, journal: Journal) -> None:
        self._tracker, self._journal = tracker, journal
        self._indexes: dict[str, Index] = {}
        self._given_up: dict[str, str] = {}
        """The roots that are not indexed, each with the reason."""
        self.thorough = True
        """Once a turn every folder is read, for what raises no event: another computer's writes."""
        self._can_write = cache(_can_write)
        self._destroyed_by = cache(partial(destroyed_by, cwd=tracker.workspace.cwd))

    def digests(self) -> set[str]:
        return {digest for index in self._indexes.values() for digest in index.digests()}

    def before(self, call: Call, caller: str) -> None:
        """Keep what the command's own words show that it will destroy. Raises `CannotKeep`."""
        tracker, workspace = self._tracker, self._tracker.workspace
        self._destroyed_by.cache_clear()
        for named in self._destroyed_by(call.line):
            for path in [named, *paths.below(named)] if os.path.isdir(named) else [named]:
                if workspace.covers(os.path.dirname(path)) and self._can_write(call.bounds, path):
                    if not any(index.has(path) for index in self._indexes.values()):
                        self._journal.before_changing(path, caller, certain=False)
                    elif any(path in index.uncopied for index in self._indexes.values()):
                        tracker.keep(path)
        tracker.store.flush()
        self._tell_of_gaps(call)

    def scan(self, calls: list[Call], is_theirs: bool) -> None:
        """What has changed since the last scan is these calls' doing, or else somebody else's."""
        workspace = self._tracker.workspace

        def is_writable(path: str) -> bool:
            return any(self._can_write(call.bounds, path) for call in calls)

        self._follow_roots(is_writable)
        for root, index in list(self._indexes.items()):
            try:
                steps = steps_for(index.scan(workspace, self.thorough, is_writable))
            except BaseException as error:
                self._indexes.pop(root).close()  # It is only partly up to date.
                if not isinstance(error, TooLarge):
                    raise
                self._given_up[root] = "it has more than max_files files"
                continue
            possible = partial(self._is_possible, calls, is_writable)
            self._record(steps, possible if is_theirs else lambda _: False)
        self.thorough = False

    def close(self) -> None:
        for index in self._indexes.values():
            index.close()

    def _is_abandoned(self) -> bool:
        """The session is closing, and the scan was only in case a command should come."""
        return self._tracker.is_closing and not self._tracker.is_comparing

    def _follow_roots(self, is_writable: Callable[[str], bool]) -> None:
        tracker, roots = self._tracker, self._tracker.workspace.roots
        for root in self._indexes.keys() - roots:
            self._indexes.pop(root).close()
        for root in filter(is_writable, roots - self._indexes.keys() - self._given_up.keys()):
            if paths.is_within(os.path.realpath(tracker.home), root):
                self._given_up[root] = "it holds your home folder"
            else:
                self._indexes[root] = Index(
                    root, tracker.store, tracker.settings, self._is_abandoned
                )

    def _is_possible(
        self, calls: list[Call], is_writable: Callable[[str], bool], step: Step
    ) -> bool:
        if step.moved_to:  # Both of its halves are needed, and in between it is nowhere.
            return True
        policy = self._tracker.workspace.policy
        is_empty = {states.kind(step.before), states.kind(step.after)} == {"", "folder"}
        if is_empty and policy and Path(step.path) in policy.read_only:
            return False  # A sandbox makes a folder there, to mount on.
        if paths.in_version_control(step.path):  # It counts only as part of a plain deletion.
            top = paths.version_control_of(step.path)
            named = (path for call in calls for path in self._destroyed_by(call.line))
            is_harmed = not os.path.isdir(top) or any(paths.is_within(path, top) for path in named)
            if not (step.before and is_harmed):
                return False
        return is_writable(step.path)

    def _record(self, steps: list[Step], is_ours: Callable[[Step], bool]) -> None:
        tracker = self._tracker
        steps = [s for s in steps if not (s.moved_to and paths.in_version_control(_real_end(s)))]
        ours = [step._replace(bulky=self._is_bulky(step)) for step in steps if is_ours(step)]
        span = tracker.span_changes() if ours else None
        changed = {step.path for step in ours}
        with tracker.store.writing() as history:
            if span:
                history.add_steps(span, ours)
            for step in ours:
                if not (step.moved_to or step.bulky):
                    tracker.add_version(step, "agent")
            for step in steps:
                if step.before and step.path not in changed:
                    tracker.add_version(step, "outside")

    def _is_bulky(self, step: Step) -> bool:
        return bool(
            states.digest(step.before) or states.digest(step.after)
        ) and self._tracker.is_bulky(step.path)

    def _tell_of_gaps(self, call: Call) -> None:
        tracker, workspace = self._tracker, self._tracker.workspace
        for root, why in self._given_up.items():
            gap = f"{root} is not compared, as {why}"
            tracker.is_blind(f"What commands did beyond the files that they named: {gap}.")
            tracker.warn(f"Undo covers only the files that this command names: {gap}.")
        uncopied = sorted(
            workspace.label(path)
            for index in self._indexes.values()
            for path in index.uncopied
            if self._can_write(call.bounds, path)
            and not (paths.in_version_control(path) or workspace.is_build_output(path))
        )
        if uncopied:
            more = f" and {len(uncopied) - NAMED:,} more" if len(uncopied) > NAMED else ""
            tracker.warn(
                f"Undo has no room for a copy of {', '.join(uncopied[:NAMED])}{more}. If a command "
                "destroys such a file without naming it, it cannot be brought back.",
                once="no room",
            )


def _can_write(bounds: SandboxPolicy | None, path: str) -> bool:
    return bounds is None or bounds.can_write(Path(path))


def _real_end(move: Step) -> str:
    return move.moved_to or "" if "\0" in move.path else move.path
