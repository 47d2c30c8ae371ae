"""Reading a file of instructions, with those that it imports as `@path`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pegboard import Session, ToolError

MAX_BYTES = 256 << 10
MAX_DEPTH = 5
MAX_IMPORTS = 100
MAX_IMPORTED_BYTES = 1 << 20
MENTION = re.compile(
    # In code, an @ is a decorator or an example.
    r"^[ \t]*(?P<fence>`{3,}+|~{3,}+).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]*+`"
    r"|(?<![^\s(*])@(?P<path>(?:\\ |[^\s`*\0])++)",
    re.MULTILINE | re.DOTALL,
)


class _Told(set[str]):
    """A session's warnings so far. Files are read again at each turn."""


def is_news(session: Session, text: str) -> bool:
    """True only the first time."""
    told = session.state(_Told)
    is_new = text not in told
    told.add(text)
    return is_new


def warn_once(session: Session, text: str) -> None:
    if is_news(session, text):
        session.warn(text)


class Reader:
    """Gives each file once, however many others import it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: set[str] = set()
        self._imports = self._imported_bytes = 0

    def with_imports(
        self, path: Path, is_users: bool, depth: int = 0
    ) -> Iterator[tuple[Path, str]]:
        """The file and then those that it imports, each with its text."""
        if (real := os.path.realpath(path)) in self._seen:
            return
        self._seen.add(real)
        if not (text := self.text(path, is_users)):
            return
        yield path, text
        for target in self.imports(path, text):
            # What is in the project is not the user's, whoever names it.
            is_own = is_users and not target.is_relative_to(self._session.board.project)
            if os.path.realpath(target) in self._seen:
                continue
            if problem := self._refusal(target, is_own, depth):
                warn_once(self._session, f"{path} imports {target}, which is left out: {problem}.")
            else:
                yield from self.with_imports(target, is_own, depth + 1)

    def imports(self, path: Path, text: str) -> Iterator[Path]:
        """A word that names no file, such as @types/node, is no import, unless it ends in .md."""
        home = self._session.board.environ.get("HOME", "~")
        for typed in dict.fromkeys(filter(None, (m["path"] for m in MENTION.finditer(text)))):
            name = typed.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)")
            name = home + name[1:] if name.startswith("~/") else name
            if os.path.isfile(target := Path(os.path.normpath(path.parent / name))):
                yield target
            elif name.lower().endswith(".md"):
                warn_once(self._session, f"{path} imports {name}, which does not exist.")

    def text(self, path: Path, is_users: bool) -> str:
        """Empty, with a warning, if it cannot be used."""
        session = self._session
        try:
            # A clone's link could otherwise send any file of the user's to the model.
            if not is_users and not path.resolve().is_relative_to(session.board.project):
                raise ToolError("it is a link that leads out of the project")
            if path.stat().st_size > MAX_BYTES:
                limit = MAX_BYTES >> 10
                warn_once(
                    self._session, f"{path} is over {limit} KiB, so the model is only told of it."
                )
                return f"This file is too long to include. Read it in parts: {path}"
            data = path.read_bytes() if is_users else session.files.read(path)
            return data.decode("utf-8-sig").replace("\r\n", "\n").strip()
        except UnicodeDecodeError:
            warn_once(self._session, f"{path} is left out: it is not UTF-8 text. Save it as UTF-8.")
        except (OSError, ToolError) as error:
            warn_once(self._session, f"{path} is left out: {error}")
        return ""

    def _refusal(self, target: Path, is_users: bool, depth: int) -> str:
        real, project = Path(os.path.realpath(target)), self._session.board.project
        if not is_users and not real.is_relative_to(project):
            return "a project's instructions can import only its own files"
        if not is_users and ".git" in real.relative_to(project).as_posix().lower().split("/"):
            return "what is in .git may hold a password"
        if depth == MAX_DEPTH:
            return f"imports go {MAX_DEPTH} deep at most"
        self._imports += 1
        self._imported_bytes += min(real.stat().st_size, MAX_BYTES)
        if self._imports > MAX_IMPORTS or self._imported_bytes > MAX_IMPORTED_BYTES:
            return f"imports are at most {MAX_IMPORTS} files, and {MAX_IMPORTED_BYTES >> 20} MiB"
        return ""
