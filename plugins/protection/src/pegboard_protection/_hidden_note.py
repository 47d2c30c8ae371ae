"""Telling the model which of the project's files a command could not see, when that may matter."""

import re
from collections.abc import Sequence
from pathlib import Path

from pegboard import Result, Session

MAX_NAMED = 8
SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag", "ack", "find", "fd", "tree"}
PLAIN = {
    *("echo", "printf", "pwd", "cd", "true", "date", "sleep", "which", "git", "ls", "cat", "head"),
    *("tail", "wc", "sort", "uniq", "cut", "sed", "diff", "mkdir", "touch", "cp", "mv", "rm"),
}
"""Programs that read only the files that they are given, and load no variables from one."""
QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\.)*"|\d*>&\d""")
SEPARATOR = re.compile(r"[;&|(`\n]")


class HiddenNote:
    def __init__(self) -> None:
        self._told: set[Path] = set()

    def after(
        self,
        session: Session,
        command: str,
        result: Result,
        env_files: Sequence[Path],
        denied: Sequence[Path],
        way: str,
    ) -> str:
        """In full the first time, and briefly after a failure. `way` is how to reveal a file."""
        programs = _programs(command)
        searches = any(each in SEARCHERS for each in programs)
        runs_code = any(each not in SEARCHERS | PLAIN for each in programs)
        has_failed = result.status == "error"
        # Programs pass over an unreadable .env in silence, and a hidden folder looks empty.
        env_files = [p for p in env_files if runs_code or searches or p.name in command]
        denied = [p for p in denied if searches or (runs_code and has_failed) or p.name in command]

        lines = []
        if new := [path for path in env_files if path not in self._told]:
            listed = names(session, new)
            lines.append(
                f"[Hidden from commands, which get no variables from them: {listed}. {way}]"
            )
        if new := [path for path in denied if path not in self._told]:
            listed = names(session, new)
            lines.append(f"[Hidden by the user's rules, so searches find nothing there: {listed}]")
        known = [path for path in (*env_files, *denied) if path in self._told]
        if known and (has_failed or (searches and result.text == "(no output)")):
            lines.append(f"[Hidden, in case it matters: {names(session, known)}]")
        self._told.update(env_files, denied)
        return "\n".join(lines)


def names(session: Session, paths: Sequence[Path]) -> str:
    labels = (
        session.files.label(path) + ("/" if path.is_dir() else "") for path in paths[:MAX_NAMED]
    )
    more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
    return ", ".join(labels) + more


def _programs(command: str) -> list[str]:
    """The first word of each part. It only chooses a note, so it need not parse as a shell does."""
    unquoted = QUOTED.sub("''", command).replace("git grep", "grep")
    # After a pipe, a search reads no files.
    unquoted = re.sub(r"(?<!\|)\|\s*(?:[ef]?grep|rg)\b", "| cat", unquoted)
    return [words[0] for part in SEPARATOR.split(unquoted) if (words := part.split())]
