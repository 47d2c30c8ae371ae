"""Noticing when the host replaces a file that a sandbox covers, which ends the mount over it."""

import os
from collections.abc import Callable
from contextlib import suppress

from pegboard._types.sandbox import SandboxPolicy

Look = Callable[[str], object]


class Covered:
    """What was at each path of a policy when its sandbox started. Checked before each command."""

    def __init__(self, policy: SandboxPolicy | None) -> None:
        looks = _looks(policy) if policy else []
        self._seen = [(path, look, _tried(look, path)) for path, look in looks]

    def unchanged(self) -> bool:
        return all(_tried(look, path) == seen for path, look, seen in self._seen)


def _looks(policy: SandboxPolicy) -> list[tuple[str, Look]]:
    looks: list[tuple[str, Look]] = []
    for path, access in (*((each.place, "") for each in policy.stand_ins), *policy.zones.items()):
        in_workspace = policy.can_write(path.parent)
        if not os.path.isdir(path) or (access == "none" and in_workspace):
            looks.append((str(path), _version))
        elif access == "read" and in_workspace:
            looks.append((str(path), _inode_and_emptiness))
        else:
            looks.append((str(path), _inode))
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


def _inode_and_emptiness(path: str) -> object:
    """A backend may cover a protected folder in another way for as long as it is empty."""
    with os.scandir(path) as listing:
        return _inode(path), next(listing, None) is None
