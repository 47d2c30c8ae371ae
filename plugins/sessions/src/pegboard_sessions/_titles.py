"""Having a model name a session, without anybody waiting for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pegboard import Entry, Event, Message, PegboardError, Session, TextDelta, ThinkingDelta
from pegboard_sessions._journal import SqliteJournal, as_title

SHOWN_CHARACTERS = 2000


def pegboard_sessions_title(session: Session, message: Message) -> str | None:
    """Name a session by its first message, so that no model is asked to."""


@asynccontextmanager
async def titling(session: Session, journal: SqliteJournal, wanted: bool) -> AsyncIterator[None]:
    tasks: list[asyncio.Task[None]] = []

    def watch(event: Event) -> None:
        # Only once the model is answering, so that the turn's own request goes first.
        match event:
            case TextDelta() | ThinkingDelta() | Entry(data=Message("assistant")) if session.busy:
                unsubscribe()
                tasks.append(asyncio.create_task(_name(session, journal)))

    if wanted:
        unsubscribe = session.subscribe(watch)
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _name(session: Session, journal: SqliteJournal) -> None:
    said = (entry.data for entry in session.log.path() if isinstance(entry.data, Message))
    first = next(said)
    # Without a title, the first line of the request stands in.
    with suppress(PegboardError):
        titles = await session.board.call_hook(
            pegboard_sessions_title, session=session, message=first
        )
        journal.offer_title(
            as_title(str(titles[0]) if titles else await _ask_model(session, first))
        )


async def _ask_model(session: Session, first: Message) -> str:
    system = Path(__file__).with_name("title.md").read_text(encoding="utf-8").strip()
    request = Message.user(f"<request>\n{first.text[:SHOWN_CHARACTERS]}\n</request>")
    reply = await session.complete([request], purpose="title", system=system)
    return as_title(Message("assistant", reply.blocks).text).strip("\"'`*#. ")
