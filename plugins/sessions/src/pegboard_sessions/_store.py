"""The `Store` and the `Catalog`."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard import (
    Board,
    Charge,
    ConfigError,
    Entry,
    Json,
    Prices,
    SessionInfo,
    StoreError,
    call_blocking,
    path_to,
)
from pegboard_sessions._database import SessionDatabase
from pegboard_sessions._journal import SqliteJournal, as_title, insertion, new_id, read, read_draft
from pegboard_sessions._writer import Statement
from pegboard_store import export_entries, fork_title

if TYPE_CHECKING:
    from sqlite3 import Connection, Row

MAX_METADATA_BYTES = 1 << 20
MAX_SEARCH_WORDS = 32
DISCARD_WAIT_MILLISECONDS = 100

Stored = Sequence[tuple[Entry, bytes]]
"""Entries with their bodies as stored, which may hold fields that this version does not know."""


class SqliteStore:
    """An id may be shortened to any start that only one session has."""

    def __init__(self, board: Board) -> None:
        self.journals: dict[str, SqliteJournal] = {}
        self._board = board
        self._database = SessionDatabase(board.folders.data)

    @property
    def thread_safe(self) -> bool:
        """Describing a session asks for prices, which may be another plugin's."""
        prices = self._board.service(Prices)
        return prices is None or getattr(prices, "thread_safe", False)

    # Store

    @contextmanager
    def create_session(self, cwd: Path, parent: str | None) -> Iterator[SqliteJournal]:
        id = new_id()
        with closing(self._database.open()) as db, self._hold(db, id, titled=False) as journal:
            journal.writer.write(_addition(id, cwd, parent, parent is not None, time.time()))
            try:
                yield journal
            finally:
                if journal.is_empty:
                    self._discard_if_unused(id)

    @contextmanager
    def open_session(self, id: str) -> Iterator[SqliteJournal]:
        with closing(self._database.open()) as db:
            with self._database.explained():
                row = _find(db, id)
            with self._hold(db, row["id"], bool(row["title"])) as journal:
                yield journal

    def latest_session(self, cwd: Path) -> str | None:
        query = """SELECT id FROM sessions WHERE cwd = ? AND opening != ''
            AND NOT subagent AND NOT archived ORDER BY updated DESC LIMIT 1"""
        with self._database.transaction() as db:
            row = db.execute(query, (os.fsencode(cwd),)).fetchone()
        return row["id"] if row else None

    @contextmanager
    def _hold(self, db: Connection, id: str, titled: bool) -> Iterator[SqliteJournal]:
        with (
            self._database.lock(id),
            closing(SqliteJournal(self._database, db, id, titled)) as held,
        ):
            self.journals[id] = held
            try:
                yield held
            finally:
                del self.journals[id]

    def _discard_if_unused(self, id: str) -> None:
        """An empty row does no harm, so this is not worth a long wait on the event loop."""
        unused = "opening = '' AND title = '' AND metadata = '{}' AND updated = created"
        with suppress(StoreError), self._database.transaction() as db:
            db.execute(f"PRAGMA busy_timeout = {DISCARD_WAIT_MILLISECONDS}")
            if db.execute(f"DELETE FROM sessions WHERE id = ? AND {unused}", (id,)).rowcount:
                self._database.forget_lock(id)

    async def prepare_to_close(self) -> None:
        """The last connection to close makes a checkpoint. Make it first, off the event loop."""
        if len(self.journals) == 1:
            await call_blocking(self._database.checkpoint)

    # Catalog

    def list_sessions(self, cwd: Path | None = None, search: str = "") -> list[SessionInfo]:
        words = search.encode(errors="replace").decode().casefold().split()
        if len(words) > MAX_SEARCH_WORDS:
            raise ConfigError(f"Search for at most {MAX_SEARCH_WORDS} words.")
        query = "SELECT * FROM sessions WHERE coalesce(cwd = ?, true) ORDER BY updated DESC"
        said = "SELECT 1 FROM entries WHERE session = ? AND instr(words, ?) LIMIT 1"
        with self._database.transaction() as db:
            rows = db.execute(query, (cwd and os.fsencode(cwd),)).fetchall()
            for word in words:
                rows = [
                    row
                    for row in rows
                    if word in row["title"].casefold()
                    or db.execute(said, (row["id"], word)).fetchone()
                ]
            return self._described(db, rows, afresh=False)

    def describe_session(self, id: str) -> SessionInfo:
        with self._database.transaction() as db:
            return self._described(db, [self._row(db, id)], afresh=True)[0]

    def read_session(self, id: str) -> list[Entry]:
        return [entry for entry, _ in self.stored(id) if entry]

    def update_session(
        self,
        id: str,
        *,
        title: str | None = None,
        metadata: Json | None = None,
        archived: bool | None = None,
    ) -> None:
        if title is not None and not (title := as_title(title)):
            raise ConfigError("A title cannot be empty.")
        with self._database.transaction() as db:
            _update(db, self._row(db, id)["id"], title, metadata, archived)

    def export_session(self, id: str, format: str) -> str:
        whole = [(entry, body.decode()) for entry, body in self.stored(id) if entry]
        entries, bodies = [entry for entry, _ in whole], [body for _, body in whole]
        info = self.describe_session(id)
        return export_entries(info, entries, format, self._board.environ, stored=bodies)

    def fork_session(self, id: str, entry_id: str | None = None) -> str:
        self._flush(id)
        with self._database.transaction() as db:
            row = _find(db, id)
            stored = [(entry, body) for entry, body in read(db, row["id"]) if entry]
            others = db.execute("SELECT title FROM sessions WHERE cwd = ?", (row["cwd"],))
            title = fork_title(row["title"] or row["opening"], {each["title"] for each in others})
        ids = [entry.id for entry, _ in stored]
        if entry_id is not None and entry_id not in ids:
            raise ConfigError(f"Session {row['id']} has no entry {entry_id}.")
        stored = stored[: ids.index(entry_id) + 1] if entry_id else stored
        path = {entry.id for entry in path_to([entry for entry, _ in stored])}
        now, folder = time.time(), Path(os.fsdecode(row["cwd"]))
        info = replace(_info(row, folder, None), id=new_id(), parent=row["id"], title=title)
        info = replace(info, subagent=False, archived=False, created=now, updated=now)
        return self.add_session(info, [(entry, body) for entry, body in stored if entry.id in path])

    def delete_session(self, id: str) -> None:
        family = """WITH RECURSIVE family (id) AS (SELECT ? UNION SELECT sessions.id
            FROM sessions JOIN family ON parent = family.id WHERE subagent) SELECT id FROM family"""
        with ExitStack() as locks, self._database.transaction() as db:
            ids = [row["id"] for row in db.execute(family, (_find(db, id)["id"],))]
            db.execute("PRAGMA secure_delete = ON")
            for each in ids:
                locks.enter_context(self._database.lock(each))
            db.executemany("DELETE FROM sessions WHERE id = ?", [(each,) for each in ids])
        for each in ids:
            self._database.forget_lock(each)

    def draft(self, id: str) -> str:
        """What has been saved of a reply that has not ended. Opening the session logs it."""
        with self._database.transaction() as db:
            return read_draft(db, id)

    # Export and import

    def stored(self, id: str) -> list[tuple[Entry | None, bytes]]:
        self._flush(id)
        with self._database.transaction() as db:
            return list(read(db, _find(db, id)["id"]))

    def add_session(self, info: SessionInfo, stored: Stored) -> str:
        """Add a whole session, or nothing. If its id is taken, it gets another."""
        with self._database.transaction() as db:
            db.execute("BEGIN IMMEDIATE")
            taken = db.execute("SELECT 1 FROM sessions WHERE id = ?", (info.id,)).fetchone()
            # An id becomes the name of a lock file, so another store's kind of id is not kept.
            id = info.id if re.fullmatch("[0-9a-f]{16}", info.id) and not taken else new_id()
            db.execute(*_addition(id, info.cwd, info.parent, info.subagent, info.created))
            _update(db, id, as_title(info.title), info.metadata, info.archived)
            db.execute("UPDATE sessions SET updated = ? WHERE id = ?", (info.updated, id))
            for entry, body in stored:
                for statement in insertion(id, entry, body):
                    db.execute(*statement)
        return id

    def _flush(self, id: str) -> None:
        """Save what an open session has queued behind another program's lock."""
        if journal := self.journals.get(id):
            journal.writer.flush()

    def _row(self, db: Connection, id: str) -> Row:
        """It waits for a lock only if the session is so new that its own row is still queued."""
        try:
            return _find(db, id)
        except ConfigError:
            self._flush(id)
            return _find(db, id)

    def _described(self, db: Connection, rows: Sequence[Row], afresh: bool) -> list[SessionInfo]:
        """Loading prices is slow, so a cost is worked out when first wanted, and then kept."""
        costs = {}
        if prices := self._board.service(Prices):
            stale = [row for row in rows if afresh or row["priced"] != row["updated"]]
            costs = {row["id"]: _cost(db, row, prices) for row in stale}
            # Reading a session neither fails nor waits because its cost cannot be kept.
            with suppress(StoreError), self._database.explained(), db:
                db.execute("PRAGMA busy_timeout = 0")
                values = [(costs[row["id"]], row["updated"], row["id"]) for row in stale]
                db.executemany("UPDATE sessions SET cost = ?, priced = ? WHERE id = ?", values)
        folders = {cwd: Path(os.fsdecode(cwd)) for cwd in {row["cwd"] for row in rows}}
        return [
            _info(row, folders[row["cwd"]], costs.get(row["id"], row["cost"]) if prices else None)
            for row in rows
        ]


