"""A short record of each finished piece of work. It costs no request."""

import asyncio
import datetime
from itertools import takewhile

from pegboard import Message, PegboardError, Result, Session, TurnEnded, TurnStarted, call_blocking
from pegboard_memory._memory import memory_of

MAX_FILES = 8


class Episodes:
    """Saves a session's records in the background, as the database may be locked."""

    def __init__(self) -> None:
        self._saving: set[asyncio.Task[None]] = set()

    def record(self, session: Session, ended: TurnEnded) -> None:
        if text := _describe(session, ended):
            self._saving.add(task := asyncio.create_task(_save(session, text)))
            task.add_done_callback(self._saving.discard)

    async def wait_until_saved(self) -> None:
        if self._saving:
            await asyncio.wait(self._saving)


async def _save(session: Session, text: str) -> None:
    try:
        await call_blocking(memory_of(session).add, text, "episodic", "project", session.id)
    except PegboardError as error:
        session.warn(f"This turn could not be added to memory. {error}")


def _describe(session: Session, ended: TurnEnded) -> str | None:
    latest = (entry.data for entry in reversed(session.log.entries))
    turn = list(takewhile(lambda data: not isinstance(data, TurnStarted), latest))[::-1]
    messages = [data for data in turn if isinstance(data, Message)]
    tools = {call.name for message in messages for call in message.calls}
    # Talk alone is not work, and a record of forgetting would bring back what was forgotten.
    if all(name.startswith("memory_") for name in tools) or "memory_forget" in tools:
        return None
    memory = memory_of(session)

    def brief(text: str, width: int) -> str:
        # Redacted first, as half a secret would no longer be recognised.
        line = " ".join(memory.redact(text[:20_000]).split())
        return line if len(line) <= width else f"{line[:width]}…"

    changes = (change for data in turn if isinstance(data, Result) for change in data.changes)
    files = list(dict.fromkeys(session.files.label(change.path) for change in changes))
    lines = [
        f"{datetime.date.today()}. Asked: {brief(messages[0].text, 250)}",
        *([f"Changed: {', '.join(files[:MAX_FILES])}"] if files else []),
        f"Outcome: {brief(ended.answer, 350)}",
    ]
    return "\n".join(lines)
