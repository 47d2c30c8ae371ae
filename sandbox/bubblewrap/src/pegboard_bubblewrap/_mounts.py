"""The mounts that turn a policy into a view of the files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pegboard import SandboxPolicy

# The sticky bit tells a placeholder from a folder of the user's, even after a crash.
PLACEHOLDER_MODE = stat.S_ISVTX | 0o755
IGNORE_ALL = Path(__file__).with_name("ignore-all")


def mounts(policy: SandboxPolicy) -> list[str]:
    zones = {path: access for path, access in policy.zones.items() if os.path.exists(path)}
    # A mount cannot be renamed, but a folder above it can, which would free the protected name.
    # Hidden files are found again after a move, so their folders stay free to move.
    for path in (*policy.read_only, *filter(os.path.isdir, policy.hidden)):
        if path in zones:
            pinned = (folder for folder in path.parents if policy.can_write(folder))
            zones |= dict.fromkeys(pinned, "write")

    root = "--bind" if zones.pop(Path("/"), "read") == "write" else "--ro-bind"
    options = [root, "/", "/", "--dev", "/dev", "--proc", "/proc"]
    last = []
    for path in sorted(zones, key=lambda path: len(path.parts)):
        if zones[path] == "read" and _is_placeholder(path) and not os.listdir(path):
            # Unless git ignores it, `git clean` and `git stash -u` try to remove it, and give up.
            options += ["--tmpfs", str(path), "--ro-bind", str(IGNORE_ALL), f"{path}/.gitignore"]
            last += ["--remount-ro", str(path)]
        elif zones[path] != "none":
            options += ["--bind" if zones[path] == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]  # once what is visible inside has been mounted
        else:
            # This mount forbids devices, so opening fails. Loaders of .env files pass it over.
            options += ["--ro-bind", os.devnull, str(path)]
    for each in policy.stand_ins:
        options += ["--ro-bind", str(each.source), str(each.place)]
    return options + last


def _is_placeholder(path: Path) -> bool:
    return os.path.isdir(path) and bool(path.stat().st_mode & stat.S_ISVTX)


@contextmanager
def placeholder(path: Path) -> Iterator[None]:
    """Keep an empty folder at a protected path that is missing, as a mount needs something there.

    Removing it would end the mount in every sandbox, so the last session to use it does that.
    """
    import fcntl

    with suppress(OSError):  # It is there already, or no command could make it either.
        path.mkdir(PLACEHOLDER_MODE, parents=True)
    if not _is_placeholder(path):
        yield
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(folder, fcntl.LOCK_SH)
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.rmdir()
        os.close(folder)
