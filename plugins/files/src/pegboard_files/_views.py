"""How people see the calls of these tools."""

import os
import re
from dataclasses import replace
from pathlib import Path

from pegboard import Call, Result, View

_PART = re.compile(r"(?m)^\[Lines (\d+-\d+) of \d+\. ")


def title(cwd: Path, call: Call) -> str:
    """Many models give whole paths, of which the working folder says nothing new."""
    return replace(call, title="").summary.replace(f" {os.path.join(cwd, '')}", " ", 1)


def show_read(call: Call, result: Result) -> View:
    if part := _PART.search(result.text):
        return View(minor=True, marks=(f"lines {part[1]}",))
    offset = call.arguments.get("offset")
    return View(minor=True, marks=(f"from {offset}",) if offset and offset != 1 else ())


def show_change(call: Call, result: Result) -> View | None:
    """The text has a line for each file, which its diff stands for."""
    if result.status != "ok" or not result.changes:
        return None
    return View(notes="\n".join(result.text.split("\n")[len(result.changes) :]))
