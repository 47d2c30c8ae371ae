"""Having a model name a session, without anybody waiting for it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pegboard import (
    Catalog,
    Entry,
    Event,
    Message,
    PegboardError,
    Session,
    TextDelta,
    ThinkingDelta,
    call_blocking,
)
from pegboard_sessions._journal import SqliteJournal, as_title

SHOWN_CHARACTERS = 2000


def pegboard_sessions_title(session: Session, message: Message) -> str | None:
    """Name a session by its first message, so that no model is asked to."""


@asynccontextmanager
async def titling(session: Session, name: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `name` in the background, once the model is answering: the turn's request goes first."""
    tasks: list[asyncio.Task[None]] = []

    async def run() -> None:
        with suppress(PegboardError):  # The first line of the request then stands in.
            await name()

    def watch(event: Event) -> None:
        match event:
            case TextDelta() | ThinkingDelta() | Entry(data=Message("assistant")) if session.busy:
                unsubscribe()
                tasks.append(asyncio.create_task(run()))

    unsubscribe = session.subscribe(watch)
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def name_in_journal(session: Session, journal: SqliteJournal) -> None:
    journal.offer_title(await _title(session))


async def name_in_catalog(session: Session, catalog: Catalog, ask_model: bool) -> None:
    """For another plugin's store. A name that it or the user has given stays."""
    stand_in = as_title(_first_message(session).text) or "(no text)"

    async def replace_title(old: str, new: str) -> bool:
        if (await call_blocking(catalog.describe_session, session.id)).title != old:
            return False
        await call_blocking(catalog.update_session, session.id, title=new)
        return True

    if await replace_title("", stand_in) and ask_model:
        await replace_title(stand_in, await _title(session) or stand_in)


def _first_message(session: Session) -> Message:
    return next(entry.data for entry in session.log.path() if isinstance(entry.data, Message))


async def _title(session: Session) -> str:
    first = _first_message(session)
    titles = await session.board.call_hook(pegboard_sessions_title, session=session, message=first)
    return as_title(str(titles[0]) if titles else await _ask_model(session, first))


async def _ask_model(session: Session, first: Message) -> str:
    system = Path(__file__).with_name("title.md").read_text(encoding="utf-8").strip()
    request = Message.user(f"<request>\n{first.text[:SHOWN_CHARACTERS]}\n</request>")
    reply = await session.complete([request], purpose="title", system=system)
    return as_title(Message("assistant", reply.blocks).text).strip("\"'`*#. ")
