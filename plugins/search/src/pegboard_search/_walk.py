"""Walking a tree by its ignore files. As a program, this stands in for ripgrep.

_walk.py ROOT [PATTERN CONTEXT FILES_ONLY]
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")  # the weakest first
MAX_IGNORE_BYTES = 1 << 20
MAX_COLUMNS = 300

Rules = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each ignore file that applies, with the folder that its patterns start from."""


def rules_for(folder: Path) -> Rules:
    rules: Rules = ()
    for each in (folder, *folder.parents):
        rules = _own_rules(str(each)) + rules
        if (each / ".git").exists():
            break
    return rules


def listing(folder: str, rules: Rules) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """A folder's entries in order, each with whether it is ignored."""
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = entry.path + ("/" if entry.is_dir(follow_symlinks=False) else "")
            verdicts = (spec.check_file(path[len(base) :]).include for base, spec in rules[::-1])
            ignored = next((verdict for verdict in verdicts if verdict is not None), False)
            yield entry, ignored or entry.name == ".git"


def walk(root: Path) -> Iterator[str]:
    """Regular files only: links are not followed."""
    folders = [(str(root), rules_for(root))]
    while folders:
        folder, rules = folders.pop()
        with suppress(OSError):
            for entry, ignored in listing(folder, rules):
                if ignored or "\n" in entry.name:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, rules + _own_rules(entry.path)))
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path


def _own_rules(folder: str) -> Rules:
    usable = []
    for path in filter(os.path.isfile, (os.path.join(folder, name) for name in IGNORE_FILES)):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            for line in file.read(MAX_IGNORE_BYTES).splitlines():
                with suppress(ValueError, re.error):  # Git too passes over a bad pattern.
                    GitIgnoreSpec.from_lines([line])
                    usable.append(line)
    return ((os.path.join(folder, ""), GitIgnoreSpec.from_lines(usable)),) if usable else ()


def _hits(path: str, pattern: re.Pattern[str], context: int) -> Iterator[str]:
    with (
        suppress(OSError),
        open(path, encoding="utf-8-sig", errors="replace", newline="\n") as file,
    ):
        if "\0" in file.read(8192):
            return
        file.seek(0)
        before: deque[str] = deque(maxlen=context)
        shown_until = 0
        for number, line in enumerate(file, 1):
            text = line.rstrip("\r\n")
            more = " [... omitted end of long line]" if len(text) > MAX_COLUMNS else ""
            if pattern.search(text):
                yield from before
                yield f"{number}:{text[:MAX_COLUMNS]}{more}"
                before.clear()
                shown_until = number + context
            elif number <= shown_until:
                yield f"{number}-{text[:MAX_COLUMNS]}{more}"
            elif context:
                before.append(f"{number}-{text[:MAX_COLUMNS]}{more}")


def main(root: str, expression: str = "", context: str = "0", files_only: str = "False") -> int:
    try:
        pattern = re.compile(expression)
    except re.error as error:
        print(f"regex parse error: {error}", file=sys.stderr)
        return 2
    for path in walk(Path(root)) if os.path.isdir(root) else [root]:
        hits = _hits(path, pattern, int(context)) if expression else [""]
        for hit in islice(hits, 1 if files_only == "True" else None):
            sys.stdout.buffer.write(os.fsencode(path) + f"\0{hit}\n".encode())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
