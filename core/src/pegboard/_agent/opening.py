"""Opening a session, and closing all that it holds."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from pathlib import Path

from pegboard._agent.session import Session
from pegboard._agent.signals import undisturbed
from pegboard._plugins.board import Board
from pegboard._plugins.dispatch import fail, settled
from pegboard._types.catalog import Catalog, SessionBusy
from pegboard._types.entries import Journal, Store
from pegboard._types.errors import ConfigError
from pegboard._types.events import YES_OR_NO, Asker, Listener, Notice, Question
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.leftovers import sweep
from pegboard._workspace.temporary import temporary_folder

FORK = Question("That session is open elsewhere. Go on in a fork of it?", YES_OR_NO)
RECOVERED = "What was waiting to be sent when this session ended is now part of the conversation."


@asynccontextmanager
async def open_session(
    board: Board | None = None,
    *,
    resume: str | None = None,
    ask: Asker | None = None,
    listener: Listener | None = None,
    parent: Session | None = None,
    save: bool = True,
) -> AsyncIterator[Session]:
    """Open a new session, or the stored one with the id `resume`.

    `ask` puts questions to the user; without it, nobody is there. `listener` gets every event.
    What a session with a `parent` spends is counted in both.
    """
    board = board or Board()
    board._require_plugins()
    async with AsyncExitStack() as last, AsyncExitStack() as stack:
        journal = await _open_journal(stack, board, resume, parent, ask) if save or resume else None
        policy = _base_policy(board, stack.enter_context(temporary_folder()))
        session = Session(board, journal, policy, ask, parent)
        last.enter_context(session._claim.held(policy.temp))
        stack.callback(shutil.rmtree, session._spills.folder, ignore_errors=True)
        stack.push_async_callback(session._events.flush)
        stack.push_async_callback(session._models.close)
        stack.push_async_callback(session.processes._pool.close)
        session._inbox.loop = asyncio.get_running_loop()
        # Before the front end listens, as it shows the entries that were there at the start itself.
        recovered = session._unsent.settle()
        if listener:
            session.subscribe(listener)
        if recovered:
            session.emit(Notice(RECOVERED))
        # Only with somebody to tell, as there may be work among the leftovers.
        if listener and not parent and (records := session._claim.others()):
            sweeping = asyncio.create_task(_sweep(session, records))
            stack.push_async_callback(asyncio.wait, [sweeping])
        for warning in () if parent else board.warnings:
            session.warn(warning)
        await _enter_plugins(stack, session)
        try:
            yield session
        finally:
            last.enter_context(undisturbed())
            session._events.closing = True
            session._unsent.settle()


async def _sweep(session: Session, records: list[Path]) -> None:
    for news in await asyncio.to_thread(sweep, session.board.folders.cache, records):
        session.warn(news)


async def _open_journal(
    stack: AsyncExitStack,
    board: Board,
    resume: str | None,
    parent: Session | None,
    ask: Asker | None,
) -> Journal | None:
    store = board.service(Store)
    if store is None:
        if resume:
            raise ConfigError("No plugin stores sessions, so none can be resumed.")
        return None
    if resume:
        try:
            return stack.enter_context(store.open_session(resume))
        except SessionBusy:
            catalog = board.service(Catalog)
            if not (catalog and ask and (answer := await ask(FORK)) and answer.key == "y"):
                raise
            return stack.enter_context(store.open_session(catalog.fork_session(resume)))
    return stack.enter_context(store.create_session(board.cwd, parent.id if parent else None))


def _base_policy(board: Board, temp: Path) -> SandboxPolicy:
    added = [(board.cwd / Path(name).expanduser()).resolve() for name in board.config.add_dirs]
    for folder in added:
        if not folder.is_dir():
            raise ConfigError(f"{folder} cannot be added to the workspace: it is not a folder.")
    writable = (board.cwd, *added)
    return SandboxPolicy(cwd=board.cwd, temp=temp, writable=writable, network=board.config.network)


async def _enter_plugins(stack: AsyncExitStack, session: Session) -> None:
    plugins = {plugin.name: plugin for plugin in session.board._plugins if not plugin.error}
    for name, implementation in session.board._hooks.each("session", session=session):
        inner = AsyncExitStack()
        try:
            scope = await settled(implementation())
            if isinstance(scope, AbstractAsyncContextManager):
                await inner.enter_async_context(scope)
            elif scope is not None:
                inner.enter_context(scope)
        except ConfigError:
            raise
        except Exception as error:
            fail(name, "session", error, None if plugins[name].is_guard else session.warn)
        stack.push_async_callback(_leave, inner, name, session)


async def _leave(scope: AsyncExitStack, plugin: str, session: Session) -> None:
    try:
        await scope.aclose()
    except Exception as error:
        fail(plugin, "session", error, session.warn)
