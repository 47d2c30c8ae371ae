"""Taking over what version 1 of the format kept in `undo.db`, as each part comes to be needed."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pegboard_undo._states import DIGEST_LENGTH
from pegboard_undo._store.history import History
from pegboard_undo._store.project import first_format


def take_versions(data: Path, history: History, cwd: str) -> None:
    start = os.fsencode(os.path.join(cwd, ""))
    with _attached(data, history) as is_there:
        if is_there:
            _take_versions(history, "substr(path, 1, length(?1)) = ?1", start)


def take_spans(data: Path, history: History, session: str, messages: Collection[str]) -> None:
    wanted = """SELECT id FROM old.spans WHERE id NOT IN (SELECT id FROM main.spans)
        AND (session = ? OR id IN (SELECT value FROM json_each(?)))"""
    with _attached(data, history) as is_there:
        for (id,) in history.run(wanted, session, json.dumps([*messages])) if is_there else ():
            steps = "old.steps WHERE span = ?1"
            history.run("INSERT INTO spans SELECT * FROM old.spans WHERE id = ?", id)
            history.run(
                "INSERT OR IGNORE INTO remarks SELECT * FROM old.remarks WHERE span = ?", id
            )
            columns = "span, path, before, after"
            history.run(
                f"INSERT INTO steps ({columns}) SELECT {columns} FROM {steps} ORDER BY row", id
            )
            both = f"SELECT before AS state FROM {steps} UNION SELECT after FROM {steps}"
            _take_copies(history, both, id)
            _take_versions(history, f"path IN (SELECT path FROM {steps})", id)


def _take_versions(history: History, condition: str, value: object) -> None:
    rows = f"old.versions WHERE {condition} AND path NOT IN (SELECT path FROM main.versions)"
    _take_copies(history, f"SELECT state FROM {rows}", value)
    history.run(f"INSERT INTO versions SELECT * FROM {rows}", value)


def _take_copies(history: History, states: str, value: object) -> None:
    digests = f"SELECT substr(state, -{DIGEST_LENGTH}) FROM ({states})"
    history.run(
        f"INSERT OR IGNORE INTO copies SELECT * FROM old.copies WHERE digest IN ({digests})", value
    )


@contextmanager
def _attached(data: Path, history: History) -> Iterator[bool]:
    if not (old := first_format(data)):
        yield False
        return
    with closing(old.history):
        old.history.run("SELECT 1")  # Opening it brings its tables up to date.
    history.run("ATTACH ? AS old", str(old.history.path))
    try:
        with history.transaction():
            yield True
    finally:
        history.run("DETACH old")
