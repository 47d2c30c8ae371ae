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
        self._real: set[str] = set()
        """The names in the real /tmp, when it was last listed."""
        self._mounted: dict[str, StandIn] = {}
        """Those that have a mount point here, instead of a link."""
        self._named: set[str] = set()
        """Those that a command has named."""
        self._linked_at: object = None
        folder.mkdir(exist_ok=True)

    def locate(self, path: Path) -> Path:
        """Where the host has what commands find at a path."""
        if path == TMP or not path.is_relative_to(TMP):
            return path
        name, *rest = path.relative_to(TMP).parts
        if name == HOST:
            return TMP.joinpath(*rest)
        if self._real:  # A link to an entry that has since been deleted would block its name.
            self._link()
        return path if self._is_the_users(name) else self.folder.joinpath(name, *rest)

    def stand_ins(self, argv: Sequence[str], needed: set[str]) -> tuple[StandIn, ...]:
        """What a command is to find in /tmp. The `needed` entries hold paths of its policy.

        What only another session needs is left out, or each sub-agent would cost all a new sandbox.
        """
        self._link()
        if "/tmp" in (text := " ".join(argv).replace("\\", "")):
            named = [name for name in self._real if name in text and self._is_the_users(name)]
            room = MAX_MOUNTED - len(self._named)
            self._named.update(sorted(filter(_can_mount, named), key=len, reverse=True)[:room])
        wanted = (needed | self._named) & self._real
        self._make_way(wanted)
        mounted = (each for name, each in self._mounted.items() if name in wanted)
        return StandIn(TMP, self.folder, "write"), *mounted

    def mounts(self, paths: Iterable[Path], hidden: Iterable[Path]) -> list[str]:
        """The options that make way for mounts at `paths`, and keep `hidden` ones from showing."""
        self._make_way(entries(paths))
        options = ["--bind", str(self.folder), str(TMP), "--ro-bind", str(TMP), str(TMP / HOST)]
        for name in filter(_can_mount, self._mounted):
            options += ["--ro-bind-try", str(TMP / name), str(TMP / name)]
        for name in sorted(entries(hidden)):
            twin = str(TMP / HOST / name)
            if (TMP / name).is_dir():
                options += ["--tmpfs", twin, "--remount-ro", twin]
            else:
                options += ["--ro-bind", os.devnull, twin]
        return options

    def _make_way(self, names: set[str]) -> None:
        """From now on, mount these entries instead of linking to them."""
        for name in filter(_can_mount, names - self._mounted.keys()):
            self._mounted[name] = StandIn(TMP / name, TMP / name)
            if (self.folder / name).is_symlink():
                (self.folder / name).unlink()

    def _is_the_users(self, name: str) -> bool:
        own = self.folder / name
        if name in self._mounted or not os.path.lexists(own) or _is_our_link(own):
            return os.path.lexists(TMP / name)
        return False

    def _link(self) -> None:
        """Bring the links and mount points in line with the real /tmp."""
        if not os.access(self.folder, os.F_OK):
            self._make_anew()
        changed = os.stat(TMP).st_mtime_ns
        if self._linked_at == (changed, os.stat(self.folder).st_mtime_ns):
            return
        for name in list(filter(self._is_outdated, self._mounted)):
            del self._mounted[name]
            _remove_if_empty(self.folder / name)
        real, own = set(os.listdir(TMP)) - {HOST}, set(os.listdir(self.folder))
        for name in real - own - self._mounted.keys():
            with suppress(OSError):
                os.symlink(f"{HOST}/{name}", self.folder / name)
        for path in (self.folder / name for name in own - real):
            with suppress(OSError):
                if _is_our_link(path):
                    path.unlink()
        self._real = real
        self._named &= real
        self._linked_at = changed, os.stat(self.folder).st_mtime_ns

    def _make_anew(self) -> None:
        """The user, or the system, has cleaned /tmp."""
        temp = self.folder.parent
        temp.mkdir(0o700, exist_ok=True)
        if temp.is_symlink() or temp.stat().st_uid != os.getuid():
            raise OSError(f"{temp} was deleted, and someone else has taken its name.")
        self.folder.mkdir()

    def _is_outdated(self, name: str) -> bool:
        """The entry is gone, or is of another kind than its mount point."""
        return not _can_mount(name) or _kind(self.folder / name) not in (None, _kind(TMP / name))


def entries(paths: Iterable[Path]) -> set[str]:
    """The entries of /tmp that hold these paths."""
    depth = len(TMP.parts)
    return {path.parts[depth] for path in paths if path.parts[:depth] == TMP.parts and path != TMP}


def _kind(path: Path) -> int | None:
    with suppress(OSError):
        return stat.S_IFMT(path.lstat().st_mode)
    return None


def _can_mount(name: str) -> bool:
    """Not a link, which could lead to something hidden, nor a socket."""
    return name != HOST and _kind(TMP / name) in (stat.S_IFDIR, stat.S_IFREG)


def _remove_if_empty(mount_point: Path) -> None:
    with suppress(OSError):
        if _kind(mount_point) == stat.S_IFDIR:
            mount_point.rmdir()
        elif not mount_point.lstat().st_size:
            mount_point.unlink()


def _is_our_link(path: Path) -> bool:
    return path.is_symlink() and os.readlink(path) == f"{HOST}/{path.name}"
