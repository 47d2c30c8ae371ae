"""Adding to the user's config folder, without replacing anything. Only `Item.bring` writes."""

import os
import stat
import tomllib
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

from pegboard import Board, ConfigError, Json, Layer, replace_file
from pegboard_import._items import Item, left
from pegboard_import._theirs import label, read, read_text
from pegboard_setup import reads_other_agents, users_folder

INSTRUCTION_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
"""Pegboard reads only the first that is there."""
KEPT = "you have one in Pegboard already, which is kept"

Key = tuple[str, ...]


class Ours:
    def __init__(self, board: Board) -> None:
        self.board, self.folder = board, board.folders.config
        self._config = self.folder / "config.toml"

    @property
    def instructions(self) -> Path:
        names = INSTRUCTION_NAMES if reads_other_agents(self.board) else INSTRUCTION_NAMES[:2]
        paths = (self.folder / name for name in names)
        return next(filter(os.path.isfile, paths), self.folder / "AGENTS.md")

    def value(self, *key: str) -> Any:
        """As the user's file has it now, whatever the project or a flag says."""
        exists = self._config.exists()
        found: Any = tomllib.loads(self._config.read_text("utf-8-sig")) if exists else {}
        for part in key:
            found = found.get(part) if isinstance(found, dict) else None
        return found

    def setting(self, what: str, key: Key, value: object, detail: str) -> Item:
        if (present := self.value(*key)) is not None:
            return Item(what, "there") if present == value else left(what, KEPT)
        self._check(key, value)
        return self._new(what, detail, self._config, partial(self._set, key, value))

    def entry(self, what: str, key: Key, value: object, detail: str = "") -> Item:
        """One more in a list of the config."""
        if value in (self.value(*key) or []):
            return Item(what, "there")
        self._check(key, [value])
        return self._new(what, detail, self._config, partial(self._extend, key, value))

    def file(self, what: str, path: Path, data: bytes, detail: str = "") -> Item:
        if os.path.lexists(path):
            return Item(what, "there") if read(path) == data else left(what, KEPT)
        return self._new(what, detail, path, partial(_create, path, data))

    def passage(self, what: str, path: Path, text: str, detail: str = "") -> Item:
        """Whole lines at the end of a file."""
        if _has(path, text):
            return Item(what, "there")
        return self._new(what, detail, path, partial(_append, path, text))

    def _new(self, what: str, detail: str, path: Path, bring: Callable[[], object]) -> Item:
        if self._is_theirs(path):
            where = label(self.board, path)
            return left(what, f"{where} is a link to another agent's file, which is never changed")
        return Item(what, "new", detail, bring)

    def _is_theirs(self, path: Path) -> bool:
        """People link one agent's files to another's, or both to a third place."""
        folders = [users_folder(self.board, agent) for agent in ("claude", "codex")]
        names = ("", *INSTRUCTION_NAMES, "config.toml", "rules", "agents", "commands", "prompts")
        return any(
            path.resolve().is_relative_to(theirs.resolve())
            or (os.path.exists(path) and os.path.exists(theirs) and path.samefile(theirs))
            for theirs in (folder / name for folder in folders for name in names)
        )

    def _check(self, key: Key, value: Any) -> None:
        """So that the preview promises nothing that the config would refuse."""
        values: Json = reduce(lambda inner, part: {part: inner}, reversed(key), value)
        self.board.extended(Layer("it does not fit Pegboard's config", values))

    def _set(self, key: Key, value: object) -> None:
        if self.value(*key) is not None:
            raise ConfigError(KEPT)
        if isinstance(value, dict) and self._config.exists():  # A table may hold a token.
            self._config.chmod(stat.S_IMODE(self._config.stat().st_mode) & stat.S_IRWXU)
        self.board.save_setting(key, value)

    def _extend(self, key: Key, value: object) -> None:
        if value not in (present := self.value(*key) or []):
            self.board.save_setting(key, [*present, value])


def _create(path: Path, data: bytes) -> None:
    if os.path.lexists(path):
        raise ConfigError(KEPT)
    replace_file(path.resolve(), data)


def _has(path: Path, text: str) -> bool:
    return path.exists() and f"\n{text}\n" in f"\n{read_text(path)}\n"


def _append(path: Path, text: str) -> None:
    if not _has(path, text):
        old = path.read_bytes() if path.exists() else b""
        gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
        more = f"{gap}{text}\n".replace("\n", "\r\n" if b"\r\n" in old else "\n")
        replace_file(path.resolve(), old + more.encode())
