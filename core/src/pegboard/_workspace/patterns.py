"""Finding the files that a policy hides or protects by pattern. A backend can cover only paths."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from pegboard._types.errors import ToolError
from pegboard._types.sandbox import SandboxPolicy

MAX_FOLDERS = 50_000
MAX_MATCHES = 1000
"""bubblewrap takes about two seconds to cover so many, and four times as long for twice that."""
# A small workspace is searched for every command, and a large one for a fiftieth of the time.
REST_FACTOR = 50
NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


@dataclass
class Matches:
    hidden: set[Path] = field(default_factory=set)
    read_only: set[Path] = field(default_factory=set)
    whole: bool = True
    """The search got to every folder."""

    def __len__(self) -> int:
        return len(self.hidden) + len(self.read_only)


class PatternSearch:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._searched: object = None
        self._deep = Matches()
        self._due = 0.0
        self._last: tuple[SandboxPolicy, Matches, SandboxPolicy] | None = None

    async def spelt_out(self, policy: SandboxPolicy, roots: tuple[Path, ...]) -> SandboxPolicy:
        """The policy, with the matches in and just above `roots` added to its paths."""
        if not (policy.hidden_files or policy.read_only_files):
            return policy
        await self._search_if_due(policy, (*roots, *policy.searched))
        found = Matches(set(self._deep.hidden), set(self._deep.read_only))
        for folder in roots:
            _look(policy, str(folder), found)
        if len(found) > MAX_MATCHES:
            self._warn(problem := _too_many(found))
            raise ToolError(problem)
        if not self._last or self._last[:2] != (policy, found):
            hidden = (*policy.hidden, *sorted(found.hidden))
            read_only = (*policy.read_only, *sorted(found.read_only))
            self._last = policy, found, replace(policy, hidden=hidden, read_only=read_only)
        return self._last[2]

    async def _search_if_due(self, policy: SandboxPolicy, roots: tuple[Path, ...]) -> None:
        wanted, started = (roots, policy.hidden_files, policy.read_only_files), time.monotonic()
        # A match that is gone may have moved with its folder, and would lie open until found.
        unmoved = all(map(os.path.lexists, self._deep.hidden | self._deep.read_only))
        if started < self._due and self._searched == wanted and unmoved:
            return
        was_whole = self._deep.whole
        self._deep, self._searched = await asyncio.to_thread(_search, policy, roots), wanted
        self._due = time.monotonic() + (time.monotonic() - started) * REST_FACTOR
        if was_whole and not self._deep.whole:
            self._warn(
                f"The workspace has over {MAX_FOLDERS:,} folders. In the deepest of them, commands "
                "can read .env files and are not bound by deny rules that match names. "
                "A rule that names a path holds at any depth."
            )


def _too_many(found: Matches) -> str:
    paths = found.hidden | found.read_only
    return (
        f"No command can run: over {MAX_MATCHES:,} files in {os.path.commonpath(list(paths))} "
        f"match patterns that hide or protect them, such as {min(paths).name}, and the sandbox "
        "cannot cover so many one by one. Name their folders in deny.read or deny.write."
    )


def _search(policy: SandboxPolicy, roots: tuple[Path, ...]) -> Matches:
    """Shallowest first, so that the limit cuts off what is least likely to matter."""
    found = Matches()
    for folder in policy.cwd.parents:
        _look(policy, str(folder), found)
    found.hidden -= {policy.cwd, *policy.cwd.parents}
    found.read_only |= {root for root in roots if policy._matches_read_only(_in(str(root)))}
    folders = deque(starts := dict.fromkeys(map(str, roots)))
    for _ in range(MAX_FOLDERS):
        if not folders or len(found) > MAX_MATCHES:
            return found
        folders += (each for each in _look(policy, folders.popleft(), found) if each not in starts)
    found.whole = not folders
    return found


def _look(policy: SandboxPolicy, folder: str, found: Matches) -> list[str]:
    """Add one folder's matches to `found`, and return the folders in it that remain to be searched.

    A folder is one match if a pattern covers whatever could be in it.
    """
    try:
        with os.scandir(folder) as listing:
            entries = [(entry, entry.is_dir(follow_symlinks=False)) for entry in listing]
    except OSError:
        return []
    inner = []
    protects = policy.read_only_files and not policy._matches_read_only(_in(folder))
    for entry, is_folder in entries:
        if policy._matches(entry.path) and _is_covered(policy._matches, entry.path):
            found.hidden.add(Path(os.path.realpath(entry.path)))
            continue
        if protects and _is_covered(policy._matches_read_only, entry.path):
            found.read_only.add(Path(os.path.realpath(entry.path)))
        if is_folder and entry.name not in NOT_SEARCHED:
            inner.append(entry.path)
    return inner


def _is_covered(matches: Callable[[str], bool], path: str) -> bool:
    if not matches(path):
        return False
    return matches(_in(path)) if os.path.isdir(path) else os.path.isfile(path)


def _in(folder: str) -> str:
    """A path in a folder that no pattern names, and only a wildcard can match."""
    return os.path.join(folder, "\0")
