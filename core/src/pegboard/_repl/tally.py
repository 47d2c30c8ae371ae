"""The line that closes a turn: the files that it changed, its time and its cost."""

from pegboard._repl.results import label_of
from pegboard._types.entries import Charge, Entry, TurnEnded, TurnStarted
from pegboard._types.messages import Result

NAMED_FILES = 3


class Tally:
    def __init__(self) -> None:
        self._started: float | None = None
        self._files: dict[str, None] = {}
        self._tokens = 0

    def add(self, entry: Entry) -> None:
        match entry.data:
            case TurnStarted():
                self._started, self._files, self._tokens = entry.time, {}, 0
            case Result(changes=changes):
                self._files |= dict.fromkeys(map(label_of, changes))
            case Charge(usage=usage):
                self._tokens += usage.input + usage.output

    def close(self, ended: TurnEnded, time: float) -> str:
        files = list(self._files if ended.files is None else ended.files)
        parts = [_changed(files)] if files else []
        if self._started is not None:  # Otherwise only the end of the turn has been seen.
            parts.append(duration(max(time - self._started, 1)))
        if ended.cost:
            parts.append(f"${ended.cost:.4f}" if ended.cost < 0.1 else f"${ended.cost:,.2f}")
        elif self._tokens and self._started is not None:
            parts.append(f"{self._tokens:,} tokens")
        self._started, self._files, self._tokens = None, {}, 0
        return " · ".join(parts)


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _changed(files: list[str]) -> str:
    if len(files) <= NAMED_FILES:
        return f"Changed {', '.join(files)}"
    return f"Changed {len(files):,} files: {', '.join(files[:NAMED_FILES])}, …"
