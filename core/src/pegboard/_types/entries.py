"""The records of a session's log, and their JSON form."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from pegboard._types.messages import Json, Message, Result, Text
from pegboard._types.models import ToolSpec, Usage


@dataclass(frozen=True)
class PromptLayer:
    """A named part of the system prompt. Layers are joined by `order`, lowest first."""

    name: str
    text: str
    order: int = 50


@dataclass(frozen=True)
class Prefix:
    """How every request starts, until the next such entry."""

    model: str
    layers: tuple[PromptLayer, ...]
    tools: tuple[ToolSpec, ...]

    @property
    def system(self) -> str:
        return "\n\n".join(layer.text for layer in self.layers)


@dataclass(frozen=True)
class Note:
    """News for the model, not from the user. The last note with each `pin` outlives compaction."""

    text: str
    pin: str = ""

    @property
    def message(self) -> Message:
        """As the model sees it. What the note quotes can neither end it nor begin another."""
        text = re.sub("<(?=/?note>)", "<\u200b", self.text)
        return Message("user", (Text(f"<note>\n{text}\n</note>"),), origin="note")


@dataclass(frozen=True)
class Charge:
    """The ledger's record of one model request."""

    model: str
    purpose: str
    usage: Usage
    finished: bool = True
    """False if it failed or was stopped. The counts are then those that had come."""
    agent: str = field(default="", repr=False, compare=False)
    """The sub-agent that made it, in the logs of the sessions above that one."""


@dataclass(frozen=True)
class Compaction:
    """A shorter history that stands in for all that came before."""

    messages: tuple[Message, ...]
    compactors: tuple[str, ...] = ()


@dataclass(frozen=True)
class TurnStarted:
    pass


@dataclass(frozen=True)
class TurnEnded:
    """How a turn went. `reason` explains any status but `done`."""

    status: Literal["done", "failed", "stopped", "interrupted"]
    answer: str = ""
    reason: str = ""
    cost: float | None = field(default=None, repr=False, compare=False)
    """In dollars. Pegboard fills this in if a user is there and every price is known."""
    files: tuple[str, ...] | None = field(default=None, repr=False, compare=False)
    """Those that it changed. Pegboard fills this in from the `ChangeRecord`, if a user is there."""


@dataclass(frozen=True)
class Rewind:
    """Marks a return to an earlier entry, which is this one's parent."""


Record = Message | Result | Note | Prefix | Charge | Compaction | TurnStarted | TurnEnded | Rewind

RECORD_TYPES: dict[str, type[Record]] = {
    "message": Message,
    "result": Result,
    "note": Note,
    "prefix": Prefix,
    "charge": Charge,
    "compaction": Compaction,
    "turn_started": TurnStarted,
    "turn_ended": TurnEnded,
    "rewind": Rewind,
}


@dataclass(frozen=True)
class Entry:
    """One saved record. `data` is plain JSON if `type` is a plugin's own, or unknown."""

    id: str
    parent: str | None
    seq: int
    time: float
    type: str
    data: Record | Json

    def to_json(self) -> Json:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> "Entry":
        """Raises `ValueError` if the entry is damaged."""
        kind = stored.get("type") if isinstance(stored, dict) else None
        known = kind if isinstance(kind, str) and kind in RECORD_TYPES else ""
        entry = cls(**vars(_reader(known)(stored)))
        if isinstance(entry.data, Compaction) and isinstance(stored["data"], dict):
            messages = tuple(map(_with_origin, entry.data.messages, stored["data"]["messages"]))
            return replace(entry, data=replace(entry.data, messages=messages))
        return entry


def _with_origin(message: Message, stored: Json) -> Message:
    """Version 0.1 stored no origins, so a note among a compaction's messages has only its tag."""
    if "origin" in stored or message.role != "user" or not message.text.startswith("<note>\n"):
        return message
    is_summary = message.text.startswith("<note>\nA summary of the conversation")
    return replace(message, origin="summary" if is_summary else "note")


def path_to(entries: Sequence[Entry]) -> list[Entry]:
    """Of a log's entries, oldest first, the branch that leads to the last."""
    known = {entry.id for entry in entries}
    path: list[Entry] = []
    for entry in reversed(entries):
        wanted = path[-1].parent if path else entry.id
        # If a parent was damaged in storage, the entry before takes its place.
        if entry.id == wanted or (wanted is not None and wanted not in known):
            path.append(entry)
    return path[::-1]


@cache
def _reader(kind: str) -> Callable[[Json], Entry]:
    """Checks an entry of one type. The `data` of an unknown one is plain JSON."""
    from pydantic import TypeAdapter

    data = ("data", RECORD_TYPES.get(kind, Json))
    shape = dataclasses.make_dataclass("Entry", [data], bases=(Entry,), frozen=True)
    return TypeAdapter(shape).validator.validate_python


class Journal(Protocol):
    """One stored session, held open for writing."""

    @property
    def id(self) -> str: ...

    def entries(self) -> Sequence[Entry]:
        """What was saved before, oldest first."""

    def append(self, entry: Entry) -> None:
        """Return only once the entry is safe. Raise `StoreError` otherwise."""


@runtime_checkable
class BufferedJournal(Journal, Protocol):
    """A journal whose `append` may return early, so that a slow store holds up no other session."""

    async def wait_until_saved(self) -> None:
        """Return once every entry is safe, or raise `StoreError`.

        It is awaited before each request and each call that may change something, and
        as a turn or the session ends.
        """


@runtime_checkable
class Store(Protocol):
    """The service that keeps sessions. Without one, they live in memory."""

    def create_session(self, cwd: Path, parent: str | None) -> AbstractContextManager[Journal]: ...

    def open_session(self, id: str) -> AbstractContextManager[Journal]:
        """Raises `SessionBusy` if it is open elsewhere, and `ConfigError` if there is none."""

    def latest_session(self, cwd: Path) -> str | None: ...
