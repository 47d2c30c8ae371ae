"""Paths as plain strings, which are many times cheaper than `Path`s."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress

VERSION_CONTROL = frozenset((".git", ".hg", ".jj", ".svn"))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def below(folder: str) -> Iterator[str]:
    """All that a folder holds, through no link."""
    if not os.path.islink(folder):
        for parent, folders, files in os.walk(folder):
            yield from (os.path.join(parent, name) for name in (*folders, *files))


def outermost(folders: Iterable[str]) -> list[str]:
    named = dict.fromkeys(folders)
    return [each for each in named if named.keys().isdisjoint(above(each))]


def in_version_control(path: str) -> bool:
    return not VERSION_CONTROL.isdisjoint(path.split(os.sep))


def version_control_of(path: str) -> str:
    """The `.git`, or the like, that holds a path."""
    return [each for each in (path, *above(path)) if in_version_control(each)][-1]


def ignores_case(folder: str) -> bool:
    """Whether the disk finds this folder's entries under other spellings too."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (other := entry.name.swapcase()) != entry.name:
                found = os.path.lexists(os.path.join(folder, other))
                return found and other not in os.listdir(folder)
    return False


def as_on_disk(path: str, root: str) -> str:
    """A path below `root`, with each part that exists spelt as the disk has it."""
    spelt = root
    for name in os.path.relpath(path, root).split(os.sep):
        spelt = os.path.join(spelt, _as_listed(spelt, name))
    return os.path.normpath(spelt)


def _as_listed(folder: str, name: str) -> str:
    with suppress(OSError):
        if os.path.lexists(os.path.join(folder, name)) and name not in (
            names := os.listdir(folder)
        ):
            return next((each for each in names if _folded(each) == _folded(name)), name)
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
