"""Globs for paths, read as in `.gitignore`: a bare name matches at any depth."""

import os
import re
from pathlib import Path

from pegboard import Board

_TOKEN = re.compile(r"/\*\*(?=/)|\*+|\?|\[!?[^]/]+\]|.", re.DOTALL)


def home(board: Board) -> Path:
    return Path(board.environ.get("HOME") or Path.home())


def split(glob: str, board: Board) -> tuple[Path | None, str]:
    """The real folder that the glob starts in, if it names one, and the part with wildcards."""
    glob = glob.replace(os.sep, "/")
    if "/" not in glob.rstrip("/") and glob not in ("~", "~/", ".", "./"):
        return None, f"**/{glob.rstrip('/')}"
    if glob.startswith("**/"):
        return None, glob.rstrip("/")
    start, parts = board.project, list(Path(glob.removesuffix("/**") or "/").parts)
    if parts[:1] == ["~"]:
        start, parts = home(board), parts[1:]
    while parts and not re.search(r"[*?[]", parts[0]):
        start /= parts.pop(0)
    return Path(os.path.realpath(start)), "/".join(parts)


def expression(glob: str, board: Board, *, anywhere: bool = True) -> str:
    """A regular expression for the paths that a glob matches, and all that is inside them.

    A glob that names no folder matches `anywhere`, or else only in the project.
    """
    start, rest = split(glob, board)
    start = start or (None if anywhere else board.project)
    prefix = re.escape((start or board.project).as_posix().rstrip("/"))
    if not start:  # `src/` must not match every file of a project that is kept in ~/src.
        prefix = f"(?:{prefix}|(?!{prefix}(?:/|$))[^/]*)"
    return (
        prefix + "".join(map(_translate, _TOKEN.findall(f"/{rest}" if rest else ""))) + "(?:/.*)?"
    )


def _translate(token: str) -> str:
    if token.startswith("[") and len(token) > 1:
        members = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
        return f"[^/{members}]" if token[1] == "!" else f"[{members}]"
    if token.startswith("*"):
        return "[^/]*"
    return {"/**": "(?:/.*)?", "?": "[^/]"}.get(token) or re.escape(token)
