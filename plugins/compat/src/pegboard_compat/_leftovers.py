"""Naming what no plugin reads in `.claude`, in `.codex` and in packs."""

import os
from collections.abc import Iterator
from contextlib import suppress

from pegboard import Board, Session
from pegboard_setup import (
    CODEX_CONFIG,
    Pack,
    claude_settings,
    not_used,
    packs,
    read_codex_config,
    reads_other_agents,
)

FOLDERS = (".claude", ".codex")
NO_SET_UP = (".gitignore", ".gitkeep", ".DS_Store", "README.md", "worktrees")
"""Nobody expects these to have an effect."""
SCRIPTS = ("hooks", "scripts")
"""These hold programs, which take effect through the hooks and commands that name them."""
READ_KEYS = ("$schema", "permissions", "hooks", "disableAllHooks", "disabledMcpjsonServers")
"""The plugins that read these name the parts that they do not use."""
OWN_SANDBOX = "Pegboard has a sandbox of its own: see --sandbox"
OWN_WAYS = {
    "model": "choose Pegboard's with --model or /model",
    "env": "commands get the variables that Pegboard is started with",
    "sandbox": OWN_SANDBOX,
    "sandbox_mode": OWN_SANDBOX,
    "sandbox_workspace_write": OWN_SANDBOX,
    "approval_policy": "choose Pegboard's with --approval",
    "enabledPlugins": "add each with pegboard plugins add",
    "extraKnownMarketplaces": "add each with pegboard plugins add",
    "enableAllProjectMcpServers": "trusting the project starts the servers of .mcp.json",
    "enabledMcpjsonServers": "trusting the project starts the servers of .mcp.json",
}
PACK_PARTS = ("output-styles", "themes", "monitors", "workflows", "bin", "settings.json")
PACK_KEYS = ("outputStyles", "themes", "monitors", "channels", "userConfig", "dependencies")
NO_SUCH_FEATURE = "Pegboard has nothing of this kind"


def name_leftovers(session: Session) -> None:
    board = session.board
    for name in _unclaimed(board) if reads_other_agents(board) else ():
        not_used(session, name, "Pegboard does not read it, though a hook or script may")
    for path, file, _ in claude_settings(board, lambda _: None):  # Its readers tell of a fault.
        for key in (key for key in file.values if key not in READ_KEYS):
            not_used(session, f"{key} in {path}", OWN_WAYS.get(key, NO_SUCH_FEATURE))
    for key in _codex_keys(board):
        not_used(session, f"{key} in {CODEX_CONFIG}", OWN_WAYS.get(key, NO_SUCH_FEATURE))
    for pack in packs(board):
        for part in _foreign_parts(pack):
            not_used(session, f"{part} in the {pack.name} pack", NO_SUCH_FEATURE)


def _unclaimed(board: Board) -> Iterator[str]:
    """A plugin claims a file by declaring it as a `ProjectFile`."""
    claimed = {each.path.rstrip("/") for each in board.project_files}
    of_packs = tuple(f"{pack.name}." for pack in packs(board))  # As in `.claude/kit.local.md`.
    is_home = str(board.project) == board.environ.get("HOME")  # There they hold the agents' data.
    for folder in () if is_home else FOLDERS:
        if os.path.isdir(board.project / folder) and os.access(board.project / folder, os.R_OK):
            for name in sorted(os.listdir(board.project / folder)):
                is_known = name in (*NO_SET_UP, *SCRIPTS) or name.startswith(of_packs)
                if not is_known and f"{folder}/{name}" not in claimed:
                    yield f"{folder}/{name}"


def _codex_keys(board: Board) -> list[str]:
    with suppress(KeyError, ValueError):  # The plugin that reads its servers tells of a fault.
        keys = read_codex_config(board.trusted_files[CODEX_CONFIG])
        return [key for key in keys if key != "mcp_servers"]
    return []


def _foreign_parts(pack: Pack) -> list[str]:
    files = [name for name in PACK_PARTS if os.path.exists(pack.root / name)]
    return [*files, *(key for key in PACK_KEYS if pack.manifest.get(key))]
