"""One project's database: each turn's steps, each file's versions, and the index for comparing."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pegboard import Database
from pegboard_undo import _states as states

MIGRATIONS = [
    (
        "CREATE TABLE copies (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE spans (id TEXT PRIMARY KEY, turn TEXT, session TEXT, prompt TEXT,
            time REAL, blind TEXT DEFAULT '', undone REAL DEFAULT 0, told INTEGER DEFAULT 0)""",
        "CREATE INDEX spans_by_session ON spans (session)",
        """CREATE TABLE steps (
            row INTEGER PRIMARY KEY, span TEXT, path BLOB, before TEXT, after TEXT)""",
        "CREATE INDEX steps_by_span ON steps (span)",
        "CREATE TABLE remarks (span TEXT, text TEXT, PRIMARY KEY (span, text))",
        """CREATE TABLE versions (
            path BLOB, number INTEGER, state TEXT, author TEXT, time REAL,
            PRIMARY KEY (path, number))""",
        """CREATE TABLE listings (
            root BLOB, folder BLOB, time REAL, listing TEXT, PRIMARY KEY (root, folder))""",
    ),
    (
        "ALTER TABLE spans ADD branch TEXT DEFAULT ''",
        "ALTER TABLE steps ADD moved_to BLOB",
        "ALTER TABLE steps ADD certain INTEGER DEFAULT 0",
        "ALTER TABLE steps ADD bulky INTEGER DEFAULT 0",
        "CREATE INDEX open_steps ON steps (span) WHERE after GLOB 'open *'",
        "CREATE TABLE git_steps (row INTEGER PRIMARY KEY, span TEXT, before TEXT, after TEXT)",
        """CREATE TABLE reversals (
            time REAL, source BLOB, target BLOB, old TEXT, new TEXT, moved INTEGER)""",
        "CREATE TABLE stamps (stamp TEXT PRIMARY KEY, digest TEXT) WITHOUT ROWID",
        "CREATE TABLE holds (holder TEXT, name TEXT, PRIMARY KEY (holder, name)) WITHOUT ROWID",
        "DELETE FROM listings",  # They have a new form, and are made again when needed.
    ),
]


class Step(NamedTuple):
    """What was at `path` changed from `before` to `after`, or else was moved."""

    path: str
    before: str = ""
    after: str = ""
    """While the change is under way, "open TIME"."""
    moved_to: str | None = None
    certain: bool = True
    """It is known to be the agent's doing."""
    bulky: bool = False
    """Git ignores it and it is large or build output, so its copy is the first to be dropped."""


@dataclass(frozen=True)
class Span:
    """From one of the user's messages, whose id it has, to the next."""

    id: str
    turn: str
    session: str
    prompt: str
    time: float
    blind: str = ""
    """Why there may be changes that are not on record."""
    undone: float = 0
    """When it was undone. Spans that were undone together are redone together."""
    told: bool = False
    """Whether the model believes it to be undone."""
    branch: str = ""
    """What was checked out at its first change: a branch and a commit."""


Reversed = tuple[str, str, str, str, bool]
"""Where something was and is, its states before and after, and whether it was moved."""


class Version(NamedTuple):
    number: int
    state: str
    author: str
    time: float


