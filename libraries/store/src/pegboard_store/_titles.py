"""Naming a copy of a session."""

import itertools
import re
from collections.abc import Container

KEPT_CHARACTERS = 68
"""So that a store which cuts titles at 80 keeps the ending."""


def fork_title(title: str, taken: Container[str]) -> str:
    """`TITLE (fork)`, `TITLE (fork 2)` and so on: the first that is not taken."""
    if not title:  # It will be named by what is said in it.
        return ""
    stem = re.sub(r" \(fork( \d+)?\)$", "", title)
    stem = stem if len(stem) <= KEPT_CHARACTERS else f"{stem[: KEPT_CHARACTERS - 1]}…"
    titles = (f"{stem} (fork{f' {n}' if n > 1 else ''})" for n in itertools.count(1))
    return next(each for each in titles if each not in taken)
