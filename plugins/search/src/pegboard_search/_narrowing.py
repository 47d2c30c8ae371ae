"""Having ripgrep pass over the files that a glob cannot match.

Its own `--glob` will not do, as that overrides the project's ignore files.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def narrowing(names: str, temp: Path) -> Iterator[list[str]]:
    """Arguments that let through at least the files that match."""
    patterns = _widened(names)
    leaves = [each.rpartition("/")[2] for each in patterns]
    by_name = [*(f"--type-add=wanted:{leaf}" for leaf in leaves), "--type=wanted"]
    if not patterns or "*" in patterns:
        yield []
    elif leaves == patterns:
        yield by_name
    else:  # A type knows nothing of folders, so files of its name elsewhere are ignored.
        kept = [*(f"!{leaf}/" for leaf in leaves), *(f"!**/{each}" for each in patterns)]
        descriptor, name = tempfile.mkstemp(dir=temp)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write("\n".join([*leaves, *kept]))
        try:
            yield [*by_name, f"--ignore-file={name}"]
        finally:
            os.unlink(name)


def _widened(names: str) -> list[str]:
    """Patterns of ASCII names and stars alone. In the rest, ripgrep's differ from ours."""
    import bracex

    patterns = []
    for each in bracex.expand(names):
        parts = each.removeprefix("**/").split("/")
        if "\\" in each or each.startswith("!") or {"", "."}.intersection(parts):
            return []
        plain = (re.sub(r"(?a)[^\w.-]+", "*", re.sub(r"\[.*\]", "*", part)) for part in parts)
        patterns.append("/".join(a if a == "**" else b for a, b in zip(parts, plain, strict=True)))
    return patterns
