"""What a front end is told and asked. An event is a saved entry or one of these unsaved deltas."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from pegboard._types.effects import Action
from pegboard._types.entries import Entry
from pegboard._types.messages import Result
from pegboard._types.models import TextDelta, ThinkingDelta


@dataclass(frozen=True)
class CallStarted:
    """A valid call is being judged and, if allowed, run. An invalid one only gets a result."""

    action: Action


@dataclass(frozen=True)
class CallOutput:
    """The latest output of a running call. Some may be skipped when there is a flood."""

    call_id: str
    text: str


@dataclass(frozen=True)
class Retrying:
    """A request failed and is sent again in `seconds`. The deltas that it gave are void."""

    reason: str
    seconds: float


@dataclass(frozen=True)
class Progress:
    """Slow work other than a call. It is over when `done` reaches `total`."""

    label: str
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class Notice:
    """For the user only; the model does not see it."""

    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(frozen=True)
class Choice:
    """With `wants_text`, the user may type something after choosing."""

    key: str
    label: str
    wants_text: bool = False


YES_OR_NO = (Choice("y", "yes"), Choice("n", "no"))


@dataclass(frozen=True)
class Question:
    """With no choices, the answer is free text. `detail` is shown whole, in the given `syntax`."""

    text: str
    choices: tuple[Choice, ...] = ()
    detail: str = ""
    syntax: Literal["text", "diff", "bash"] = "text"
    is_list: bool = False
    """The choices are a list to pick from, with any keys. Otherwise each key is one character."""


@dataclass(frozen=True)
class Answer:
    key: str = ""
    text: str = ""


Event = (
    Question
    | Result
    | Entry
    | TextDelta
    | ThinkingDelta
    | CallStarted
    | CallOutput
    | Retrying
    | Progress
    | Notice
)
Listener = Callable[[Event], None]
Asker = Callable[[Question], Awaitable[Answer | None]]
"""Puts a question to the user. None means that they dismissed it."""
