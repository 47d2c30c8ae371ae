"""Sending a request: the one place that retries, and the one place that counts."""

from __future__ import annotations

import asyncio
import random
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from pegboard._agent.log import new_id
from pegboard._types.entries import Charge, Prefix, PromptLayer
from pegboard._types.errors import ProviderError
from pegboard._types.events import Retrying
from pegboard._types.messages import Block, Call
from pegboard._types.models import Reply, Request, TextDelta, ThinkingDelta

if TYPE_CHECKING:
    from pegboard._agent.session import Session

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 300

CUT_OFF = "The reply reached the output limit inside this call. Do the work in smaller calls."

Watcher = Callable[[TextDelta | ThinkingDelta | Retrying], None]


def build_prefix(session: Session) -> Prefix:
    layers: list[PromptLayer] = session._supplies("prompt_layers", PromptLayer)
    layers = sorted((layer for layer in layers if layer.text), key=lambda layer: layer.order)
    specs = tuple(tool._spec for tool in session.tools.values() if tool.offered)
    return Prefix(session.model.name, tuple(layers), specs)


async def send(session: Session, request: Request, watch: Watcher) -> Reply:
    attempt = 0
    while True:
        try:
            return await _attempt(session, request, watch)
        except ProviderError as error:
            attempt += 1
            if error.kind != "transient" or attempt == ATTEMPTS:
                raise
            backoff = FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1.25)
            seconds = max(backoff, error.retry_after or 0)
            if seconds > MAX_WAIT_SECONDS:
                raise ProviderError(f"{error} Try again in {seconds / 60:.0f} minutes.") from error
            watch(Retrying(str(error), seconds))
            await asyncio.sleep(seconds)


def charge(session: Session, request: Request, reply: Reply) -> None:
    """Enter a request in the ledger of its session, and of each one above that."""
    session.log.append(Charge(request.model.name, request.purpose, reply.usage))
    # In a parent it is no step of the conversation, and says nothing of that context's size.
    purpose = "task" if request.purpose == "turn" else request.purpose
    if session.parent:
        charge(session.parent, replace(request, purpose=purpose), reply)


async def _attempt(session: Session, request: Request, watch: Watcher) -> Reply:
    provider = session._models.provider_of(request.model.name)
    async with aclosing(provider.stream(request)) as pieces:
        async for piece in pieces:
            if isinstance(piece, Reply):
                return _replayable(piece, session._call_ids)
            watch(piece)
    raise ProviderError("The connection ended before the reply did.", "transient")


def _replayable(reply: Reply, used_ids: set[str]) -> Reply:
    """Give each call an id of its own and a name that every API accepts."""

    def mended(block: Block) -> Block:
        if not isinstance(block, Call):
            return block
        call_id = block.id if block.id and block.id not in used_ids else f"call_{new_id()}"
        used_ids.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", block.name.strip())[:64] or "unnamed"
        cut = reply.cut_off and block is reply.blocks[-1] and (block.problem or not block.arguments)
        return replace(block, id=call_id, name=name, problem=CUT_OFF if cut else block.problem)

    return replace(reply, blocks=tuple(map(mended, reply.blocks)))
