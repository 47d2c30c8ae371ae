"""Logging what the times of a session's other entries cannot tell, for the page's timeline.

A call is taken to run from the message or result before it, up to its own result. That is wrong
if it ran beside another, or waited for the user.
"""

import asyncio
import time
from contextlib import suppress

from pegboard import CallStarted, Entry, Event, Question, Result, Session, StoreError

WAITED, OVERLAPPED = "server.waited", "server.overlapped"
NOTICEABLE_SECONDS = 0.25


class Timing:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._running: list[str] = []
        session.subscribe(self._hear)
        session.also_ask(self._time_question)

    def _hear(self, event: Event) -> None:
        match event:
            case CallStarted(action) if self._session.busy:
                if self._running:
                    record = (OVERLAPPED, action.call.id, time.time())
                    asyncio.get_running_loop().call_later(NOTICEABLE_SECONDS, self._record, *record)
                self._running.append(action.call.id)
            case Entry(data=Result(call_id=id)) | Result(call_id=id) if id in self._running:
                self._running.remove(id)

    async def _time_question(self, question: Question) -> None:
        """It never answers, and is cancelled when somebody does."""
        since, asker = time.time(), self._running[-1] if self._running else None
        try:
            await asyncio.Event().wait()
        finally:
            if self._session.busy and time.time() - since > NOTICEABLE_SECONDS:
                self._record(WAITED, asker, since, **({} if asker else {"question": question.text}))

    def _record(self, type: str, call_id: str | None, since: float, **more: str) -> None:
        if call_id is None or call_id in self._running:
            with suppress(StoreError):  # The turn's own next entry will name the failure.
                record = {"format": 1, "call": call_id, "since": since, **more}
                self._session.log.append_json(type, record)
