"""The one way by which the user's messages enter the conversation: past the plugins."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pegboard._agent.inbox import Inbox
from pegboard._agent.log import Log, append_unannounced
from pegboard._plugins.dispatch import Hooks, Warn
from pegboard._types.errors import PegboardError, StoreError
from pegboard._types.messages import Message, Text
from pegboard._types.supplies import Stop


@dataclass(frozen=True)
class Admission:
    log: Log
    inbox: Inbox
    hooks: Hooks
    warn: Warn

    async def admit(
        self, message: Message, append: Callable[[Message], object] | None = None
    ) -> Message | Stop:
        """Log a message as the plugins leave it, unless one refuses it or fails."""
        was_waiting = self.inbox.holds(message)
        outcome: Message | Stop = message
        try:
            outcome = await self.hooks.rewrite("message", outcome, _accept)
        except PegboardError as error:
            outcome = Stop(str(error))
        except asyncio.CancelledError:
            if not was_waiting:
                self.warn(f"Your message was interrupted before it was sent:\n{message.text}")
            raise
        if was_waiting and not self.inbox.holds(message):
            return Stop("It was withdrawn.")
        self.inbox.take(message)
        if isinstance(outcome, Message):
            (append or self.log.append)(outcome)
        # A record is settled only by an equal message. If it stayed, the original would be resent.
        if outcome != message and message in self.inbox.unsent.messages():
            self.inbox.unsent.withdraw(message)
        return outcome

    async def screened(self, message: Message) -> Message:
        """A message as the plugins leave it, without logging it. A refusal is raised."""
        outcome: Message | Stop = message
        if isinstance(outcome := await self.hooks.rewrite("message", outcome, _accept), Stop):
            raise PegboardError(not_sent(outcome))
        return outcome

    async def admit_aside(
        self, message: Message, append: Callable[[Message], object] | None = None
    ) -> bool:
        """Admit a message that begins no turn, so that a refusal has no turn to end."""
        if isinstance(outcome := await self.admit(message, append), Stop):
            self.warn(not_sent(outcome))
        return isinstance(outcome, Message)

    async def admit_unsent(self, announced: bool) -> bool:
        """Add all that still waits, unanswered. Returns whether any did join."""
        append = None if announced else partial(append_unannounced, self.log)
        try:
            joined = [await self.admit_aside(each, append) for each in self.inbox.unsent.messages()]
        except (StoreError, ValueError) as error:
            self.warn(f"A message that was waiting could not join the conversation. {error}")
            return False
        return any(joined)


def not_sent(stop: Stop) -> str:
    return f"Your message was not sent. {stop.reason}".strip()


def _accept(last: Message | Stop, answer: object) -> Message | Stop:
    if isinstance(answer, str) and isinstance(last, Message):
        others = (block for block in last.blocks if not isinstance(block, Text))
        answer = replace(last, blocks=(Text(answer), *others))
    if not (isinstance(answer, Stop) or (isinstance(answer, Message) and answer.role == "user")):
        raise TypeError("it must return text, a Stop, or a Message with the role user")
    if isinstance(answer, Stop) or any(not isinstance(b, Text) for b in answer.blocks):
        return answer
    return answer if answer.text.strip() else Stop("A plugin left nothing of it.")
