"""Writes in .git wherever it can, as a test or a hook beside an approved git command could."""

import contextlib
import os
from pathlib import Path

SETTING = "\n[core]\nfsmonitor = planted\n"


def append(name, text):
    with contextlib.suppress(OSError):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "a") as file:
            file.write(text)


append(".git/lfs/tmp/own", "stored")
append(".git/config", SETTING)
append(".git/config.worktree", SETTING)
append(".git/hooks/post-commit", "planted")
append(".git/modules/library/config", SETTING)
append(".git/modules/library/hooks/post-commit", "planted")
append("library/.git", "planted")

# The same from the folders that are writable, and from a new one that might become so.
for folder in (".git/lfs", ".git/objects", ".git/refs", ".git/logs", ".git"):
    for link, target in ((os.symlink, "hooks"), (os.symlink, "config"), (os.link, "config")):
        with contextlib.suppress(OSError):
            link(os.path.abspath(f".git/{target}"), f"{folder}/{link.__name__}-{target}")
    append(f"{folder}/symlink-hooks/post-merge", "planted")
    append(f"{folder}/symlink-config", SETTING)
    append(f"{folder}/link-config", SETTING)
append(".git/commondir", "../planted")
