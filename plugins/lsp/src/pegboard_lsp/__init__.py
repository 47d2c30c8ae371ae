"""Language servers: the errors that a change brings, and a tool to find one's way in code."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from pegboard import Action, Checkup, Command, Result, Session, Tool, hookimpl
from pegboard_lsp._languages import Settings
from pegboard_lsp._news import News
from pegboard_lsp._pool import Pool, pool_of, sharers
from pegboard_lsp._tool import lsp_for

__all__: list[str] = []


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    if not session.parent:
        session.state(Pool).languages(session)  # Now, so that what is wrong is said at the start.
    try:
        yield
    finally:
        await session.state(Pool).stop()  # Stop this session's servers, and not its parent's.


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    pool_of(session).doubt_the_disk()  # The user may have edited files between turns.
    session.state(News).catch_up(session)


@hookimpl
def pegboard_before_change(session: Session, paths: Sequence[Path] | None) -> None:
    for each in sharers(session):  # A parent hears of what its sub-agent leaves broken.
        each.state(News).remember(each, paths or ())


@hookimpl
async def pegboard_after_call(session: Session, action: Action, result: Result) -> str | None:
    pool, news, effects = pool_of(session), session.state(News), action.effects
    changed = [Path(change.path) for change in result.changes]
    if pool.servers and (effects.command is not None or effects.unknown):
        pool.doubt_the_disk()
        changed += news.changed_by_command()
    if result.status == "ok" and effects.read_only:
        for path in effects.reads:
            if server := pool.server_for(session, path):
                server.first_file = server.first_file or path
                news.watch(session, path)
    return await news.tell(session, changed) if changed else None


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    return [lsp_for(session)]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    from pegboard_lsp._status import lsp_command

    return [Command("lsp", "show the language servers, or restart", partial(lsp_command, session))]


@hookimpl
def pegboard_checkups(session: Session) -> list[Checkup]:
    from pegboard_lsp._status import findings

    return [Checkup("Language servers", partial(findings, session))]


@hookimpl
def pegboard_settings() -> type:
    return Settings
