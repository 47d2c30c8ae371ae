"""One turn's limits of steps, time and cost, and how much of each is left."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pegboard import Charge, Compaction, Prices, Session
from pegboard_goal._goal import Goal, Settings, seconds_in
from pegboard_text import dollars

MILESTONES = (0.5, 0.75, 0.9)
"""The model is told what is left as it passes each of these shares of its nearest limit."""


def pegboard_goal_dollars_left(session: Session) -> float | None:
    """A turn with a goal begins. If your plugin limits spending, return the dollars that are left.

    The model is told of the lowest answer.
    """


@dataclass(frozen=True)
class Limit:
    used: float
    most: float
    show: Callable[[float], str]


class Budget:
    def __init__(self, session: Session, goal: Goal, dollars_left: Iterable[float | None]) -> None:
        max_time = session.board.settings(Settings).max_time
        self._session = session
        self._most_steps = _least(goal.steps, session.config.max_steps)
        self._most_seconds = _least(goal.seconds, seconds_in(max_time) if max_time else None)
        self._most_dollars = _least(goal.dollars, *dollars_left)
        self._started, self._read = time.monotonic(), len(session.log.entries)
        self._dollars, self._unpriced = 0.0, ""
        self._milestone = 0
        self.steps = 0
        self.news_is_due = True
        self._lift_deadline = self._set_deadline()

    @contextmanager
    def uncut(self) -> Iterator[None]:
        """Time goes on being counted in this block, but its limit cuts nothing."""
        self._lift_deadline()
        try:
            yield
        finally:
            # Time that has run out meanwhile stops the next request, and not a turn that is done.
            if time.monotonic() - self._started < self._most_seconds:
                self._lift_deadline = self._set_deadline()

    @property
    def used(self) -> str:
        return f"{_steps(self.steps)} and {_duration(time.monotonic() - self._started)}"

    def why_spent(self, *, count_steps: bool) -> str:
        """Why no further request may be made, if none may. A sub-agent's steps are its own."""
        for limit in self._limits():
            if limit.used >= limit.most and (count_steps or limit.show is not _steps):
                return _stopped_at(limit.show(limit.most))
        if self._unpriced:
            return f"What {self._unpriced} costs is unknown, so the cost limit cannot be kept."
        return ""

    def news(self) -> str:
        """What is left, when that is worth the model's attention."""
        if not (limits := self._limits()):
            return ""
        share = max(limit.used / limit.most for limit in limits)
        milestone = sum(share >= each for each in MILESTONES)
        is_last_step = self.steps + 1 == self._most_steps
        if not (self.news_is_due or is_last_step or milestone > self._milestone):
            return ""
        self.news_is_due, self._milestone = False, milestone
        left = ", ".join(limit.show(max(limit.most - limit.used, 0)) for limit in limits)
        advice = " Finish what matters most, and say what remains." if share >= 0.75 else ""
        return f"Left before you are stopped: {left}.{advice}"

    def _set_deadline(self) -> Callable[[], None]:
        if self._most_seconds == math.inf:
            return lambda: None
        left = self._started + self._most_seconds - time.monotonic()
        return self._session.stop_after(left, _stopped_at(_duration(self._most_seconds)))

    def _limits(self) -> list[Limit]:
        self._read_log()
        limits = [
            Limit(self.steps, self._most_steps, _steps),
            Limit(time.monotonic() - self._started, self._most_seconds, _duration),
            Limit(self._dollars, self._most_dollars, dollars),
        ]
        return [limit for limit in limits if limit.most < math.inf]

    def _read_log(self) -> None:
        entries = self._session.log.entries
        for entry in entries[self._read :]:
            if isinstance(entry.data, Compaction):
                self.news_is_due = True
            elif isinstance(entry.data, Charge) and self._most_dollars < math.inf:
                self._pay(entry.data)
        self._read = len(entries)

    def _pay(self, charge: Charge) -> None:
        prices = self._session.board.service(Prices)
        cost = prices.cost(charge.model, charge.usage) if prices else None
        if cost is None or (charge.finished and not charge.usage.input):  # A server may not count.
            self._unpriced = charge.model
        self._dollars += cost or 0


def _stopped_at(limit: str) -> str:
    return f"Stopped at the limit of {limit}."


def _least(*limits: float | None) -> float:
    return min(filter(None, limits), default=math.inf)


def _steps(count: float) -> str:
    return "1 step" if count == 1 else f"{count:.0f} steps"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
