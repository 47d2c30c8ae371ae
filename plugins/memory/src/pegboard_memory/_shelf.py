"""One SQLite file of memories: the user's, or one project's."""

from __future__ import annotations

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pegboard import Database, ToolError

if TYPE_CHECKING:
    from sqlite3 import Connection

Tier = Literal["core", "episodic", "archival"]
Scope = Literal["project", "user"]

MAX_MATCHES = 2000
"""A word that more chunks hold counts only for the newest, which bounds the time of a search."""

# Ids are never used again and chunks never change, so all that is new has a higher id.
MIGRATIONS = [
    (
        """CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, tier TEXT NOT NULL,
            text TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL)""",
        "CREATE INDEX memories_by_tier ON memories (tier)",
        """CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT,
            memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE, text TEXT NOT NULL)""",
        "CREATE INDEX chunks_by_memory ON chunks (memory)",
        """CREATE TABLE vectors (chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE,
            model TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (chunk, model))""",
        "CREATE INDEX vectors_by_model ON vectors (model, chunk)",
        """CREATE VIRTUAL TABLE words USING fts5(
            text, content = chunks, content_rowid = id, tokenize = 'porter unicode61')""",
        """CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
            INSERT INTO words (rowid, text) VALUES (new.id, new.text); END""",
        """CREATE TRIGGER chunk_deleted AFTER DELETE ON chunks BEGIN
            INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, old.text); END""",
    ),
]

# Up to 800 characters: all that is left, else to the end of a paragraph, else of a word.
_CHUNK = re.compile(r"\S.{0,799}\Z|\S.{200,799}(?=\n\n)|\S.{0,799}(?=\s)|\S{1,800}", re.DOTALL)


@dataclass(frozen=True)
class Item:
    id: str
    scope: Scope
    tier: Tier
    text: str
    source: str
    """The id of the session that wrote it, a file's name, or `user`."""
    time: float


def chunks(text: str) -> list[str]:
    return _CHUNK.findall(text)


class Shelf:
    """Each write has a connection of its own, so that reading never waits behind one."""

    thread_safe = True

    def __init__(self, path: Path, scope: Scope, core_characters: int) -> None:
        self.scope = scope
        self._core_characters = core_characters
        self._database = Database(path, MIGRATIONS)
        self._connection: Connection | None = None
        self._reading = threading.Lock()

    def close(self) -> None:
        with self._reading:
            if self._connection:
                self._connection.close()

    def put(self, tier: Tier, text: str, source: str, number: int | None = None) -> Item:
        """Add a memory or, given its number, replace one's text."""
        with self._database.transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            if tier == "core":
                self._require_room(db, len(text), number)
            row = (number, tier, text, source, time.time())
            db.execute("DELETE FROM memories WHERE id = ?", (number,))
            number = db.execute("INSERT INTO memories VALUES (?,?,?,?,?)", row).lastrowid
            parts = ((number, chunk) for chunk in chunks(text))
            db.executemany("INSERT INTO chunks (memory, text) VALUES (?, ?)", parts)
        return self._item((number, *row[1:]))

    def forget(self, number: int) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM memories WHERE id = ?", (number,))

    def clear(self) -> None:
        """Leave no trace of the text in the file."""
        with self._database.transaction() as db:
            db.executescript(
                """BEGIN; DELETE FROM memories; INSERT INTO words (words) VALUES ('rebuild');
                COMMIT; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"""
            )

    def items(self, tier: Tier | None = None) -> list[Item]:
        where, values = ("WHERE tier = ?", [tier]) if tier else ("", [])
        return [
            *map(self._item, self._rows(f"SELECT * FROM memories {where} ORDER BY id", *values))
        ]

    def item(self, number: int) -> Item | None:
        return next(
            map(self._item, self._rows("SELECT * FROM memories WHERE id = ?", number)), None
        )

    def excerpt(self, chunk: int) -> Item | None:
        """A chunk's memory, with only that chunk as its text."""
        query = """SELECT memory, tier, chunks.text, source, time
            FROM chunks JOIN memories ON memories.id = memory WHERE chunks.id = ?"""
        return next(map(self._item, self._rows(query, chunk)), None)

    @property
    def last_chunk(self) -> int:
        return max((row[0] or 0 for row in self._rows("SELECT max(id) FROM chunks")), default=0)

    def coverage(self, words: Sequence[str]) -> dict[int, float]:
        """For each chunk, the share of the words that it holds, the rarer counting for more."""
        query = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"
        matches = [self._rows(query, f'"{word}"', MAX_MATCHES) for word in words]
        total = self.last_chunk + 1
        weights = [math.log(1 + total / max(len(rows), 1)) for rows in matches]
        shares: dict[int, float] = defaultdict(float)
        for rows, weight in zip(matches, weights, strict=True):
            share = weight / sum(weights)
            for (chunk,) in rows:
                shares[chunk] += share
        return shares

    def unindexed(self, model: str, limit: int) -> list[tuple[int, str]]:
        query = """SELECT id, text FROM chunks WHERE id >
            (SELECT coalesce(max(chunk), 0) FROM vectors WHERE model = ?) ORDER BY id LIMIT ?"""
        return self._rows(query, model, limit)

    def add_vectors(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        # Another process may have indexed a chunk meanwhile, or deleted it.
        query = "INSERT OR IGNORE INTO vectors SELECT id, ?, ? FROM chunks WHERE id = ?"
        with self._database.transaction() as db:
            db.executemany(query, ((model, vector, chunk) for chunk, vector in vectors))

    def vectors(self, model: str, after: int, limit: int) -> list[tuple[int, bytes]]:
        query = "SELECT chunk, vector FROM vectors WHERE model = ? AND chunk > ? ORDER BY 1 LIMIT ?"
        return self._rows(query, model, after, limit)

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not (self._connection or self._database.path.exists()):
            return []  # Looking makes no file.
        with self._reading, self._database.explained():
            self._connection = self._connection or self._database.open()
            return self._connection.execute(query, values).fetchall()

    def _item(self, row: Sequence[Any]) -> Item:
        return Item(f"{self.scope[0]}{row[0]}", self.scope, *row[1:])

    def _require_room(self, db: Connection, size: int, replaced: int | None) -> None:
        query = "SELECT total(length(text)) FROM memories WHERE tier = 'core' AND id IS NOT ?"
        room = self._core_characters - int(db.execute(query, (replaced,)).fetchone()[0])
        if size > room:
            raise ToolError(
                f"Core memory has room for {max(room, 0)} more characters, not {size}. "
                "Shorten this, forget another fact, or store it as archival."
            )
