"""Reversing some spans, files and git together: making the plan, and carrying it out."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from pegboard import ConfigError
from pegboard_undo import _git as git
from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing import disk, git_plan
from pegboard_undo._reversing.git_plan import GitMove, short
from pegboard_undo._reversing.merging import around_other_changes
from pegboard_undo._reversing.net import Difference, net_effect
from pegboard_undo._reversing.plan import Plan, decide, needs_a_copy
from pegboard_undo._store.history import History, Reversed, Span, Step
from pegboard_undo._store.store import CannotKeep


@dataclass(frozen=True)
class Wishes:
    excepted: tuple[str, ...] = ()
    """Files and folders to leave as they are."""
    files_only: bool = False


def plan_for(
    tracker: Tracker,
    spans: Sequence[Span],
    forward: bool,
    wishes: Wishes = Wishes(),
    unrecorded: Collection[str] = (),
) -> Plan:
    """`unrecorded` has the paths that these spans changed in ways that are no longer known."""
    store, workspace = tracker.store, tracker.workspace
    plan, wanted = Plan(spans, forward), _wanted(store.history, spans, forward)
    plan.gaps += dict.fromkeys(span.blind for span in spans if span.blind)
    plan.gaps += (f"{workspace.label(p)}: its change is not on record." for p in sorted(unrecorded))
    plan.notes += dict.fromkeys(text for span in spans for text in store.history.remarks(span))

    for path in wishes.excepted:
        if not (named := [each for each in wanted if _lies_in(each, path)]):
            raise ConfigError(f"{workspace.label(path)} is not among the changes.")
        plan.excepted += named
    passed_over = set(plan.excepted)
    wanted = [each for each in wanted if each not in passed_over and each.path not in unrecorded]
    decide(plan, [around_other_changes(each, store) for each in wanted], store, workspace)
    plan.notes += (
        f"The program that has {workspace.label(each.source)} open. Restart it afterwards."
        for each in plan.actions
        if needs_a_copy(each) and states.is_open_for_writing(each.source)
    )

    moves = git_plan.moves(store, spans, forward)
    for move in moves:
        _add_git(plan, move, wishes, tracker)
    if not moves:
        _keep_to_one_branch(plan, tracker)
    if repository := git.find(workspace.cwd):
        _cross_no_switch(plan, repository.top, tracker)
    return plan


def _cross_no_switch(plan: Plan, top: str, tracker: Tracker) -> None:
    """The states from before the user's switch and from after it are those of two branches."""
    history, workspace = tracker.store.history, tracker.workspace

    def changes_the_repository(span: Span) -> bool:
        changed = (each.path for each in history.steps([span]))
        inside = (path for path in changed if paths.is_within(path, top))
        return bool(history.git_steps([span])) or not all(map(workspace.ignored_as, inside))

    spans = list(filter(changes_the_repository, plan.spans))
    if switch := git_plan.outside_switch(tracker.store, spans, top):
        why = "you switched from {} to {} in between".format(*switch)
        plan.git = [replace(move, obstacle=why) for move in plan.git]
        _leave_everything(plan, top, why)


def _wanted(history: History, spans: Sequence[Span], forward: bool) -> list[Difference]:
    """A redo takes back what the undo really did. Version 1 of the store has no record of that."""
    if forward and spans and (done := history.reversal(spans[0].undone)) is not None:
        return [Difference(*action).reversed() for action in done]
    net = net_effect(history.steps(spans))
    return net if forward else [each.reversed() for each in net]


def _lies_in(change: Difference, folder: str) -> bool:
    ends = [change.source] * bool(change.old) + [change.target] * bool(change.new)
    return any(paths.is_within(path, folder) for path in ends)


def _add_git(plan: Plan, move: GitMove, wishes: Wishes, tracker: Tracker) -> None:
    top, workspace = move.old.top, tracker.workspace
    why = move.obstacle or (git_plan.FILES_ONLY if wishes.files_only else "")
    staying = [*plan.left, *plan.excepted, *(each for each in plan.actions if each.merged)]
    if not why and (stuck := _on_the_wrong_branch(staying, move, tracker)):
        why = f"{workspace.label(stuck)} would end up on the other branch"
    plan.git.append(replace(move, obstacle=why))
    if why and (move.changes_branch or _is_on_another_branch(move)):
        _leave_everything(plan, top, "it would end up on another branch")
    elif move.obstacle and move.old.commit != move.new.commit and move.new.commit:
        plan.gaps.append("The commits stay, so what is undone will show as a change against them.")


def _on_the_wrong_branch(left: Iterable[Difference], move: GitMove, tracker: Tracker) -> str | None:
    """The first of these that a change of branch would take along. An ignored file is on none."""
    inside = [each.path for each in left if move.changes_branch and _lies_in(each, move.old.top)]
    tracked = git_plan.tracked(move, tracker.store) if inside else set()
    return next((p for p in inside if p in tracked or not tracker.workspace.ignored_as(p)), None)


