"""Slips that models make as they copy text from a file, and what was meant."""

import re

_PLAIN = {
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    **dict.fromkeys((*range(0x2010, 0x2016), 0x2212), "-"),
}
_FOLDABLE = re.compile("['\"\\-" + "".join(map(chr, _PLAIN)) + "]")
_NUMBERED = re.compile(r" *(\d{1,9})(\t|→|: ?| ?\| ?|$)")


def fold(text: str) -> str:
    """Typographic quotes and dashes made plain. Every character keeps its position."""
    return text.translate(_PLAIN)


def marks(text: str) -> str:
    """The quotes and dashes of a text, in order."""
    return "".join(_FOLDABLE.findall(text))


def with_marks(real: str, old: str, new: str) -> tuple[str, str]:
    """An edit, with the `real` quotes and dashes of the file in what it copied from there."""
    supply = iter(real)
    true = _FOLDABLE.sub(lambda _: next(supply), old)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    # A model that curled the file's plain quotes has curled those of its new text too.
    curled = {fold(mark) for mark in marks(old) if ord(mark) in _PLAIN and mark not in real}
    straighten = {code: plain for code, plain in _PLAIN.items() if plain in curled & set(real)}
    copied = dict(zip(old.split("\n"), true.split("\n"), strict=True))
    middle = new[head : len(new) - tail].split("\n")
    mended = "\n".join(copied.get(line, line.translate(straighten)) for line in middle)
    return true, true[:head] + mended + true[len(true) - tail :]


def without_numbers(old: str, new: str) -> tuple[str, str] | None:
    """An edit without the line numbers that `read` showed, if all of `old` has them, in order."""
    lines = old.removesuffix("\n").split("\n")
    found = [match for line in lines if (match := _NUMBERED.match(line))]
    if len(found) < len(lines):
        return None
    first = int(found[0][1])
    if [int(match[1]) for match in found] != list(range(first, first + len(found))):
        return None
    near = range(first, first + len(found) + new.count("\n") + 1)
    separators = {match[2] for match in found}

    def bare(line: str) -> str:
        match = _NUMBERED.match(line)
        pasted = match and int(match[1]) in near and match[2] in separators
        return line[match.end() :] if match and pasted else line

    return "\n".join(map(bare, old.split("\n"))), "\n".join(map(bare, new.split("\n")))


def reindented(real: str, given: str, text: str) -> str:
    """`text` with tabs for spaces, or the reverse, if the indentation `given` stood for `real`."""
    widths = (n for n in (4, 2, 8, 3) if real.expandtabs(n) == given.expandtabs(n))
    if real == given or (width := next(widths, None)) is None:
        return text
    theirs, ours = (" " * width, "\t") if "\t" in real else ("\t", " " * width)
    return re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].replace(theirs, ours), text)


def _shared(one: str, other: str) -> int:
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
