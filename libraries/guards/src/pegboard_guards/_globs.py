"""Globs for paths, read as in `.gitignore`: a bare name matches at any depth."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

from pegboard import Board, Session

_TOKEN = re.compile(r"/\*\*(?=/)|\*+|\?|\[!?[^]/]+\]|[^/*?[]+|.", re.DOTALL)
_LOOKALIKES = (" \u00a0\u2009\u202f", "'\u2018\u2019")


class PathGlob:
    """The paths that a glob matches, and all that is inside them. A bad one raises `ValueError`.

    One that forbids is `broad`: it ignores case and differences that cannot be seen, and a bare
    name matches outside the project too.
    """

    start: Path | None
    """The real folder or file that it starts with, unless it matches at any depth."""
    wildcards: str
    """The rest of it."""
    expression: str
    """A regular expression for whole paths, as a `SandboxPolicy` takes them."""

    def __init__(self, board: Board, text: str, *, broad: bool = True) -> None:
        if not text.strip():
            raise ValueError("it is empty")
        self.start, self.wildcards = _split(text, board)
        escape = _with_lookalikes if broad else re.escape
        prefix = escape((self.start or board.project).as_posix().rstrip("/"))
        if broad and not self.start:
            # `src/` must not match every file of a project that is kept in ~/src.
            prefix = f"(?:{prefix}|(?!{prefix}(?:/|$))[^/]*)"
        tokens = _TOKEN.findall(f"/{self.wildcards}" if self.wildcards else "")
        rest = "".join(_translate(token, escape) for token in tokens)
        self.expression = f"{prefix}{rest}(?:/.*)?"
        try:
            self._pattern = re.compile(self.expression, re.DOTALL | (re.IGNORECASE if broad else 0))
        except re.error as error:
            raise ValueError(str(error)) from error

    def matches(self, path: Path) -> bool:
        """The path is absolute and free of links."""
        return bool(self._pattern.fullmatch(path.as_posix()))

    def matches_in(self, session: Session, path: Path) -> bool:
        """Also true of a sub-agent's copy, in its worktree, of a file that matches."""
        original = path
        while session.parent:
            if original.is_relative_to(session.cwd):
                original = session.parent.cwd / original.relative_to(session.cwd)
            session = session.parent
        return self.matches(path) or self.matches(original)


def home_folder(board: Board) -> Path:
    """What `~` stands for in a glob."""
    return Path(board.environ.get("HOME") or Path.home())


def _split(glob: str, board: Board) -> tuple[Path | None, str]:
    glob = glob.replace(os.sep, "/")
    if "/" not in glob.rstrip("/") and glob not in ("~", "~/", ".", "./"):
        return None, f"**/{glob.rstrip('/')}"
    if glob.startswith("**/"):
        return None, glob.rstrip("/")
    start, parts = board.project, list(Path(glob.removesuffix("/**") or "/").parts)
    if parts[:1] == ["~"]:
        start, parts = home_folder(board), parts[1:]
    while parts and not re.search(r"[*?[]", parts[0]):
        start /= parts.pop(0)
    return Path(os.path.realpath(start)), "/".join(parts)


def _with_lookalikes(text: str) -> str:
    """File tools find a name that looks the same as the one typed, so a denial must cover it."""

    def pattern(letter: str) -> str:
        if same := next((group for group in _LOOKALIKES if letter in group), None):
            return f"[{same}]"
        parts = normalize("NFD", letter)
        return re.escape(letter) if parts == letter else f"(?:{letter}|{re.escape(parts)})"

    return "".join(map(pattern, normalize("NFC", text)))


def _translate(token: str, escape: Callable[[str], str]) -> str:
    if token.startswith("[") and len(token) > 1:
        members = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
        return f"[^/{members}]" if token[1] == "!" else f"[{members}]"
    if token.startswith("*"):
        return "[^/]*"
    return {"/**": "(?:/.*)?", "?": "[^/]"}.get(token) or escape(token)
