"""Undo, redo and rewind: choosing the spans, and the `Checkpoints` service."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pegboard import (
    YES_OR_NO,
    Change,
    ConfigError,
    Entry,
    PegboardError,
    Question,
    Restoration,
    Result,
    Session,
)
from pegboard_undo._keeper import track, user_messages
from pegboard_undo._records import Span
from pegboard_undo._restore import Plan, carry_out, describe, plan_for, runs
from pegboard_undo._tracker import Tracker

REWOUND = "undo.rewound"
LISTED, DIFFED = 40, 200


@dataclass(frozen=True)
class Past:
    """What is needed of a session's log, whether or not the session is open."""

    session: str
    entries: Sequence[Entry]

    def spans(self, tracker: Tracker) -> list[Span]:
        messages = (entry.id for entry, _ in user_messages(self.entries))
        return tracker.records.spans(self.session, messages)


def past(session: Session) -> Past:
    return Past(session.id, tuple(session.log.entries))


def plan_undo(past: Past, tracker: Tracker) -> Plan:
    """The latest turn that changed something, or may have."""
    standing = [span for span in past.spans(tracker) if not span.undone]
    for span in reversed(standing):
        if span.blind or any(runs(tracker.records.steps([span])).values()):
            return plan_for(tracker, [each for each in standing if each.turn == span.turn], False)
    raise PegboardError("There is nothing to undo: no changes of this session are on record.")


def plan_redo(past: Past, tracker: Tracker, since: float = 0) -> Plan:
    spans = past.spans(tracker)
    last = max((span.undone for span in spans), default=0)
    return plan_for(
        tracker, [span for span in spans if last and span.undone == last >= since], True
    )


def plan_rewind(past: Past, message: Entry, tracker: Tracker) -> Plan:
    spans = [span for span in past.spans(tracker) if span.time >= message.time]
    plan = plan_for(tracker, [span for span in spans if not span.undone], False)
    recorded, span_id, missing = {span.id for span in spans}, None, set()
    starts = {entry.id for entry, _ in user_messages(past.entries)}
    for entry in (entry for entry in past.entries if entry.time >= message.time):
        span_id = entry.id if entry.id in starts else span_id
        if isinstance(entry.data, Result) and span_id not in recorded:
            missing |= {change.path for change in entry.data.changes}
    # Without a record, what a file was before is unknown: it may well have existed.
    plan.steps = [step for step in plan.steps if step.path not in missing]
    plan.left += [
        f"{tracker.label(path)}: its change is not on record." for path in sorted(missing)
    ]
    plan.failed |= bool(missing)
    return plan


def restoration(plan: Plan, tracker: Tracker) -> Restoration:
    return Restoration(tuple(describe(tracker, step) for step in plan.steps), tuple(plan.left))


def question(plan: Plan, text: str, tracker: Tracker) -> Question:
    diffs = "".join(describe(tracker, step).diff for step in plan.steps[:DIFFED])
    return Question(text, YES_OR_NO, f"{report(plan, False, tracker)}\n\n{diffs}".rstrip(), "diff")


def report(plan: Plan, done: bool, tracker: Tracker) -> str:
    lines = []
    for step in plan.steps:
        verbs = ("restore", "restored") if step.after else ("delete", "deleted")
        lines.append(f"{verbs[done]} {tracker.label(step.path)}")
    lines = _some(lines) or ["No file was changed." if done else "No file would change."]
    return "\n".join(
        [*lines, *(["Left alone or not covered:", *_some(plan.left)] if plan.left else [])]
    )


def _some(lines: list[str]) -> list[str]:
    more = [f"… and {len(lines) - LISTED} more"] if len(lines) > LISTED else []
    return [f"  {line}" for line in [*lines[:LISTED], *more]]


@dataclass(frozen=True)
class Move:
    """A plan for the files, and the entry that the conversation goes on from, if it moves."""

    plan: Plan
    head: str | None = None

    async def make(self, session: Session) -> Plan:
        check_idle(session)
        moment, head = time.time(), session.log.entries[-1].id if session.log.entries else None
        done = await track(session, lambda tracker: carry_out(tracker, self.plan, moment))
        if self.head:
            session.log.rewind(self.head)
            if not self.plan.forward:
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
    plan = await track(session, partial(plan_rewind, past(session), message)) if files else Plan()
    return Move(plan, message.parent if conversation else None)


async def redoing(session: Session) -> Move:
    """The conversation comes back too, if it was rewound and nothing has been said since."""
    check_idle(session)
    last = next((e for e in reversed(session.log.path()) if e.type in (REWOUND, "message")), None)
    mark = last.data if last and isinstance(last.data, dict) else {}
    plan = await track(session, partial(plan_redo, past(session), since=mark.get("time", 0)))
    undone_later = bool(plan.spans) and plan.spans[0].undone != mark.get("time")
    head = None if undone_later else mark.get("head")
    if not (plan.spans or head):
        raise PegboardError("There is nothing to redo.")
    return Move(plan, head)


async def outcome(session: Session, move: Move, preview: bool) -> Restoration:
    plan = move.plan if preview else await move.make(session)
    return await track(session, partial(restoration, plan))


def changes(past: Past, tracker: Tracker) -> list[Change]:
    steps = tracker.records.steps([span for span in past.spans(tracker) if not span.undone])
    joined = (step for _, each in sorted(runs(steps).items()) for step in each)
    return [describe(tracker, step) for step in joined]


def news(past: Past, shown: set[str], tracker: Tracker) -> str | None:
    """Tell the model of turns that it remembers, and that were undone or redone behind its back."""
    lines = []
    for span in past.spans(tracker):
        if span.id in shown and bool(span.undone) != span.told:
            tracker.records.save_span(replace(span, told=bool(span.undone)))
            paths = [tracker.label(path) for path in runs(tracker.records.steps([span]))]
            what = "took back" if span.undone else "brought back"
            lines.append(
                f'The user {what} your changes for "{span.prompt}": {", ".join(paths[:20])}'
            )
    return "\n".join([*lines, "Read those files again before relying on them."]) if lines else None
