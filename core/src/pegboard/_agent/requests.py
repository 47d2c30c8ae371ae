"""Sending a request: the one place that retries, and the one place that counts."""

from __future__ import annotations

import asyncio
import random
import re
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from pegboard._agent.log import new_id
from pegboard._agent.omissions import Omissions
from pegboard._types.entries import Charge, Prefix, PromptLayer
from pegboard._types.errors import ProviderError
from pegboard._types.events import Retrying
from pegboard._types.messages import Block, Call
from pegboard._types.models import Reply, Request, TextDelta, ThinkingDelta, Usage

if TYPE_CHECKING:
    from pegboard._agent.session import Session

FIRST_WAIT_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_WAIT_SECONDS = 300
SETTINGS = ("effort", "temperature", "max_output_tokens")

CUT_OFF = "The reply reached the output limit inside this call. Do the work in smaller calls."

Watcher = Callable[[TextDelta | ThinkingDelta | Retrying], None]


def build_prefix(session: Session) -> Prefix:
    layers: list[PromptLayer] = session._supplies("prompt_layers", PromptLayer)
    layers = sorted((layer for layer in layers if layer.text), key=lambda layer: layer.order)
    specs = tuple(tool._spec for tool in session.tools.values() if tool.offered)
    known = session.log._history.prefix
    if known and len(known.tools) == len(specs) and all(spec in specs for spec in known.tools):
        specs = known.tools  # A new order alone is not worth losing the cache for.
    return Prefix(session.model.name, tuple(layers), specs)


async def send(session: Session, request: Request, watch: Watcher) -> Reply:
    request, omissions = _with_settings(session, request), session.state(Omissions)
    retries, mended = 0, set[str]()
    while True:
        try:
            return await _attempt(session, omissions.apply(request), watch)
        except ProviderError as error:
            if error.kind not in mended and omissions.learn(error, request):
                mended.add(error.kind)
                if error.kind == "thinking":
                    request = replace(request, effort=None)
                watch(Retrying(f"{error} It is left out.", 0))
            elif error.kind == "transient" and retries < session.config.retries:
                seconds = _wait(error, retries)
                retries += 1
                watch(Retrying(str(error), seconds))
                await asyncio.sleep(seconds)
            else:
                raise


def charge(session: Session, request: Request, usage: Usage, finished: bool = True) -> None:
    """Enter a request in the ledger of its session, and of each one above that."""
    session.log.append(Charge(request.model.name, request.purpose, usage, finished))
    # In a parent it is no step of the conversation, and says nothing of that context's size.
    purpose = "task" if request.purpose == "turn" else request.purpose
    if session.parent:
        charge(session.parent, replace(request, purpose=purpose), usage, finished)


def _with_settings(session: Session, request: Request) -> Request:
    """They were chosen for the session's model. That of another role might refuse them."""
    if request.model.name != session.model.name:
        return request
    return replace(request, **{key: getattr(session.config, key) for key in SETTINGS})


def _wait(error: ProviderError, retries: int) -> float:
    if (asked := error.retry_after or 0) > MAX_WAIT_SECONDS:
        reset = time.localtime(time.time() + min(asked, 1e9))
        when = time.strftime("%H:%M on %d %B", reset)
        raise ProviderError(f"{error} Try again at {when}.", "quota") from error
    backoff = min(FIRST_WAIT_SECONDS * 2 ** min(retries, 16), MAX_BACKOFF_SECONDS)
    return max(backoff * random.uniform(0.75, 1.25), asked)


async def _attempt(session: Session, request: Request, watch: Watcher) -> Reply:
    provider = session._models.provider_of(request.model.name)
    patience, clock = session.config.stall_seconds or provider.stall_seconds, time.monotonic
    rewind_at, timer = 0.0, asyncio.timeout(2 * patience)
    wasted = None
    try:
        async with timer, aclosing(provider.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    wasted = None
                    return _replayable(piece, session._call_ids)
                if isinstance(piece, Usage):
                    wasted = piece
                    continue
                if piece.text:
                    watch(piece)
                if clock() > rewind_at:  # Not for every token: setting a timer is slow.
                    rewind_at = clock() + patience / 20
                    timer.reschedule(asyncio.get_running_loop().time() + patience * 1.05)
    except TimeoutError:
        raise ProviderError(f"{request.model.name} has stalled.", "transient") from None
    finally:
        if wasted and wasted.input:
            charge(session, request, wasted, finished=False)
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
