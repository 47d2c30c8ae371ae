"""Doing with the `Store` and `Catalog` Protocols alone what those have no method for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pegboard import (
    Board,
    BufferedJournal,
    Catalog,
    ConfigError,
    Entry,
    Journal,
    PegboardError,
    SessionInfo,
    Store,
)


def catalog_of(board: Board) -> Catalog:
    if catalog := board.service(Catalog):
        return catalog
    if store := board.service(Store):
        return _ByOpening(store, board.cwd)
    raise ConfigError("No plugin stores sessions.")


class _ByOpening(Catalog):
    """Reads the sessions of a store that has no catalog. The other methods say that it cannot."""

    def __init__(self, store: Store, cwd: Path) -> None:
        self._store, self._cwd = store, cwd

    def read_session(self, id: str) -> Sequence[Entry]:
        with self._store.open_session(id) as journal:
            return journal.entries()

    def describe_session(self, id: str) -> SessionInfo:
        times = [entry.time for entry in self.read_session(id)] or [0.0]
        return SessionInfo(
            id=id,
            title="",
            cwd=self._cwd,
            parent=None,
            subagent=False,
            archived=False,
            created=times[0],
            updated=times[-1],
            metadata={},
            cost=None,
        )


async def add_session(
    board: Board, store: Store, info: SessionInfo, entries: Sequence[Entry]
) -> str:
    """Add a whole session under an id of the store's choosing. A part of one is removed again."""
    catalog, id = catalog_of(board), None
    try:
        with store.create_session(info.cwd, info.parent if info.subagent else None) as journal:
            id = journal.id
            await _save(journal, entries)
            try:
                catalog.update_session(
                    id, title=info.title or None, metadata=info.metadata, archived=info.archived
                )
            except NotImplementedError:
                board.warnings.append("This store keeps no title or metadata, so those are lost.")
    except BaseException:
        if id is not None:
            with suppress(PegboardError):
                catalog.delete_session(id)
        raise
    return id


async def _save(journal: Journal, entries: Sequence[Entry]) -> None:
    for entry in entries:
        journal.append(entry)
    if isinstance(journal, BufferedJournal):
        await journal.wait_until_saved()
