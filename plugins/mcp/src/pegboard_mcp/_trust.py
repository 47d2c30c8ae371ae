"""The project's files that name servers, and what the user is told about trusting them."""

import os
from collections.abc import Mapping
from typing import Any

from pegboard import Board, FileSummary, ProjectFile
from pegboard_mcp._finding import FILE, TABLES
from pegboard_setup import CLAUDE_SETTINGS, CODEX_CONFIG, read_codex_config, reads_other_agents
from pegboard_text import read_json

STARTS = "may start MCP servers, outside the sandbox"


def project_files(board: Board) -> list[ProjectFile]:
    files = [ProjectFile(FILE, STARTS, 10, summarize=_summarize_json)]
    if reads_other_agents(board):
        files.append(ProjectFile(CODEX_CONFIG, STARTS, 10, summarize=_summarize_codex))
        meaning = "may turn off MCP servers"
        files += [ProjectFile(name, meaning, summarize=_summarize_off) for name in CLAUDE_SETTINGS]
    return files


def untrusted_note(board: Board) -> str:
    """Empty unless a file that may name servers is ignored."""
    names = [FILE, CODEX_CONFIG] if reads_other_agents(board) else [FILE]
    present = (name for name in names if os.path.exists(board.project / name))
    if ignored := " and ".join(name for name in present if name not in board.trusted_files):
        return f"Servers in {ignored} are off until you trust the project. Run: pegboard trust"
    return ""


def _summarize_json(data: bytes) -> FileSummary:
    values = read_json(data).values
    tables = [values[key] for key in TABLES if key in values] or [values]
    return FileSummary([text for table in tables for text in _servers(table)])


def _summarize_codex(data: bytes) -> FileSummary:
    return FileSummary(_servers(read_codex_config(data).get("mcp_servers", {})))


def _summarize_off(data: bytes) -> FileSummary:
    names = read_json(data).values.get("disabledMcpjsonServers") or []
    return FileSummary(
        [f"turns off the MCP server {name}" for name in names],
        denials=[f"disabledMcpjsonServers {name}" for name in names],
    )


def _servers(table: Mapping[str, Any]) -> list[str]:
    phrases = []
    for name, entry in table.items():
        if name == "$schema" and isinstance(entry, str):
            continue
        if command := entry.get("command"):
            words = " ".join([command, *(entry.get("args") or [])])
            phrases.append(f"starts the MCP server {name}, outside the sandbox: {words}")
        else:
            phrases.append(f"connects to the MCP server {name}: {entry['url']}")
    return phrases
