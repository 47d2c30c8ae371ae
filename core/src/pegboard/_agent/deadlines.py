"""Time limits on a turn's steps. Unlike an interruption, one lets the turn end in order."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from pegboard._types.entries import TurnEnded


class _Deadline(NamedTuple):
    when: float
    reason: str


class Deadlines:
    def __init__(self) -> None:
        self._set: dict[object, _Deadline] = {}
        self._timer: asyncio.Timeout | None = None
        self._reason = ""

    def add(self, seconds: float, reason: str) -> Callable[[], None]:
        key = object()
        self._set[key] = _Deadline(asyncio.get_running_loop().time() + seconds, reason)
        self._schedule()

        def lift() -> None:
            self._set.pop(key, None)
            self._schedule()

        return lift

    def clear(self) -> None:
        self._set.clear()

    async def bound(self, steps: Callable[[], Awaitable[TurnEnded]]) -> TurnEnded:
        self._timer = timer = asyncio.timeout(None)
        try:
            async with timer:
                self._schedule()
                return await steps()
        except TimeoutError:
            if not timer.expired():
                raise
            return TurnEnded("stopped", reason=self._reason)
        finally:
            self._timer = None

    def _schedule(self) -> None:
        if self._timer and not self._timer.expired():
            when, self._reason = min(self._set.values(), default=(None, ""))
            self._timer.reschedule(when)
