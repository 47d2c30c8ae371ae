"""Which bytes of each file the model has not been shown. Replacing the file would lose them."""

import hashlib
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pegboard import CallContext, Compaction, Entry, Message, ToolError
from pegboard_files._text import as_shown

OTHERWISE = "To discard it unread, delete it with a command."


class Origin(NamedTuple):
    """A file as it was before an edit."""

    path: Path
    data: bytes


@dataclass
class _Reading:
    version: bytes
    unread: list[range]
    call_ids: set[str] = field(default_factory=set)


class Coverage:
    """A file that is marked as seen and has no gap here was read whole, or the model wrote it."""

    def __init__(self) -> None:
        self._readings: dict[Path, _Reading] = {}
        self._unsent: list[tuple[Path, str]] = []
        """The pages that were read since the model's last reply."""

    def note(
        self, context: CallContext, path: Path, data: bytes, shown: list[range], page: str
    ) -> None:
        """Call this before the file is marked as seen."""
        if not _is_seen(context, path, data):
            self._readings[path] = _Reading(_version(data), [range(len(data))] if data else [])
        if unread := self._unread(path, data):
            call_ids = {*self._readings[path].call_ids, context.action.call.id}
            self._readings[path] = _Reading(_version(data), _without(unread, shown), call_ids)
            self._unsent.append((path, page))

    def admit_unread(self, context: CallContext, file: Origin) -> None:
        """Let a file that was not read be edited. All of it is a gap, so it cannot be replaced."""
        if not _is_seen(context, *file):
            self._readings[file.path] = _Reading(_version(file.data), [range(len(file.data))])
            context.files.mark_seen(*file)

    def first_unread(self, context: CallContext, path: Path, data: bytes, start: int) -> int:
        """Where the first gap after a byte begins, or 0."""
        later = (span.start for span in self._unread(path, data) if span.stop > start)
        return next(later, 0) if _is_seen(context, path, data) else 0

    def forget(self, path: Path) -> None:
        """What was read did not reach the model."""
        self._readings[path] = _Reading(b"", [range(1)])

    def hear(self, event: object) -> None:
        match event:
            case Entry(data=Message(role="assistant")):
                self._unsent.clear()
            case Entry(data=Compaction(messages=messages)):
                kept = [message.text for message in messages]
                kept += [result.text for message in messages for result in message.results]
                for path, page in self._unsent:
                    if not any(page in text for text in kept):
                        self.forget(path)

    def written(self, path: Path) -> None:
        self._readings.pop(path, None)

    def edited(self, edits: Mapping[Path, tuple[Origin, bytes]]) -> None:
        """Carry the gaps over to each file's new bytes, which may be at another path."""
        readings = {}
        for path, (origin, after) in edits.items():
            if reading := self._readings.get(origin.path):
                unread = self._unread(*origin)
                moved = _shifted(unread, origin.data, after) if unread else []
                readings[path] = _Reading(_version(after), moved, reading.call_ids)
        for path in edits:
            self.written(path)
        self._readings |= readings

    def require_whole(self, context: CallContext, path: Path, data: bytes) -> None:
        label = context.files.label(path)
        if unread := self._unread(path, data):
            if path.suffix == ".ipynb" and unread == [range(len(data))]:
                raise ToolError(
                    f"You have not seen the JSON of {label}, and this would lose its metadata and "
                    f"outputs. Edit its cells instead. {OTHERWISE}"
                )
            line = data.count(b"\n", 0, unread[0].start) + 1
            raise ToolError(
                f"You have read only a part of {label}, and this would lose the rest. Edit the "
                f"part that you mean to change, or read on with offset={line}, which also gives "
                f"the rest of a line that was cut. {OTHERWISE}"
            )
        replies = (each.calls for each in reversed(context.session.messages) if each.calls)
        together = {call.id for call in next(replies, ())}
        reading = self._readings.get(path)
        if reading and context.action.call.id in together and reading.call_ids & together:
            raise ToolError(f"You wrote this before you saw {label}. Look at it, then write again.")

    def _unread(self, path: Path, data: bytes) -> list[range]:
        reading = self._readings.get(path)
        if not (reading and reading.unread and data):
            return []
        # After another plugin's edit, there is no telling where the gaps are.
        return reading.unread if reading.version == _version(data) else [range(len(data))]


def require_legible(label: str, data: bytes) -> None:
    """No amount of reading shows a byte that is not text."""
    if as_shown(data).encode() != data:
        raise ToolError(
            f"{label} holds bytes that are not UTF-8 text. You saw them as \ufffd, and replacing "
            "the file would lose them. Edit the other lines, or convert it with a command such as "
            f"iconv and read it again. {OTHERWISE}"
        )


def _is_seen(context: CallContext, path: Path, data: bytes) -> bool:
    try:
        return context.files.read_to_change(path) == data
    except ToolError:
        return False


def _version(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _without(spans: list[range], holes: list[range]) -> list[range]:
    for hole in holes:
        left = (range(span.start, min(span.stop, hole.start)) for span in spans)
        right = (range(max(span.start, hole.stop), span.stop) for span in spans)
        spans = [*filter(None, left), *filter(None, right)]
    return spans


def _shifted(unread: list[range], before: bytes, after: bytes) -> list[range]:
    """A gap between the first change and the last makes all of that stretch unread."""
    head = _common_start(before, after)
    tail = _common_start(before[head:][::-1], after[head:][::-1])
    end, growth = len(before) - tail, len(after) - len(before)
    earlier = _without(unread, [range(head, len(before))])
    between = _without(unread, [range(head), range(end, len(before))])
    later = [
        range(span.start + growth, span.stop + growth) for span in _without(unread, [range(end)])
    ]
    return [*earlier, *filter(None, [range(head, end + growth)] if between else []), *later]


def _common_start(one: bytes, other: bytes) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