class History:
    """Use it from one thread at a time. It is opened when first used."""

    def __init__(self, path: Path, wait: float = 10) -> None:
        self.path = path
        self._database = Database(path, MIGRATIONS, wait)
        self._connection: sqlite3.Connection | None = None
        self._depth = 0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The outermost one commits. Keep it short: the project's other sessions wait for it."""
        db = self._connection = self._connection or self._database.open()
        self._depth += 1
        try:
            with self._database.explained():
                yield db
                if self._depth == 1:
                    db.commit()
        finally:
            self._depth -= 1
            if not self._depth and db.in_transaction:
                db.rollback()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction() as db:
            return db.execute(statement, values).fetchall()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    # Spans

    def save_span(self, span: Span) -> None:
        self.run("REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *astuple(span))

    def spans(self, session: str, messages: Iterable[str] = ()) -> list[Span]:
        """A session's own, and those of the messages that a fork inherited, oldest first."""
        query = """SELECT * FROM spans
            WHERE session = ? OR id IN (SELECT value FROM json_each(?)) ORDER BY time"""
        return [Span(*row) for row in self.run(query, session, json.dumps([*messages]))]

    def add_remark(self, span: Span, text: str) -> None:
        text = text.encode(errors="replace").decode()
        self.run("INSERT OR IGNORE INTO remarks VALUES (?, ?)", span.id, text)

    def remarks(self, span: Span) -> list[str]:
        return [text for (text,) in self.run("SELECT text FROM remarks WHERE span = ?", span.id)]

    # Steps

    def add_steps(self, span: Span, steps: Iterable[Step]) -> int:
        """Returns the row of the last."""
        rows = (
            (span.id, os.fsencode(path), before, after, moved and os.fsencode(moved), *flags)
            for path, before, after, moved, *flags in steps
        )
        with self.transaction() as db:
            db.executemany("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
            return int(db.execute("SELECT last_insert_rowid()").fetchone()[0])

    def close_step(self, row: int, after: str, certain: bool = True) -> None:
        query = "UPDATE steps SET after = ?, certain = min(certain, ?) WHERE row = ?"
        self.run(query, after, certain, row)

    def remove_step(self, row: int) -> None:
        self.run("DELETE FROM steps WHERE row = ?", row)

    def open_steps(self) -> list[tuple[int, str, Step]]:
        """The row, session and step of each change that is under way."""
        query = """SELECT row, session, path, before, after, moved_to
            FROM steps JOIN spans ON id = span WHERE after GLOB 'open *'"""
        return [
            (row, session, Step(os.fsdecode(path), before, after, moved and os.fsdecode(moved)))
            for row, session, path, before, after, moved in self.run(query)
        ]

    def steps(self, spans: Sequence[Span]) -> list[Step]:
        query = """SELECT path, before, after, moved_to, certain, bulky FROM steps
            WHERE span = ? ORDER BY row"""
        with self.transaction():
            return [
                Step(
                    os.fsdecode(path),
                    self.with_digest(before),
                    self.with_digest(after),
                    moved and os.fsdecode(moved),
                    bool(certain),
                    bool(bulky),
                )
                for span in spans
                for path, before, after, moved, certain, bulky in self.run(query, span.id)
            ]

    def with_digest(self, state: str) -> str:
        """A file that was not read when its state was taken may have been copied since."""
        if states.is_unread(state):
            start, _, stamp = state.rpartition(" ")
            for (digest,) in self.run("SELECT digest FROM stamps WHERE stamp = ?", stamp):
                return f"{start} {digest}"
        return state

    def add_git_step(self, span: Span, before: object, after: object) -> None:
        values = (span.id, json.dumps(before), json.dumps(after))
        self.run("INSERT INTO git_steps VALUES (NULL, ?, ?, ?)", *values)

    def git_steps(self, spans: Sequence[Span]) -> list[tuple[Any, Any]]:
        query = "SELECT before, after FROM git_steps WHERE span = ? ORDER BY row"
        rows = (row for span in spans for row in self.run(query, span.id))
        return [(json.loads(before), json.loads(after)) for before, after in rows]

    # What each undo did, which is what its redo takes back

    def save_reversal(self, moment: float, actions: Iterable[Reversed]) -> None:
        """A row without paths comes first, so that an undo which did nothing is on record too."""
        every = [("", "", "", "", False), *actions]
        rows = ((moment, os.fsencode(a), os.fsencode(b), *rest) for a, b, *rest in every)
        with self.transaction() as db:
            self.remove_reversal(moment)
            db.executemany("INSERT INTO reversals VALUES (?, ?, ?, ?, ?, ?)", rows)

    def remove_reversal(self, moment: float) -> None:
        self.run("DELETE FROM reversals WHERE time = ?", moment)

    def reversal(self, moment: float) -> list[Reversed] | None:
        """None if it is not on record."""
        query = "SELECT source, target, old, new, moved FROM reversals WHERE time = ?"
        if not (rows := self.run(query, moment)):
            return None
        return [
            (os.fsdecode(source), os.fsdecode(target), old, new, bool(moved))
            for source, target, old, new, moved in rows
            if source
        ]

    # Versions

    def add_version(self, path: str, state: str, author: str, before: str | None = None) -> None:
        """`before` becomes a version too, by somebody else, unless it is the latest already."""
        key = os.fsencode(path)
        query = "SELECT number, state FROM versions WHERE path = ? ORDER BY number DESC LIMIT 1"
        ((number, latest),) = self.run(query, key) or [(0, states.NOTHING)]
        latest, added = self.with_digest(latest), []
        # A scan's idea of `before` may be out of date. Just ahead of our own change, it is not.
        if before is not None and before != latest and (author != "outside" or not number):
            added.append((latest := before, "outside"))
        if state != latest:
            added.append((state, author))
        for offset, (each, by) in enumerate(added, 1):
            values = (key, number + offset, each, by, time.time())
            self.run("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)", *values)

    def versions(self, path: str) -> list[Version]:
        query = "SELECT number, state, author, time FROM versions WHERE path = ? ORDER BY number"
        rows = self.run(query, os.fsencode(path))
        return [Version(n, self.with_digest(state), by, when) for n, state, by, when in rows]

    # Indexes

    def listings(self, root: str) -> dict[str, Any]:
        rows = self.run("SELECT folder, listing FROM listings WHERE root = ?", os.fsencode(root))
        return {os.fsdecode(folder): json.loads(listing) for folder, listing in rows}

    def indexed_states(self, path: str) -> list[str]:
        """What the last scan found at a path, for each index that has it."""
        folder, name = os.path.split(path)
        rows = self.run("SELECT listing FROM listings WHERE folder = ?", os.fsencode(folder))
        return [entry[-1] for (listing,) in rows if (entry := json.loads(listing).get(name))]

    def save_listings(self, root: str, listings: Mapping[str, object | None]) -> None:
        with self.transaction():
            for folder, listing in listings.items():
                key = (os.fsencode(root), os.fsencode(folder))
                if listing is None:
                    self.run("DELETE FROM listings WHERE root = ? AND folder = ?", *key)
                else:
                    values = (*key, time.time(), json.dumps(listing))
                    self.run("REPLACE INTO listings VALUES (?, ?, ?, ?)", *values)
