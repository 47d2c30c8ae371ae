"""Shell hooks, and reading them from the JSON that Claude Code and Codex take."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from pegboard import Json

HookEvent = Literal[
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "Notification",
]
MAX_SECONDS = 3600


@dataclass(frozen=True)
class ShellHook:
    """One `[[plugins.hooks.on]]` table."""

    event: HookEvent
    command: str
    matcher: str = ""
    """Names between `|`, or a regular expression. Empty for all."""
    only_if: str = ""
    """A rule such as `Bash(git push *)`, which a call must match too."""
    timeout: float | None = None
    """In seconds."""
    background: bool = False
    """Nothing waits for it, so it cannot block."""
    sandbox: bool = True

    def __post_init__(self) -> None:
        if not self.command.strip() or "\0" in self.command:
            raise ValueError("a hook needs a command")
        if self.timeout is not None and not 0 < self.timeout <= MAX_SECONDS:
            raise ValueError(f"a hook's timeout is over 0, and at most {MAX_SECONDS} seconds")
        try:
            re.compile(self.matcher.removeprefix("*"))
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"the matcher is not a regular expression: {error}") from error


def read_hooks(table: object) -> tuple[list[ShellHook], dict[str, str]]:
    """The hooks under a file's `hooks` key, and for each that is left out, why.

    Raises `ValueError` if the table has the wrong form.
    """
    hooks, unused = [], {}
    for event, matcher, entry in _entries(table):
        if event not in get_args(HookEvent):
            unused[f"the {event} hook"] = "Pegboard has no such event"
        elif (kind := entry.get("type", "command")) != "command":
            unused[f"the {event} hook of type {kind}"] = "Pegboard's hooks are commands"
        elif entry.get("shell", "bash") != "bash":
            unused[f"the {event} hook for {entry['shell']}"] = "Pegboard's hooks run in bash"
        else:
            try:
                hooks.append(_hook(event, matcher, entry))
            except ValueError as error:
                raise ValueError(f"{event}: {error}") from error
    return hooks, unused


def _entries(table: object) -> Iterator[tuple[str, object, Json]]:
    if not isinstance(table, dict):
        raise ValueError("hooks is an object, with a list for each event")
    for event, groups in table.items():
        if not (_are_objects(groups) and all(_are_objects(each.get("hooks")) for each in groups)):
            raise ValueError(f'{event} has the form [{{"hooks": [{{"command": ...}}]}}]')
        for group in groups:
            yield from ((event, group.get("matcher") or "", entry) for entry in group["hooks"])


def _are_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _hook(event: str, matcher: object, entry: Json) -> ShellHook:
    command, only_if, args = entry.get("command", ""), entry.get("if", ""), entry.get("args", [])
    words = [command, only_if, matcher, *(args if isinstance(args, list) else [None])]
    if not all(isinstance(each, str) for each in words):
        raise ValueError("command, matcher and if are text, and args is a list of texts")
    if not isinstance(timeout := entry.get("timeout"), int | float | None):
        raise ValueError("timeout is a number of seconds")
    return ShellHook(
        next(known for known in get_args(HookEvent) if known == event),
        " ".join(map(_one_word, [command, *args])) if "args" in entry else command,
        str(matcher),
        only_if,
        min(timeout, MAX_SECONDS) if timeout else None,  # People also write milliseconds there.
        background=bool(entry.get("async") or entry.get("asyncRewake")),
    )


def _one_word(text: str) -> str:
    """With `args`, no shell is meant: only Claude Code's own variables are filled in."""
    pieces = re.split(r"(\$\{CLAUDE_\w+\})", text)
    return "".join(f'"{each}"' if n % 2 else shlex.quote(each) for n, each in enumerate(pieces))
