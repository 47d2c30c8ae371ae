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
        _report(resume, arguments.prompt, _flags(board))
        return
    notices: list[Event] = []
    holder: Holder | None = None

    def hear(event: Event) -> None:
        if isinstance(event, Notice) and not (holder and holder.is_followed):
            notices.append(event)

    async def ask(question: Question) -> Answer | None:
        """Windows answer through the holder. None can join until the session has been reported."""
        return await asyncio.Future() if holder else None

    async with open_session(board, resume=resume, ask=ask, listener=hear) as session:
        await session.use_model(session.model.name or None)
        holder = session.state(Holder)
        holder.unheard = notices
        _report(session.id, arguments.prompt, [])
        await _serve(session, sharing, holder)


async def _serve(session: Session, sharing: Sharing, holder: Holder) -> None:
    def give_up() -> bool:
        # While a window follows, its bridge would only start another keeper to take it back.
        return not (holder.is_followed or session.inbox)

    sharing.offer(session, give_up=give_up, submit=session.inbox.append)
    needed_at = time.monotonic()
    while not holder.is_leaving:
        if session.inbox and not holder.is_working:
            await _run_first(session)
        elif holder.is_followed or holder.is_working:
            needed_at = time.monotonic()
        elif holder.is_dismissed or time.monotonic() - needed_at > ABANDONED_SECONDS:
            return
        await asyncio.sleep(POLL_SECONDS)


async def _run_first(session: Session) -> None:
    message = session.inbox[0]
    try:
        await session.run(message)
    except PegboardError as error:
        session.warn(str(error))
    if session.inbox and session.inbox[0] is message:  # Another try would fail in the same way.
        session.warn(f"Not sent: {session.inbox.pop(0).text}")


def _flags(board: Board) -> list[str]:
    flags = (layer.source for layer in board.layers if layer.source.startswith("--"))
    return [flag for flag in flags if flag not in ("--model", "--base-url")]


def _report(session_id: str, prompt: str | None, unused: list[str]) -> None:
    """The bridge reads this one line, and may be gone when anything else is written."""
    with suppress(OSError):
        print(
            REPORT + json.dumps({"session": session_id, "prompt": prompt, "unused": unused}),
            flush=True,
        )
    with open(os.devnull, "wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
