"""Noticing when the host replaces a file that a sandbox covers, which ends the mount over it."""

import os
from collections.abc import Callable
from contextlib import suppress

from pegboard._types.sandbox import SandboxPolicy

Look = Callable[[str], object]


class Covered:
    """What is at each path of a policy, to compare with before each command.

    Make it before the sandbox starts, so that a file saved meanwhile counts as a change.
    """

    def __init__(self, policy: SandboxPolicy | None) -> None:
        looks = _looks(policy) if policy else {}
        self._seen = {path: (look, _tried(look, path)) for path, look in looks.items()}

    def accept_placeholders(self) -> None:
        """A backend may have made an empty folder where a protected path was missing."""
        for path, (look, seen) in self._seen.items():
            if look is _protected and seen is None and _tried(os.listdir, path) == []:
                self._seen[path] = look, _tried(look, path)

    def unchanged(self) -> bool:
        return all(_tried(look, path) == seen for path, (look, seen) in self._seen.items())


def _looks(policy: SandboxPolicy) -> dict[str, Look]:
    # A stand-in's mount keeps its inode from being reused, and shows what is written to it.
    looks: dict[str, Look] = {str(each.place): _inode for each in policy.stand_ins}
    looks |= {str(each.source): _inode for each in policy.stand_ins if each.kind == "write"}
    for path, access in policy.zones.items():
        in_workspace = policy.can_write(path.parent)
        if access == "read" and in_workspace and not os.path.isfile(path):
            looks[str(path)] = _protected
        elif not os.path.isdir(path) or (access == "none" and in_workspace):
            looks[str(path)] = _version
        else:
            looks[str(path)] = _inode
    return looks


def _tried(look: Look, path: str) -> object:
    if os.access(path, os.F_OK):  # Most are missing, and this is quicker than an exception.
        with suppress(OSError):
            return look(path)
    return None


def _inode(path: str) -> object:
    return os.stat(path).st_ino


def _version(path: str) -> object:
    """The inode alone would not do: a new file often gets that of the one just deleted."""
    status = os.stat(path)
    return status.st_ino, status.st_ctime_ns


def _protected(path: str) -> object:
    """A backend may cover a protected folder in another way for as long as it is empty."""
    try:
        with os.scandir(path) as listing:
            return _inode(path), next(listing, None) is None
    except NotADirectoryError:
        return _version(path)
