"""Explaining the failures of git that the sandbox causes."""

import re

# What git says does not name the cause, and it may go on to report success.
TROUBLES = {
    r"error: .*: (unsupported file type|can only add regular files)": (
        "git cannot read a file that the sandbox hides. Leave that file alone: name other paths, "
        "or exclude it as in `git diff -- . ':!FILE'`."
    ),
    r"unable to (unlink old|create file) .*: (Read-only|Permission denied|Device or resource)": (
        "git could not update files that are hidden, protected or outside the workspace, so they "
        "may not match the branch. Do not commit them, and tell the user."
    ),
    r"(Unable to create|config file) .*\.git/.*: (Read-only|Operation not permitted)": (
        ".git is writable only for a line that spells out a git command which changes it, such as "
        "`git commit`: not for an alias or a script. Its hooks and settings that run programs "
        "cannot be changed from the sandbox at all."
    ),
    r"gpg failed to sign|Couldn't (load public key|get agent socket)": (
        "The user signs commits, and the sandbox hides the keys. Do not turn signing off unasked."
    ),
}


def git_hint(output: str) -> str | None:
    found = [text for sign, text in TROUBLES.items() if re.search(sign, output)]
    return f"[{' '.join(found)}]" if found else None
