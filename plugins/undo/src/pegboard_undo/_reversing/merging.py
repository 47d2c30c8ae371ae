"""Reversing a change to a text file that somebody else has changed too, in other lines."""

import io
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._reversing.net import Difference
from pegboard_undo._store.store import LARGE, Store

MAX_LINES = 10_000
"""difflib's time grows with the square of the length."""


class _Hunk(NamedTuple):
    """The lines from `start` up to `end` are replaced by `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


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
    lines, our_lines, their_lines = (io.BytesIO(each).readlines() for each in (base, ours, theirs))
    if max(map(len, (lines, our_lines, their_lines))) > MAX_LINES:
        return None
    hunks = sorted({*_hunks(lines, our_lines), *_hunks(lines, their_lines)})
    if any(_meet(first, second) for first, second in pairwise(hunks)):
        return None
    for start, end, new in reversed(hunks):
        lines[start:end] = new
    return b"".join(lines)


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[_Hunk]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield _Hunk(start, end, tuple(new[new_start:new_end]))


def _meet(first: _Hunk, second: _Hunk) -> bool:
    """Lines that are added right beside a change may belong to it, as a function's body does."""
    adds_lines = any(len(each.lines) > each.end - each.start for each in (first, second))
    return first.end > second.start or (first.end == second.start and adds_lines)
