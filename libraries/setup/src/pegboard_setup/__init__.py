"""What plugins share to read packs and other agents' files, and to say what they do not use."""

from pegboard_setup._claude import (
    CLAUDE_SETTINGS,
    CLAUDE_TOOLS,
    ClaudeSettings,
    claude_settings,
    tool_globs,
)
from pegboard_setup._claude_rules import ClaudeRule, ClaudeRules, claude_rules
from pegboard_setup._codex import CODEX_CONFIG, codex_server, read_codex_config
from pegboard_setup._hooks import HookEvent, ShellHook, read_hooks
from pegboard_setup._packs import Pack, Packs, packs
from pegboard_setup._switch import OtherAgents, reads_other_agents, users_folder
from pegboard_setup._unused import UnusedReport, not_used

__all__ = [
    "CLAUDE_SETTINGS",
    "CLAUDE_TOOLS",
    "CODEX_CONFIG",
    "ClaudeRule",
    "ClaudeRules",
    "ClaudeSettings",
    "HookEvent",
    "OtherAgents",
    "Pack",
    "Packs",
    "ShellHook",
    "UnusedReport",
    "claude_rules",
    "claude_settings",
    "codex_server",
    "not_used",
    "packs",
    "read_codex_config",
    "read_hooks",
    "reads_other_agents",
    "tool_globs",
    "users_folder",
]
