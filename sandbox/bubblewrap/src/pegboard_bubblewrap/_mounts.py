"""The mounts that turn a policy into a view of the files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pegboard import SandboxPolicy

# The sticky bit tells a placeholder from a folder of the user's, even after a crash.
PLACEHOLDER_MODE = stat.S_ISVTX | 0o755


def mounts(policy: SandboxPolicy) -> list[str]:
    zones = {path: access for path, access in policy.zones.items() if os.path.exists(path)}
    # A mount cannot be renamed, but a folder above it can, which would free the protected name.
    for path in policy.read_only:
        if path in zones:
            pinned = (folder for folder in path.parents if policy.can_write(folder))
            zones |= dict.fromkeys(pinned, "write")

    root = "--bind" if zones.pop(Path("/"), "read") == "write" else "--ro-bind"
    options = [root, "/", "/", "--dev", "/dev", "--proc", "/proc"]
    last = []
    for path in sorted(zones, key=lambda path: len(path.parts)):
        if zones[path] != "none":
            options += ["--bind" if zones[path] == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]  # once what is visible inside has been mounted
        else:
            # This mount forbids devices, so opening fails. Loaders of .env files pass it over.
            options += ["--ro-bind", os.devnull, str(path)]
    return options + last


@contextmanager
def placeholder(path: Path) -> Iterator[None]:
    """Keep an empty folder at a protected path that is missing, as a mount needs something there.

    Removing it would end the mount in every sandbox, so the last session to use it does that.
    """
    import fcntl

    with suppress(OSError):  # It is there already, or no command could make it either.
        path.mkdir(PLACEHOLDER_MODE, parents=True)
    if not (os.path.isdir(path) and path.stat().st_mode & stat.S_ISVTX):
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
