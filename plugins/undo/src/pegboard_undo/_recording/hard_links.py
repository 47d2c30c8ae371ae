"""A write through one hard link changes them all, and only a search finds the others."""

import os
from contextlib import suppress

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._workspace import Workspace


class HardLinks:
    """The workspace is searched when first needed, and again after `forget`."""

    def __init__(self) -> None:
        self._by_inode: dict[int, list[str]] | None = None

    def forget(self) -> None:
        self._by_inode = None

    def names_of(self, status: os.stat_result, workspace: Workspace) -> list[str]:
        if self._by_inode is None:
            self._by_inode = _files_by_inode(workspace)
        found = ((path, states.status_of(path)) for path in self._by_inode.get(status.st_ino, ()))
        return [path for path, other in found if other and os.path.samestat(other, status)]


def _files_by_inode(workspace: Workspace) -> dict[int, list[str]]:
    files: dict[int, list[str]] = {}
    folders = list(workspace.roots)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    files.setdefault(entry.inode(), []).append(entry.path)
                elif entry.name not in paths.VERSION_CONTROL and workspace.covers(entry.path):
                    folders.append(entry.path)
    return files
