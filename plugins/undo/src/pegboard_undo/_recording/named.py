"""The files that a command line plainly says it will destroy."""

import glob
import os
import shlex
from collections.abc import Iterator
from itertools import pairwise

MAX_LENGTH = 20_000
EACH_OPERAND = frozenset(
    {"rm", "unlink", "shred", "truncate", "tee", "gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz"}
)
LAST_OPERAND = frozenset({"cp", "mv", "install", "ln"})
LEADING = frozenset({"sudo", "env", "command", "time", "then", "else", "do", "{", "!"})


def destroyed_by(line: str, cwd: str) -> list[str]:
    """As absolute paths, of which some may not exist. What a script does is not among them."""
    found = []
    for words in _commands(line[:MAX_LENGTH]):
        if words[0] == "cd" and words[1:]:
            cwd = os.path.join(cwd, os.path.expanduser(words[1]))
        for name in _targets(words, cwd):
            path = os.path.join(glob.escape(cwd), os.path.expanduser(name))
            for each in glob.glob(path) or [os.path.join(cwd, name)]:
                folder, last = os.path.split(os.path.normpath(each))
                found.append(os.path.join(os.path.realpath(folder), last))
    return found


def _commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(line.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word and not word.strip("();|&\n"):
                yield from filter(None, [words])
                words = []
            elif words or not (word in LEADING or "=" in word):
                words.append(word)
    except ValueError:  # An apostrophe in a here-document, say. What came before it still counts.
        pass
    yield from filter(None, [words])


def _targets(words: list[str], cwd: str) -> Iterator[str]:
    yield from (name for sign, name in pairwise(words) if sign in (">", ">|", "&>"))
    redirected = {at + 1 for at, word in enumerate(words) if word and not word.strip("<>&|")}
    program, *rest = [w for at, w in enumerate(words) if not {at, at + 1} & redirected] or [""]
    program, operands = os.path.basename(program), [w for w in rest if not w.startswith("-")]
    in_place = program in ("sed", "perl") and any(w[:1] == "-" and "i" in w[:3] for w in rest)
    if program in EACH_OPERAND or in_place:
        yield from operands
    elif program == "dd":
        yield from (word.removeprefix("of=") for word in rest if word.startswith("of="))
    elif program in LAST_OPERAND and operands:
        *sources, target = operands
        if os.path.isdir(os.path.join(cwd, target)):
            yield from (
                os.path.join(target, os.path.basename(each.rstrip("/"))) for each in sources
            )
        else:
            yield target
