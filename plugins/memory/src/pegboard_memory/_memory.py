"""All that a session remembers: its project's shelf and the user's."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from pegboard import Redactor, Session, ToolError
from pegboard_memory._settings import Settings
from pegboard_memory._shelf import Item, Scope, Shelf, Tier

MAX_CHARACTERS = 1 << 20


class Memory:
    """Async code calls the methods that write through `call_blocking`."""

    thread_safe = True

    def open(self, session: Session) -> None:
        board = session.board
        self.settings = board.settings(Settings)
        self.folder = board.folders.data / "memory"
        # A file for each project, so that no query can reach another's.
        project = hashlib.sha256(os.fsencode(_main_checkout(board.project))).hexdigest()[:32]
        names: dict[Scope, str] = {"project": project, "user": "user"}
        self.shelves = {
            scope: Shelf(self.folder / f"{name}.db", scope, self.settings.core_characters)
            for scope, name in names.items()
        }
        self._environ = board.environ

    def close(self) -> None:
        for shelf in self.shelves.values():
            shelf.close()

    def items(self, tier: Tier | None = None) -> list[Item]:
        return [item for shelf in self.shelves.values() for item in shelf.items(tier)]

    def get(self, id: str) -> Item:
        if found := re.fullmatch(r"([pu])([0-9]{1,18})", id.strip()):
            shelf = self.shelves["user" if found[1] == "u" else "project"]
            if item := shelf.item(int(found[2])):
                return item
        raise ToolError(f"There is no memory {id[:40]}. An id is like p12 or u3.")

    def add(self, text: str, tier: Tier, scope: Scope, source: str) -> Item:
        return self.shelves[scope].put(tier, self._storable(text), source)

    def edit(self, id: str, text: str) -> Item:
        old = self.get(id)
        return self.shelves[old.scope].put(
            old.tier, self._storable(text), old.source, int(old.id[1:])
        )

    def forget(self, id: str) -> None:
        old = self.get(id)
        self.shelves[old.scope].forget(int(old.id[1:]))

    def redact(self, text: str) -> str:
        return Redactor(self._environ)(text)

    def _storable(self, text: str) -> str:
        if not text.strip() or len(text) > MAX_CHARACTERS:
            raise ToolError(f"A memory holds from 1 to {MAX_CHARACTERS:,} characters.")
        return self.redact(re.sub("[\0\ud800-\udfff]", "\ufffd", text).strip())


def _main_checkout(project: Path) -> Path:
    """A linked worktree is the same project as its repository, if the repository says so too."""
    with suppress(OSError, ValueError):
        named = _pointer(project / ".git")
        if named.match(".git/worktrees/*") and _pointer(named / "gitdir") == project / ".git":
            return named.parents[2]
    return project


def _pointer(file: Path) -> Path:
    is_short = file.is_file() and file.stat().st_size < 4096
    text = os.fsdecode(file.read_bytes()) if is_short else ""
    return (file.parent / text.removeprefix("gitdir:").strip()).resolve()


def root_of(session: Session) -> Session:
    return root_of(session.parent) if session.parent else session


def memory_of(session: Session) -> Memory:
    """Sub-agents share their parent's."""
    return root_of(session).state(Memory)


def saved(item: Item, given: str) -> str:
    changed = item.text.count("[redacted]") > given.count("[redacted]")
    return f"Saved as {item.id}.{' What looked like a secret is left out.' if changed else ''}"


def as_lines(items: list[Item]) -> str:
    """What was remembered must not pass for a note of Pegboard's."""
    lines = "\n".join(f"[{item.id}] {' '.join(item.text.split())}" for item in items)
    return re.sub("<(?=/?note>)", "<\u200b", lines)
