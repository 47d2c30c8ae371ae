"""Judging a command line that has git in it. All of the line shares one sandbox."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pegboard import Session
from pegboard_permissions._rules import UNKNOWN
from pegboard_permissions._shell import git_verbs, programs
from pegboard_permissions._shell.parsing import Part, Script
from pegboard_permissions._state import rules_of

MAX_FOLDERS = 20
NAMES_GIT_FOLDER = re.compile(r"(?:^|[/=\s'\"])\.git(?:$|[/\s'\"])", re.IGNORECASE)


def reason_to_ask(session: Session, script: Script, unruled: Sequence[Part]) -> str:
    """Why the user is asked before this line gets to write `.git`, if they are."""
    granted = any(
        rule.text == git_verbs.LOCAL_GIT for rule in rules_of(session, "allow", "execute")
    )
    writers = [part for part in unruled if git_verbs.writes(part.words)]
    for part in writers:
        if git_verbs.pushes(part.words):
            return f"`{part}` publishes commits"
        if overwrites_files(session, script, part):
            return f"`{part}` discards work that may be saved nowhere else"
        if not git_verbs.is_local(part.words):
            return f"`{part}` changes the repository, and is not known to be everyday work"
    if writers and not granted:
        return (
            f'it changes the repository. A rule for "{git_verbs.LOCAL_GIT}" covers commits, '
            "branches, merges and the like, but no push and nothing that discards work"
        )
    others = [p for p in unruled if p.program != "git" and not programs.reads_only(p.words)]
    words = [*script.targets, *(word for part in others for word in part.words)]
    if any(map(NAMES_GIT_FOLDER.search, words)):
        return "it would change .git by other means than git"
    # Under the wider rule the rest is judged as it would be alone, as commit hooks run anyway.
    only_reads = not script.targets and all(programs.reads_only(part.words) for part in unruled)
    if granted or (script.plain and only_reads):
        return ""
    return "the rest of the line would run while .git is writable"


def is_local(session: Session, script: Script, part: Part) -> bool:
    return git_verbs.is_local(part.words) and not overwrites_files(session, script, part)


def overwrites_files(session: Session, script: Script, part: Part) -> bool:
    """Only the disk tells `git checkout FILE` from `git checkout BRANCH`."""
    names = git_verbs.checked_out(part.words)
    if len(names) > 1 or any(re.search(r"[*?[]|^:", name) for name in names):
        return True
    return any(map(os.path.lexists, _places(session, script, names)))


def hidden_in_history(session: Session, script: Script) -> Iterator[str]:
    for part in script.parts:
        for path in _places(
            session, script, git_verbs.from_history(part.words), session.board.project
        ):
            if not session.limits.can_read(path) and path.is_relative_to(session.board.project):
                yield f"the sandbox hides {session.files.label(path)}, in git's history too"


def _places(session: Session, script: Script, names: Sequence[str], *more: Path) -> Iterator[Path]:
    """Where files of these names would be, in each folder that the line may go to."""
    if not names:
        return
    folders = [session.cwd, *more]
    for part in script.parts:
        match part.words:
            case ("cd", folder) | ("git", "-C", folder, *_) if len(folders) < MAX_FOLDERS:
                folders += [start / folder for start in folders]
    for name in names:
        paths = (str(folder / name) for folder in folders)
        yield from (Path(os.path.normpath(path)) for path in paths if UNKNOWN not in path)
