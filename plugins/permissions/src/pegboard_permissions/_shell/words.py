"""Looking at the words of one command."""

import re
from collections.abc import Sequence

Words = Sequence[str]


def program_name(words: Words) -> str:
    return words[0].rpartition("/")[2]


def has(words: Words, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word, re.DOTALL) for word in words)


def operands(words: Words) -> list[str]:
    """The words that are not options. An option's value counts if it is a word of its own."""
    return [word for word in words if not word.startswith("-")]
