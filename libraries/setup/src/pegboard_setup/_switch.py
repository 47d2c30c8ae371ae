"""The one setting that every reader of other agents' files obeys."""

from dataclasses import dataclass

from pegboard import Board


@dataclass(frozen=True)
class OtherAgents:
    """The `[plugins.compat]` table."""

    other_agents: bool = True
    """Whether to read what is set up for Claude Code and Codex, such as `.claude` and CLAUDE.md."""


def reads_other_agents(board: Board) -> bool:
    """If it is false, read nothing of theirs, and declare no `ProjectFile` for it."""
    return board.settings(OtherAgents).other_agents
