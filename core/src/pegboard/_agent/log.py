"""The one log: an append-only tree of entries."""

import dataclasses
import json
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, Final

from pegboard._agent.history import History
from pegboard._types.entries import (
    RECORD_TYPES,
    Charge,
    Entry,
    Journal,
    Record,
    Rewind,
    TurnEnded,
    path_to,
)
from pegboard._types.errors import PegboardError, StoreError
from pegboard._types.messages import Json
from pegboard._types.models import Usage
from pegboard._types.text import clean

_TYPE_NAMES = {shape: name for name, shape in RECORD_TYPES.items()}


def new_id() -> str:
    return os.urandom(8).hex()


class Log:
    """The head is always the newest entry. Going back appends one whose parent is further up."""

    def __init__(
        self, journal: Journal | None, history: History, announce: Callable[[Entry], None]
    ) -> None:
        self._journal = journal
        self._announce = announce
        self._entries = list(journal.entries()) if journal else []
        self._history = history
        history.read(self.path())
        charges = (entry.data for entry in self._entries if isinstance(entry.data, Charge))
        self.usage = sum((charge.usage for charge in charges), Usage())
        """Every request's tokens, on whichever branch, so the total never falls."""

    @property
    def entries(self) -> Sequence[Entry]:
        """All branches, oldest first."""
        return self._entries

    def path(self) -> list[Entry]:
        """The entries from the first to the head."""
        return path_to(self._entries)

    def append(self, record: Record) -> Entry:
        return self._add(_TYPE_NAMES[type(record)], record)

    def append_json(self, type: str, data: Json) -> Entry:
        """Keep a plugin's own record, which the model does not see. Name it PLUGIN.SOMETHING."""
        if "." not in type:
            raise ValueError(f"{type!r} needs a dot, as in 'myplugin.{type}'")
        return self._add(type, data)

    def rewind(self, entry_id: str) -> Entry:
        """Carry on from an earlier entry. Those after it stay in the log, on their own branch."""
        if all(entry.id != entry_id for entry in self._entries):
            raise PegboardError(f"This session has no entry {entry_id}.")
        return self._add("rewind", Rewind(), entry_id)

    async def wait_until_saved(self) -> None:
        """Return once every entry is safe, or raise `StoreError`. See `BufferedJournal`."""
        # Not `isinstance`, which for a Protocol would cost a step more than saving does.
        if wait := getattr(self._journal, "wait_until_saved", None):
            await wait()

    def _next(self, type: str, data: Record | Json, parent: str | None = None) -> Entry:
        head = self._entries[-1] if self._entries else None
        parent = parent or (head.id if head else None)
        seq = head.seq + 1 if head else 1
        return Entry(new_id(), parent, seq, time.time(), type, _cleaned(data))

    def _add(
        self, type: str, data: Record | Json, parent: str | None = None, announced: bool = True
    ) -> Entry:
        entry = self._next(type, data, parent)
        if self._journal:
            self._journal.append(entry)
        self._entries.append(entry)
        if isinstance(data, Rewind):
            self._history.read(self.path())
        else:
            self._history.add(entry)
        if isinstance(data, Charge):
            self.usage += data.usage
        if announced:
            self._announce(entry)
        return entry


def append_unannounced(log: Log, record: Record) -> None:
    """While a session opens: its front end goes on to show the entries that are there."""
    log._add(_TYPE_NAMES[type(record)], record, announced=False)


def end_turn(log: Log, ended: TurnEnded) -> TurnEnded:
    """Listeners learn how a turn ended even if the store will not take the entry."""
    try:
        log.append(ended)
    except StoreError as error:
        if str(error) not in ended.reason:
            status: Final = "interrupted" if ended.status == "interrupted" else "failed"
            ended = TurnEnded(status, ended.answer, f"{ended.reason} {error}".strip())
        log._announce(log._next(_TYPE_NAMES[TurnEnded], ended))
    return ended


def _cleaned(value: Any) -> Any:
    """A copy that any store and any API will take."""
    if isinstance(value, str):
        return clean(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, tuple):
        return tuple(map(_cleaned, value))
    if isinstance(value, list):
        return list(map(_cleaned, value))
    if isinstance(value, dict):
        return {clean(str(key)): _cleaned(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value)(**_cleaned(vars(value)))
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return clean(str(value))
    return value
