"""The turn loop. It knows nothing of files, terminals or wire formats."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from pegboard._agent.admission import Admission, not_sent
from pegboard._agent.calls import CallPath
from pegboard._agent.deadlines import Deadlines
from pegboard._agent.events import Events
from pegboard._agent.inbox import Inbox
from pegboard._agent.log import Log
from pegboard._agent.models import Current
from pegboard._agent.replies import Replies
from pegboard._plugins.dispatch import Hooks
from pegboard._types.entries import Charge, Entry, Note, TurnEnded, TurnStarted
from pegboard._types.events import Notice
from pegboard._types.messages import Message
from pegboard._types.supplies import Stop

MAX_CUTS = 8

GO_ON = Note("Your reply reached the output limit. Go on from exactly where it stopped.")
TAKEN_OUT = "The model has not seen your message, and it is no part of the conversation."


@dataclass(frozen=True, kw_only=True)
class Loop:
    current: Current
    log: Log
    inbox: Inbox
    admission: Admission
    replies: Replies
    calls: CallPath
    hooks: Hooks
    events: Events
    deadlines: Deadlines
    confirm_policy: Callable[[], Awaitable[None]]

    async def run_turn(self, message: Message) -> TurnEnded:
        self.deadlines.clear()
        start = self.log.append(TurnStarted())
        admitted = await self.admission.admit(message)
        if isinstance(admitted, Stop):
            return TurnEnded("stopped", reason=not_sent(admitted))
        await self.confirm_policy()
        logged = len(self.log.entries)
        answers = await self._run_hook("before_turn", message=admitted)
        if stop := _stop_in(answers) or _stop_in(await self._before_request()):
            self._take_back(start, self.log.entries[logged:])
            return TurnEnded("stopped", reason=stop.reason)
        ended = await self.deadlines.bound(self._take_steps)
        ended = await self.hooks.rewrite("ending", ended, _accept_ending)
        await self.log.wait_until_saved()
        return ended

    async def _take_steps(self) -> TurnEnded:
        """Take steps until the model answers without a call and nobody has more to say."""
        cut_parts: list[str] = []
        for step in itertools.count(1):
            await self.log.wait_until_saved()
            said, cut_off = await self.replies.next()

            if said.calls:
                cut_parts.clear()
                await self.calls.run(said.calls, self.log.append)
            elif cut_off:
                cut_parts.append(said.text)
                if len(cut_parts) == MAX_CUTS:
                    reason = f"The reply reached the output limit {MAX_CUTS} times running."
                    return TurnEnded("stopped", "".join(cut_parts), reason)
                self.log.append(GO_ON)
            elif await self._more_to_do():
                cut_parts.clear()
            else:
                return TurnEnded("done", "".join(cut_parts) + said.text)

            if step == self.current.config.max_steps:
                break
            if stop := _stop_in(await self._before_request()):
                return TurnEnded("stopped", reason=stop.reason)
        return TurnEnded("stopped", reason=f"Stopped at the limit of {step} steps.")

    async def _before_request(self) -> list[object]:
        await self._admit_waiting()
        return await self._run_hook("before_request")

    async def _more_to_do(self) -> bool:
        if await self._admit_waiting():
            return True
        answers = await self._run_hook("before_stop")
        # The inbox is read again because a message may have arrived while the hooks ran.
        return bool(answers and not _stop_in(answers)) or await self._admit_waiting()

    async def _admit_waiting(self) -> bool:
        joined = False
        while self.inbox:
            joined |= await self.admission.admit_aside(self.inbox[0])
        return joined

    async def _run_hook(self, hook: str, **arguments: object) -> list[object]:
        """Fire a moment hook, and append the text that plugins answer with as notes."""
        answers = await self.hooks.announce(hook, self.events.warn, **arguments)
        for answer in answers:
            if isinstance(answer, str):
                self.log.append(Note(answer))
        return answers

    def _take_back(self, start: Entry, since: Sequence[Entry]) -> None:
        """A message that was stopped before its first request must not go out with the next one.

        The notes and messages that followed it are kept, as a plugin gives its news only once.
        """
        records = [entry.data for entry in since]
        if any(isinstance(each, Charge) and each.purpose == "task" for each in records):
            return  # Sub-agents have been set to work on it, and what they did must stay.
        self.log.rewind(start.id)
        for record in records:
            if isinstance(record, Note | Message):
                self.log.append(record)
        self.events.emit(Notice(TAKEN_OUT))


def _accept_ending(last: TurnEnded, answer: object) -> TurnEnded:
    if not isinstance(answer, TurnEnded):
        raise TypeError(f"it returned a {type(answer).__name__}, not a TurnEnded")
    return answer


def _stop_in(answers: list[object]) -> Stop | None:
    return next((answer for answer in answers if isinstance(answer, Stop)), None)
