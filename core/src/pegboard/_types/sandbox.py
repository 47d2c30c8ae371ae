"""The limits that commands and file tools work within, and the backends that enforce them."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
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

SandboxFeature = Literal["mounts", "ports"]
"""What a backend can do besides confining: `read` and `write` stand-ins, and a policy's `ports`."""

# Where the file system ignores case, `.GIT` must not get past a rule for `.git`.
_FOLDS_CASE = sys.platform in ("darwin", "win32")


@dataclass(frozen=True)
class StandIn:
    """What commands find at `place`, where the real file or folder stays as it is.

    With `read` or `write` they find `source`. With `layer` they find the real folder, and their
    changes to it are kept in `source`; layers that are used together lie in one folder, and are
    those that `Limits.layerable` returns. A command must not be able to replace `source`.
    """

    place: Path
    source: Path
    kind: Literal["read", "write", "layer"] = "read"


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
    scratch: tuple[Path, ...] = ()
    """Always writable too, and no part of the workspace. A backend finds them in `writable`."""
    read_only_files: tuple[str, ...] = ()
    """Expressions like `hidden_files`. A backend finds the matches in `read_only`."""
    searched: tuple[Path, ...] = ()
    """Where to look for matches, besides the workspace."""
    stand_ins: tuple[StandIn, ...] = ()
    """For backends with that feature. Whatever is hidden at such a place stays hidden."""
    ports: tuple[int, ...] = ()
    """The host's own TCP ports that commands may connect to, for backends with that feature."""

    def can_read(self, path: Path) -> bool:
        return self._access(path) != "none" and not self._hides_file(str(path))

    def can_write(self, path: Path) -> bool:
        return self._access(path) == "write" and not self._hides_file(str(path))

    @cached_property
    def zones(self) -> Mapping[Path, Access]:
        """Each path at which the access differs from its parent's, shallowest first."""
        named = {path for group in self._groups for path in group}
        return {
            path: access
            for path in sorted(named, key=lambda path: (len(path.parts), path))
            if (access := self._access(path))
            != (self._access(path.parent) if path.name else "read")
        }

    @cached_property
    def _without_writes(self) -> "SandboxPolicy":
        return replace(self, writable=(), visible=(*self.writable, *self.visible))

    def _access(self, path: Path) -> Access:
        above = _keys_above(path)
        writable, read_only, hidden, visible = (
            max(map(len, above & roots), default=0) for roots in self._keys
        )
        if hidden and hidden >= max(writable, visible):
            return "none"
        return "write" if writable > max(read_only, hidden) else "read"

    def _hides_file(self, path: str) -> bool:
        return self._matches(path) and not os.path.isdir(path)

    def _matches(self, path: str) -> bool:
        return bool(self._hidden_pattern.fullmatch(path.replace(os.sep, "/")))

    def _matches_read_only(self, path: str) -> bool:
        return bool(self._read_only_pattern.fullmatch(path.replace(os.sep, "/")))

    @property
    def _groups(self) -> tuple[tuple[Path, ...], ...]:
        writable = (self.temp, *self.scratch, *self.writable)
        return writable, self.read_only, self.hidden, self.visible

    @cached_property
    def _keys(self) -> list[frozenset[str]]:
        return [frozenset(map(_key, group)) for group in self._groups]

    @cached_property
    def _hidden_pattern(self) -> re.Pattern[str]:
        return _any_of(self.hidden_files)

    @cached_property
    def _read_only_pattern(self) -> re.Pattern[str]:
        return _any_of(self.read_only_files)


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    either = "|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)"
    return re.compile(either, re.DOTALL | (re.IGNORECASE if _FOLDS_CASE else 0))


def _key(path: Path) -> str:
    key = str(path).rstrip(os.sep) + os.sep
    return key.casefold() if _FOLDS_CASE else key


def _keys_above(path: Path) -> set[str]:
    """The keys of a path and of every folder that holds it. The longest is the deepest."""
    return set(accumulate(part + os.sep for part in _key(path).split(os.sep)[:-1]))


class Sandbox(ABC):
    """A backend. All that give a guarantee here are stacked, the lowest `order` outermost."""

    name: str
    order: int = 50
    advice: str = ""
    """How the user can get more from it. `pegboard doctor` shows this beside a gap."""
    admits_stand_ins: bool = False
    """Inside a backend that puts writable stand-ins in place, it lets commands write them."""

    async def features(self) -> frozenset[SandboxFeature]:
        """What it can do on this computer. Only the outermost backend that works is asked."""
        return frozenset()

    async def layerable(self, layers: Sequence[StandIn]) -> Sequence[StandIn]:
        """Those of these layers that it can put in place. Asked only if it has `mounts`."""
        return ()

    @abstractmethod
    async def guarantees(self) -> frozenset[Guarantee]:
        """What it can enforce on this computer, as `prove` finds. Empty if it does not work."""

    @abstractmethod
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> AbstractContextManager[list[str]]:
        """Yield a command line that runs `argv` confined, and tidy up once that has ended.

        `argv` is a long-lived spawner of commands. It must inherit standard input, a socket.
        On Windows it is the command itself.
        """
