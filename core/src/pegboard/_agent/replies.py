"""Getting the model's next reply into the log, and recovering where retrying alone cannot."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pegboard._agent.events import Events
from pegboard._agent.log import Log
from pegboard._agent.models import Current, Models
from pegboard._agent.requests import Sender
from pegboard._agent.toolbox import Toolbox
from pegboard._types.errors import ProviderError
from pegboard._types.events import Retrying
from pegboard._types.messages import Call, Message, Text
from pegboard._types.models import Request, TextDelta, ThinkingDelta

MAX_RECOVERIES = 3


@dataclass(frozen=True, kw_only=True)
class Replies:
    current: Current
    log: Log
    events: Events
    models: Models
    sender: Sender
    toolbox: Toolbox
    next_request: Callable[[], Request]
    compact: Callable[[], Awaitable[bool]]
    use_model: Callable[[str | None], Awaitable[None]]

    async def next(self) -> tuple[Message, bool]:
        """What the model said, and whether it was cut off at the output limit."""
        for _ in range(MAX_RECOVERIES):
            try:
                return await self._stream()
            except ProviderError as error:
                if not await self._recover(error):
                    raise
        return await self._stream()

    async def _recover(self, error: ProviderError) -> bool:
        """Change the size of the history, or the model."""
        if error.kind == "overflow":
            return await self.compact()
        failing, fallback = self.current.model.name, self.models.fallback
        if error.kind not in ("transient", "quota") or fallback is None:
            return False
        self.events.emit(Retrying(str(error), 0))
        self.events.warn(f"{failing} is failing. Going on with {fallback}.")
        await self.use_model(fallback)
        return True

    async def _stream(self) -> tuple[Message, bool]:
        request = self.next_request()
        shown: list[str] = []

        def watch(event: TextDelta | ThinkingDelta | Retrying) -> None:
            if isinstance(event, TextDelta):
                shown.append(event.text)
            elif isinstance(event, Retrying):
                shown.clear()
            self.events.emit(event)

        try:
            reply = await self.sender.send(request, watch)
        except asyncio.CancelledError:
            # What the user read before stopping the reply stays part of the conversation.
            if shown:
                self.log.append(Message("assistant", (Text("".join(shown)),), request.model.name))
            raise
        blocks = (self.toolbox.titled(b) if isinstance(b, Call) else b for b in reply.blocks)
        said = Message("assistant", tuple(blocks), request.model.name)
        self.log.append(said)
        self.sender.charge(request, reply.usage)
        return said, reply.cut_off
