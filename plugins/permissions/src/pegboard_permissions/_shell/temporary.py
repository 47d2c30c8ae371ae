"""Cleaning up temporary files, which loses no work and so needs no question."""

import re

from pegboard import Session
from pegboard_permissions._shell.parsing import Part
from pegboard_permissions._shell.words import operands

VARIABLE = re.compile(r"\$TMPDIR\b|\$\{TMPDIR\}")
PLAIN_PATH = re.compile(r"[\w./-]+")
CERTAIN_PATH = re.compile(r"/[\w ./-]+(\*[\w.-]*)?")  # A wildcard for a folder could match a link.


def with_tmpdir_spelt_out(session: Session, line: str) -> str:
    """The same line, unless it could give the variable another value."""
    policy = session.limits.in_force
    if policy is None or "TMPDIR" not in line or not PLAIN_PATH.fullmatch(str(policy.temp)):
        return line
    spelt = VARIABLE.sub(str(policy.temp), line)
    return line if "TMPDIR" in spelt else spelt


def only_cleans_up(session: Session, part: Part) -> bool:
    """Whether it deletes only what is in the session's temporary folders, by absolute paths."""
    policy, names = session.limits.in_force, operands(part.words[1:])
    if policy is None or part.program != "rm" or not names:
        return False
    if not all(map(CERTAIN_PATH.fullmatch, names)) or any(".." in name for name in names):
        return False
    for path in map(session.files.resolve, names):
        if policy.temp not in path.parents or any(map(path.is_relative_to, policy.writable)):
            return False
        # A sub-agent's worktree, or any other repository there, may hold work.
        if any(policy.temp.glob(f"{path.relative_to(policy.temp)}/**/.git")):
            return False
    return True
