"""A whole `Store` and `Catalog`, over anything that can keep lines of text.

A line is `{"entry": ENTRY}` or `{"format": 1, "info": FIELDS}`. Later fields replace earlier ones.
"""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pegboard import (
    Board,
    Charge,
    ConfigError,
    Entry,
    Journal,
    Json,
    Message,
    Prices,
    SessionBusy,
    SessionInfo,
    StoreError,
    path_to,
)
from pegboard_store._export import export_entries
from pegboard_store._titles import fork_title

FORMAT = 1


@dataclass(frozen=True)
class _Journal:
    id: str
    entries: Callable[[], Sequence[Entry]]
    save: Callable[[str], None]

    def append(self, entry: Entry) -> None:
        self.save(json.dumps({"entry": entry.to_json()}))


class LineStore(ABC):
    """A `Store` and a `Catalog`. Write the four abstract methods, and it does the rest.

    A listing reads every session, so with thousands, override `list_sessions` to use an index.
    A session is locked against other processes on this computer only.
    """

    def __init__(self, board: Board) -> None:
        self.board = board

    @abstractmethod
    def session_ids(self) -> Iterable[str]: ...

    @abstractmethod
    def read_lines(self, id: str) -> Iterable[str]:
        """Oldest first. Blank ones are ignored."""

    @abstractmethod
    def append_line(self, id: str, line: str) -> None:
        """Return only once it is safe. A line is ASCII, with no newline. The id may be new."""

    @abstractmethod
    def remove_lines(self, id: str) -> None: ...

    @contextmanager
    def create_session(self, cwd: Path, parent: str | None) -> Iterator[Journal]:
        id = self._begin(cwd, parent, subagent=parent is not None)
        with self._locked(id):
            try:
                yield _Journal(id, list, partial(self._save, id))
            finally:
                with suppress(StoreError), _explained():
                    if len(self._lines(id)) == 1:  # Nothing was said or set.
                        self.remove_lines(id)

    @contextmanager
    def open_session(self, id: str) -> Iterator[Journal]:
        id = self._whole_id(id)
        with self._locked(id):
            yield _Journal(id, partial(self.read_session, id), partial(self._save, id))

    def latest_session(self, cwd: Path) -> str | None:
        listed = (
            each.id for each in self.list_sessions(cwd) if not (each.archived or each.subagent)
        )
        return next(filter(self.read_session, listed), None)

    def list_sessions(self, cwd: Path | None = None, search: str = "") -> Sequence[SessionInfo]:
        found, words = [], search.casefold().split()
        for info, entries in map(self._load, self._ids()):
            text = _searchable(info, entries) if words else ""
            if cwd in (None, info.cwd) and all(word in text for word in words):
                found.append(info)
        return sorted(found, key=lambda info: info.updated, reverse=True)

    def describe_session(self, id: str) -> SessionInfo:
        return self._load(self._whole_id(id))[0]

    def read_session(self, id: str) -> Sequence[Entry]:
        return self._load(self._whole_id(id))[1]

    def update_session(
        self,
        id: str,
        *,
        title: str | None = None,
        metadata: Json | None = None,
        archived: bool | None = None,
    ) -> None:
        if title is not None and not (title := " ".join(title.split())):
            raise ConfigError("A title cannot be empty.")
        self._save_info(self._whole_id(id), title=title, metadata=metadata, archived=archived)

    def fork_session(self, id: str, entry_id: str | None = None) -> str:
        info, entries = self._load(self._whole_id(id))
        if entry_id is not None:
            ids = [entry.id for entry in entries]
            if entry_id not in ids:
                raise ConfigError(f"Session {info.id} has no entry {entry_id}.")
            entries = entries[: ids.index(entry_id) + 1]
        title = fork_title(info.title, {each.title for each in self.list_sessions(info.cwd)})
        fork = self._begin(info.cwd, info.id, title=title, metadata=info.metadata)
        journal = _Journal(fork, list, partial(self._save, fork))
        for entry in path_to(entries):
            journal.append(entry)
        return fork

    def export_session(self, id: str, format: str) -> str:
        return export_entries(*self._load(self._whole_id(id)), format, self.board.environ)

    def delete_session(self, id: str) -> None:
        family, subagents = [self._whole_id(id)], [x for x in self.list_sessions() if x.subagent]
        for parent in family:  # The list grows, so that grandchildren are found too.
            family += [info.id for info in subagents if info.parent == parent]
        with ExitStack() as locks, _explained():
            for each in family:
                locks.enter_context(self._locked(each))
            for each in family:
                self.remove_lines(each)

    def _begin(self, cwd: Path, parent: str | None, **fields: object) -> str:
        id = os.urandom(8).hex()
        self._save_info(id, cwd=str(cwd), parent=parent, created=time.time(), **fields)
        return id

    def _save_info(self, id: str, **fields: object) -> None:
        given = {name: value for name, value in fields.items() if value is not None}
        self._save(id, json.dumps({"format": FORMAT, "info": given}))

    def _save(self, id: str, line: str) -> None:
        with _explained():
            self.append_line(id, line)

    def _ids(self) -> list[str]:
        with _explained():
            return list(self.session_ids())

    def _lines(self, id: str) -> list[str]:
        with _explained():
            return [line for line in self.read_lines(id) if line.strip()]

    def _whole_id(self, start: str) -> str:
        found = [id for id in self._ids() if start and id.startswith(start)]
        if not found:
            raise ConfigError(f"There is no session {start}. See: pegboard sessions list --all")
        if len(found) > 1:
            raise ConfigError(f"Several sessions begin with {start}. Give more of the id.")
        return found[0]

    def _load(self, id: str) -> tuple[SessionInfo, list[Entry]]:
        fields: Json = {}
        entries: list[Entry] = []
        for line in self._lines(id):
            try:
                record = json.loads(line)
                if "entry" in record:
                    entries.append(Entry.from_json(record["entry"]))
                elif record["format"] > FORMAT:
                    raise StoreError(f"A newer Pegboard wrote session {id}. Upgrade to use it.")
                else:
                    fields |= record["info"]
            except (ValueError, TypeError, KeyError, RecursionError):
                warning = f"Damaged entries of session {id} were passed over."
                if warning not in self.board.warnings:
                    self.board.warnings.append(warning)
        created = fields.get("created", 0.0)
        info = SessionInfo(
            id=id,
            title=fields.get("title", ""),
            cwd=Path(fields.get("cwd", "")),
            parent=fields.get("parent"),
            subagent=fields.get("subagent", False),
            archived=fields.get("archived", False),
            created=created,
            updated=max([created, *(entry.time for entry in entries)]),
            metadata=fields.get("metadata", {}),
            # What a fork inherited was spent by its parent.
            cost=self._cost([entry for entry in entries if entry.time >= created]),
        )
        return info, entries

    def _cost(self, entries: Sequence[Entry]) -> float | None:
        if not (prices := self.board.service(Prices)):
            return None
        charges = (entry.data for entry in entries if isinstance(entry.data, Charge))
        costs = [prices.cost(charge.model, charge.usage) for charge in charges]
        return None if None in costs else sum(filter(None, costs), 0.0)

    @contextmanager
    def _locked(self, id: str) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.board.folders.data / "locks" / f"{id}.lock", thread_local=False)
        with _explained():
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise SessionBusy(
                    f"Session {id} is open elsewhere. Close it there, or copy it with: "
                    f"pegboard sessions fork {id}"
                ) from None
        try:
            yield
        finally:
            lock.release()


def _searchable(info: SessionInfo, entries: Sequence[Entry]) -> str:
    messages = [entry.data for entry in entries if isinstance(entry.data, Message)]
    calls = (call.summary for message in messages for call in message.calls)
    return "\n".join([info.title, *(message.text for message in messages), *calls]).casefold()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"Cannot use the session store: {error}.") from error
