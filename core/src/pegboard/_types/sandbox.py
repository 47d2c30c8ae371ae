"""The limits that commands and file tools work within, and the backends that enforce them."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

SandboxMode = Literal["read-only", "workspace-write", "danger-full-access"]
Access = Literal["write", "read", "none"]

Guarantee = Literal[
    "writes",
    "network",
    "metadata",
    "protected",
    "hidden",
    "secrets",
    "signals",
    "sockets",
    "loopback",
]
GUARANTEES: Mapping[Guarantee, str] = {
    "writes": "no writes outside the workspace",
    "network": "no TCP or UDP to the host or beyond",
    "metadata": "no change of modes or times outside the workspace",
    "protected": "protected paths in the workspace are read-only",
    "hidden": "hidden files in the workspace are unreadable",
    "secrets": "hidden paths outside the workspace are unreadable",
    "signals": "no signals to the host's processes",
    "sockets": "no Unix sockets of the host",
    "loopback": "a private loopback, for test servers and the proxy",
}

# Where the file system ignores case, `.GIT` must not get past a rule for `.git`.
_FOLDS_CASE = sys.platform in ("darwin", "win32")


@dataclass(frozen=True, kw_only=True)
class SandboxPolicy:
    """Paths are absolute and free of links. The deepest that covers a file decides for it.

    Of two equal paths the stricter holds. What no path covers can be read and not written.
    """

    cwd: Path
    temp: Path
    """The session's private temporary folder, which is always writable."""
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    visible: tuple[Path, ...] = ()
    """What may be read although it lies in a hidden folder."""
    hidden_files: tuple[str, ...] = ()
    """Regular expressions for whole paths, with `/`. A backend finds the matches in `hidden`."""
    network: bool = False

    def can_read(self, path: Path) -> bool:
        return self._access(path) != "none" and not self._hides_file(str(path))

    def can_write(self, path: Path) -> bool:
        return self._access(path) == "write" and not self._hides_file(str(path))

    @cached_property
    def zones(self) -> Mapping[Path, Access]:
        """Each path at which the access differs from its parent's, shallowest first."""
        named = {self.temp, *self.writable, *self.read_only, *self.hidden, *self.visible}
        return {
            path: access
            for path in sorted(named, key=lambda path: (len(path.parts), path))
            if (access := self._access(path))
            != (self._access(path.parent) if path.name else "read")
        }

    @cached_property
    def _without_writes(self) -> "SandboxPolicy":
        return replace(self, writable=(), visible=(*self.visible, *self.writable))

    def _access(self, path: Path) -> Access:
        key = _key(path)
        writable, read_only, hidden, visible = (_depth(key, roots) for roots in self._keys)
        if hidden and hidden >= max(writable, visible):
            return "none"
        return "write" if writable > max(read_only, hidden) else "read"

    def _hides_file(self, path: str) -> bool:
        return self._matches(path) and not os.path.isdir(path)

    def _matches(self, path: str) -> bool:
        return bool(self.hidden_files and self._pattern.fullmatch(path.replace(os.sep, "/")))

    @cached_property
    def _keys(self) -> list[tuple[str, ...]]:
        groups = ((self.temp, *self.writable), self.read_only, self.hidden, self.visible)
        return [tuple(map(_key, group)) for group in groups]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        either = "|".join(f"(?:{pattern})" for pattern in self.hidden_files)
        return re.compile(either, re.DOTALL | (re.IGNORECASE if _FOLDS_CASE else 0))


def _key(path: Path) -> str:
    key = str(path).rstrip(os.sep) + os.sep
    return key.casefold() if _FOLDS_CASE else key


def _depth(key: str, roots: Iterable[str]) -> int:
    """The length of the deepest root that covers the key, or 0."""
    return max((len(root) for root in roots if key.startswith(root)), default=0)


class Sandbox(ABC):
    """A backend. All that give a guarantee here are stacked, the lowest `order` outermost."""

    name: str
    order: int = 50
    advice: str = ""
    """How the user can get more from it. `pegboard doctor` shows this beside a gap."""

    @abstractmethod
    async def guarantees(self) -> frozenset[Guarantee]:
        """What it can enforce on this computer, as `prove` finds. Empty if it does not work."""

    @abstractmethod
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> AbstractContextManager[list[str]]:
        """Yield a command line that runs `argv` confined, and tidy up once that has ended.

        `argv` is a long-lived spawner of commands. It must inherit standard input, a socket.
        On Windows it is the command itself.
        """
