"""Working out what may be put back, and putting it back.

Nothing is overwritten or deleted unless it is as the agent left it, and a copy of it is kept.
"""

import errno
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pegboard import Change, replace_file, unified_diff
from pegboard_undo import _states as states
from pegboard_undo._records import Span, Step
from pegboard_undo._states import NOTHING, kind
from pegboard_undo._tracker import Tracker

IN_THE_WAY = (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.ELOOP)


@dataclass
class Plan:
    """Each of `steps` goes from what is there now to what should be."""

    spans: Sequence[Span] = ()
    forward: bool = False
    steps: list[Step] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    failed: bool = False


def runs(steps: Iterable[Step]) -> dict[str, list[Step]]:
    """Join each path's steps. It has several runs if somebody else changed it in between."""
    joined: dict[str, list[Step]] = {}
    for step in steps:
        earlier = joined.setdefault(step.path, [])
        start = (
            earlier.pop().before if earlier and earlier[-1].after == step.before else step.before
        )
        if start != step.after:
            earlier.append(Step(step.path, start, step.after))
    return joined


def plan_for(tracker: Tracker, spans: Sequence[Span], forward: bool) -> Plan:
    plan = Plan(spans, forward)
    for path, changes in sorted(runs(tracker.records.steps(spans)).items()):
        if not changes:
            continue
        start, end = changes[0].before, changes[-1].after
        expected, wanted = (start, end) if forward else (end, start)
        if (now := tracker.look(path)) == wanted:
            continue
        if why := states.why_unsaved(wanted) or states.why_unsaved(expected):
            problem = f"there is no copy, as {why}"
        elif len(changes) > 1:
            problem = "it was also changed from outside, between the agent's changes"
        elif now != expected:
            problem = "it has changed since"
        elif states.digest(wanted) and tracker.records.copy(wanted) is None:
            problem, plan.failed = "its copy is lost", True
        else:
            plan.steps.append(Step(path, now, wanted))
            continue
        plan.left.append(f"{tracker.label(path)}: {problem}.")
    plan.left += dict.fromkeys(text for span in spans for text in tracker.records.remarks(span))
    return plan


def carry_out(tracker: Tracker, plan: Plan, moment: float) -> Plan:
    """Returns what was done. After a failure that may pass, the spans can be tried again."""
    # The user may have saved a file while reading the preview.
    valid = [step for step in plan.steps if tracker.look(step.path) == step.before]
    problems = dict.fromkeys(set(plan.steps) - set(valid), "it has changed since")
    tracker.records.commit()
    broke = False
    stages = [(_open_up, valid), (_remove, valid[::-1]), (_put, valid), (_set_mode, valid[::-1])]
    for stage, steps in stages:
        for step in (step for step in steps if step not in problems):
            try:
                stage(tracker, step)
            except OSError as error:
                problems[step] = str(error.strerror).lower()
                broke |= error.errno not in IN_THE_WAY
    done = [step for step in valid if step not in problems]
    for path, before, after in done:
        if "folder" not in (kind(before), kind(after)):
            tracker.records.add_version(path, after, "restored", before)
    for span in () if broke else plan.spans:
        tracker.records.save_span(replace(span, undone=0 if plan.forward else moment))
    left = sorted(f"{tracker.label(step.path)}: {why}." for step, why in problems.items())
    return Plan(plan.spans, plan.forward, done, [*left, *plan.left], plan.failed or broke)


def describe(tracker: Tracker, step: Step) -> Change:
    path, before, after = step
    label = tracker.label(path)
    old, new = tracker.records.copy(before), tracker.records.copy(after)
    lost = any(states.digest(s) and copy is None for s, copy in ((before, old), (after, new)))
    if lost or {kind(before), kind(after)} - {"file", NOTHING}:
        diff = f"{label}: {summary(before)} -> {summary(after)}\n"
    elif b"\0" in (old or b"") or b"\0" in (new or b""):
        diff = f"{label}: binary, {len(old or b''):,} -> {len(new or b''):,} bytes\n"
    else:
        diff = unified_diff(label, old, new) if old != new else ""
        if before and after and states.mode(before) != states.mode(after):
            diff = f"{label}: {summary(before)} -> {summary(after)}\n{diff}"
    return Change(path, "delete" if not after else "update" if before else "add", diff)


def summary(state: str) -> str:
    if kind(state) in ("file", "folder"):
        return f"{kind(state)}, mode {states.mode(state):o}"
    return f"no copy, as {why}" if (why := states.why_unsaved(state)) else kind(state) or "nothing"


def set_mode(path: str, mode: int) -> None:
    if os.name != "posix":
        return
    with states.pinned(path) as (folder, name):
        descriptor = os.open(name, states.READ, dir_fd=folder)
    try:
        os.fchmod(descriptor, mode)
    finally:
        os.close(descriptor)


def _open_up(tracker: Tracker, step: Step) -> None:
    if kind(step.before) == "folder" and states.mode(step.before) & 0o700 != 0o700:
        set_mode(step.path, states.mode(step.before) | 0o700)


def _remove(tracker: Tracker, step: Step) -> None:
    if not step.before:
        return
    with states.pinned(step.path) as (folder, name):
        if kind(step.before) == "folder":
            if kind(step.after) != "folder":
                os.rmdir(name, dir_fd=folder)
        # Writing through a hard link would reach its other names, wherever they are.
        elif (
            not kind(step.before) == kind(step.after) == "file"
            or os.stat(name, dir_fd=folder, follow_symlinks=False).st_nlink > 1
        ):
            os.unlink(name, dir_fd=folder)


def _put(tracker: Tracker, step: Step) -> None:
    data = tracker.records.copy(step.after)
    if states.digest(step.after) and data is None:
        raise OSError(errno.EIO, "its copy is lost")
    if data is not None and kind(step.after) == "file":
        replace_file(Path(step.path), data, 0o600)
    elif step.after:
        with states.pinned(step.path) as (folder, name):
            if data is not None:
                os.symlink(os.fsdecode(data), name, dir_fd=folder)
            else:
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)


def _set_mode(tracker: Tracker, step: Step) -> None:
    if kind(step.after) in ("file", "folder"):
        set_mode(step.path, states.mode(step.after))
