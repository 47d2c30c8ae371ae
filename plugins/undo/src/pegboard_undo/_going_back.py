"""Undo, redo and rewind: choosing the spans, and moving the conversation along with the files."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pegboard import Change, ConfigError, Entry, Json, PegboardError, Restoration, Result, Session
from pegboard_undo._recorder import is_temporary, recorder_of, track, user_messages
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing import git_plan
from pegboard_undo._reversing.net import net_effect
from pegboard_undo._reversing.plan import Plan, is_running_log
from pegboard_undo._reversing.report import describe, git_changes, restoration
from pegboard_undo._reversing.reversal import Wishes, carry_out, plan_for
from pegboard_undo._store.history import History, Span

REWOUND = "undo.rewound"
TOLD = 20

Planner = Callable[[Wishes, Tracker], Plan]


@dataclass(frozen=True)
class Past:
    """What is needed of a session's log, whether or not the session is open."""

    session: str
    entries: Sequence[Entry]

    def spans(self, tracker: Tracker) -> list[Span]:
        messages = [entry.id for entry, _ in user_messages(self.entries)]
        return tracker.store.spans(self.session, messages)

    def plan_back(
        self, tracker: Tracker, spans: list[Span], wishes: Wishes, unrecorded: Collection[str] = ()
    ) -> Plan:
        plan = plan_for(tracker, spans, False, wishes, unrecorded)
        plan.is_inherited = any(span.session != self.session for span in spans)
        return plan


def past(session: Session) -> Past:
    return Past(session.id, tuple(session.log.entries))


def plan_undo(past: Past, wishes: Wishes, tracker: Tracker) -> Plan:
    """The latest turn that changed something, or may have. A running job's log does not count."""
    store, standing = tracker.store, [span for span in past.spans(tracker) if not span.undone]
    passed_over: list[str] = []
    for turn in dict.fromkeys(span.turn for span in reversed(standing)):
        spans = [span for span in standing if span.turn == turn]
        is_blind = any(span.blind for span in spans)
        net = net_effect(store.history.steps(spans))
        has_changes = not all(e.old and is_running_log(e.target, e.old, store) for e in net)
        if is_blind or has_changes or git_plan.moves(store, spans, False):
            plan = past.plan_back(tracker, spans, wishes)
            plan.notes += passed_over
            return plan
        if net:
            log = tracker.workspace.label(net[0].target)
            passed_over.append(f'The later turn "{spans[0].prompt}", in which only {log} grew.')
    raise PegboardError("There is nothing to undo: no changes of this session are on record.")


def plan_redo(past: Past, since: float, wishes: Wishes, tracker: Tracker) -> Plan:
    spans = past.spans(tracker)
    last = max((span.undone for span in spans), default=0)
    return plan_for(tracker, [s for s in spans if last and s.undone == last >= since], True, wishes)


def plan_rewind(
    past: Past,
    message: Entry,
    is_lasting: Callable[[Change], bool],
    wishes: Wishes,
    tracker: Tracker,
) -> Plan:
    spans = [span for span in past.spans(tracker) if span.time >= message.time]
    # Without a record, what a file was before is unknown: it may well have existed.
    recorded, span_id, unrecorded = {span.id for span in spans}, None, set()
    starts = {entry.id for entry, _ in user_messages(past.entries)}
    for entry in (entry for entry in past.entries if entry.time >= message.time):
        span_id = entry.id if entry.id in starts else span_id
        if isinstance(entry.data, Result) and span_id not in recorded:
            unrecorded |= {each.path for each in entry.data.changes if is_lasting(each)}
    return past.plan_back(tracker, [span for span in spans if not span.undone], wishes, unrecorded)


@dataclass(frozen=True)
class Move:
    """How to plan for the files, and the entry that the conversation goes on from, if it moves."""

    planner: Planner
    head: str | None = None

    async def plan(self, session: Session, wishes: Wishes) -> Plan:
        plan = await track(session, partial(self.planner, wishes))
        if plan.spans and recorder_of(session).has_running_job:
            plan.notes.append("A background job, which still runs and may change files again.")
        return plan

    async def make(self, session: Session, plan: Plan) -> Plan:
        check_idle(session)
        moment, head = time.time(), session.log.entries[-1].id if session.log.entries else None
        done = await track(session, lambda tracker: carry_out(tracker, plan, moment))
        if self.head and not done.failed:
            session.log.rewind(self.head)
            if not plan.forward:
                session.log.append_json(REWOUND, {"format": 1, "head": head, "time": moment})
        return done


