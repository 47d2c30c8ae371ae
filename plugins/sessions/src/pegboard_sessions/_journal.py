"""One session's entries in the database, and the reply that is still streaming."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pegboard import Entry, Event, Message, Retrying, StoreError, Text, TextDelta, TurnEnded
from pegboard_sessions._database import SessionDatabase
from pegboard_sessions._writer import Statement, Writer

if TYPE_CHECKING:
    from sqlite3 import Connection

DRAFT_SECONDS = 0.5
TITLE_LENGTH = 80


def new_id() -> str:
    return os.urandom(8).hex()


def as_title(text: str) -> str:
    line = " ".join(text.lstrip()[: 10 * TITLE_LENGTH].partition("\n")[0].split())
    line = line.encode(errors="replace").decode()
    return line if len(line) <= TITLE_LENGTH else f"{line[: TITLE_LENGTH - 1]}…"


def encode(entry: Entry) -> bytes:
    return json.dumps(entry, default=vars, ensure_ascii=False, separators=(",", ":")).encode()


def insertion(id: str, entry: Entry, body: bytes) -> Iterator[Statement]:
    words = ""
    if isinstance(message := entry.data, Message):
        words = "\n".join([message.text, *(call.summary for call in message.calls)]).casefold()
        if message.origin == "user":
            query = "UPDATE sessions SET opening = ? WHERE id = ? AND opening = ''"
            yield query, (as_title(message.text) or "(no text)", id)
    yield "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", (id, entry.type, words, body)


def read(db: Connection, id: str, type: str = "") -> Iterator[tuple[Entry | None, bytes]]:
    """Each stored body with its entry, or with None if it is damaged."""
    query = """SELECT CAST(body AS BLOB) FROM entries
        WHERE session = ? AND ? IN ('', type) ORDER BY row"""
    for (body,) in db.execute(query, (id, type)):
        try:
            yield Entry.from_json(json.loads(body.decode())), body
        except (ValueError, RecursionError):
            yield None, body


def read_draft(db: Connection, id: str) -> str:
    query = "SELECT text FROM drafts WHERE session = ? ORDER BY rowid"
    saved = b"".join(row[0] for row in db.execute(query, (id,)))
    return saved.decode(errors="replace").replace("\0", "")


class SqliteJournal:
    """A `BufferedJournal`."""

    def __init__(self, database: SessionDatabase, db: Connection, id: str, titled: bool) -> None:
        self.id = id
        self.titled = titled
        self.damaged = 0
        self.is_empty = True
        """Whether nothing has been appended since it was opened."""
        self.writer = Writer(database, db)
        self._database, self._db = database, db
        self._unsaved: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self._drafted = False

    def entries(self) -> Sequence[Entry]:
        with self._database.explained():
            stored = [entry for entry, _ in read(self._db, self.id)]
            draft = read_draft(self._db, self.id)
        entries = [entry for entry in stored if entry]
        self.damaged = len(stored) - len(entries)
        self._drafted = bool(draft)
        if draft and entries:
            # The process died in mid-reply. What the user had read stays in the conversation.
            said = Message("assistant", (Text(draft),))
            head = entries[-1]
            entries.append(Entry(new_id(), head.id, head.seq + 1, time.time(), "message", said))
            self.append(entries[-1])
        return entries

    def append(self, entry: Entry) -> None:
        ends_draft = isinstance(entry.data, Message | TurnEnded)
        self.writer.write(
            *insertion(self.id, entry, encode(entry)),
            ("UPDATE sessions SET updated = ? WHERE id = ?", (entry.time, self.id)),
            *(self._draft_deletion() if ends_draft else ()),
        )
        self.is_empty = False
        if ends_draft:
            self._forget_draft()

    async def wait_until_saved(self) -> None:
        await self.writer.wait_until_saved()

    def close(self) -> None:
        self._forget_draft()
        self.writer.close()

    def watch(self, event: Event) -> None:
        """Save streamed text on a timer, so that a quick reply costs nothing."""
        if isinstance(event, TextDelta):
            self._unsaved.append(event.text)
            if not self._timer:
                self._timer = asyncio.get_running_loop().call_later(DRAFT_SECONDS, self._save_draft)
        elif isinstance(event, Retrying):
            with suppress(StoreError):
                self.writer.write(*self._draft_deletion())
                self._forget_draft()

    def offer_title(self, title: str) -> None:
        """A name that the user gave meanwhile stays."""
        query = "UPDATE sessions SET title = ? WHERE id = ? AND title = ''"
        self.writer.write((query, (title, self.id)))

    def _save_draft(self) -> None:
        self._timer = None
        text = "".join(self._unsaved).encode(errors="replace")
        # If this fails, so will saving the whole reply, and that stops the turn with the cause.
        with suppress(StoreError):
            self.writer.write(("INSERT INTO drafts VALUES (?, ?)", (self.id, text)))
            self._unsaved, self._drafted = [], True

    def _draft_deletion(self) -> list[Statement]:
        return [("DELETE FROM drafts WHERE session = ?", (self.id,))] if self._drafted else []

    def _forget_draft(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._unsaved, self._timer, self._drafted = [], None, False
