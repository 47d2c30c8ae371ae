"""Recognising that the sandbox stopped a hook, which is written to run without one."""

import re

from pegboard import Session
from pegboard_hooks._answers import BLOCKING_STATUS, MAX_QUOTED, Output

# Nothing but the sandbox is likely to say these.
BLOCKED = re.compile("Read-only file system|EROFS|Network is unreachable|ENETUNREACH")
# Some sandboxes say only these, but so do a guard's own reason and a script that is not executable.
REFUSED = re.compile("Permission denied|Operation not permitted|EACCES|EPERM")
NOT_EXECUTABLE_STATUS = 126


def sandbox_hint(session: Session, label: str, output: Output, fault: str) -> str:
    """For the user, if the hook's errors point to the sandbox. It may have ended well even so."""
    if session.limits.in_force is None:
        return ""
    verb, line = "stopped", _line_with(BLOCKED, output.stderr)
    if not line and output.status not in (BLOCKING_STATUS, NOT_EXECUTABLE_STATUS):
        verb, line = "may have stopped", _line_with(REFUSED, output.stderr)
    if not line:
        return ""
    quoted = fault if line in fault else f"{line} {fault}".strip()
    config = session.board.folders.config / "config.toml"
    return (
        f"The sandbox {verb} {label}. {quoted}\n"
        "A hook has the agent's limits. To let this one out, give it `sandbox = false` under "
        f"[[plugins.hooks.on]] in {config}. If it is set up elsewhere, move it there."
    )


def _line_with(pattern: re.Pattern[str], text: str) -> str:
    return next(filter(pattern.search, text.splitlines()), "").strip()[-MAX_QUOTED:]
