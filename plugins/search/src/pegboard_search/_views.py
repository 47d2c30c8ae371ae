"""How people see the calls of these tools."""

import os
from pathlib import Path

from pegboard import Call, Result, View

NO_MATCHES, NO_FILES = "No matches.", "No files match."


def title(cwd: Path, call: Call) -> str:
    """As in `grep TODO in src`."""
    path = str(call.arguments.get("path") or "")
    place = "" if path in (".", str(cwd)) else path.removeprefix(os.path.join(cwd, ""))
    subject = " in ".join(filter(None, [str(call.arguments.get("pattern") or ""), place]))
    return f"{call.name} {subject}".strip()


def show_found(call: Call, result: Result) -> View:
    if result.text in (NO_MATCHES, NO_FILES):
        return View(minor=True, marks=("nothing",))
    if call.arguments.get("context"):  # Its lines are not all matches.
        return View(minor=True)
    lines = result.text.split("\n")
    is_cut = lines[-1].startswith("[These are ")
    count = f"over {len(lines) - 1}" if is_cut else len(lines)
    return View(minor=True, marks=(f"{count} found",))


def show_listing(call: Call, result: Result) -> View:
    return View(minor=True)
