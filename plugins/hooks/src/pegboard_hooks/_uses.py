"""A call as a hook expects to see it: under Claude Code's names for the tool and its arguments."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pegboard import Action, Call, Json, Result, Session

FILE = {"path": "file_path"}
EQUALS: Mapping[str, tuple[str, Mapping[str, str]]] = {
    "bash": ("Bash", {"background": "run_in_background"}),
    "read": ("Read", FILE),
    "write": ("Write", FILE),
    "edit": ("Edit", FILE),
    "grep": ("Grep", {}),
    "glob": ("Glob", {}),
    "ls": ("LS", {}),
    "web_fetch": ("WebFetch", {}),
    "web_search": ("WebSearch", {}),
    "task": ("Agent", {"agent": "subagent_type"}),
    "skill": ("Skill", {"name": "skill", "arguments": "args"}),
    "todo": ("TodoWrite", {"items": "todos"}),
    "question": ("AskUserQuestion", {}),
}
"""For each tool that has an equal there, its name and those of the arguments that differ."""
OLDER_NAMES = {"Agent": ("Task",)}


class Use(NamedTuple):
    tool: str
    input: Json
    call: Call

    @property
    def names(self) -> tuple[str, ...]:
        """A matcher may name it as either agent does."""
        return self.tool, *OLDER_NAMES.get(self.tool, ()), self.call.name

    @property
    def fields(self) -> Json:
        return {"tool_name": self.tool, "tool_input": self.input, "tool_use_id": self.call.id}

    def may_match(self, rule: str) -> bool:
        """For a rule such as `Bash(git push *)`. In doubt the hook runs, and can look closer."""
        name, _, detail = rule.strip().removesuffix(")").partition("(")
        names = (*self.names, *(["Edit"] if self.tool == "Write" else []))
        if not any(fnmatchcase(each, name) for each in names):
            return False
        subject = str(self.input.get("command") or self.input.get("file_path") or "")
        pieces = re.findall(r"[^\s*/~]+", re.sub(r":\*$|^\./", "", detail))
        return not subject or "$" in subject or all(piece in subject for piece in pieces)


def equal_use(session: Session, call: Call) -> Use | None:
    """If Claude Code has the very same tool."""
    if call.name.startswith("mcp__"):
        return Use(call.name, call.arguments, call)
    if call.name not in EQUALS:
        return None
    name, renamed = EQUALS[call.name]
    arguments = {renamed.get(key, key): value for key, value in call.arguments.items()}
    if isinstance(path := arguments.get("file_path"), str):
        arguments["file_path"] = str(session.files.resolve(path))
    return Use(name, _scaled_timeout(name, arguments, 1000), call)


def our_arguments(use: Use, theirs: Json) -> Json:
    _, renamed = EQUALS.get(use.call.name, ("", {}))
    ours = {new: old for old, new in renamed.items()}
    arguments = {ours.get(key, key): value for key, value in theirs.items()}
    return _scaled_timeout(use.tool, arguments, 1 / 1000)


def _scaled_timeout(tool: str, arguments: Json, factor: float) -> Json:
    """Theirs is in milliseconds."""
    is_set = tool == "Bash" and isinstance(arguments.get("timeout"), int | float)
    return arguments | {"timeout": arguments["timeout"] * factor} if is_set else arguments


def uses(session: Session, action: Action) -> list[Use]:
    """Any other tool is known by its effects, so that a guard for Edit covers `apply_patch` too."""
    call, effects = action.call, action.effects
    if use := equal_use(session, call):
        return [use]
    if effects.command is not None:
        return [Use("Bash", {"command": effects.command}, call)]
    if effects.writes:
        return [_change(call, path) for path in effects.writes]
    reads = [Use("Read", {"file_path": str(path)}, call) for path in effects.reads]
    return reads or [Use(call.name, call.arguments, call)]


def _change(call: Call, path: Path) -> Use:
    lines = str(call.arguments.get("patch", "")).split("\n")
    old, new = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
    if path.exists():
        return Use("Edit", {"file_path": str(path), "old_string": old, "new_string": new}, call)
    return Use("Write", {"file_path": str(path), "content": new}, call)


def response(use: Use, result: Result) -> Json:
    if use.tool == "Bash":
        return {"stdout": result.text, "stderr": "", "interrupted": False}
    file = {"filePath": use.input["file_path"]} if "file_path" in use.input else {}
    return {**file, "success": True, "content": result.text}
