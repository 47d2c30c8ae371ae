"""A front end with no screen. It holds a session open for windows that come and go."""

import asyncio
import json
import os
import time
from argparse import Namespace
from contextlib import suppress

from pegboard import (
    Answer,
    Board,
    ConfigError,
    Event,
    Notice,
    PegboardError,
    Question,
    Session,
    Sharing,
    Store,
    open_session,
)
from pegboard_sharing._holder import Holder

ABANDONED_SECONDS = 1800
"""How long an idle session, with its background jobs, waits for a window whose link was lost."""
POLL_SECONDS = 0.1
REPORT = "pegboard-opened "


async def keep(board: Board, arguments: Namespace) -> None:
    """Tell the bridge which session the arguments name, and hold it unless another process does."""
    sharing, store = board.service(Sharing), board.service(Store)
    if not (sharing and store):
        raise ConfigError("A remote session needs a plugin that stores sessions.")
    resume = arguments.resume
    if arguments.again is not None:
        resume = arguments.again or None
    elif arguments.latest and not (resume := store.latest_session(board.cwd)):
        raise ConfigError(f"There is no stored session for {board.cwd}.")
    if resume and not await sharing.take(resume):
        _report(resume, arguments.prompt)
        return
    notices: list[Event] = []
    holder: Holder | None = None

    def hear(event: Event) -> None:
        if isinstance(event, Notice) and not (holder and holder.is_followed):
            notices.append(event)

    async with open_session(board, resume=resume, ask=_wait_for_a_window, listener=hear) as session:
        await session.use_model(session.model.name or None)
        holder = session.state(Holder)
        holder.unheard = notices
        _report(session.id, arguments.prompt)
        await _serve(session, sharing, holder)


async def _serve(session: Session, sharing: Sharing, holder: Holder) -> None:
    def give_up() -> bool:
        # While a window follows, its bridge would only start another keeper to take it back.
        return not (holder.is_followed or session.inbox)

    sharing.offer(session, give_up=give_up, submit=session.inbox.append)
    needed_at = time.monotonic()
    while not holder.is_leaving:
        if session.inbox and not session.busy:
            try:
                await session.run(session.inbox[0])
            except PegboardError as error:
                session.warn(str(error))
        elif holder.is_followed or holder.is_working:
            needed_at = time.monotonic()
        elif holder.is_dismissed or time.monotonic() - needed_at > ABANDONED_SECONDS:
            return
        await asyncio.sleep(POLL_SECONDS)


async def _wait_for_a_window(question: Question) -> Answer | None:
    return await asyncio.Future()


def _report(session_id: str, prompt: str | None) -> None:
    """The bridge reads this one line, and may be gone when anything else is written."""
    with suppress(OSError):
        print(REPORT + json.dumps({"session": session_id, "prompt": prompt}), flush=True)
    with open(os.devnull, "wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
