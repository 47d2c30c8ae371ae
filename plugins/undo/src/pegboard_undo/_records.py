"""What undo stores: copies of files, each turn's changes, each file's versions, and the indexes."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pegboard import Database
from pegboard_undo import _states as states

BATCH_FILES, BATCH_BYTES = 500, 8 << 20
CLEANED = "Its copies were cleaned away to stay under max_total_mb."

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
    )
]

Listing = dict[str, list[str]]
"""Each name in a folder, with its stamp and its state."""


class Step(NamedTuple):
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class Span:
    """From one of the user's messages, whose id it has, to the next or to the end of the turn."""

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


class Version(NamedTuple):
    number: int
    state: str
    author: str
    time: float


class Records:
    """Use it from one thread, inside `working`."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, MIGRATIONS)
        self._connection: sqlite3.Connection | None = None
        self._batch: dict[str, bytes] = {}
        self._batch_bytes = 0

    @contextmanager
    def working(self) -> Iterator[None]:
        self.db = self._connection = self._connection or self._database.open()
        with self._database.explained(), self.db:
            yield
            self.commit()

    def commit(self) -> None:
        self._flush()
        self.db.commit()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    # Copies

    def keep(self, data: bytes) -> str:
        """Copies are written in batches, so that other processes never wait long for the lock."""
        digest = hashlib.sha256(data).hexdigest()[:32]
        self._batch[digest] = data
        self._batch_bytes += len(data)
        if len(self._batch) >= BATCH_FILES or self._batch_bytes >= BATCH_BYTES:
            self.commit()
        return digest

    def copy(self, state: str) -> bytes | None:
        """None if there is no such copy, or it has been damaged."""
        digest = states.digest(state)
        if digest in self._batch:
            return self._batch[digest]
        row = self.db.execute("SELECT data FROM copies WHERE digest = ?", (digest,)).fetchone()
        return row[0] if row and hashlib.sha256(row[0]).hexdigest()[:32] == digest else None

    def _flush(self) -> None:
        if self._batch:
            self.db.executemany("INSERT OR IGNORE INTO copies VALUES (?, ?)", self._batch.items())
            self._batch, self._batch_bytes = {}, 0

    # Indexes

    def listings(self, root: str) -> dict[str, Listing]:
        query = "SELECT folder, listing FROM listings WHERE root = ?"
        rows = self.db.execute(query, (os.fsencode(root),))
        return {os.fsdecode(folder): json.loads(listing) for folder, listing in rows}

    def has_listings(self, root: str) -> bool:
        query = "SELECT 1 FROM listings WHERE root = :root AND folder = :root"
        return bool(self.db.execute(query, {"root": os.fsencode(root)}).fetchone())

    def save_listings(self, root: str, listings: Mapping[str, Listing | None]) -> None:
        self._flush()
        for folder, listing in listings.items():
            key = (os.fsencode(root), os.fsencode(folder))
            if listing is None:
                self.db.execute("DELETE FROM listings WHERE root = ? AND folder = ?", key)
            else:
                values = (*key, time.time(), json.dumps(listing))
                self.db.execute("REPLACE INTO listings VALUES (?, ?, ?, ?)", values)

    # Spans

    def save_span(self, span: Span) -> None:
        self.db.execute(
            "REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*vars(span).values(),)
        )

    def spans(self, session: str, messages: Iterable[str]) -> list[Span]:
        """A session's own, and those of the messages that a fork inherited, oldest first."""
        query = """SELECT * FROM spans
            WHERE session = ? OR id IN (SELECT value FROM json_each(?)) ORDER BY time"""
        return [Span(*row) for row in self.db.execute(query, (session, json.dumps([*messages])))]

    def add_step(self, span: Span, step: Step) -> None:
        values = (span.id, os.fsencode(step.path), step.before, step.after)
        self.db.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)", values)

    def steps(self, spans: Sequence[Span]) -> list[Step]:
        query = "SELECT path, before, after FROM steps WHERE span = ? ORDER BY row"
        rows = (row for span in spans for row in self.db.execute(query, (span.id,)))
        return [Step(os.fsdecode(path), before, after) for path, before, after in rows]

    def add_remark(self, span: Span, text: str) -> None:
        text = text.encode(errors="replace").decode()
        self.db.execute("INSERT OR IGNORE INTO remarks VALUES (?, ?)", (span.id, text))

    def remarks(self, span: Span) -> list[str]:
        rows = self.db.execute("SELECT text FROM remarks WHERE span = ?", (span.id,))
        return [*filter(None, [span.blind]), *(text for (text,) in rows)]

    # Versions

    def add_version(self, path: str, state: str, author: str, before: str | None = None) -> bool:
        """False if this is the latest version already."""
        key = os.fsencode(path)
        query = "SELECT number, state FROM versions WHERE path = ? ORDER BY number DESC LIMIT 1"
        number, latest = self.db.execute(query, (key,)).fetchone() or (0, states.NOTHING)
        added = []
        # A scan's idea of `before` may be out of date. Just ahead of our own change, it is not.
        if before is not None and before != latest and (author != "outside" or not number):
            added.append((latest := before, "outside"))
        if state != latest:
            added.append((state, author))
        for offset, (each, by) in enumerate(added, 1):
            values = (key, number + offset, each, by, time.time())
            self.db.execute("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)", values)
        return bool(added)

    def versions(self, path: str) -> list[Version]:
        query = "SELECT number, state, author, time FROM versions WHERE path = ? ORDER BY number"
        return [Version(*row) for row in self.db.execute(query, (os.fsencode(path),))]

    # Cleaning

    def clean(self, max_bytes: float, roots: Sequence[str]) -> None:
        """Drop the oldest history, and other workspaces' indexes, until well under the cap."""
        if self._size() <= max_bytes:
            return
        ours = {os.fsencode(root) for root in roots}
        indexes = self.db.execute("SELECT root, max(time) FROM listings GROUP BY root").fetchall()
        others = [(root, used) for root, used in indexes if root not in ours]
        query = "SELECT time FROM spans UNION SELECT time FROM versions"
        times = sorted([*(row[0] for row in self.db.execute(query)), *(row[1] for row in others)])
        while True:
            self._sweep()
            if not times or self._size() <= max_bytes * 0.75:
                break
            oldest, times = times[len(times) // 4], times[len(times) // 4 + 1 :]
            stale = [(root,) for root, used in others if used <= oldest]
            self.db.executemany("DELETE FROM listings WHERE root = ?", stale)
            old = "SELECT id FROM spans WHERE time <= ? AND id IN (SELECT span FROM steps)"
            self.db.execute(f"UPDATE spans SET blind = ? WHERE id IN ({old})", (CLEANED, oldest))
            self.db.execute(f"DELETE FROM steps WHERE span IN ({old})", (oldest,))
            # The last number stays taken, so that a number never comes to mean another version.
            last = "SELECT max(number) FROM versions AS v WHERE v.path = versions.path"
            self.db.execute(
                f"DELETE FROM versions WHERE time <= ? AND number < ({last})", (oldest,)
            )
            lost = "unsaved - it was cleaned away"
            self.db.execute("UPDATE versions SET state = ? WHERE time <= ?", (lost, oldest))
        self.db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def _size(self) -> int:
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return int(self.db.execute(query).fetchone()[0])

    def _sweep(self) -> None:
        self.db.execute("""DELETE FROM copies WHERE digest NOT IN (SELECT substr(state, -32) FROM (
            SELECT before AS state FROM steps UNION ALL SELECT after FROM steps
            UNION ALL SELECT state FROM versions
            UNION ALL SELECT json_extract(value, '$[1]') FROM listings, json_each(listing)))""")
