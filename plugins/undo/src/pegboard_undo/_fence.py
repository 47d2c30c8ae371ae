"""What the sandbox and Pegboard keep to themselves in a workspace."""

import os
from pathlib import Path

from pegboard import Folders, SandboxPolicy
from pegboard_undo._states import NOTHING, kind


class Fence:
    def __init__(self, folders: Folders, policy: SandboxPolicy | None = None) -> None:
        self._own = {str(folder) for folder in vars(folders).values()}
        self._policy = policy
        self._protected = set(map(str, policy.read_only if policy else ()))

    def hides(self, path: str) -> bool:
        return path in self._own or bool(self._policy and not self._policy.can_read(Path(path)))

    def is_scaffolding(self, path: str, before: str, after: str) -> bool:
        """A sandbox makes a folder at a protected path to mount on. Removing it ends the mount."""
        return path in self._protected and {kind(before), kind(after)} == {NOTHING, "folder"}

    def is_the_users(self, path: str) -> bool:
        """Whether an unwatched path holds anything that they would want to hear about."""
        try:
            return path not in self._own and (path not in self._protected or bool(os.listdir(path)))
        except OSError:
            return True
