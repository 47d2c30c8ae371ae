"""Deciding, for a whole reversal at once, what can be done without costing the user anything.

A path is touched only if it is in the expected state. What is removed or overwritten must have room
for a copy, and nothing is removed unless all that was destroyed comes back.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._reversing.net import AS_IT_IS, Difference
from pegboard_undo._store.history import Span
from pegboard_undo._store.store import FOR_OPTIONAL, Store
from pegboard_undo._workspace import Workspace

if TYPE_CHECKING:
    from pegboard_undo._reversing.git_plan import GitMove

CHANGED = "it has changed since"
IN_THE_WAY = "something else is in its place"
LOST = "its copy is lost, or was cleaned away to stay under max_total_mb"
NO_ROOM = "there is no room to keep a copy of it for redo"
HISTORY_IN_GIT = frozenset(("objects", "refs", "logs", "packed-refs", "lfs"))


@dataclass
class Plan:
    spans: Sequence[Span] = ()
    forward: bool = False
    actions: list[Difference] = field(default_factory=list)
    left: dict[Difference, str] = field(default_factory=dict)
    """What cannot be done, with the reason."""
    excepted: list[Difference] = field(default_factory=list)
    """What the user wants left as it is."""
    git: list[GitMove] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Whatever else makes it partial."""
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    is_inherited: bool = False
    """It reaches back to before a fork."""

    @property
    def can_leave_git(self) -> bool:
        """Not with a change of branch: the files would end up on the wrong one."""
        return any(not (move.obstacle or move.changes_branch) for move in self.git)

    @property
    def is_partial(self) -> bool:
        return bool(self.left or self.gaps or self.failed)

    @property
    def is_empty(self) -> bool:
        return not self.actions and all(move.obstacle for move in self.git)


def decide(plan: Plan, wanted: Iterable[Difference], store: Store, workspace: Workspace) -> None:
    """Make `plan.actions` those of the wanted that can be done, and add the rest to `plan.left`."""
    plan.actions = []
    for each in sorted(wanted, key=lambda each: each.path.split(os.sep)):
        if not (_is_done(each, workspace) or _is_part_of_a_repository(each)):
            if why := _problem(each, store, workspace):
                plan.left[each] = why
            else:
                plan.actions.append(each)
    _leave(plan, _without_room(plan.actions, store))
    _leave(plan, _into_another_repository(plan.actions))
    # Each thing that is left can be in the way of others, so go round until none is.
    while _leave(plan, _obstacles(plan, workspace)) or _leave(
        plan, _all_that_remains(plan, workspace)
    ):
        pass
    moves = {each.source: each.target for each in plan.actions if each.moved}
    plan.actions = [_with_its_real_target(each, moves) for each in plan.actions]


def _with_its_real_target(action: Difference, moves: Mapping[str, str]) -> Difference:
    """What changes in place goes where its folder goes, which may be nowhere."""
    if action.moved or not (action.old and action.new):
        return action
    folder = next((each for each in paths.above(action.source) if each in moves), "")
    return replace(action, target=moves.get(folder, "") + action.source[len(folder) :])


def needs_a_copy(action: Difference) -> bool:
    """Whether it takes content away."""
    return bool(states.content(action.old)) and states.content(action.old) != states.content(
        action.new
    )


def is_running_log(path: str, earlier: str, store: Store) -> bool:
    """Whether a program has the file open, and has only added to it since an earlier state."""
    if not states.is_open_for_writing(path):
        return False
    if (start := store.read(earlier) if earlier else b"") is not None:
        with suppress(OSError), open(os.open(path, states.READ), "rb") as file:
            return file.read(len(start)) == start
    return False


def _leave(plan: Plan, reasons: Mapping[Difference, str]) -> bool:
    """An empty reason means that there is nothing to say."""
    plan.actions = [each for each in plan.actions if each not in reasons]
    plan.left |= {each: why for each, why in reasons.items() if why}
    return bool(reasons)


# Each path alone


def _exists(path: str, workspace: Workspace) -> bool:
    return bool(states.look(path)) and workspace.spelt(path) == path


def _is_done(wanted: Difference, workspace: Workspace) -> bool:
    if not wanted.old:
        return False  # Where it would be depends on what else is moved.
    if not _exists(wanted.source, workspace):
        return not wanted.new or (wanted.moved and _exists(wanted.target, workspace))
    return not wanted.moved and states.is_at(wanted.source, wanted.new)


def _is_part_of_a_repository(wanted: Difference) -> bool:
    """None is ever removed: the user may have committed since, and a part of one is no use."""
    return not wanted.new and paths.in_version_control(wanted.source)


def _problem(wanted: Difference, store: Store, workspace: Workspace) -> str:
    if why := states.why_unsaved(wanted.new) or states.why_unsaved(wanted.old):
        return f"there is no copy, as {why}"
    if needs_a_copy(wanted) and is_running_log(wanted.source, wanted.new, store):
        return "a running program is still writing it"  # It would go on, into a file with no name.
    if wanted.runs:
        return "it was also changed from outside, and the changes cannot be kept apart"
    if wanted.old.startswith("open "):
        return "a command is still writing it"
    if wanted.old and not _is_as_left(wanted, workspace):
        return CHANGED
    if states.content(wanted.new) not in (None, states.content(wanted.old)):
        if states.is_unread(wanted.new):
            return "there is no copy of it, as there was no room for one"
        if store.read(wanted.new) is None:
            return LOST
    return ""


