"""Finding a session's repositories. The agent may have made any of them, links and all."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session
from pegboard_protection._git import index


@dataclass(frozen=True)
class Repository:
    tree: Path
    folder: Path
    """Its own git folder, with `HEAD` and the index."""
    common: Path
    """The one with the objects and the config. Only a linked worktree has another than `folder`."""

    @property
    def config(self) -> bytes:
        return read(self.common / "config") + read(self.folder / "config.worktree")

    @property
    def algorithm(self) -> str:
        return "sha256" if re.search(rb"(?i)objectformat\s*=\s*sha256", self.config) else "sha1"

    def has_setting(self, name: str) -> bool:
        """Whether its own config turns this on, in the way that git writes it."""
        return bool(re.search(rf"(?im)^\s*{name}\s*=\s*true".encode(), self.config))

    def submodules(self) -> list[Path]:
        """The folders that even `git status` enters, to run git with the config found there."""
        data = read(self.folder / "index")
        if index.SUBMODULE_MODE in data:
            with suppress(index.Unreadable):
                names = sorted(index.parse(data, self.algorithm).submodules)
                return [path for name in names if is_real(path := self.tree / os.fsdecode(name))]
        return []


def roots(session: Session) -> list[Path]:
    return list(dict.fromkeys((session.board.project, *session.limits.policy.writable)))


def repositories(session: Session) -> Iterator[Repository]:
    """Those of the project and of added folders, without their submodules."""
    return filter(None, map(repository_at, roots(session)))


def repository_at(tree: Path, parent: Repository | None = None) -> Repository | None:
    dot_git = tree / ".git"
    if dot_git.is_symlink():
        return None
    if dot_git.is_dir():
        return Repository(tree, dot_git, dot_git)
    if not (named := pointer(dot_git)):
        return None
    # The agent may have written this file, so the other end has to bear it out.
    common = named.parent.parent
    if pointer(named / "gitdir") == dot_git and (common / "objects").is_dir():
        return Repository(tree, named, common)
    owners = [parent.folder] if parent else [above / ".git" for above in tree.parents]
    if any(named.is_relative_to(owner / "modules") for owner in owners):
        return Repository(tree, named, named)
    return None


def pointer(path: Path) -> Path | None:
    """Where a `.git` or `gitdir` file leads."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < 4096:
            text = os.fsdecode(path.read_bytes()).removeprefix("gitdir:").strip()
            return Path(os.path.realpath(path.parent / text))
    return None


def git_folders(top: Path) -> Iterator[Path]:
    """A git folder, and those of submodules and linked worktrees that are kept in it."""
    yield top
    pending = [top / "modules", top / "worktrees"]
    while pending:
        for folder in subfolders(pending.pop()):
            if os.path.lexists(folder / "HEAD"):
                yield from git_folders(folder)
            else:  # A submodule's name may have slashes.
                pending.append(folder)


def subfolders(folder: Path) -> list[Path]:
    if folder.is_symlink() or not folder.is_dir():
        return []
    with os.scandir(folder) as listing:
        return sorted(Path(each.path) for each in listing if each.is_dir(follow_symlinks=False))


def is_real(path: Path) -> bool:
    """Whether no link or `..` is on the way to it."""
    return os.path.realpath(path) == str(path)


def read(path: Path) -> bytes:
    """Nothing, unless it is a plain file."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            return path.read_bytes()
    return b""


def version(path: str) -> object:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
