"""Where the sandbox cannot keep protected files read-only: noticing that a command changed one."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pegboard import Session

MAX_WATCHED = 500


class Tampering:
    def __init__(self) -> None:
        self._before: dict[Path, tuple[int, ...]] | None = None
        self._warned = False

    async def before(self, session: Session) -> None:
        self._before = None
        if session.limits.in_force is None or not (given := await session.limits.guarantees()):
            return
        if "protected" not in given:
            self._before = _versions(session)
            if not self._warned:
                self._warned = True
                session.warn(
                    "The sandbox here cannot keep commands from changing .git, .pegboard or a "
                    "Python environment in the workspace, or from reading .env. "
                    "See pegboard doctor."
                )

    def after(self, session: Session) -> str | None:
        before, self._before = self._before, None
        if before is None:
            return None
        after = _versions(session)
        changed = sorted(p for p in before.keys() | after.keys() if before.get(p) != after.get(p))
        if not changed:
            return None
        names = ", ".join(map(session.files.label, changed[:10]))
        session.warn(f"A command changed protected files: {names}. Check them before you run git.")
        return f"[This changed protected files, and the user has been told: {names}]"


def _versions(session: Session) -> dict[Path, tuple[int, ...]]:
    """The change time is as good as a hash here, since no command can set it."""
    versions: dict[Path, tuple[int, ...]] = {}
    for root in session.limits.policy.writable:
        paths = [root / name for name in (".git", ".git/config", ".git/commondir", ".mcp.json")]
        declared = (each.path for each in session.board.project_files if each.needs_trust)
        for name in (".git/hooks", ".pegboard", *declared):
            paths += [root / name, *islice((root / name).rglob("*"), MAX_WATCHED)]
        for path in paths:
            with suppress(OSError):
                if not path.is_dir():
                    status = os.stat(path)
                    versions[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
    return versions
