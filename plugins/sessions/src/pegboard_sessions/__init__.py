"""Saved sessions: the store, titles, and the commands that manage them."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from pegboard import (
    Board,
    Catalog,
    Command,
    Json,
    Session,
    Store,
    Subcommand,
    call_blocking,
    hookimpl,
)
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
    store, catalog = session.board.service(Store), session.board.service(Catalog)
    ask_model = session.board.settings(Settings).titles and not session.parent
    async with AsyncExitStack() as stack:
        if not isinstance(store, SqliteStore):
            if catalog:
                name = partial(_titles.name_in_catalog, session, catalog, ask_model)
                await stack.enter_async_context(_titles.titling(session, name))
        elif journal := store.journals.get(session.id):
            if journal.damaged:
                session.warn(
                    f"Damaged entries of this session were passed over: {journal.damaged}."
                )
            journal.writer.warn = session.warn
            session.subscribe(journal.watch)
            stack.push_async_callback(store.prepare_to_close)
            if ask_model and not journal.titled:
                name = partial(_titles.name_in_journal, session, journal)
                await stack.enter_async_context(_titles.titling(session, name))
        yield


@hookimpl(optionalhook=True)
async def pegboard_server_stored(board: Board, session_id: str) -> Json | None:
    if isinstance(store := board.service(Store), SqliteStore):
        return {"draft": await call_blocking(store.draft, session_id)}
    return None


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
