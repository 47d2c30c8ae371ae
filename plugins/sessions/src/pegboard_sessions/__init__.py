"""Saved sessions: the store, titles, and the commands that manage them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pegboard import Board, Command, Session, Store, Subcommand, hookimpl
from pegboard_sessions import _cli, _commands, _titles
from pegboard_sessions._store import SqliteStore

__all__: list[str] = []


@dataclass(frozen=True)
class Settings:
    titles: bool = True
    """Whether a model is asked to name each session."""


@hookimpl
def pegboard_services(board: Board) -> list[object]:
    return [SqliteStore(board)]


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    store = session.board.service(Store)
    if not (isinstance(store, SqliteStore) and (journal := store.journals.get(session.id))):
        yield
        return
    if journal.damaged:
        session.warn(f"Damaged entries of this session were passed over: {journal.damaged}.")
    session.subscribe(journal.watch)
    wanted = session.board.settings(Settings).titles and not (journal.titled or session.parent)
    async with _titles.titling(session, journal, wanted):
        yield


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    return _commands.commands(session)


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("sessions", "list, search and export sessions", _cli.run, _cli.arguments)]


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_titles.pegboard_sessions_title]


@hookimpl
def pegboard_roles() -> list[str]:
    return ["title"]


@hookimpl
def pegboard_settings() -> type:
    return Settings
