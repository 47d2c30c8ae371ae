"""What a front end is told and asked. An event is a saved entry or one of these unsaved deltas."""

from collections.abc import Awaitable, Callable, Mapping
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


Consent = Literal["once", "session", "always", "no"]


@dataclass(frozen=True)
class Choice:
    """With `wants_text`, the user may type something after choosing."""

    key: str
    label: str
    wants_text: bool = False
    consent: Consent | None = None
    """What it grants, if the question asks for approval. Editors have their own buttons for it."""


YES_OR_NO = (Choice("y", "yes"), Choice("n", "no"))
_USUAL_KEYS: Mapping[str, Consent] = {"y": "once", "s": "session", "a": "always", "n": "no"}


@dataclass(frozen=True)
class Question:
    """With no choices, the answer is free text. `detail` is shown whole, in the given `syntax`."""

    text: str
    choices: tuple[Choice, ...] = ()
    detail: str = ""
    syntax: Literal["text", "diff", "bash"] = "text"
    is_list: bool = False
    """The choices are a list to pick from, with any keys. Otherwise each key is one character."""
    draft: str = ""
    """For a free answer: text to begin from, which the user edits."""

    @property
    def consents(self) -> Mapping[str, Consent]:
        """What each key grants. Empty unless the question can be answered with a yes and a no.

        If no choice declares its `consent`, the keys y, s, a and n have their usual meanings.
        """
        found = {each.key: each.consent for each in self.choices if each.consent}
        usual = {
            each.key: _USUAL_KEYS[each.key] for each in self.choices if each.key in _USUAL_KEYS
        }
        found = found or usual
        return found if "no" in found.values() and len(set(found.values())) > 1 else {}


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
