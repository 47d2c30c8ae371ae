"""Having git pass over hidden files.

A mount hides a file as a device and a folder as an empty one, which git would take for a change
and a deletion. So sandboxed git is given an index, ignore rules and attributes that leave them out.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pegboard import SandboxPolicy, StandIn
from pegboard_protection._git import index
from pegboard_protection._git.repositories import Repository, is_real, read

KEPT_SECONDS = 600


@dataclass(frozen=True)
class Hidden:
    """What is hidden in one repository."""

    repository: Repository
    paths: tuple[Path, ...]
    tracked: frozenset[bytes] = frozenset()
    """Their names in the index, but for those that the user has git skip already."""
    index: bytes = b""
    """The index with those skipped, if there are any."""
    problem: str = ""
    """Why git could take a hidden folder for deleted after all."""

    @property
    def has_folder(self) -> bool:
        return any(map(os.path.isdir, self.paths))


def hidden_in(repository: Repository, policy: SandboxPolicy) -> Hidden | None:
    tree = repository.tree
    inside = (path for path in policy.hidden if tree in path.parents and path.exists())
    if not (paths := tuple(path for path in inside if not policy.can_read(path))):
        return None
    has_folder = any(map(os.path.isdir, paths))
    names, data = set(_names(tree, paths)), read(repository.folder / "index")
    if not (has_folder or index.may_name(data, names)):
        return Hidden(repository, paths)
    try:
        real = index.parse(data, repository.algorithm)
    except index.Unreadable as error:
        return Hidden(repository, paths, problem=str(error) if has_folder else "")
    folders = tuple(name + b"/" for name in names)
    tracked = frozenset(
        entry.name
        for entry in real.entries
        if (entry.name in names or entry.name.startswith(folders))
        and not (entry.is_skipped or policy.can_read(tree / os.fsdecode(entry.name)))
    )
    if not tracked:
        return Hidden(repository, paths)
    # There git sets and clears the same marks by itself.
    sparse = has_folder and repository.has_setting("sparseCheckout")
    problem = "it is a sparse checkout" if sparse else ""
    return Hidden(repository, paths, tracked, bytes(real.skipping(tracked)), problem)


def index_stand_in(hidden: Hidden, store: Path) -> StandIn:
    place = hidden.repository.folder / "index"
    source = _stored(store, hidden.index)
    # Git looks closer at files that are as new as the index, so the copy must be no newer.
    os.utime(source, ns=(place.stat().st_mtime_ns,) * 2)
    return StandIn(place, source)


def info_stand_ins(hidden: Hidden, policy: SandboxPolicy, store: Path) -> Iterator[StandIn]:
    """Hidden files are ignored, and count as binary so that no patch prints them."""
    globs = [b"/" + _escaped(name) for name in _names(hidden.repository.tree, hidden.paths)]
    additions = {"exclude": globs}
    if hidden.tracked:
        additions["attributes"] = [
            glob + end for glob in globs for end in (b" -diff", b"/** -diff")
        ]
    for name, lines in additions.items():
        place = hidden.repository.common / "info" / name
        if is_real(place) and not place.exists():
            with suppress(OSError):  # A mount needs something to cover.
                place.parent.mkdir(exist_ok=True)
                place.touch()
        place = Path(os.path.realpath(place))
        if place.is_file() and policy.can_read(place):
            text = b"\n".join([read(place), b"# Hidden by Pegboard's sandbox:", *lines, b""])
            yield StandIn(place, _stored(store, text))


def _names(tree: Path, paths: Iterable[Path]) -> list[bytes]:
    return [os.fsencode(path.relative_to(tree).as_posix()) for path in paths]


def _escaped(name: bytes) -> bytes:
    """A glob for a name. White space would end it, and has no escape in both files."""
    return re.sub(rb"\s", b"[[:space:]]", re.sub(rb"[\\*?[]", rb"\\\g<0>", name))


def _stored(store: Path, data: bytes) -> Path:
    """A file named after its content. Old ones can go, as a mount keeps its file."""
    path = store / hashlib.sha256(data).hexdigest()[:32]
    if not path.exists():
        store.mkdir(0o700, parents=True, exist_ok=True)
        for old in store.iterdir():
            with suppress(OSError):
                if old.stat().st_ctime < time.time() - KEPT_SECONDS:
                    old.unlink()
        (unfinished := path.with_suffix(f".{os.getpid()}")).write_bytes(data)
        unfinished.replace(path)
    return path
