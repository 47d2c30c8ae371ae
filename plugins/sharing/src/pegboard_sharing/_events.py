"""Events as JSON, and the unsaved ones that a window needs if it comes in the middle of a step."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from pegboard import (
    CallOutput,
    CallStarted,
    Entry,
    Event,
    Json,
    Message,
    Result,
    Retrying,
    TextDelta,
    ThinkingDelta,
    TurnEnded,
    TurnStarted,
)

OUTPUT_CHARACTERS = 4000

_EVENTS = {kind.__name__: kind for kind in get_args(Event)}


def encode(event: Event) -> Json:
    return {"type": type(event).__name__, "data": dataclasses.asdict(event)}


def decode(encoded: Json) -> Event:
    kind = _EVENTS[encoded["type"]]
    event: Event = (Entry.from_json if kind is Entry else reader(kind))(encoded["data"])
    return event


@cache
def reader(kind: type) -> Callable[[Json], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_python


class UnderWay:
    """The reply that is being streamed, and the calls that are running."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.thinking: list[str] = []
        self._calls: dict[str, CallStarted] = {}
        self._output: dict[str, str] = {}

    def hear(self, event: Event) -> None:
        match event:
            case TextDelta(text):
                self.text.append(text)
            case ThinkingDelta(text):
                self.thinking.append(text)
            case Retrying() | Entry(data=Message(role="assistant")):
                self.text, self.thinking = [], []
            case CallStarted(action):
                self._calls[action.call.id] = event
            case CallOutput(id, text):
                self._output[id] = (self._output.get(id, "") + text)[-OUTPUT_CHARACTERS:]
            case Result(call_id=id) | Entry(data=Result(call_id=id)):
                self._calls.pop(id, None)
                self._output.pop(id, None)
            case Entry(data=TurnStarted() | TurnEnded()):
                self.text, self.thinking, self._calls, self._output = [], [], {}, {}

    def events(self) -> list[Event]:
        events: list[Event] = [ThinkingDelta("".join(self.thinking))] if self.thinking else []
        events += [TextDelta("".join(self.text))] if self.text else []
        events += self._calls.values()
        return events + [CallOutput(id, text) for id, text in self._output.items()]

    def unseen(self, event: Event) -> Event:
        """Of one of the `events` that came again after a lost connection, the part that is new."""
        match event:
            case TextDelta(text):
                return TextDelta(text.removeprefix("".join(self.text)))
            case ThinkingDelta(text):
                return ThinkingDelta(text.removeprefix("".join(self.thinking)))
        return event
