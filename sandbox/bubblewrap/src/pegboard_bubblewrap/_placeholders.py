"""Empty folders that keep the name of a protected path from being taken while it is missing."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pegboard import Launch

# The sticky bit tells a placeholder from a folder of the user's, even after a crash.
PLACEHOLDER_MODE = stat.S_ISVTX | 0o755
STARTS_A_PROJECT = re.compile(r"\b(clone|create|init|new|degit|copier|cookiecutter)\b")
BEFORE_A_PROJECT = re.compile(r"\.git(ignore|attributes)?|\.DS_Store|(README|LICENSE).*")


class Unprotected:
    """The missing paths that a session's commands were free to take, until that is looked into."""

    def __init__(self) -> None:
        self._paths: list[Path] = []

    def clear_way_for_new_project(self, launch: Launch) -> None:
        """`git clone URL .` and project generators want an empty folder, with no placeholder."""
        policy = launch.policy
        if not STARTS_A_PROJECT.search(" ".join(launch.argv)) or not policy.can_write(policy.cwd):
            return
        protected = [path for path in policy.read_only if path.parent == policy.cwd]
        missing = [path for path in protected if not path.exists() or is_placeholder(path)]
        present = set(os.listdir(policy.cwd)) - {path.name for path in missing}
        if not all(map(BEFORE_A_PROJECT.fullmatch, present)):
            return
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        freed = [path for path in missing if not path.exists()]
        read_only = tuple(path for path in policy.read_only if path not in freed)
        launch.policy = replace(policy, read_only=read_only)
        self._paths += freed

    def taken(self) -> list[Path]:
        paths, self._paths = self._paths, []
        return [path for path in paths if any(path.glob("*"))]


def is_placeholder(path: Path) -> bool:
    return os.path.isdir(path) and bool(path.stat().st_mode & stat.S_ISVTX)


@contextmanager
def placeholder(path: Path) -> Iterator[None]:
    """Keep an empty folder at a protected path that is missing, as a mount needs something there.

    Removing it would end the mount in every sandbox, so the last session to use it does that.
    """
    import fcntl

    with suppress(OSError):  # It is there already, or no command could make it either.
        path.mkdir(PLACEHOLDER_MODE, parents=True)
    if not is_placeholder(path):
        yield
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(folder, fcntl.LOCK_SH)
        if os.fstat(folder).st_nlink:
            yield
        else:  # Another session removed it before the lock was ours.
            with placeholder(path):
                yield
    finally:
        os.close(folder)
        remove_if_unused(path)


def remove_if_unused(path: Path) -> None:
    """Remove a placeholder that no running session holds."""
    import fcntl

    with suppress(OSError), ExitStack() as stack:
        if is_placeholder(path):
            folder = os.open(path, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(folder), path.lstat()):
                path.rmdir()
