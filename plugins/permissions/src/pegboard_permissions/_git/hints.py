"""Explaining the failures of git that the sandbox causes."""

import re

# What git says does not name the cause, and it may go on to report success.
TROUBLES = {
    r"error: .*: (unsupported file type|can only add regular files)": (
        "git cannot read a file that the sandbox hides, and takes it for changed. Leave that file "
        "alone: name other paths, or exclude it as in `git diff -- . ':!FILE'`. The user can list "
        "it under `reveal` in [plugins.permissions]."
    ),
    r"unable to (unlink old|create file) .*: (Read-only|Permission denied|Device or resource)": (
        "git could not update files that are protected or outside the workspace, so they may not "
        "match the branch. Do not commit them, and tell the user."
    ),
    r"could not write config file": "git's config is read-only in the sandbox, and is unchanged.",
}


def git_hint(output: str) -> str | None:
    found = [text for sign, text in TROUBLES.items() if re.search(sign, output)]
    return f"[{' '.join(found)}]" if found else None
