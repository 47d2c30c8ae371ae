"""Reversing a change to a text file that somebody else has changed too, in other lines."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._reversing.net import Difference
from pegboard_undo._store.store import LARGE, Store

Lines = list[bytes]


def around_other_changes(wanted: Difference, store: Store) -> Difference:
    """The same change, made to the file as it is now. If it cannot be, it is returned as it was."""
    steps = wanted.runs or ((wanted.old, wanted.new),)
    if any(states.kind(state) != "file" for step in steps for state in step):
        return wanted
    if not wanted.runs and states.is_at(wanted.source, wanted.old):
        return wanted
    status = states.status_of(wanted.source)
    if not status or status.st_size > LARGE or paths.in_version_control(wanted.source):
        return wanted
    now = store.keep(wanted.source, optional=True, bulky=True)
    if states.kind(now) != "file":
        return wanted

    text, mode = store.read(now), states.mode(now)
    for old, new in steps:
        before, after = store.read(old), store.read(new)
        if text is None or before is None or after is None:
            return wanted
        text = merge(before, after, text)
        mode = states.mode(new) if mode == states.mode(old) else mode
    if text is None or not (digest := store.keep_bytes(text)):
        return wanted
    return replace(wanted, old=now, new=f"file {mode:o} {digest}", runs=(), merged=True)


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with the changes of both. None if they meet, or if it is not text."""
    if any(b"\0" in each or len(each) > LARGE for each in (base, ours, theirs)):
        return None
    versions = [io.BytesIO(each).readlines() for each in (base, ours, theirs)]
    merged: Lines = []
    for stretch in _stretches(versions):
        if (lines := _merged_stretch(*stretch)) is None:
            return None
        merged += lines
    # A line that both have added, in different places, was put back by hand.
    in_base, in_ours, in_theirs, in_merged = map(Counter, (*versions, merged))
    added_by_both = (in_ours.keys() & in_theirs.keys()) - in_base.keys()
    if any(in_merged[line] > max(in_ours[line], in_theirs[line]) for line in added_by_both):
        return None
    return b"".join(merged)


def _stretches(versions: list[Lines]) -> Iterator[list[Lines]]:
    """Cut the versions at the lines that each has exactly once, and in the same order.

    A diff could match repeated lines in several ways, and so make one change twice.
    """
    places = [_unique_lines(lines) for lines in versions]
    starts = [0] * len(versions)
    for line in places[0]:
        found = [each.get(line, -1) for each in places]
        if all(place >= start for place, start in zip(found, starts, strict=True)):
            yield [lines[a:b] for lines, a, b in zip(versions, starts, found, strict=True)]
            yield [[line]] * len(versions)
            starts = [place + 1 for place in found]
    yield [lines[start:] for lines, start in zip(versions, starts, strict=True)]


def _unique_lines(lines: Lines) -> dict[bytes, int]:
    counts = Counter(lines)
    return {line: place for place, line in enumerate(lines) if counts[line] == 1}


def _merged_stretch(base: Lines, ours: Lines, theirs: Lines) -> Lines | None:
    if ours == base or theirs in (base, ours):
        return theirs if ours == base else ours
    # Both have changed it. That is clear only if each has reworded other lines, and moved none.
    if not len(base) == len(ours) == len(theirs):
        return None
    merged, known = [], set(base)
    for old, our, their in zip(base, ours, theirs, strict=True):
        reworded = {our, their} - {old}
        if len(reworded) > 1 or reworded & known:
            return None
        merged.append(reworded.pop() if reworded else old)
    return merged
