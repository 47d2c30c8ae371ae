"""What a goal is, and how a session keeps one."""

import math
import re
from dataclasses import asdict, dataclass

from pegboard import Entry, Event, Note, Rewind, Session

ENTRY = "goal.set"
FORMAT = 1
PIN = "goal"

_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_DURATION = rf"(?:{_NUMBER} ?h ?)?(?:{_NUMBER} ?m(?:in)? ?)?(?:{_NUMBER} ?s?)?"


def seconds_in(duration: str | float) -> float:
    found = re.fullmatch(_DURATION, str(duration).strip().lower())
    hours, minutes, seconds = map(float, found.groups("0") if found else "000")
    if not (total := hours * 3600 + minutes * 60 + seconds):
        raise ValueError(f"A time limit is like 90s, 20m or 1h30m, not {duration!r}")
    return total


@dataclass(frozen=True)
class Settings:
    until: str | None = None
    """A command that must pass before a session's work is done."""
    max_time: str | float | None = None
    """The longest that a turn may go on: seconds, or as in `20m` or `1h30m`."""
    timeout: float = 600
    """Seconds for one run of the check."""

    def __post_init__(self) -> None:
        # A script's variable may be unset, and an empty command would pass.
        if self.until is not None and not self.until.strip():
            raise ValueError("until needs a command")
        if self.max_time is not None:
            seconds_in(self.max_time)
        if not 0 < self.timeout < math.inf:
            raise ValueError("timeout must be a number above 0")


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A command that must pass, words that must come true, or both. Limits are for each turn."""

    command: str = ""
    words: str = ""
    steps: int | None = None
    seconds: float | None = None
    dollars: float | None = None

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.words, self.command and f"`{self.command}` passes."]))


class Standing:
    """The session's goal. It lasts until it is met or dropped, and follows a rewind."""

    goal: Goal | None = None
    _saved: Goal | None = None
    _pinned = ""

    def open(self, session: Session) -> None:
        self._session = session
        self._opened_at = session.log.entries[-1].seq if session.log.entries else 0
        self._read()
        session.subscribe(self._watch)

    def set(self, goal: Goal | None) -> None:
        self.goal = goal
        self.save()

    def save(self) -> None:
        if self.goal != self._saved:
            record = {"format": FORMAT, "goal": self.goal and asdict(self.goal)}
            self._session.log.append_json(ENTRY, record)
            self._saved = self.goal

    def tell_model(self, text: str) -> None:
        """Pin a note, so that it outlives compaction. Empty text says that there is no goal."""
        if text != self._pinned:
            self._pinned = text
            self._session.log.append(Note(text, PIN))
            if not text:
                self._session.log.append(Note("The goal is over. Nothing checks it any more."))

    def _read(self) -> None:
        path = self._session.log.path()[::-1]
        notes = (entry.data for entry in path if isinstance(entry.data, Note))
        self._pinned = next((note.text for note in notes if note.pin == PIN), "")
        last = next((entry for entry in path if entry.type == ENTRY), None)
        self.goal = self._saved = self._stored(last) if last else None
        # --until replaces a goal from an earlier run, but not what has happened since.
        until = self._session.board.settings(Settings).until
        if until and not (last and last.seq > self._opened_at):
            self.goal = Goal(command=until)

    def _stored(self, entry: Entry) -> Goal | None:
        record = entry.data
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            self._session.warn("This Pegboard cannot read the session's goal. Set it again.")
            return None
        if not (stored := record["goal"]):
            return None
        return Goal(**{name: stored[name] for name in asdict(Goal()) if name in stored})

    def _watch(self, event: Event) -> None:
        if isinstance(event, Entry) and isinstance(event.data, Rewind):
            self._read()
