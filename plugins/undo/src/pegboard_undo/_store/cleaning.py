"""Keeping the store under its cap. What matters least goes first, and of that the oldest."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from pegboard import StoreError
from pegboard_undo._states import DIGEST_LENGTH
from pegboard_undo._store.history import History
from pegboard_undo._store.project import Project, bytes_used, first_format

CLEANED = "Its copies were cleaned away to stay under max_total_mb."
GONE = "unsaved - it was cleaned away"
WAIT_SECONDS = 0.05
"""For another project's lock. One that is busy, suspended or damaged is passed over."""
ABANDONED_SECONDS = 86_400
DROPPED = 2
"""In the column `bulky`: this step no longer keeps its copies in the store."""

OLD_SPANS = """SELECT id FROM spans
    WHERE max(time, undone) <= ?1 AND id NOT IN (SELECT name FROM holds)"""
# A file that was not read as the agent left it needs no copy, until an undo removes it.
RECORDED = f"""SELECT before AS state FROM steps WHERE bulky != {DROPPED}
    UNION ALL SELECT after FROM steps WHERE bulky != {DROPPED} AND after NOT GLOB '* @*'
    UNION ALL SELECT old FROM reversals UNION ALL SELECT state FROM versions"""
NEEDED = f"""SELECT substr(state, -{DIGEST_LENGTH}) FROM ({RECORDED}
        UNION ALL SELECT json_extract(value, '$[3]') FROM listings, json_each(listing)
        UNION ALL SELECT json_extract(before, '$.index') FROM git_steps
        UNION ALL SELECT json_extract(after, '$.index') FROM git_steps)
    UNION ALL SELECT digest FROM stamps
        WHERE stamp IN (SELECT substr(state, instr(state, '@')) FROM ({RECORDED}))
    UNION ALL SELECT name FROM holds"""

Drop = Callable[[History, float], None]


def make_room(data: Path, own: Project, most_bytes: float, drop_history: bool) -> int:
    """Clean until the store takes at most so much, if that can be had. Returns what it takes."""
    stages = [_drop_indexes, _drop_bulky_copies, *([_drop_history] if drop_history else [])]
    with _all_projects(data, own) as projects:
        for project in projects:
            with suppress(StoreError):
                is_in_use = release_the_dead(project)
                _sweep(project)
                if not is_in_use:
                    _remove_if_abandoned(project)
        times = sorted(_times(projects))
        for drop in stages:
            later = times
            while later and bytes_used(data) > most_bytes:
                until, later = later[len(later) // 4], later[len(later) // 4 + 1 :]
                for project in projects:
                    _drop_and_sweep(project, drop, until)
    return bytes_used(data)


def release_the_dead(project: Project) -> set[str]:
    """Let go of what sessions held when they ended or were killed. Returns the live holders."""
    # In this order, as a holder takes its lock before it holds anything.
    holders = {name for (name,) in project.history.run("SELECT DISTINCT holder FROM holds")}
    live = project.live_holders()
    for holder in holders - live:
        project.history.run("DELETE FROM holds WHERE holder = ?", holder)
    return live


@contextmanager
def _all_projects(data: Path, own: Project) -> Iterator[list[Project]]:
    folders = (path.parent for path in data.glob("undo/*/history.db"))
    others = [Project(folder, wait=WAIT_SECONDS) for folder in folders if folder != own.folder]
    others += filter(None, [first_format(data, WAIT_SECONDS)])
    with ExitStack() as stack:
        for project in others:
            stack.enter_context(closing(project.history))
        yield [own, *others]


def _times(projects: Sequence[Project]) -> Iterator[float]:
    query = """SELECT max(time, undone) FROM spans UNION SELECT time FROM versions
        UNION SELECT time FROM reversals
        UNION SELECT max(time) FROM listings GROUP BY root"""
    for project in (each for each in projects if each.history.path.exists()):
        with suppress(StoreError):
            yield from (when for (when,) in project.history.run(query))


def _drop_and_sweep(project: Project, drop: Drop, until: float) -> None:
    if not project.history.path.exists():
        return
    with suppress(StoreError):
        with project.history.transaction() as db:
            changes = db.total_changes
            drop(project.history, until)
        if db.total_changes > changes:
            _sweep(project)


def _drop_indexes(history: History, until: float) -> None:
    """They can be made again. A session that is using one holds its copies."""
    unused = "SELECT root FROM listings GROUP BY root HAVING max(time) <= ?"
    history.run(f"DELETE FROM listings WHERE root IN ({unused})", until)


def _drop_bulky_copies(history: History, until: float) -> None:
    history.run(
        f"UPDATE steps SET bulky = ?2 WHERE bulky = 1 AND span IN ({OLD_SPANS})", until, DROPPED
    )


def _drop_history(history: History, until: float) -> None:
    with_steps = f"{OLD_SPANS} AND id IN (SELECT span FROM steps)"
    history.run(f"UPDATE spans SET blind = ?2 WHERE id IN ({with_steps})", until, CLEANED)
    for table in ("steps", "git_steps"):
        history.run(f"DELETE FROM {table} WHERE span IN ({OLD_SPANS})", until)
    held = "SELECT undone FROM spans WHERE id IN (SELECT name FROM holds)"
    history.run(f"DELETE FROM reversals WHERE time <= ? AND time NOT IN ({held})", until)
    # The last number stays taken, so that a number never comes to mean another version.
    last = "SELECT max(number) FROM versions AS v WHERE v.path = versions.path"
    history.run(f"DELETE FROM versions WHERE time <= ? AND number < ({last})", until)
    history.run("UPDATE versions SET state = ?2 WHERE time <= ?1 AND state != ?2", until, GONE)


def _sweep(project: Project) -> None:
    """Delete the copies that nothing needs, and give their space back."""
    history = project.history
    with history.transaction() as db:
        history.run(f"DELETE FROM copies WHERE digest NOT IN ({NEEDED})")
        history.run("DELETE FROM stamps WHERE digest NOT IN (SELECT digest FROM copies)")
        # While we have the write lock, nobody is between adding such a file and its row.
        for file in project.folder.glob("*.copy"):
            if not history.run("SELECT 1 FROM copies WHERE digest = ?", file.stem):
                file.unlink()
        db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")


def _remove_if_abandoned(project: Project) -> None:
    """Even an empty database takes room, and every temporary worktree has one."""
    history = project.history
    latest = history.run("SELECT max(time) FROM spans")[0][0] or os.path.getctime(history.path)
    holds_anything = "SELECT 1 FROM copies UNION ALL SELECT 1 FROM steps LIMIT 1"
    if time.time() - latest > ABANDONED_SECONDS and not history.run(holds_anything):
        history.close()
        history.path.unlink()
        shutil.rmtree(project.folder, ignore_errors=True)
