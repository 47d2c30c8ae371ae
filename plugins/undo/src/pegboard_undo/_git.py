"""Reading a repository's state from its files. Git is not run, as a repository can steer it."""

import hashlib
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pegboard_undo import _paths as paths

BRANCHES = "refs/heads/"
STASH = "refs/stash"
UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}
OBJECT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"


@dataclass(frozen=True)
class Repository:
    top: str
    """The working tree."""
    folder: str
    """Has this working tree's HEAD and index."""
    common: str
    """Has the branches, which linked working trees share."""


@dataclass(frozen=True)
class State:
    top: str
    folder: str
    common: str
    head: str
    """A branch's full name, or a commit."""
    branches: dict[str, str]
    stashes: list[str]
    """The lines of their log, oldest first."""
    index: str
    """The state of that file."""
    under_way: str
    extras: str
    """A digest of its settings and tags."""
    reftable: str
    """If the refs are in that format, which is not read here: the list of its tables."""

    @property
    def repository(self) -> Repository:
        return Repository(self.top, self.folder, self.common)

    @property
    def commit(self) -> str | None:
        return self.branches.get(self.head) if self.head.startswith("refs/") else self.head


def find(path: str) -> Repository | None:
    """The repository whose working tree holds a path."""
    for top in (path, *paths.above(path)):
        folder = os.path.join(top, ".git")
        if (pointer := _text(folder)).startswith("gitdir: "):
            folder = os.path.realpath(os.path.join(top, pointer.removeprefix("gitdir: ")))
        if os.path.isfile(os.path.join(folder, "HEAD")):
            common = os.path.join(folder, _text(folder, "commondir"))
            return Repository(top, os.path.realpath(folder), os.path.realpath(common))
    return None


def read(repository: Repository, look: Callable[[str], str]) -> State:
    top, folder, common = repository.top, repository.folder, repository.common
    busy = (what for name, what in UNDER_WAY.items() if os.path.exists(os.path.join(folder, name)))
    extras = _text(common, "config"), sorted(refs(repository, "refs/tags/").items())
    return State(
        top,
        folder,
        common,
        head=_head(repository),
        branches=refs(repository, BRANCHES),
        stashes=_text(common, "logs", STASH).splitlines(),
        index=look(os.path.join(folder, "index")),
        under_way=next(busy, ""),
        extras=hashlib.sha256(ascii(extras).encode()).hexdigest(),
        reftable=_text(common, "reftable", "tables.list"),
    )


def without_the_same_branches(before: State, after: State) -> tuple[State, State]:
    """Both states, with only the branches that have changed or were checked out."""
    same = dict(before.branches.items() & after.branches.items()).keys() - {before.head, after.head}

    def shortened(state: State) -> State:
        return replace(state, branches={n: c for n, c in state.branches.items() if n not in same})

    return shortened(before), shortened(after)


def checked_out(path: str) -> str:
    """The branch and the commit of the repository that holds a path, or nothing."""
    if not (repository := find(path)):
        return ""
    head = _head(repository)
    return f"{head} {refs(repository, BRANCHES).get(head, head)}"


def refs(repository: Repository, prefix: str) -> dict[str, str]:
    packed = re.findall(rf"(?m)^({OBJECT}) ({prefix}\S+)$", _text(repository.common, "packed-refs"))
    found = {name: commit for commit, name in packed if ".." not in name}
    for path in paths.below(os.path.join(repository.common, prefix)):
        if not path.endswith(".lock") and re.fullmatch(OBJECT, commit := _text(path)):
            found[Path(path).relative_to(repository.common).as_posix()] = commit
    return found


def logged_between(repository: Repository, branch: str, old: str | None, new: str) -> list[str]:
    """What git noted each time that a branch moved, on its way from one commit to another."""
    notes: list[str] = []
    for line in reversed(_text(repository.common, "logs", branch).splitlines()):
        if notes or line.partition(" ")[2].startswith(new):
            notes.insert(0, line.partition("\t")[2])
            if line.startswith(old or "0" * 40):
                break
    return notes


def staged(index: bytes, commit: str | None) -> set[tuple[bytes, bytes]] | None:
    """What an index says, without the times that even `git status` renews. None if damaged."""
    with suppress(struct.error, ValueError, IndexError):
        return set(_entries(index, len(commit or "0" * 40) // 2)) if index else set()
    return None


def _entries(index: bytes, hash_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """See gitformat-index(5)."""
    version, count = struct.unpack_from(">II", index, 4)
    start, name = 12, b""
    for _ in range(count):
        mode, blob, flags = struct.unpack_from(f">24x4s12x{hash_bytes}sH", index, start)
        at, kept = start + 42 + hash_bytes + (2 if flags & 0x4000 else 0), b""
        if version == 4:  # A name starts with how much of the one before it to drop.
            dropped = index[at] & 0x7F
            while index[at] & 0x80:
                at += 1
                dropped = (dropped + 1) << 7 | index[at] & 0x7F
            at, kept = at + 1, name[: len(name) - dropped]
        end = index.index(b"\0", at)
        name = kept + index[at:end]
        yield name, mode + blob + bytes([flags >> 12 & 3])
        start = end + (1 if version == 4 else 8 - (end - start) % 8)


def _head(repository: Repository) -> str:
    head = _text(repository.folder, "HEAD").removeprefix("ref: ")
    return "" if ".." in head else head


def _text(*parts: str) -> str:
    """Nothing unless it is a plain file: a pipe in its place would keep us waiting."""
    with suppress(OSError):
        if (path := Path(*parts)).is_file():
            return os.fsdecode(path.read_bytes()).rstrip("\r\n")
    return ""
