"""Noticing that the model makes the same calls, with the same results, over and over."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pegboard import Call, Choice, Message, Question, Result, Session, Stop, hookimpl

__all__: list[str] = []

T = TypeVar("T")

TIMES = 3
LONGEST_CYCLE = 5
CHOICES = (Choice("y", "go on"), Choice("n", "stop, or say what to do instead", wants_text=True))


class Outcome(NamedTuple):
    """A call and its result, less the ids, which always differ."""

    call: Call
    result: tuple[object, ...]


@dataclass
class Watch:
    recent: deque[Outcome] = field(default_factory=lambda: deque(maxlen=TIMES * LONGEST_CYCLE))
    read: int = 0
    warned: bool = False

    def catch_up(self, session: Session) -> bool:
        """Take in the step that has just run. False if it made no call."""
        calls: Sequence[Call] = ()
        results: dict[str, Result] = {}
        for entry in session.log.entries[self.read :]:
            match entry.data:
                case Message(origin="user"):
                    calls = ()
                    self.recent.clear()
                case Message() as message:
                    calls = message.calls
                case Result() as result:
                    results[result.call_id] = result
        self.read = len(session.log.entries)
        for call in calls:  # In the order asked for, as parallel calls end in any order.
            if (result := results[call.id]).details.get("waiting"):
                self.recent.clear()
            else:
                seen = (result.status, result.text, result.images, result.changes)
                self.recent.append(Outcome(Call(call.name, call.arguments), seen))
        return bool(calls)


def _cycle(items: list[T]) -> list[T]:
    """The shortest run that the items end with, `TIMES` over."""
    runs = (items[-length:] for length in range(1, len(items) // TIMES + 1))
    return next((run for run in runs if items[-TIMES * len(run) :] == run * TIMES), [])


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    watch = session.state(Watch)
    watch.read, watch.warned = len(session.log.entries), False
    watch.recent.clear()


@hookimpl
async def pegboard_before_request(session: Session) -> str | Stop | None:
    watch = session.state(Watch)
    if not (watch.catch_up(session) and (cycle := _cycle(list(watch.recent)))):
        return None
    calls = "; ".join(outcome.call.summary for outcome in cycle)
    fact = f"The same {'calls' if cycle[1:] else 'call'} gave the same result {TIMES} times running"
    if session.interactive:
        watch.recent.clear()
        answer = await session.ask(Question(f"{fact}. Go on?", CHOICES, calls))
        if answer and answer.key == "y":
            return None
        if answer and answer.text:
            return f"{fact}. The user says: {answer.text}"
    elif not watch.warned:
        watch.warned = True
        return f"{fact}: {calls}. Try another way, or say what blocks you. One more ends the run."
    return Stop(f"Stopped in a loop. {fact}: {calls}")
