"""The one file layer: every tool reads and writes through it."""

import asyncio
import copy
import hashlib
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path

from pegboard._types.errors import ToolError
from pegboard._types.messages import Change
from pegboard._types.text import nearest
from pegboard._workspace.diffs import unified_diff
from pegboard._workspace.disk import delete_file, read_file, replace_file
from pegboard._workspace.limits import Limits
from pegboard._workspace.lookalikes import as_on_disk

MAX_DETOURS = 8
_FOLDER_VARIABLE = re.compile(r"\$(\{)?(?P<name>TMPDIR|TMP|TEMP|HOME|PWD)(?(1)(:-[^}]*)?\})(?=/|$)")


class Files:
    """Files, within the same limits as commands, and with a memory of what the model has seen."""

    def __init__(
        self, limits: Limits, before_change: Callable[[Sequence[Path]], Awaitable[None]]
    ) -> None:
        self.locators: list[Callable[[Path], Path]] = []
        """Each tells where the host has the file that commands find at a path. Add to it."""
        self.labelers: list[Callable[[Path], Path]] = []
        """The reverse: each tells where commands find a file of the host's. Add to it."""
        self._limits = limits
        self._before_change = before_change
        self._seen: dict[Path, bytes] = {}
        self._granted: Sequence[Path] = ()
        self._changes: list[Change] | None = None

    def resolve(self, path: str | Path) -> Path:
        """An absolute path without links. A relative one starts in the working folder.

        It may start with `~` or `$TMPDIR`, and leads to the file that a command would find there.
        A name that is missing stands for the only one that looks the same, as in its accents.
        """
        if "\0" in str(path):
            raise ToolError("A path cannot contain a NUL character.")
        typed = self._limits.policy.cwd / self._expanded(str(path))
        found = Path(os.path.realpath(as_on_disk(typed)))
        for _ in range(MAX_DETOURS):  # A link in one stand-in may lead into another.
            if (
                located := reduce(lambda path, locate: locate(path), self.locators, found)
            ) == found:
                break
            found = Path(os.path.realpath(located))
        return found

    def _expanded(self, path: str) -> str:
        """Models start paths as they would in a shell. Other names with a `$` are real ones."""
        if not (variable := _FOLDER_VARIABLE.match(path)):
            return os.path.expanduser(path)
        policy = self._limits.policy
        temp = policy.temp if self._limits.in_force else tempfile.gettempdir()
        folders = {"HOME": os.path.expanduser("~"), "PWD": policy.cwd}
        return f"{folders.get(variable['name'], temp)}{path[variable.end() :]}"

    def label(self, path: str | Path) -> str:
        """A resolved path as people and models should see it: relative, if in the workspace."""
        if (path := Path(path)).is_relative_to(cwd := self._limits.policy.cwd):
            return str(path.relative_to(cwd))
        return str(reduce(lambda path, label: label(path), self.labelers, path))

    def read(self, path: str | Path) -> bytes:
        path = self.resolve(path)
        data = self._read(path)
        if data is None:
            raise ToolError(f"{self.label(path)} does not exist.{self._similar(path)}")
        return data

    def mark_seen(self, path: str | Path, data: bytes) -> None:
        """Record that the model was shown this version of a file, and so may change it."""
        self._seen[self.resolve(path)] = _digest(data)

    def read_to_change(self, path: str | Path) -> bytes | None:
        """A file's bytes, or None if it is new. The model must have seen this very version."""
        path = self.resolve(path)
        data = self._read(path)
        if data and path not in self._seen:
            raise ToolError(f"{self.label(path)} exists and you have not read it. Read it first.")
        if data and self._seen[path] != _digest(data):
            raise ToolError(f"{self.label(path)} has changed since you read it. Read it again.")
        return data

    def diff(self, path: str | Path, after: bytes | None) -> str:
        """The diff that writing `after` would make."""
        path = self.resolve(path)
        return unified_diff(self.label(path), self._read(path), after)

    async def write(self, path: str | Path, data: bytes) -> Change:
        (change,) = await self.apply({self.resolve(path): data})
        return change

    async def apply(
        self, contents: Mapping[Path, bytes | None], *, based_on: Mapping[Path, bytes] | None = None
    ) -> list[Change]:
        """Write several files, or delete those given as None. All of it happens or none.

        `based_on` is for a change that a program worked out: it has the bytes that the program
        started from. Such a file must still hold them, and the model need not have seen it.
        """
        after = {self.resolve(path): data for path, data in contents.items()}
        bases = {self.resolve(path): data for path, data in (based_on or {}).items()}

        def current(path: Path) -> bytes | None:
            if path not in bases:
                return self.read_to_change(path)
            if self._read(path) != bases[path]:
                raise ToolError(f"{self.label(path)} has just changed, so nothing was written.")
            return bases[path]

        for path in after:
            self._check_writable(path)
            current(path)
        await self._before_change(list(after))
        # The hook may have taken a while, and the user may have saved a file meanwhile.
        before = {path: current(path) for path in after}
        writing = asyncio.ensure_future(asyncio.to_thread(self._write_all, after, before))
        try:
            return await asyncio.shield(writing)
        finally:
            # A thread cannot be stopped, and an interrupted call must still report what it wrote.
            await asyncio.wait([writing])

    def _write_all(
        self, after: Mapping[Path, bytes | None], before: Mapping[Path, bytes | None]
    ) -> list[Change]:
        """Runs in a thread, as it waits for the disk and a large diff takes seconds."""
        _put_all(after, before)
        changes = [self._changed(path, before[path], data) for path, data in after.items()]
        if self._changes is not None:
            self._changes += changes
        return changes

    def _read(self, path: Path) -> bytes | None:
        if not self._limits.can_read(path):
            raise ToolError(f"{self.label(path)} is hidden from the agent by the sandbox.")
        return read_file(path)

    def _check_writable(self, path: Path) -> None:
        if not (self._limits.can_write(path) or path in self._granted):
            raise ToolError(f"The sandbox does not allow writing {self.label(path)}.")
        # Renaming over a file needs no right to the file itself, so honour its mode here.
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ToolError(f"{self.label(path)} is read-only. Ask the user before changing that.")

    def _changed(self, path: Path, before: bytes | None, after: bytes | None) -> Change:
        diff = unified_diff(self.label(path), before, after)
        if after is None:
            self._seen.pop(path, None)
            return Change(str(path), "delete", diff)
        if not before or self._seen.get(path) == _digest(before):
            self._seen[path] = _digest(after)
        return Change(str(path), "add" if before is None else "update", diff)

    def _similar(self, path: Path) -> str:
        if not (os.access(path.parent, os.R_OK) and path.parent.is_dir()):
            return ""
        close = nearest(path.name, os.listdir(path.parent)[:2000], cutoff=0.75)
        return f" Did you mean {self.label(path.parent / close)}?" if close else ""


def for_call(files: Files, granted: Sequence[Path], changes: list[Change]) -> Files:
    """A view that may also write the `granted` paths, and reports what it changed."""
    view = copy.copy(files)
    view._granted, view._changes = granted, changes
    return view


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _put_all(after: Mapping[Path, bytes | None], before: Mapping[Path, bytes | None]) -> None:
    done: list[Path] = []
    try:
        # Deletions go last: they are the least likely to fail and the worst to take back.
        for path in sorted(after, key=lambda path: after[path] is None):
            _put(path, after[path])
            done.append(path)
    except OSError:
        for path in reversed(done):
            _put(path, before[path])
        raise


def _put(path: Path, data: bytes | None) -> None:
    if data is None:
        delete_file(path)
    else:
        replace_file(path, data)