def _is_as_left(wanted: Difference, workspace: Workspace) -> bool:
    if not _exists(wanted.source, workspace):
        return False
    if wanted.is_folder:
        return states.kind(states.look(wanted.source)) == "folder"
    return wanted.old == AS_IT_IS or states.is_at(wanted.source, wanted.old)


# The whole


def _without_room(actions: Sequence[Difference], store: Store) -> dict[Difference, str]:
    found = ((each, states.status_of(each.source)) for each in actions if needs_a_copy(each))
    sizes = {each: status.st_size for each, status in found if status and not store.has(each.old)}
    room, left = store.cap * FOR_OPTIONAL, {}
    for each in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[each]
        if room < 0 or sizes[each] > store.largest:
            left[each] = NO_ROOM
    return left


def _into_another_repository(actions: Sequence[Difference]) -> dict[Difference, str]:
    """One that was made where a deleted one stood gets its commits, but no hooks or settings."""
    coming = [each for each in actions if not each.old and paths.in_version_control(each.target)]
    replaced = {
        each.target
        for each in coming
        if os.path.basename(each.target) in paths.VERSION_CONTROL and os.path.isdir(each.target)
    }
    found = {}
    for each in coming if replaced else ():
        top = paths.version_control_of(each.target)
        part = each.target.removeprefix(top + os.sep).split(os.sep)[0]
        if top in replaced and each.target != top and part not in HISTORY_IN_GIT:
            found[each] = "another repository is in its place"
    return found


def _all_that_remains(plan: Plan, workspace: Workspace) -> dict[Difference, str]:
    """If a file cannot come back, any new one may be all that is left of it, as an archive is."""
    for each, why in plan.left.items():
        is_destroyed = not each.old or why == LOST or why.startswith("there is no copy")
        had_content = states.kind(each.new) in ("file", "unsaved") and each.new != states.SPECIAL
        if is_destroyed and had_content and not workspace.is_build_output(each.target):
            new = (a for a in plan.actions if not a.new and states.kind(a.old) == "file")
            return dict.fromkeys(new, f"it may hold what is left of {workspace.label(each.target)}")
    return {}


def _obstacles(plan: Plan, workspace: Workspace) -> dict[Difference, str]:
    found = {}
    leaving = {each.source for each in plan.actions if each.old and (each.moved or not each.new)}
    ours = {each.source for each in (*plan.actions, *plan.left, *plan.excepted) if each.old}
    for each in reversed(plan.actions):
        if each.is_folder and not each.new and not leaving.issuperset(_inside(each.source)):
            leaving.discard(each.source)
            found[each] = ""
            _note_what_stays(plan, each.source, ours, workspace)
    arriving = {each.target: each for each in plan.actions if each.moved or not each.old}
    stuck = {each.target for each in (*plan.left, *plan.excepted) if each.moved or not each.old}
    for target, each in arriving.items():
        if not stuck.isdisjoint(paths.above(target)):
            found[each] = "its folder does not come back"
        elif spot := _spot(target, arriving, leaving, workspace):
            is_there = not each.old and _holds(spot, each.new)
            found[each] = "" if is_there else IN_THE_WAY
    # A folder that proves to be there already changes where its content would go.
    settled: dict[Difference, str] = {
        each: why for each, why in found.items() if each.is_folder and not why
    }
    return settled or found


def _spot(
    target: str, arriving: Mapping[str, Difference], leaving: set[str], workspace: Workspace
) -> str | None:
    """Where on the disk there is something that would be in the way of `target`, if anywhere."""
    spot, anchor = target, ""
    for folder in paths.above(target):
        if folder in arriving:
            if not arriving[folder].old:
                return None
            anchor = arriving[folder].source
            spot = anchor + target[len(folder) :]
            break
    spot = workspace.spelt(spot)
    way = [path for path in (spot, *paths.above(spot)) if len(path) > len(anchor)]
    if not leaving.isdisjoint(way):
        return None
    if os.path.lexists(spot):
        return spot
    # Missing folders are made, but not through a file or a link.
    return next((p for p in way[1:] if os.path.islink(p) or os.path.isfile(p)), None)


def _holds(spot: str, state: str) -> bool:
    if states.kind(state) == "folder":
        return states.kind(states.look(spot)) == "folder"
    return states.is_at(spot, state)


def _inside(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return [folder + os.sep]  # Unknown, and so not empty.


def _note_what_stays(plan: Plan, folder: str, ours: set[str], workspace: Workspace) -> None:
    if others := sorted(map(os.path.basename, set(_inside(folder)) - ours)):
        more = f" and {len(others) - 1} more" if others[1:] else ""
        note = f"{workspace.label(folder)}{os.sep} stays, as it holds {others[0]}{more}."
        plan.notes += [] if note in plan.notes else [note]
