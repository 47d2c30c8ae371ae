"""Sending a request: the one place that retries, and the one place that counts."""

import asyncio
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from pegboard._agent.fitting import fit
from pegboard._agent.log import Log, new_id
from pegboard._agent.models import Current, Models
from pegboard._agent.omissions import Omissions
from pegboard._types.entries import Charge
from pegboard._types.errors import ProviderError
from pegboard._types.events import Retrying
from pegboard._types.messages import Block, Call, Message
from pegboard._types.models import Reply, Request, TextDelta, ThinkingDelta, Usage

FIRST_WAIT_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_WAIT_SECONDS = 300
SETTINGS = ("effort", "temperature", "max_output_tokens")

CUT_OFF = "The reply reached the output limit inside this call. Do the work in smaller calls."

Watcher = Callable[[TextDelta | ThinkingDelta | Retrying], None]


class Sender:
    """`ledgers` is the session's log, and then that of each session above it."""

    def __init__(
        self,
        current: Current,
        models: Models,
        ledgers: Sequence[Log],
        call_ids: set[str],
        warn_once: Callable[[str], object],
        agent: Callable[[], str],
    ) -> None:
        self.warn_once = warn_once
        self.ledgers = ledgers
        self._agent = agent
        self._current = current
        self._models = models
        self._call_ids = call_ids
        self._omissions = Omissions()

    async def send(self, request: Request, watch: Watcher) -> Reply:
        request = self._with_settings(request)
        retries, waited, mended = 0, 0.0, set[str]()
        while True:
            try:
                return await self._attempt(self._omissions.apply(request), watch)
            except ProviderError as error:
                if error.kind not in mended and self._omissions.learn(error, request):
                    mended.add(error.kind)
                    if error.kind == "thinking":
                        can_stop = "none" in (request.model.efforts or ())
                        request = replace(request, effort="none" if can_stop else None)
                    watch(Retrying(f"{error} It is left out.", 0))
                elif error.kind == "transient" and self._may_retry(error, retries, waited):
                    seconds = _wait(error, retries)
                    retries, waited = retries + 1, waited + seconds
                    watch(Retrying(str(error), seconds))
                    await asyncio.sleep(seconds)
                else:
                    raise

    def _with_settings(self, request: Request) -> Request:
        # The settings were chosen for the work of the session's model, not for a role or a search.
        if request.model.name != self._current.model.name or request.web_search:
            return request
        settings = {key: getattr(self._current.config, key) for key in SETTINGS}
        request, changes = fit(replace(request, **settings))
        for change in changes:
            self.warn_once(change)
        return request

    def _may_retry(self, error: ProviderError, retries: int, waited: float) -> bool:
        config = self._current.config
        if retries < config.retries:
            return True
        is_patient = config.retries > 0 and self._models.fallback is None and error.overloaded
        return is_patient and waited < config.overload_seconds

    def charge(self, request: Request, usage: Usage, finished: bool = True) -> None:
        purpose = request.purpose
        for ledger in self.ledgers:
            agent = "" if ledger is self.ledgers[0] else self._agent()
            ledger.append(Charge(request.model.name, purpose, usage, finished, agent))
            # To a parent it is no step of the conversation, and says nothing of its context's size.
            purpose = "task" if purpose == "turn" else purpose

    async def _attempt(self, request: Request, watch: Watcher) -> Reply:
        provider = self._models.provider_of(request.model.name)
        patience = self._current.config.stall_seconds or provider.stall_seconds
        reset_at, timer = 0.0, asyncio.timeout(2 * patience)
        wasted = None
        try:
            async with timer, aclosing(provider.stream(request)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Reply) and request.purpose == "turn" and _is_empty(piece):
                        wasted = piece.usage
                        raise ProviderError("The model's reply was empty.", "transient")
                    if isinstance(piece, Reply):
                        wasted = None
                        return _replayable(piece, self._call_ids)
                    if isinstance(piece, Usage):
                        wasted = piece
                        continue
                    if piece.text:
                        watch(piece)
                    if time.monotonic() > reset_at:  # Not for every token: setting a timer is slow.
                        reset_at = time.monotonic() + patience / 20
                        timer.reschedule(asyncio.get_running_loop().time() + patience * 1.05)
        except TimeoutError:
            raise ProviderError(f"{request.model.name} has stalled.", "transient") from None
        finally:
            if wasted and wasted.input:
                self.charge(request, wasted, finished=False)
        raise ProviderError("The connection ended before the reply did.", "transient")


def _wait(error: ProviderError, retries: int) -> float:
    if (asked := error.retry_after or 0) > MAX_WAIT_SECONDS:
        reset = time.localtime(time.time() + min(asked, 1e9))
        when = time.strftime("%H:%M on %d %B", reset)
        raise ProviderError(f"{error} Try again at {when}.", "quota") from error
    backoff = min(FIRST_WAIT_SECONDS * 2 ** min(retries, 16), MAX_BACKOFF_SECONDS)
    return max(backoff * random.uniform(0.75, 1.25), asked)


def _is_empty(reply: Reply) -> bool:
    said = Message("assistant", reply.blocks)
    return not (reply.cut_off or said.calls or said.text.strip())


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
