"""Explaining the failures of git that the sandbox causes."""

import re

from pegboard import Session

# What git says does not name the cause, and it may go on to report success.
TROUBLES = {
    r"error: .*: (unsupported file type|can only add regular files)": (
        "git cannot read a file that the sandbox hides. Leave that file alone: name other paths, "
        "or exclude it as in `git diff -- . ':!FILE'`."
    ),
    r"unable to (unlink|create file) .*: (Read-only|Permission denied|Device or resource)": (
        "git could not update files that are hidden, protected or outside the workspace, so they "
        "may not match the branch. Do not commit them, and tell the user. To return to the branch "
        "that they do match, `git add` them first."
    ),
    r"(Unable to create|config file) .*\.git/.*: (Read-only|Operation not permitted)": (
        ".git is writable only for a line that spells out a git command which changes it, such as "
        "`git commit`, and only if a permission plugin unlocks it: not for an alias or a script. "
        "Its hooks and settings that run programs cannot be changed from the sandbox at all."
    ),
    r"unable to create temporary object directory": (
        "A remote that is a folder outside the workspace is read-only in the sandbox, so this push "
        "takes an escalation."
    ),
    r"Could not remove submodule work tree|(?m:^fatal: could not remove ')": (
        "In the sandbox, a submodule cannot be moved or removed."
    ),
    r"gpg failed to sign|Couldn't (load public key|get agent socket)": (
        "The user signs commits, and the sandbox hides the keys. Do not turn signing off unasked."
    ),
}
LISTED_FILES = re.compile(
    r"(?:would be overwritten by \w+|will not be\supdated in the index):\n((?:.+\n?){1,50})"
)
HIDDEN = (
    "git cannot stage or update {}, which the sandbox hides. It may well be unchanged, and a "
    "stash will not help: the user has to reveal it, or run this."
)


def git_hint(session: Session, output: str) -> str | None:
    found = [text for sign, text in TROUBLES.items() if re.search(sign, output)]
    listed = (line.strip() for lines in LISTED_FILES.findall(output) for line in lines.splitlines())
    if hidden := [
        name for name in listed if not session.limits.can_read(session.board.project / name)
    ]:
        found.append(HIDDEN.format(", ".join(hidden)))
    return f"[{' '.join(found)}]" if found else None