def _is_on_another_branch(move: GitMove) -> bool:
    head, _, commit = git.checked_out(move.old.top).partition(" ")
    return head not in (move.old.head, move.new.head) and commit != move.old.commit


def _keep_to_one_branch(plan: Plan, tracker: Tracker) -> None:
    """The user may have switched since, or the turn did and was killed before it was recorded."""
    then = next((span.branch for span in plan.spans if span.branch), "").split(" ")
    now = git.checked_out(tracker.workspace.cwd).split(" ")
    if all(then) and all(now) and then[0] != now[0] and then[-1] != now[-1]:
        why = f"it was changed on {short(then[0])}, and you are on {short(now[0])}"
        repository = git.find(tracker.workspace.cwd)
        _leave_everything(plan, repository.top if repository else os.sep, why)


def _leave_everything(plan: Plan, top: str, why: str) -> None:
    """So the turn stays the one to undo, for when the user has switched back."""
    if any(_lies_in(each, top) for each in (*plan.actions, *plan.left)):
        with_it = "it goes with files that would end up on another branch"
        plan.left |= {each: why if _lies_in(each, top) else with_it for each in plan.actions}
        plan.actions, plan.failed = [], True


def carry_out(tracker: Tracker, approved: Plan, moment: float) -> Plan:
    """Returns what was done. After a failure, the spans can be tried again."""
    if approved.failed:
        return approved
    store, workspace = tracker.store, tracker.workspace
    plan = replace(
        approved, left=dict(approved.left), gaps=[*approved.gaps], notes=[*approved.notes]
    )
    needed = (states.digest(state) for each in plan.actions for state in (each.old, each.new))
    store.hold([*(span.id for span in plan.spans), *filter(None, needed)])
    # Again, as the user may have saved a file while reading the preview.
    decide(plan, _with_copies(plan, tracker), store, workspace)
    moves = [move for move in plan.git if not move.obstacle]
    is_undo = bool(plan.spans) and not plan.forward
    # Until it has finished, an undo is on record under the time of its first span.
    unfinished = plan.spans[0].time if is_undo else 0
    earlier = _done_before_a_kill(plan, store.history.reversal(unfinished) or ())
    rows = [*earlier, *((a.source, a.target, a.old, a.new, a.moved) for a in plan.actions)]
    if is_undo:
        store.history.save_reversal(unfinished, rows)
    try:
        if any(_on_the_wrong_branch(plan.left, move, tracker) for move in moves):
            raise OSError(0, "files have changed since the preview")
        with ExitStack() as stack:
            makers = [stack.enter_context(git_plan.prepared(move, store)) for move in moves]
            stack.enter_context(disk.changed(plan.actions, store))
            for make in makers:
                make()
    except OSError as error:
        if is_undo:
            store.history.save_reversal(unfinished, earlier)
        where = f"{workspace.label(os.fsdecode(error.filename))}: " if error.filename else ""
        gap = f"{where}{str(error.strerror).lower()}. So nothing was changed."
        return Plan(plan.spans, plan.forward, gaps=[gap], failed=True)

    workspace.forget_caches()
    with store.writing() as history:
        for each in plan.actions:
            if not each.moved and not tracker.is_bulky(each.path):
                path = each.target if each.new else each.source
                tracker.add_version(Step(path, history.with_digest(each.old), each.new), "restored")
        if is_undo:
            history.remove_reversal(unfinished)
            history.save_reversal(moment, rows)
        for span in plan.spans:
            history.save_span(replace(span, undone=0 if plan.forward else moment))
    return plan


def _done_before_a_kill(plan: Plan, intended: Iterable[Reversed]) -> list[Reversed]:
    """What an earlier try meant to do, and is no longer to do. A redo takes that back too."""
    remaining = {each.path for each in (*plan.actions, *plan.left, *plan.excepted)}
    return [row for row in intended if Difference(*row).path not in remaining]


def _with_copies(plan: Plan, tracker: Tracker) -> list[Difference]:
    """Keep all that is about to be removed or overwritten, so that it can be brought back."""
    kept = []
    for each in plan.actions:
        try:
            kept.append(_with_a_copy(each, tracker) if needs_a_copy(each) else each)
        except CannotKeep as loss:
            plan.left[each] = f"no copy of it can be kept for redo, as {loss.why}"
    tracker.store.flush()
    return kept


def _with_a_copy(action: Difference, tracker: Tracker) -> Difference:
    state = tracker.store.keep(action.source)
    is_unchanged = states.is_unread(action.old) and states.is_at(action.source, action.old)
    return replace(action, old=state) if is_unchanged else action
