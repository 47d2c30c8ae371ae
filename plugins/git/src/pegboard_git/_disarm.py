"""Keeping git from running the programs that a repository's own config names."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from pegboard import ToolError, find_program

LIST_FILTERS = ("config", "--show-scope", "--name-only", "--null", "--get-regexp", r"^filter\.")


def find_git(environ: Mapping[str, str], is_suspect: Callable[[Path], bool]) -> str:
    if program := find_program("git", os.get_exec_path(environ), is_suspect):
        return program
    raise ToolError("git is not installed outside the workspace.")


def disarming(environ: Mapping[str, str], filters: bytes) -> dict[str, str]:
    """The variables to add, given what `LIST_FILTERS` printed. The user's own filters stay."""
    overrides = {
        "core.fsmonitor": "false",
        "core.hooksPath": os.devnull,
        "log.showSignature": "false",
        "submodule.recurse": "false",
        "status.submoduleSummary": "false",
        "diff.submodule": "short",
        "color.ui": "false",
        "core.quotePath": "false",
    }
    words = os.fsdecode(filters).split("\0")
    for scope, key in zip(words[::2], words[1::2], strict=False):
        if scope not in ("system", "global"):
            overrides[key] = "false" if key.endswith(".required") else ""
            overrides[f"{key.rpartition('.')[0]}.required"] = "false"
    first = int(environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {
        "GIT_CONFIG_COUNT": str(first + len(overrides)),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch, through a program of its choice.
    }
    for number, (key, value) in enumerate(overrides.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
