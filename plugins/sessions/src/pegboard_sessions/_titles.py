"""Having a model name a session, without anybody waiting for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pegboard import Entry, Event, Message, PegboardError, Session, TextDelta, ThinkingDelta
from pegboard_sessions._journal import SqliteJournal, as_title

SHOWN_CHARACTERS = 2000


@asynccontextmanager
async def titling(session: Session, journal: SqliteJournal, wanted: bool) -> AsyncIterator[None]:
    tasks: list[asyncio.Task[None]] = []

    def watch(event: Event) -> None:
        # Only once the model is answering, so that the turn's own request goes first.
        match event:
            case TextDelta() | ThinkingDelta() | Entry(data=Message("assistant")) if session.busy:
                unsubscribe()
                # A small model runs here, one request at a time: the turn would wait.
                if not session.model.small:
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
    system = Path(__file__).with_name("title.md").read_text(encoding="utf-8").strip()
    first = next(entry.data for entry in session.log.entries if isinstance(entry.data, Message))
    request = Message.user(f"<request>\n{first.text[:SHOWN_CHARACTERS]}\n</request>")
    # Without a title, the first line of the request stands in.
    with suppress(PegboardError):
        reply = await session.complete([request], purpose="title", system=system)
        journal.offer_title(as_title(Message("assistant", reply.blocks).text).strip("\"'`*#. "))
