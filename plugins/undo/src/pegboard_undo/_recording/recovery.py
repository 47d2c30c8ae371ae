"""Settling the steps that were under way when a session was killed."""

from __future__ import annotations

import os
from collections.abc import Collection

from pegboard_undo import _states as states
from pegboard_undo._recording.record import Record
from pegboard_undo._store.history import Step

WRITTEN_WITHIN_SECONDS = 2
"""A file that was written later than this after it was opened may be anybody's work."""


def recover(tracker: Record, ours: Collection[int | None]) -> None:
    """`ours` has the rows of the steps that this very session has under way."""
    store = tracker.store
    steps, live = store.history.open_steps(), store.live_sessions()
    for row, session, step in steps:
        if session in live or row in ours:
            continue
        if not step.moved_to:
            _settle(tracker, row, step)
        elif os.path.lexists(step.moved_to) and not os.path.lexists(step.path):
            store.history.close_step(row, states.NOTHING, certain=False)
        else:
            store.history.remove_step(row)


def _settle(tracker: Record, row: int, step: Step) -> None:
    status, opened = states.status_of(step.path), float(step.after.split()[1])
    after = tracker.store.keep(step.path, optional=True)
    if states.content(after) and status and status.st_mtime > opened + WRITTEN_WITHIN_SECONDS:
        after = "unsaved - Pegboard was killed while it was being written"
    with tracker.store.writing() as history:
        history.close_step(row, after, certain=False)
        tracker.add_version(step._replace(after=after), "agent")
