"""Claude Code's `.claude/rules`: files of instructions, each for all files or for some paths."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pegboard import Session
from pegboard_instructions._reading import Reader
from pegboard_setup import reads_other_agents
from pegboard_text import read_document

FOLDER = ".claude/rules/"
MAX_FILES = 500


class Rule(NamedTuple):
    path: Path
    globs: list[str]
    """From the project's root. With none, it always holds."""

    def covers(self, relative: str) -> bool:
        from wcmatch import glob

        globs = [each.removeprefix("./").lstrip("/") for each in self.globs]
        globs += [f"{each.rstrip('/')}/**" for each in globs]
        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
        return glob.globmatch(relative, globs, flags=flags)


def find_rules(session: Session) -> Iterator[Rule]:
    folder, reader = session.board.project / FOLDER, Reader(session)
    if not (reads_other_agents(session.board) and os.path.isdir(folder)):
        return
    paths = sorted(filter(os.path.isfile, folder.rglob("*.[mM][dD]")))
    if len(paths) > MAX_FILES:
        session.warn(f"Only the first {MAX_FILES} files of {folder} are used.")
    for path in paths[:MAX_FILES]:
        if text := reader.text(path, is_users=False):
            yield Rule(path, _globs(text))


def _globs(text: str) -> list[str]:
    """If they cannot be made out, the rule always holds, and the model sees them in its text."""
    try:
        document = read_document(text.encode())
    except ValueError:
        return []
    value = document.fields.get("paths")
    if isinstance(value, list):
        return [each for each in value if isinstance(each, str) and each]
    return re.findall(r"""(?:\{[^{}]*\}|[^\s,"'{}])+""", document.text("paths").strip("[]"))
