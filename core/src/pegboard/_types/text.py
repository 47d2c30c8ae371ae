"""Making outside text safe to store and to show."""

import re
from collections.abc import Iterable

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\r(?=\n)")
# Controls other than tab and newline, and the marks that make text read in another order.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: str) -> str:
    """Replace what JSON APIs and databases refuse: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Make text inert in a terminal. Colour is dropped; other controls are spelt out."""
    return _UNPRINTABLE.sub(lambda control: ascii(control[0])[1:-1], _COLOUR.sub("", text))


def not_utf8(error: UnicodeDecodeError) -> str:
    """What to tell the user of a file that could not be decoded, without a full stop."""
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"line {line} is not UTF-8 text. Save it as UTF-8"


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The name that was most likely meant, if any is close."""
    import difflib

    return next(iter(difflib.get_close_matches(name[:200], list(names), 1, cutoff)), None)


def suggest(name: str, names: Iterable[str]) -> str:
    """A sentence, led by a space, that offers the nearest name or else the first few."""
    choices = sorted(names)
    if close := nearest(name, choices):
        return f" Did you mean {close}?"
    more = ", …" if len(choices) > 20 else "."
    return f" Choose from: {', '.join(choices[:20])}{more}" if choices else ""
