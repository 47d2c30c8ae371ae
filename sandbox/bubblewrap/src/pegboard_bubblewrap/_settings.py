"""The `[plugins.bubblewrap]` table, and the program that it names."""

import os
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session, find_program


@dataclass(frozen=True)
class Settings:
    program: str | None = None
    """Where `bwrap` is, if not on PATH."""


def find_bwrap(session: Session) -> Path | None:
    """Never a program that the agent could have written: it runs before there is any sandbox."""
    name, folders = "bwrap", ["/usr/bin", *os.get_exec_path(session.board.environ)]
    if named := session.board.settings(Settings).program:
        name, folders = os.path.basename(named), [os.path.dirname(named)]
    found = find_program(name, folders, session.limits.policy.can_write)
    return Path(found) if found else None
