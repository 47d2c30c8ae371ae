"""Opening a session, and closing all that it holds."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

from pegboard._agent.protocols import Agents, Approver, ChangeRecord, Checkpoints, FileIndex
from pegboard._agent.session import Session, resources
from pegboard._agent.sharing import Sharing
from pegboard._agent.signals import undisturbed
from pegboard._plugins.board import Board, loaded
from pegboard._plugins.dispatch import fail, settled
from pegboard._plugins.loading import require
from pegboard._types.catalog import Catalog, SessionBusy
from pegboard._types.entries import Entry, Journal, Store, TurnEnded
from pegboard._types.errors import ConfigError, StoreError
from pegboard._types.events import YES_OR_NO, Asker, Event, Listener, Notice, Question
from pegboard._types.models import Prices
from pegboard._types.sandbox import SandboxPolicy
from pegboard._types.text import nearest
from pegboard._workspace.leftovers import Claim, sweep
from pegboard._workspace.temporary import temporary_folder

SERVICES = (Store, Catalog, Agents, Approver, ChangeRecord, Checkpoints, FileIndex, Prices, Sharing)
OPENING_SECONDS = 2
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
    require(loaded(board).plugins, board.config.required_plugins)
    _check_services(board)
    async with AsyncExitStack() as last, AsyncExitStack() as stack:
        journal = await _open_journal(stack, board, resume, parent, ask) if save or resume else None
        policy = _base_policy(board, stack.enter_context(temporary_folder()))
        claim = Claim(board.folders.cache)
        session = Session(board, policy, claim, journal, ask, listener, parent)
        last.enter_context(claim.held(policy.temp))
        stack.push_async_callback(_finish_saving, session)
        admission, events = await stack.enter_async_context(resources(session))
        # Killed sessions may have left work behind, so clean up only when the user can be told.
        if listener and not parent and (records := claim.others()):
            sweeping = asyncio.create_task(_sweep(session, records))
            stack.push_async_callback(asyncio.wait, [sweeping])
        if not parent:
            _pass_on_warnings(board, session)
        await _enter_plugins(stack, session)
        if await admission.admit_unsent(announced=False):
            session.emit(Notice(RECOVERED))
        if journal and not parent and (sharing := board.service(Sharing)):
            await last.enter_async_context(sharing.share(session))
        try:
            yield session
        finally:
            last.enter_context(undisturbed())
            events.closing = True
            await admission.admit_unsent(announced=True)


def _check_services(board: Board) -> None:
    """Choose them now, so that a clash or a wrong choice shows before any work is done."""
    for protocol in SERVICES:
        board.service(protocol)
    names = {protocol.__name__.lower(): protocol.__name__ for protocol in SERVICES}
    for key in board.config.services:  # Any other name may be a plugin's own Protocol.
        if key.lower() not in names and (close := nearest(key.lower(), names, cutoff=0.75)):
            raise ConfigError(f"There is no service {key}. Did you mean services.{names[close]}?")


def _pass_on_warnings(board: Board, session: Session) -> None:
    """Now, and after each turn: a board finds some only when a plugin first asks for a service."""
    told = 0

    def tell(event: Event | None = None) -> None:
        nonlocal told
        if event is None or (isinstance(event, Entry) and isinstance(event.data, TurnEnded)):
            news, told = board.warnings[told:], len(board.warnings)
            for warning in news:
                session.warn(warning)

    tell()
    session.subscribe(tell)


async def _finish_saving(session: Session) -> None:
    try:
        await session.log.wait_until_saved()
    except StoreError as error:
        session.warn(f"The end of this session could not be saved. {error}")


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
            return await _take_journal(stack, store, board.service(Sharing), resume)
        except SessionBusy:
            catalog = board.service(Catalog)
            if not (catalog and ask and (answer := await ask(FORK)) and answer.key == "y"):
                raise
            return stack.enter_context(store.open_session(catalog.fork_session(resume)))
    return stack.enter_context(store.create_session(board.cwd, parent.id if parent else None))


async def _take_journal(
    stack: AsyncExitStack, store: Store, sharing: Sharing | None, session_id: str
) -> Journal:
    """A process that is still opening the session has its lock, and does not answer yet."""
    deadline = time.monotonic() + OPENING_SECONDS
    while True:
        is_free = sharing is not None and await sharing.take(session_id)
        try:
            return stack.enter_context(store.open_session(session_id))
        except SessionBusy:
            if not is_free or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.05)


def _base_policy(board: Board, temp: Path) -> SandboxPolicy:
    added = [(board.cwd / Path(name).expanduser()).resolve() for name in board.config.add_dirs]
    for folder in added:
        if not folder.is_dir():
            raise ConfigError(f"{folder} cannot be added to the workspace: it is not a folder.")
    writable = (board.cwd, *added)
    return SandboxPolicy(cwd=board.cwd, temp=temp, writable=writable, network=board.config.network)


async def _enter_plugins(stack: AsyncExitStack, session: Session) -> None:
    board = loaded(session.board)
    plugins = {plugin.name: plugin for plugin in board.plugins if not plugin.error}
    for name, implementation in board.hooks.each("session", session=session):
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