def check_idle(session: Session) -> None:
    if session.busy:
        raise PegboardError("A turn is running. Wait for it to end, or interrupt it.")


async def rewinding(session: Session, entry_id: str, files: bool, conversation: bool) -> Move:
    check_idle(session)
    messages = {entry.id: entry for entry, _ in user_messages(session.log.path())}
    if entry_id not in messages:
        raise ConfigError(f"{entry_id} is not one of the user's messages in this conversation.")
    message = messages[entry_id]
    planner: Planner = partial(plan_rewind, past(session), message, partial(_is_lasting, session))
    return Move(planner if files else lambda *_: Plan(), message.parent if conversation else None)


def _is_lasting(session: Session, change: Change) -> bool:
    """False in a temporary folder: this run's, or an earlier run's, which has gone with it."""
    path, policy = Path(change.path), session.limits.policy
    is_inside = any(map(path.is_relative_to, (session.cwd, *policy.writable)))
    has_gone = change.kind != "delete" and not is_inside and not os.path.lexists(path.parent)
    return not (has_gone or is_temporary(session, path))


async def redoing(session: Session) -> Move:
    """The conversation comes back too, if it was rewound and nothing has been said since."""
    check_idle(session)
    last = next((e for e in reversed(session.log.path()) if e.type in (REWOUND, "message")), None)
    mark = last.data if last and isinstance(last.data, dict) else {}
    since = mark.get("time", 0)
    spans = await track(session, past(session).spans)
    undone = max((span.undone for span in spans if span.undone >= since), default=0)
    head = None if undone and undone != since else mark.get("head")
    if not (undone or head):
        raise PegboardError("There is nothing to redo.")
    return Move(partial(plan_redo, past(session), since), head)


async def outcome(session: Session, move: Move, preview: bool) -> Restoration:
    return (await outcome_with_git(session, move, preview, (), leave_git=False))[0]


async def outcome_with_git(
    session: Session, move: Move, preview: bool, excepted: Sequence[str], leave_git: bool
) -> tuple[Restoration, Json]:
    plan = await move.plan(session, Wishes(tuple(excepted), files_only=leave_git))
    plan = plan if preview else await move.make(session, plan)
    git = {
        "lines": await track(session, partial(git_changes, plan)),
        "optional": plan.can_leave_git,
    }
    return await track(session, partial(restoration, plan)), git


def changes(past: Past, tracker: Tracker, wanted: Callable[[str], bool] = bool) -> list[Change]:
    steps = tracker.store.history.steps([span for span in past.spans(tracker) if not span.undone])
    return [
        describe(replace(each, old=old, new=new), tracker)
        for each in sorted(net_effect(steps), key=lambda each: each.target)
        if wanted(each.target)
        for old, new in each.runs or [(each.old, each.new)]
    ]


def news(past: Past, shown: set[str], tracker: Tracker) -> str | None:
    """Tell the model of turns that it remembers, and that were undone or redone behind its back."""
    history, lines = tracker.store.history, []
    for span in past.spans(tracker):
        if span.id in shown and bool(span.undone) != span.told:
            paths = sorted(map(tracker.workspace.label, _paths_reversed(span, history)))
            git = " Git may have changed too: see git status." if history.git_steps([span]) else ""
            if not (paths or git):
                continue
            history.save_span(replace(span, told=bool(span.undone)))
            what = "took back" if span.undone else "brought back"
            more = f" and {len(paths) - TOLD:,} more" if paths[TOLD:] else ""
            named = ", ".join(paths[:TOLD]) + more
            lines.append(f'The user {what} your changes for "{span.prompt}": {named}.{git}')
    return "\n".join([*lines, "Read those files again before relying on them."]) if lines else None


def _paths_reversed(span: Span, history: History) -> list[str]:
    """Those that the span changed, less those that its undo had to leave."""
    net = net_effect(history.steps([span]))
    if (done := history.reversal(span.undone)) is None:
        return [each.path for each in net]
    touched = {path for source, target, *_ in done for path in (source, target)}
    return [each.path for each in net if touched & {each.source, each.target}]
