"""`pegboard undo` and `pegboard redo`, which work on a stored session without opening it."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from pegboard import Board, Catalog, Change, ConfigError, Entry, PegboardError, Store, printable
from pegboard_undo import _going_back as back
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing.report import asking, preview, refusal, report
from pegboard_undo._reversing.reversal import Wishes, carry_out
from pegboard_undo._settings import Settings
from pegboard_undo._store import store
from pegboard_undo._workspace import Workspace

LONGEST_ANSWER = 100


def from_command_line(forward: bool, board: Board, arguments: Namespace) -> int:
    sessions, catalog = board.service(Store), board.service(Catalog)
    for warning in board.warnings:
        print(printable(warning), file=sys.stderr)
    if not sessions:
        raise ConfigError("No plugin stores sessions, so there is none whose changes to find.")
    if not catalog:
        raise ConfigError("The session store has no Catalog. Resume the session, and type /undo.")
    if not (id := arguments.session or sessions.latest_session(board.cwd)):
        raise PegboardError(f"There is no stored session for {board.cwd}.")
    info = catalog.describe_session(id)
    past = back.Past(info.id, catalog.read_session(id))
    excepted = tuple(os.path.normpath(board.cwd / name) for name in arguments.excepted)
    planner = partial(back.plan_redo, past, 0) if forward else partial(back.plan_undo, past)

    with closing(_tracker(board, info.cwd)) as tracker:
        plan = tracker.up_to_date(partial(planner, Wishes(excepted, arguments.files_only)))
        if not plan.spans:
            raise PegboardError("There is nothing to redo.")
        if plan.failed:
            print(printable(refusal(plan, tracker)))
            return 1
        if not board.config.yes and not _agreed(f"{preview(plan, tracker)}\n{asking(plan)}"):
            return 1
        done = carry_out(tracker, plan, time.time())
        print(printable(report(done, True, tracker)))
        tracker.store.keep_to_cap()
        return int(done.is_partial)


def stored_changes(board: Board, session_id: str, entries: Sequence[Entry]) -> list[Change]:
    with closing(_tracker(board, board.cwd)) as tracker:
        return tracker.up_to_date(partial(back.changes, back.Past(session_id, entries)))


def _tracker(board: Board, cwd: Path) -> Tracker:
    settings = board.settings(Settings)
    added = ((board.cwd / Path(name).expanduser()).resolve() for name in board.config.add_dirs)
    workspace = Workspace(str(cwd), [str(cwd), *map(str, added)], board.folders, settings.skip)
    return Tracker(store.Store(board.folders.data, str(cwd), "undo", settings), workspace, settings)


def _agreed(question: str) -> bool:
    print(printable(f"{question} [y/N] "), end="", flush=True)
    line = sys.stdin.readline(LONGEST_ANSWER) if sys.stdin else ""
    if line.strip().lower() in ("y", "yes"):
        return True
    advice = "To go ahead, pass --yes. To leave files out, add --except PATH."
    print("Nothing was changed." if line else f"\nNothing was changed. {advice}")
    return False
