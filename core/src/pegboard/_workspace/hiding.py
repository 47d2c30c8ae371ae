"""Finding the files that a policy hides by pattern. A backend can cover only paths."""

import asyncio
import os
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from pegboard._types.sandbox import SandboxPolicy

MAX_FOLDERS = 20_000
MAX_MATCHES = 500
# A small workspace is searched for every command, and a large one for a fiftieth of the time.
REST_FACTOR = 50
NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


class Hiding:
    def __init__(self) -> None:
        self._searched: object = None
        self._deep: set[Path] = set()
        self._due = 0.0
        self._last: SandboxPolicy | None = None

    async def spelt_out(self, policy: SandboxPolicy, roots: tuple[Path, ...]) -> SandboxPolicy:
        """The policy, with the matches in and just above `roots` added to `hidden`."""
        if not policy.hidden_files:
            return policy
        stale = time.monotonic() >= self._due or self._searched != (roots, policy.hidden_files)
        # A match that is gone may have moved with its folder, and would lie open until found.
        if stale or not all(map(os.path.lexists, self._deep)):
            started = time.monotonic()
            self._deep = await asyncio.to_thread(_search, policy, roots)
            self._searched = (roots, policy.hidden_files)
            self._due = time.monotonic() + (time.monotonic() - started) * REST_FACTOR
        found = set(self._deep)
        for folder in roots:
            _look(policy, str(folder), found)
        spelt = replace(policy, hidden=(*policy.hidden, *sorted(found)))
        if spelt != self._last:  # An equal one has its zones worked out already.
            self._last = spelt
        return self._last


def _search(policy: SandboxPolicy, roots: tuple[Path, ...]) -> set[Path]:
    """Shallowest first, so that the limits cut off what is least likely to matter."""
    found: set[Path] = set()
    for folder in policy.cwd.parents:
        _look(policy, str(folder), found)
    folders = deque(map(str, roots))
    for _ in range(MAX_FOLDERS):
        if not folders or len(found) >= MAX_MATCHES:
            break
        folders += _look(policy, folders.popleft(), found)
    return found


def _look(policy: SandboxPolicy, folder: str, found: set[Path]) -> list[str]:
    """Add one folder's matches to `found`, and return the folders in it."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
        inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    for entry in entries:
        if policy._matches(entry.path) and os.path.isfile(entry.path):
            found.add(Path(os.path.realpath(entry.path)))
    return [entry.path for entry in inner if entry.name not in NOT_SEARCHED]
