"""Which lines two versions of a file share, in time that grows only with their length.

difflib alone is quadratic in the number of changes. As in a patience diff, lines that occur once
in each version cut the files into stretches, and it gets only those.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

MAX_STRETCH = 2000
"""Lines. A longer stretch with nothing to cut it by is shown as replaced."""

Lines = list[bytes]


class LineMatcher(SequenceMatcher[bytes]):
    def __init__(self, old: Lines, new: Lines) -> None:
        super().__init__(None, [], [])  # Given the lines, it would index them all.
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for i, j, size in _within_ends(self._old, self._new, cut=True):
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (i, j):
                blocks[-1] = Match(last.a, last.b, last.size + size)
            elif size:
                blocks.append(Match(i, j, size))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _within_ends(old: Lines, new: Lines, cut: bool) -> Iterator[tuple[int, int, int]]:
    """Each shared run: its start in either, and its length. Equal ends are set aside first."""
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    yield 0, 0, head
    for i, j, size in _by_anchors(*middles) if cut else _by_difflib(*middles):
        yield head + i, head + j, size
    yield len(old) - tail, len(new) - tail, tail


def _shared(old: Lines, new: Lines) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _by_anchors(old: Lines, new: Lines) -> Iterator[tuple[int, int, int]]:
    i = j = 0
    for next_i, next_j in [*_anchors(old, new), (len(old), len(new))]:
        for a, b, size in _within_ends(old[i:next_i], new[j:next_j], cut=False):
            yield i + a, j + b, size
        yield next_i, next_j, int(next_i < len(old))
        i, j = next_i + 1, next_j + 1


def _by_difflib(old: Lines, new: Lines) -> list[Match]:
    worth_it = old and new and max(len(old), len(new)) <= MAX_STRETCH
    return SequenceMatcher(None, old, new).get_matching_blocks() if worth_it else []


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The most lines that are unique in both versions and in the same order, by position."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # the lowest last place of a rising run of each length
    before: dict[int, int | None] = {}
    for j in (places[line] for line in old if line in places):
        length = bisect(ends, j)
        ends[length : length + 1] = [j]
        before[j] = ends[length - 1] if length else None
    chosen, last = set(), ends[-1] if ends else None
    while last is not None:
        chosen.add(last)
        last = before[last]
    return [(i, places[line]) for i, line in enumerate(old) if places.get(line) in chosen]
