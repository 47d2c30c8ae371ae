"""How much of each file the model has seen. Replacing a file loses whatever it has not."""

from pathlib import Path
from typing import NamedTuple

from pegboard import CallContext, ToolError


class _Reading(NamedTuple):
    lines: int  # from the first, without a gap
    total: int
    call_id: str


class Coverage:
    def __init__(self) -> None:
        self._readings: dict[Path, _Reading] = {}

    def note(self, context: CallContext, path: Path, first: int, last: int, total: int) -> None:
        """Call this before the file is marked as seen."""
        try:
            context.files.read_to_change(path)
        except ToolError:
            self._readings[path] = _Reading(0, total, "")
        # A version that is known but has no reading is one that the model wrote itself.
        known = self._readings.get(path)
        if known and known.lines < known.total and first <= known.lines + 1:
            self._readings[path] = _Reading(max(last, known.lines), total, context.action.call.id)

    def require_whole(self, context: CallContext, path: Path) -> None:
        reading, label = self._readings.get(path), context.files.label(path)
        if reading and reading.lines < reading.total:
            raise ToolError(
                f"You have read only a part of {label}, and write would lose the rest. "
                f"Use edit, or read on with offset={reading.lines + 1}."
            )
        replies = (each.calls for each in reversed(context.session.messages) if each.calls)
        together = {call.id for call in next(replies, ())}
        if reading and {reading.call_id, context.action.call.id} <= together:
            raise ToolError(f"You wrote this before you saw {label}. Look at it, then write again.")
