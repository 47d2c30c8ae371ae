"""What kind of place a path is in: the workspace, a cache, build output, or what git ignores."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard import Folders, SandboxPolicy
from pegboard_undo import _git as git
from pegboard_undo import _paths as paths

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MARKS_OF_A_CACHE = ("CACHEDIR.TAG", "pyvenv.cfg")
PARTS_OF_A_VENV = frozenset(
    {"pyvenv.cfg", "cachedir.tag", ".gitignore", ".lock", ".ds_store", ".project"}
    | {"bin", "scripts", "lib", "lib64", "include", "share", "etc", "man", "local"}
)
BUILD_FOLDERS = frozenset(
    {"build", "_build", "dist", "out", "target", "obj", "coverage", "htmlcov", "DerivedData"}
)
BUILD_SUFFIXES = (".o", ".a", ".so", ".dylib", ".class", ".pyc", ".rlib")
MAX_IGNORE_BYTES = 1 << 20


class Workspace:
    """It remembers what it has found out, until it is told to `forget`."""

    def __init__(
        self,
        cwd: str,
        roots: Sequence[str],
        folders: Folders,
        skip: Sequence[str],
        policy: SandboxPolicy | None = None,
    ) -> None:
        self.cwd = cwd
        self.roots = paths.outermost(roots)
        self.policy = policy
        """The sandbox's, or None if there is none."""
        self._skip = frozenset(skip)
        own = (str(folder) for folder in vars(folders).values())
        self._own = [each for each in own if each not in self.roots and self.root_of(each)]
        self._caches: dict[str, bool] = {}
        self._rules = cache(_read_rules)
        self._is_ignored_folder = cache(lambda folder: self._ignores(folder, os.sep))

    def forget(self) -> None:
        self.forget_caches()
        self._rules.cache_clear()
        self._is_ignored_folder.cache_clear()

    def label(self, path: str) -> str:
        return path.removeprefix(os.path.join(self.cwd, "")).replace("\n", "\\n")

    def root_of(self, path: str) -> str | None:
        return next((root for root in self.roots if paths.is_within(path, root)), None)

    def covers(self, folder: str) -> bool:
        """Whether what commands do in this folder is to be recorded."""
        return bool(self.root_of(folder)) and not (self.is_cache(folder) or self.is_own(folder))

    def owns(self, repository: git.Repository) -> bool:
        """Whether undo may move its branches. A nested `.git` file can name any repository."""
        if any(paths.is_within(root, repository.top) for root in self.roots):
            return True
        places = [*self.roots, *(each.common for each in map(git.find, self.roots) if each)]
        return self.covers(repository.top) and all(
            any(paths.is_within(folder, place) for place in places)
            for folder in (repository.folder, repository.common)
        )

    def is_own(self, path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in self._own)

    def hides(self, path: str) -> bool:
        return bool(self.policy and not self.policy.can_read(Path(path)))

    def spelt(self, path: str) -> str:
        """A disk that ignores case has many names for one file. This is the one that it lists."""
        for root in self.caseless_roots:
            if paths.is_within(path, root):
                return paths.as_on_disk(path, root)
        return path

    @cached_property
    def caseless_roots(self) -> list[str]:
        return list(filter(paths.ignores_case, self.roots))

    # Caches

    def is_cache(self, folder: str) -> bool:
        """Whether this is a cache, or lies in one. It stays one while it is being emptied."""
        if folder not in self._caches:
            parent, name = os.path.split(folder)
            self._caches[folder] = bool(name and folder not in self.roots) and (
                name in self._skip
                or (bool(self.root_of(parent)) and self.is_cache(parent))
                or has_mark_of_a_cache(folder)
            )
        return self._caches[folder]

    def forget_caches(self) -> None:
        self._caches.clear()

    def found_cache(self, folder: str, mark: str) -> None:
        """A mark is about to be made in this folder."""
        if folder not in self.roots and has_mark_of_a_cache(folder, mark):
            self._caches = {each: True for each, is_cache in self._caches.items() if is_cache}
            self._caches[folder] = True

    # What git ignores

    def is_build_output(self, path: str) -> bool:
        """Git ignores it, and its name says that it can be made again. `.env` cannot."""
        named = path.endswith(BUILD_SUFFIXES) or BUILD_FOLDERS & {*self.label(path).split(os.sep)}
        return bool(named and self.ignored_as(path))

    def ignored_as(self, path: str) -> str | None:
        """The outermost folder by which git ignores a path, or the path itself, or None."""
        for folder in reversed(list(paths.above(path))):
            if self._is_ignored_folder(folder):
                return folder
        return path if self._ignores(path, os.sep * os.path.isdir(path)) else None

    def _ignores(self, path: str, ending: str) -> bool:
        if path in self.roots or not self.root_of(path):
            return False
        for folder in paths.above(path):  # The nearest rule decides.
            rules, is_top = self._rules(folder)
            name = path[len(folder) :].lstrip(os.sep) + ending
            if rules and (verdict := rules.check_file(name).include) is not None:
                return verdict
            if is_top:
                break
        return False


def is_marked_as_a_cache(names: Collection[str]) -> bool:
    """By the names in a folder. `python -m venv` can also be run on one that holds source."""
    if "pyvenv.cfg" in names:
        return all(name.lower() in PARTS_OF_A_VENV for name in names)
    return "CACHEDIR.TAG" in names


def has_mark_of_a_cache(folder: str, new_mark: str | None = None) -> bool:
    """With `new_mark`, whether it will have one once that file has been made."""
    if not (new_mark or any(os.path.lexists(os.path.join(folder, m)) for m in MARKS_OF_A_CACHE)):
        return False
    try:
        return is_marked_as_a_cache([*os.listdir(folder), *filter(None, [new_mark])])
    except OSError:
        return False


def _read_rules(folder: str) -> tuple[GitIgnoreSpec | None, bool]:
    """A folder's rules for git, and whether it is the top of a repository."""
    lines: list[str] = []
    for file in (Path(folder, ".git/info/exclude"), Path(folder, ".gitignore")):
        if os.path.isfile(file) and os.access(file, os.R_OK):
            with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
                lines += text.read(MAX_IGNORE_BYTES).splitlines()
    is_top = os.path.lexists(os.path.join(folder, ".git"))
    if not lines:
        return None, is_top
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines), is_top
    except ValueError:  # Then nothing here counts as ignored, which is the careful side.
        return None, is_top
