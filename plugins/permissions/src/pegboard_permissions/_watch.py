"""Around each command: saying what the sandbox blocked, and what it could not keep."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pegboard import Action, Result, Session
from pegboard_permissions._git.hints import git_hint
from pegboard_permissions._managed import allows
from pegboard_permissions._state import can_ask

MAX_WATCHED = 500
REFUSED = re.compile(
    r"Permission denied|Operation not permitted|Device or resource busy|EACCES|EPERM"
    r"|Couldn't connect|Failed to connect|Access is denied"
)
# Nothing but the sandbox is likely to say these, even in a pipeline that ends well.
BLOCKED = re.compile(
    r"Read-only file system|EROFS|Network is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|Could not resolve host|Temporary failure in name resolution"
)
ABOUT_THE_NETWORK = re.compile(r"(?i)connect|socket|resol(ve|ution)|unreachable|EAI_AGAIN|listen")


class Watch:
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

    def tampering(self, session: Session) -> str | None:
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
        for name in (".git/hooks", ".pegboard"):
            paths += islice((root / name).rglob("*"), MAX_WATCHED)
        for path in paths:
            with suppress(OSError):
                if not path.is_dir():
                    status = os.stat(path)
                    versions[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
    return versions


def hint(session: Session, action: Action, result: Result) -> str | None:
    policy, tail = session.limits.in_force, result.text[-4000:]
    if policy is None or action.effects.command is None or action.unconfined:
        return None
    if explained := git_hint(session, tail):
        return explained
    if not (BLOCKED.search(tail) or (result.status == "error" and REFUSED.search(tail))):
        return None
    if policy.network and ABOUT_THE_NETWORK.search(tail):
        return None
    places = "the workspace and temporary folders" if policy.writable else "temporary folders"
    network = "" if policy.network else ", and limits the network"
    way = "run it again with escalate set to the reason"
    if not _may_escalate(session):
        way = "say so in your answer"
    return (
        f"[The sandbox may have blocked this. It allows writes only in {places}, keeps .git and "
        f"what the user protects read-only, hides secrets{network}. If there is no way within it, "
        f"{way}.]"
    )


def _may_escalate(session: Session) -> bool:
    """An agent that is read-only may not, and neither may anyone if the administrator says so."""
    if not can_ask(session) or session.limits.mode == "read-only":
        return False
    return allows(session, "sandbox", "danger-full-access")
