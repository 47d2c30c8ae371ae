"""Claude Code's keys and names in an agent's file, as ours."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pegboard import Json
from pegboard_setup import CLAUDE_TOOLS, tool_globs

OWN_AGENTS = {"general-purpose": "build", "Explore": "explore", "Plan": "plan"}
RENAMED = {"maxTurns": "max_steps", "disallowedTools": "disallowed_tools"}
WITHOUT_EFFECT = {
    "color": "agents have no colours",
    "permissionMode": "an agent has the session's approval mode",
    "skills": "an agent loads skills as it needs them",
    "mcpServers": "an agent has the session's MCP servers",
    "hooks": "hooks are read from settings and packs",
    "memory": "an agent has no memory of its own",
    "background": "a sub-agent runs while its parent waits",
    "isolation": "the model chooses a worktree for each task",
    "initialPrompt": "an agent starts from the message that it is given",
}
NO_SUCH_KEY = "Pegboard's agents have no such key"


def translated(fields: Json, known: Iterable[str], forgiving: bool) -> tuple[Json, dict[str, str]]:
    """The fields under our keys, and why each other one has no effect.

    An unknown key is taken out only if `forgiving`: in a file of ours it is a misspelling.
    """
    values = {RENAMED.get(key, key): value for key, value in fields.items()}
    if values.get("permissionMode") == "plan":
        del values["permissionMode"]
        values["read_only"] = "true"
    reasons = dict.fromkeys(values.keys() - set(known), NO_SUCH_KEY) if forgiving else {}
    reasons |= WITHOUT_EFFECT
    unused = {key: reasons[key] for key in values if key in reasons}
    kept = {key: value for key, value in values.items() if key not in unused}
    return {k: value for k, value in kept.items() if value is not None or not forgiving}, unused


class ToolList(NamedTuple):
    globs: tuple[str, ...]
    agents: tuple[str, ...]
    """Those named as in `Agent(reviewer, tester)`."""
    unused: dict[str, str]


def tool_list(entries: Iterable[str], forbids: bool = False) -> ToolList:
    """An entry for some uses of a tool, such as `Bash(git diff:*)`, errs toward fewer rights."""
    globs: list[str] = []
    agents: list[str] = []
    unused = {}
    for entry in re.findall(r"[^\s,()]+(?:\([^)]*\))?", ",".join(entries)):
        name, _, detail = entry.removesuffix(")").partition("(")
        ours = tool_globs(name)
        if detail and ours == ("task",) and not forbids:
            agents += re.findall(r"[^\s,]+", detail)
        elif detail not in ("", "*"):
            outcome = "forbidden" if forbids else "left out"
            unused[entry] = f"a list of tools cannot narrow one, so the whole tool is {outcome}"
            if not forbids:
                continue
        elif name not in CLAUDE_TOOLS and re.fullmatch(r"([A-Z][a-z]+){2,}|Workflow", name):
            unused[entry] = "Pegboard has no such tool"
        globs += ours
    return ToolList(tuple(dict.fromkeys(globs)), tuple(agents), unused)
