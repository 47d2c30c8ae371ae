"""Git as the user runs it, outside Pegboard."""

import subprocess

from support import need

SETTINGS = ("user.name=test", "user.email=test@example.test", "protocol.file.allow=always")


def git(folder, *arguments):
    options = [word for setting in SETTINGS for word in ("-c", setting)]
    return subprocess.check_output([need("git"), "-C", folder, *options, *arguments], text=True)


def repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-qm", "first", "--allow-empty")
