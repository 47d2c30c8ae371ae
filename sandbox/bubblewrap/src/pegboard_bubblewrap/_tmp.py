"""A /tmp of the session's own, in which the user's files show through, read-only.

A private folder is mounted on /tmp, and the real one below it, at `.host`. Each of the user's
entries gets a link to there. Mounting them all would be slow, but `find`, `cp -r` and `mv` treat a
link otherwise than what it leads to, so an entry is mounted in its place once a command names it.
"""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pegboard import StandIn

TMP = Path(os.path.realpath("/tmp"))
HOST = ".host"
MAX_MOUNTED = 100


class PrivateTmp:
    """A session shares it with its sub-agents."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mounted: dict[str, StandIn] = {}
        self._real: set[str] = set()
        self._linked_at: object = None
        folder.mkdir(exist_ok=True)

    def locate(self, path: Path) -> Path:
        """Where the host has what commands find at a path."""
        if path == TMP or not path.is_relative_to(TMP):
            return path
        name, *rest = path.relative_to(TMP).parts
        if name == HOST:
            return TMP.joinpath(*rest)
        return path if self._is_the_users(name) else self.folder.joinpath(name, *rest)

    def stand_ins(self, argv: Sequence[str]) -> tuple[StandIn, ...]:
        """What a command is to find in /tmp."""
        self._link()
        if "/tmp" in (text := " ".join(argv).replace("\\", "")):
            named = [name for name in self._real if name in text and self._is_the_users(name)]
            room = max(MAX_MOUNTED - len(self._mounted), 0)
            self.make_way(TMP / name for name in sorted(named, key=len, reverse=True)[:room])
        return StandIn(TMP, self.folder, "write"), *self._mounted.values()

    def make_way(self, paths: Iterable[Path]) -> None:
        """From now on, mount the entries that hold these paths, instead of linking to them."""
        for name in _tops(paths) - self._mounted.keys():
            if _can_mount(name):
                self._mounted[name] = StandIn(TMP / name, TMP / name)
                if (self.folder / name).is_symlink():
                    (self.folder / name).unlink()

    def mounts(self, paths: Iterable[Path], hidden: Iterable[Path]) -> list[str]:
        """The options that make way for mounts at `paths`, and keep `hidden` ones from showing."""
        self.make_way(paths)
        options = ["--bind", str(self.folder), str(TMP), "--ro-bind", str(TMP), str(TMP / HOST)]
        for name in filter(_can_mount, self._mounted):
            options += ["--ro-bind-try", str(TMP / name), str(TMP / name)]
        for name in sorted(_tops(hidden)):
            twin = str(TMP / HOST / name)
            if (TMP / name).is_dir():
                options += ["--tmpfs", twin, "--remount-ro", twin]
            else:
                options += ["--ro-bind", os.devnull, twin]
        return options

    def _is_the_users(self, name: str) -> bool:
        own = self.folder / name
        if name in self._mounted or not os.path.lexists(own) or _is_our_link(own):
            return os.path.lexists(TMP / name)
        return False

    def _link(self) -> None:
        """Bring the links in line with the real /tmp."""
        if self._linked_at == (os.stat(TMP).st_mtime_ns, os.stat(self.folder).st_mtime_ns):
            return
        changed = os.stat(TMP).st_mtime_ns
        real, own = set(os.listdir(TMP)) - {HOST}, set(os.listdir(self.folder))
        for name in real - own - self._mounted.keys():
            with suppress(OSError):
                os.symlink(f"{HOST}/{name}", self.folder / name)
        for path in (self.folder / name for name in own - real):
            with suppress(OSError):
                if path.name in self._mounted or _is_our_link(path):
                    (os.rmdir if path.is_dir() else os.unlink)(path)
        self._mounted = {name: each for name, each in self._mounted.items() if name in real}
        self._real = real
        self._linked_at = changed, os.stat(self.folder).st_mtime_ns


def _tops(paths: Iterable[Path]) -> set[str]:
    """The entries of /tmp that hold these paths."""
    depth = len(TMP.parts)
    return {path.parts[depth] for path in paths if path.parts[:depth] == TMP.parts and path != TMP}


def _can_mount(name: str) -> bool:
    """Not a link, which could lead to something hidden, nor a socket."""
    with suppress(OSError, ValueError):
        kind = stat.S_IFMT(os.lstat(TMP / name).st_mode)
        return kind in (stat.S_IFDIR, stat.S_IFREG) and name not in ("..", HOST)
    return False


def _is_our_link(path: Path) -> bool:
    return path.is_symlink() and os.readlink(path) == f"{HOST}/{path.name}"
