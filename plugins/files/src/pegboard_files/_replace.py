"""Finding the text that an edit means, and replacing only that.

Forgiving matches only locate a span. Every byte outside it, and every line inside it that the
edit leaves as it was, stays exactly as in the file.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pegboard import ToolError
from pegboard_files._mismatch import ambiguous, not_found
from pegboard_files._slips import fold, marks, reindented, with_marks, without_numbers
from pegboard_files._text import ending_near, split_lines

_BLANKS = " \t"
MAX_INDENT = 400


class _Match(NamedTuple):
    start: int
    end: int
    new: str


def replace(text: str, old: str, new: str, replace_all: bool) -> tuple[str, int]:
    """The edited text, and the number of places that changed."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old and text:
        raise ToolError("old_string is empty. Give text from the file, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    matches = _whatever_the_quotes(_located, text, old, new)
    if not matches and (unnumbered := without_numbers(old, new)):
        matches = _whatever_the_quotes(_by_lines, text, *unnumbered)
    if not matches:
        raise ToolError(not_found(text, old))
    if len(matches) > 1 and not replace_all:
        raise ToolError(ambiguous(text, [match.start for match in matches]))

    parts: list[str] = []
    done = 0
    for match in matches:
        if match.start >= done:
            span = text[match.start : match.end]
            ending = "\n" if "\n" not in match.new else ending_near(text, match.start)
            parts += [text[done : match.start], with_endings(match.new, span, ending)]
            done = match.end
    return "".join(parts) + text[done:], len(parts) // 2


def with_endings(new: str, old: str, ending: str | None = None) -> str:
    """Give each line of `new` its ending in `old`, or that of the line it replaces or follows."""
    ending = ending or ending_near(old)
    former = re.findall(r"([^\n]*?)(\r?\n)", old[: old.rfind("\n") + 1])
    places: dict[str, deque[int]] = defaultdict(deque)
    for index, (line, _) in enumerate(former):
        places[line].append(index)
    *lines, last = new.split("\n")
    surviving = set(lines)
    ended, index = [], -1
    for line in lines:
        if places.get(line):
            index = places[line].popleft()
        elif index + 1 < len(former) and former[index + 1][0] not in surviving:
            index += 1
        ending = former[index][1] if index >= 0 else ending
        ended.append(line + ("\n" if line.endswith("\r") else ending))
    return "".join(ended) + last


def _whatever_the_quotes(
    locate: Callable[[str, str, str], Iterable[_Match]], text: str, old: str, new: str
) -> list[_Match]:
    if matches := list(locate(text, old, new)):
        return matches
    styles = {marks(text[each.start : each.end]) for each in locate(fold(text), fold(old), new)}
    found = (each for real in styles for each in locate(text, *with_marks(real, old, new)))
    return sorted(found, key=lambda match: match.start)


def _located(text: str, old: str, new: str) -> list[_Match]:
    matches = list(_exact(text, old, new))
    if all(_short_of_indent(text, match, old) for match in matches):
        return list(_by_lines(text, old, new)) or matches
    return matches


def _exact(text: str, old: str, new: str) -> Iterator[_Match]:
    """Matches that differ at most in line endings. They may overlap: that too is ambiguous."""
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    position = 0
    while position <= len(text) and (found := pattern.search(text, position)):
        position = found.start() + 1
        yield _Match(found.start(), found.end(), new)


def _short_of_indent(text: str, match: _Match, old: str) -> bool:
    """Whether an indented `old` matched part of a deeper indentation.

    Then the model mistook the depth, and the lines that it adds need shifting too.
    """
    lead = text[max(match.start - MAX_INDENT, 0) : match.start].rpartition("\n")[2]
    return bool(lead and not lead.strip(_BLANKS) and _indent(old) and "\n" in match.new)


def _by_lines(text: str, old: str, new: str) -> Iterator[_Match]:
    """Runs of whole lines that match but for trailing blanks and one shift of indentation."""
    lines = split_lines(text)
    wanted = old.removesuffix("\n").split("\n")
    if not old.strip():
        return
    bare = "".join(f"\n{line.strip()}" for line in lines) + "\n"
    needle = "".join(f"\n{line.strip()}" for line in wanted) + "\n"
    first = start = counted = 0
    position = bare.find(needle)
    while position >= 0:
        skipped = bare.count("\n", counted, position)
        start += sum(map(len, lines[first : first + skipped]))
        first, counted = first + skipped, position
        found = lines[first : first + len(wanted)]
        if (fitted := _fitted_somehow(found, wanted, new)) is not None:
            span = "".join(found)
            if not old.endswith("\n"):
                span = span.removesuffix("\n").removesuffix("\r")
            elif not span.endswith("\n"):
                fitted = fitted.removesuffix("\n")
            yield _Match(start, start + len(span), fitted)
        position = bare.find(needle, position + 1)


def _fitted_somehow(found: list[str], wanted: list[str], new: str) -> str | None:
    """Also forgives tabs for spaces or the reverse, and a first line without its indentation."""
    old = "\n".join(wanted)
    indents = ((_indent(a), _indent(b)) for a, b in zip(found, wanted, strict=True) if b.strip())
    real, given = next(((a, b) for a, b in indents if a != b), ("", ""))
    readings = [(old, new), (reindented(real, given, old), reindented(real, given, new))]
    if wanted[0].strip() and new[:1].strip() and not _indent(old):
        readings.append((_indent(found[0]) + old, _indent(found[0]) + new))
    fits = (_fitted(found, before.split("\n"), after) for before, after in readings)
    return next((fit for fit in fits if fit is not None), None)


def _fitted(found: list[str], wanted: list[str], new: str) -> str | None:
    """`new`, shifted as `wanted` must be to give `found`. None if no one shift does that."""
    pairs = [(real, given) for real, given in zip(found, wanted, strict=True) if given.strip()]
    real, given = (_indent(line) for line in pairs[0])
    added = real.removesuffix(given) if real.endswith(given) else ""
    removed = given.removesuffix(real) if given.endswith(real) else ""

    def shifted(line: str) -> str:
        return added + line.removeprefix(removed) if line.strip() else line

    if any(shifted(given).rstrip() != real.rstrip() for real, given in pairs):
        return None
    if any(line.strip() and not line.startswith(removed) for line in new.split("\n")):
        return None
    originals: dict[str, deque[str]] = defaultdict(deque)
    for real, given in zip(found, wanted, strict=True):
        originals[given].append(real.removesuffix("\n").removesuffix("\r"))
    lines = new.removesuffix("\n").split("\n") if new else []
    kept = (originals[line].popleft() if originals.get(line) else shifted(line) for line in lines)
    return "\n".join(kept) + ("\n" if new.endswith("\n") else "")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANKS))]