def _find(db: Connection, id: str) -> Row:
    query = "SELECT * FROM sessions WHERE id >= ? AND id < ? ORDER BY id LIMIT 2"
    rows: list[Row] = []
    if id.isascii() and id.isalnum():
        rows = db.execute(query, (id.lower(), f"{id.lower()}~")).fetchall()
    if not rows:
        raise ConfigError(f"There is no session {id}. See: pegboard sessions list --all")
    if len(rows) > 1:
        raise ConfigError(f"Several sessions begin with {id}. Give more of the id.")
    return rows[0]


def _addition(id: str, cwd: Path, parent: str | None, subagent: bool, created: float) -> Statement:
    query = (
        "INSERT INTO sessions (id, cwd, parent, subagent, created, updated) VALUES (?,?,?,?,?,?)"
    )
    return query, (id, os.fsencode(cwd), parent, subagent, created, created)


def _update(
    db: Connection, id: str, title: str | None, metadata: Json | None, archived: bool | None
) -> None:
    text = None if metadata is None else json.dumps(metadata, allow_nan=False)
    if text and len(text) > MAX_METADATA_BYTES:
        raise ConfigError(f"A session's metadata is at most {MAX_METADATA_BYTES >> 20} MiB.")
    query = """UPDATE sessions SET title = coalesce(?, title), metadata = coalesce(?, metadata),
        archived = coalesce(?, archived) WHERE id = ?"""
    db.execute(query, (title, text, archived, id))


def _cost(db: Connection, row: Row, prices: Prices) -> float | None:
    total = 0.0
    for entry, _ in read(db, row["id"], "charge"):
        if not (entry and isinstance(entry.data, Charge)):
            return None
        if entry.time >= row["created"]:  # What a fork inherited was spent by its parent.
            if (cost := prices.cost(entry.data.model, entry.data.usage)) is None:
                return None
            total += cost
    return total


def _info(row: Row, cwd: Path, cost: float | None) -> SessionInfo:
    return SessionInfo(
        id=row["id"],
        title=row["title"] or row["opening"],
        cwd=cwd,
        parent=row["parent"],
        subagent=bool(row["subagent"]),
        archived=bool(row["archived"]),
        created=row["created"],
        updated=row["updated"],
        metadata=json.loads(row["metadata"]),
        cost=cost,
    )
