"""Whether other agents' files are read, and where the user's own are."""

import os
from dataclasses import dataclass
from pathlib import Path

from pegboard import Board


@dataclass(frozen=True)
class OtherAgents:
    """The `[plugins.compat]` table."""

    other_agents: bool = True
    """Whether to read what is set up for Claude Code and Codex, such as `.claude` and CLAUDE.md."""


def reads_other_agents(board: Board) -> bool:
    """If it is false, read nothing of theirs, and declare no `ProjectFile` for it."""
    return board.settings(OtherAgents).other_agents


def users_folder(board: Board, agent: str) -> Path:
    """Where `claude` or `codex` keeps the user's own set-up. It may not exist."""
    moved = board.environ.get({"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[agent])
    home = board.environ.get("HOME") or os.path.expanduser("~")
    return board.cwd / os.path.expanduser(moved) if moved else Path(home, f".{agent}")
