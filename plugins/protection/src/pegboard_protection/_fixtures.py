"""The .env files that are not hidden: committed ones among tests and examples, while unchanged.

Their bytes are in git's object store, which commands can read anyway.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session
from pegboard_protection._git import index
from pegboard_protection._git.repositories import (
    Repository,
    is_real,
    read,
    repository_at,
    roots,
    version,
)
from pegboard_protection._limits import follow_config, is_env_file
from pegboard_protection._state import State

FOLDER = re.compile(r"(?i)_*(tests?|specs?|fixtures?|examples?|test[-_]?(data|fixtures))_*")
MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Tracked:
    """A .env file that an index names."""

    path: Path
    blob: bytes
    repository: Repository

    @property
    def is_among_tests(self) -> bool:
        return any(map(FOLDER.fullmatch, self.path.parent.relative_to(self.repository.tree).parts))

    def is_unchanged(self) -> bool:
        """By its bytes, as the times and sizes in an index are anyone's to write."""
        if not is_real(self.path) or self.path.stat().st_size > MAX_BYTES:
            return False
        data = read(self.path)
        blob = b"blob %d\0%b" % (len(data), data)
        return hashlib.new(self.repository.algorithm, blob).digest() == self.blob


class Fixtures:
    """It is asked around every call, so it only compares versions until one changes."""

    def __init__(self) -> None:
        self._roots: list[Path] = []
        self._indexes: dict[str, object] = {}
        self._tracked: list[Tracked] = []
        self._files: dict[str, object] = {}
        self._shown: list[Path] = []

    def current(self, session: Session) -> list[Path]:
        if (trees := roots(session)) != self._roots or _differ(self._indexes):
            self._read_indexes(trees)
        elif not _differ(self._files):
            return self._shown
        self._files = _versions(*(each.path for each in self._tracked))
        self._shown = []
        with suppress(OSError):  # Then all stay hidden.
            self._shown = _shown(self._tracked, session.board.folders.cache / "hidden-env-files")
        return self._shown

    def _read_indexes(self, trees: list[Path]) -> None:
        """Not those of repositories further down, which any command can write."""
        self._roots, self._tracked = trees, []
        self._indexes = _versions(*(tree / ".git" for tree in trees))
        for repository in filter(None, map(repository_at, trees)):
            self._indexes |= _versions(repository.folder / "index")
            self._tracked += _tracked_in(repository)


def follow_fixtures(session: Session) -> None:
    """Bring the limits in line with the files as they are now."""
    state = session.state(State)
    if (current := session.state(Fixtures).current(session)) != state.fixtures:
        state.fixtures = current
        follow_config(session, again=True)


def changed_since(session: Session) -> list[Path]:
    """The fixtures that the limits leave readable, but that have changed since."""
    state, current = session.state(State), session.state(Fixtures).current(session)
    return sorted(filter(os.path.isfile, {*state.fixtures} - {*current, *state.revealed}))


def _tracked_in(repository: Repository) -> Iterator[Tracked]:
    data = read(repository.folder / "index")
    if not index.may_have(data, b".env"):
        return
    with suppress(index.Unreadable):
        for entry in index.parse(data, repository.algorithm).entries:
            if b".env" in entry.name and not entry.flags & index.STAGE:
                path = repository.tree / os.fsdecode(entry.name)
                if is_env_file(path) and repository.tree in path.parents:
                    yield Tracked(path, entry.object, repository)


def _shown(tracked: list[Tracked], marks: Path) -> list[Path]:
    """A file that was hidden elsewhere gets a lasting mark, so that moving it uncovers nothing."""
    present = [each for each in tracked if os.path.isfile(each.path)]
    for each in present:
        if not (each.is_among_tests or (mark := marks / _identity(each.path)).exists()):
            marks.mkdir(parents=True, exist_ok=True)
            mark.touch()
    unmarked = (each for each in present if not (marks / _identity(each.path)).exists())
    return [each.path for each in unmarked if each.is_among_tests and each.is_unchanged()]


def _identity(path: Path) -> str:
    """What stays the same when a file's folder is moved."""
    status = path.lstat()
    return f"{status.st_ino}-{status.st_mtime_ns}"


def _versions(*paths: Path) -> dict[str, object]:
    return {path: version(path) for path in map(str, paths)}


def _differ(versions: dict[str, object]) -> bool:
    return any(version(path) != was for path, was in versions.items())
