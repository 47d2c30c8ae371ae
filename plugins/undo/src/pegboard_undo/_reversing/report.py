"""A plan in words: counts, then a list of files, what git does, what is left, and the diffs."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from pegboard import Change, Restoration, unified_diff
from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing import git_plan
from pegboard_undo._reversing.net import AS_IT_IS, Difference
from pegboard_undo._reversing.plan import Plan
from pegboard_undo._states import NOTHING, kind, summary
from pegboard_undo._workspace import Workspace

LISTED, DIFFED = 40, 200
MAX_DIFFED_BYTES = 1 << 20
DONE = {"restore": "restored", "delete": "deleted", "move": "moved"}
UNCERTAIN = "Those marked ? are uncertain: they changed while a command ran, perhaps by your hand."

INHERITED = "This reaches back to before the fork: the original session has the same files."


def asking(plan: Plan) -> str:
    if plan.is_empty and not plan.forward:
        return f'Nothing of "{plan.spans[0].prompt}" would be undone. Pass over that turn?'
    verb, part = "Redo" if plan.forward else "Undo", "part of " if plan.is_partial else ""
    if any(move.obstacle == git_plan.FILES_ONLY for move in plan.git):
        return f'{verb} only the files of "{plan.spans[0].prompt}", and leave git as it is?'
    return f'{verb} {part}the changes of "{plan.spans[0].prompt}"?'


def refusal(plan: Plan, tracker: Tracker) -> str:
    """For a plan that has failed already, of which there is nothing to ask."""
    verb = "redone" if plan.forward else "undone"
    return f'{report(plan, True, tracker)}\n"{plan.spans[0].prompt}" cannot be {verb} like this.'


def preview(plan: Plan, tracker: Tracker) -> str:
    shown = [each for each in plan.actions if not folded_into(each, tracker.workspace)]
    diffs = "".join(describe(each, tracker).diff for each in shown[:DIFFED] if _has_a_diff(each))
    return f"{report(plan, False, tracker)}\n\n{diffs}".rstrip()


def report(plan: Plan, done: bool, tracker: Tracker) -> str:
    workspace = tracker.workspace
    listed = worth_listing(plan.actions)
    counts = Counter(map(_verb, listed))
    parts = [f"{n:,} {DONE[verb] if done else f'to {verb}'}" for verb, n in counts.items()]
    nothing = "No file was changed." if done else "No file would change."
    lines = [f"{_files(len(listed))}: {', '.join(parts)}." if listed else nothing]
    lines += _some(_list(listed, done, workspace))
    if not all(each.certain for each in listed):
        lines.append(UNCERTAIN)
    if plan.is_inherited and listed:
        lines.append(INHERITED)
    lines += _git_lines(plan, workspace)
    for heading, items in (
        (
            "Left out, as you asked:",
            [workspace.label(e.path) for e in worth_listing(plan.excepted)],
        ),
        ("Not redone:" if plan.forward else "Not undone:", _problems(plan, workspace)),
        ("Left as it is:", plan.notes),
    ):
        lines += [heading, *_some(items)] if items else []
    return "\n".join(lines)


def restoration(plan: Plan, tracker: Tracker) -> Restoration:
    stuck = Plan(git=[move for move in plan.git if move.obstacle])
    left = (*_problems(plan, tracker.workspace), *_git_lines(stuck, tracker.workspace), *plan.notes)
    return Restoration(tuple(describe(each, tracker) for each in plan.actions), left)


def git_changes(plan: Plan, tracker: Tracker) -> list[str]:
    """What is done to repositories. What cannot be done is in the `restoration`."""
    moving = Plan(git=[move for move in plan.git if not move.obstacle])
    return _git_lines(moving, tracker.workspace)


def describe(change: Difference, tracker: Tracker) -> Change:
    workspace, old, new = tracker.workspace, change.old, change.new
    path = change.target if new else change.source
    label = workspace.label(path)
    diff = f"{label}: moved from {workspace.label(change.source)}\n" if change.moved else ""
    if old != new and {kind(old), kind(new)} - {"file", NOTHING}:
        diff += f"{label}: {summary(old)} -> {summary(new)}\n"
    elif old != new:
        if old and new and states.mode(old) != states.mode(new):
            diff += f"{label}: {summary(old)} -> {summary(new)}\n"
        if states.content(old) != states.content(new):
            diff += _diff(change, label, tracker)
    return Change(path, "delete" if not new else "update" if old else "add", diff)


def _diff(change: Difference, label: str, tracker: Tracker) -> str:
    if tracker.workspace.hides(change.path):
        return f"{label}: hidden, so not shown\n"
    old, new = (
        _content(change.old, change.source, tracker),
        _content(change.new, change.target, tracker),
    )
    if (change.old and old is None) or (change.new and new is None):
        return f"{label}: too large to show, or there is no copy\n"
    if any(b"\0" in data or len(data) > MAX_DIFFED_BYTES for data in (old or b"", new or b"")):
        return f"{label}: binary or large, {len(old or b''):,} -> {len(new or b''):,} bytes\n"
    return unified_diff(label, old, new)


def _content(state: str, path: str, tracker: Tracker) -> bytes | None:
    if not states.is_unread(state):
        return tracker.store.read(state)
    status = states.status_of(path)
    if status and status.st_size <= MAX_DIFFED_BYTES and states.is_at(path, state):
        return tracker.store.read(tracker.store.keep(path, optional=True, bulky=True))
    return None


def _has_a_diff(change: Difference) -> bool:
    """The list says all that there is to say of a move, or of a folder."""
    return change.old != AS_IT_IS and not change.is_folder


def _verb(change: Difference) -> str:
    return "move" if change.moved else "restore" if change.new else "delete"


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"


def worth_listing(changes: Sequence[Difference]) -> list[Difference]:
    """A folder that comes or goes with its files needs no line of its own."""
    with_content = {os.path.dirname(each.path) for each in changes}
    return [e for e in changes if e.moved or not (e.is_folder and e.path in with_content)]


def folded_into(change: Difference, workspace: Workspace) -> str | None:
    if paths.in_version_control(path := change.path):
        return paths.version_control_of(path)
    return None if change.moved else workspace.ignored_as(path)


def _list(changes: Iterable[Difference], done: bool, workspace: Workspace) -> list[str]:
    lines, folded = list[str](), Counter[tuple[str, str, str]]()
    for each in changes:
        verb, mark = DONE[_verb(each)] if done else _verb(each), "" if each.certain else " ?"
        if each.merged:
            mark = f", keeping the changes that are not the agent's{mark}"
        if (folder := folded_into(each, workspace)) and folder != each.path:
            folded[verb, folder, mark] += 1
        elif each.moved:
            source, target = map(workspace.label, (each.source, each.target))
            lines.append(f"{verb} {source} back to {target}{mark}")
        else:
            lines.append(f"{verb} {workspace.label(each.path)}{os.sep * each.is_folder}{mark}")
    groups = []
    for (verb, folder, mark), count in folded.items():
        why = "" if paths.in_version_control(folder) else ", which git ignores"
        groups.append(f"{verb} {_files(count)} in {workspace.label(folder)}{os.sep}{why}{mark}")
    return [*lines[: LISTED - len(groups)], *groups, *lines[LISTED - len(groups) :]]


def _problems(plan: Plan, workspace: Workspace) -> list[str]:
    lines, folded = [], Counter[tuple[str, str]]()
    for each in worth_listing(sorted(plan.left, key=lambda each: each.path)):
        if (folder := folded_into(each, workspace)) and folder != each.path:
            folded[folder, plan.left[each]] += 1
        else:
            lines.append(f"{workspace.label(each.path)}: {plan.left[each]}.")
    groups = (
        f"{_files(n)} in {workspace.label(f)}{os.sep}: {why}." for (f, why), n in folded.items()
    )
    return [*plan.gaps, *groups, *lines]


def _git_lines(plan: Plan, workspace: Workspace) -> list[str]:
    lines: list[str] = []
    for move in plan.git:
        is_nested = not paths.is_within(workspace.cwd, move.old.top)
        where = f"in {workspace.label(move.old.top)}, " if is_nested else ""
        lines += (f"git: {where}the agent {sentence}." for sentence in move.story)
        stays = f"That stays as it is, as {move.obstacle}."
        lines.append(f"git: {stays if move.obstacle else git_plan.outcome(move)}")
    return lines


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"… and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
    return [f"  {line}" for line in [*lines[:LISTED], *more]]
