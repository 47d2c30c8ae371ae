"""What the tests of every package share: the real command, and a scripted server for it."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest


def need(program):
    """The path of an outside program. Without it a test skips, except in CI, where it fails."""
    return shutil.which(program) or lacking(f"{program} is not installed")


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def progress(stderr):
    """What `exec` printed before its closing summary, which must be there."""
    summary = re.search(r"(?m)^(Changed [\d,]+ files?:|No (project )?file .*changed\.)$", stderr)
    assert summary, stderr
    return stderr[: summary.start()]


def eventually(condition, seconds=30):
    """Wait for a condition to hold, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def descendants(pid):
    """The ids of the processes below this one. Any process or thread may end as they are read."""
    found = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (thread / "children").read_text().split())
    return found + [deeper for child in found for deeper in descendants(child)]


def is_running(pid):
    """A zombie has ended, even if nothing has collected it yet."""
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def plugin(name, **hooks):
    """A plugin for `rig.start`, with each hook named less its `pegboard_`."""
    return SimpleNamespace(__name__=name, **{f"pegboard_{k}": hook for k, hook in hooks.items()})
