"""The git tool, and sessions in a worktree of their own."""

from dataclasses import replace

from pegboard import Flag, Session, Tool, hookimpl
from pegboard_git._tool import git
from pegboard_git._worktree import new_worktree

__all__: list[str] = []


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    in_repository = (session.board.project / ".git").exists()
    return [replace(git, offered=in_repository)]


@hookimpl
def pegboard_cli() -> list[Flag]:
    return [Flag("--worktree", "", "work in a new git worktree and branch", folder=new_worktree)]
