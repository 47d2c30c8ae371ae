"""The limits that commands and file tools work within, and the backends that enforce them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

SandboxMode = Literal["read-only", "workspace-write", "danger-full-access"]

Guarantee = Literal["writes", "network"]
"""`writes`: none outside the writable roots. `network`: no TCP or UDP to the host or beyond."""


@dataclass(frozen=True, kw_only=True)
class SandboxPolicy:
    """Paths are absolute and free of links. `read_only` and `hidden` beat `writable`."""

    cwd: Path
    temp: Path
    """The session's private temporary folder, which is always writable."""
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False

    def can_read(self, path: Path) -> bool:
        return not _within(path, self.hidden)

    def can_write(self, path: Path) -> bool:
        roots = (self.temp, *self.writable)
        return _within(path, roots) and not _within(path, self.read_only) and self.can_read(path)


def _within(path: Path, roots: Sequence[Path]) -> bool:
    return any(path.is_relative_to(root) for root in roots)


class Sandbox(ABC):
    """A backend. All that give a guarantee here are stacked, the lowest `order` outermost."""

    name: str
    order: int = 50

    @abstractmethod
    async def guarantees(self) -> frozenset[Guarantee]:
        """What it can enforce on this computer. Empty if it does not work here."""

    @abstractmethod
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> AbstractContextManager[list[str]]:
        """Yield a command line that runs `argv` confined, and tidy up once that has ended.

        `argv` is a long-lived spawner of commands. It must inherit standard input, a socket.
        """
