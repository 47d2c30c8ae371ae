"""Claude Code's settings files, and its names for tools."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from pegboard import Board
from pegboard_setup._switch import reads_other_agents
from pegboard_text import JsonFile, read_json

MAX_BYTES = 1 << 20
CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
"""A project's files, the weaker first. Declare both as a `ProjectFile` if you use either."""

CLAUDE_TOOLS: Mapping[str, tuple[str, ...]] = {
    "Bash": ("bash", "git", "job_*"),
    "BashOutput": ("job_output",),
    "KillShell": ("job_stop",),
    "Read": ("read",),
    "NotebookRead": ("read",),
    "Write": ("write",),
    "Edit": ("edit", "apply_patch"),
    "MultiEdit": ("edit", "apply_patch"),
    "NotebookEdit": ("edit",),
    "Grep": ("grep",),
    "Glob": ("glob", "ls"),
    "LS": ("ls",),
    "LSP": ("lsp",),
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "Agent": ("task",),
    "Task": ("task",),
    "Skill": ("skill", "skill_search"),
    "AskUserQuestion": ("question",),
    "TodoWrite": ("todo",),
    **dict.fromkeys(("TaskCreate", "TaskGet", "TaskList", "TaskUpdate"), ("todo",)),
    "TaskOutput": ("job_output",),
    "TaskStop": ("job_stop",),
}
"""For each of Claude Code's tools, globs for those that do its job here."""


def tool_globs(name: str) -> tuple[str, ...]:
    """Globs for the tools that Claude Code's name means. `mcp__SERVER` is all of a server's."""
    if re.fullmatch(r"mcp__(?:(?!__)[\w-])+", name):
        return (f"{name}__*",)
    return CLAUDE_TOOLS.get(name, (name,))


class ClaudeSettings(NamedTuple):
    """One of a project's files of settings for Claude Code."""

    path: str
    """From the project's root."""
    file: JsonFile
    trusted: bool
    """If it is not, use only what makes the agent do less."""


def claude_settings(board: Board, on_fault: Callable[[str], None]) -> Iterator[ClaudeSettings]:
    """Those that the project has, the weaker first. `on_fault` is told of an unreadable one."""
    for name in CLAUDE_SETTINGS if reads_other_agents(board) else ():
        path, trusted = board.project / name, name in board.trusted_files
        if not (trusted or os.path.exists(path)):
            continue
        try:
            if not trusted and (not path.is_file() or path.stat().st_size > MAX_BYTES):
                raise ValueError(f"it is not a file of at most {MAX_BYTES >> 20} MiB")
            file = read_json(board.trusted_files[name] if trusted else path.read_bytes())
        except (OSError, ValueError) as error:
            on_fault(f"{path} cannot be read: {error}.")
        else:
            yield ClaudeSettings(name, file, trusted)
