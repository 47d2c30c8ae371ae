"""Calling the user back when a long turn ends, or needs an answer."""

import time

from pegboard import Entry, Event, Question, Repl, TurnEnded, TurnStarted
from pegboard_tui._settings import Settings


class Alerts:
    def __init__(self, settings: Settings, repl: Repl) -> None:
        self._settings = settings
        self._output = repl.app.output
        self._started: float | None = None

    def hear(self, event: Event) -> None:
        match event:
            case Entry(data=TurnStarted()):
                self._started = time.monotonic()
            case Question():
                self._alert("Pegboard needs an answer")
            case Entry(data=TurnEnded(status=status)):
                if status != "interrupted":
                    self._alert("Pegboard has finished")
                self._started = None

    def _alert(self, message: str) -> None:
        if self._started is None or time.monotonic() - self._started < self._settings.notify_after:
            return
        # The terminal shows the notification, so it works over SSH too.
        signals = {"bell": "\a", "desktop": f"\x1b]9;{message}\a", "off": ""}
        self._output.write_raw(signals[self._settings.notify])
        self._output.flush()
