"""Putting one question at a time to every window of a session. The first answer counts."""

import asyncio
from collections.abc import Callable

from pegboard._types.events import Answer, Asker, Question


class Questions:
    def __init__(self, ask: Asker | None, announce: Callable[[Question], None]) -> None:
        self.others: list[Asker] = []
        self._ask, self._announce = ask, announce
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, question: Question) -> Answer | None:
        if self._ask is None:
            return None
        async with self._one_at_a_time:
            self._announce(question)
            asked = [asyncio.ensure_future(ask(question)) for ask in (self._ask, *self.others)]
            try:
                await asyncio.wait(asked, return_when=asyncio.FIRST_COMPLETED)
                return next(each for each in asked if each.done()).result()
            finally:
                for each in asked:
                    each.cancel()
                await asyncio.wait(asked)  # Each takes its question down before the next comes.
