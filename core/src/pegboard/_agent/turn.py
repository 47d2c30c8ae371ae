"""The turn loop. It knows nothing of files, terminals or wire formats."""

from __future__ import annotations

import asyncio
import itertools
from typing import TYPE_CHECKING

from pegboard._agent.calls import run_calls
from pegboard._agent.requests import charge, send
from pegboard._types.entries import Note, TurnEnded, TurnStarted
from pegboard._types.errors import ProviderError
from pegboard._types.events import Retrying
from pegboard._types.messages import Message, Text
from pegboard._types.models import Reply, TextDelta, ThinkingDelta
from pegboard._types.supplies import Stop

if TYPE_CHECKING:
    from pegboard._agent.session import Session

MAX_CUTS = 8
MAX_RECOVERIES = 3

GO_ON = Note("Your reply reached the output limit. Go on from exactly where it stopped.")


async def run_turn(session: Session, message: Message) -> TurnEnded:
    """Take steps until the model answers without a call and nobody has more to say."""
    session._inbox.deliver(message)  # A message that came too late for one turn begins the next.
    session.log.append(TurnStarted())
    session.log.append(message)
    await _consult(session, "before_turn", message=message)
    cut_parts: list[str] = []

    for step in itertools.count(1):
        while session.inbox:
            session.log.append(session._inbox.deliver(session.inbox[0]))
        for answer in await _consult(session, "before_request"):
            if isinstance(answer, Stop):
                return TurnEnded("stopped", reason=answer.reason)

        reply = await _ask_model(session)
        said = Message("assistant", reply.blocks)

        if said.calls:
            cut_parts.clear()
            await run_calls(session, said.calls, session.log.append)
        elif reply.cut_off:
            cut_parts.append(said.text)
            if len(cut_parts) == MAX_CUTS:
                reason = f"The reply reached the output limit {MAX_CUTS} times running."
                return TurnEnded("stopped", "".join(cut_parts), reason)
            session.log.append(GO_ON)
        elif await _more_to_do(session):
            cut_parts.clear()
        else:
            return TurnEnded("done", "".join(cut_parts) + said.text)

        if step == session.config.max_steps:
            break
    return TurnEnded("stopped", reason=f"Stopped at the limit of {step} steps.")


async def _consult(session: Session, hook: str, **arguments: object) -> list[object]:
    """Fire a moment hook, and append the text that plugins answer with as notes."""
    answers = await session.board._hooks.announce(hook, session.warn, session=session, **arguments)
    for answer in answers:
        if isinstance(answer, str):
            session.log.append(Note(answer))
    return answers


async def _more_to_do(session: Session) -> bool:
    # The inbox is read again because a message may arrive while the hooks run.
    return bool(session.inbox or await _consult(session, "before_stop") or session.inbox)


async def _ask_model(session: Session) -> Reply:
    for _ in range(MAX_RECOVERIES):
        try:
            return await _stream_reply(session)
        except ProviderError as error:
            if not await _recover(session, error):
                raise
    return await _stream_reply(session)


async def _recover(session: Session, error: ProviderError) -> bool:
    """Change what retrying alone cannot: the size of the history, or the model."""
    if error.kind == "overflow":
        return await session.compact()
    fallback = session.config.fallback_model
    if error.kind not in ("transient", "quota") or fallback in (None, session.model.name):
        return False
    session.emit(Retrying(str(error), 0))
    session.warn(f"{session.model.name} is failing. Going on with {fallback}.")
    await session.use_model(fallback)
    return True


async def _stream_reply(session: Session) -> Reply:
    request = session.next_request()
    shown: list[str] = []

    def watch(event: TextDelta | ThinkingDelta | Retrying) -> None:
        if isinstance(event, TextDelta):
            shown.append(event.text)
        elif isinstance(event, Retrying):
            shown.clear()
        session.emit(event)

    try:
        reply = await send(session, request, watch)
    except asyncio.CancelledError:
        # What the user read before stopping the reply stays part of the conversation.
        if shown:
            session.log.append(Message("assistant", (Text("".join(shown)),), request.model.name))
        raise
    session.log.append(Message("assistant", reply.blocks, request.model.name))
    charge(session, request, reply.usage)
    return reply
