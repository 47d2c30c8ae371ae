"""What plugins see of a program that is about to start, and of the sandbox that it starts in."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pegboard._types.sandbox import Sandbox, SandboxPolicy
from pegboard._workspace.process import Process

Streams = Literal["merged", "pipes", "terminal"]
"""No input and one pipe for all output; three pipes; or a terminal of the program's own."""


@dataclass(eq=False)
class Launch:
    """A program that is about to start in a sandbox. Plugins may change `env` and `policy`."""

    argv: Sequence[str]
    cwd: Path
    env: dict[str, str]
    """The variables that the caller of `start` names are added last."""
    policy: SandboxPolicy
    """With the files that its patterns match spelt out. An equal one reuses the sandbox."""


class RunningSandbox(ABC):
    """Commands with equal limits share one. When the limits change, it is left to its jobs."""

    policy: SandboxPolicy

    def __init__(self) -> None:
        self.has_own_network = False
        """Its loopback is not the host's, and it has no other network."""
        self.proxy_port: int | None = None
        """Where its commands find the proxy on localhost."""
        self.cleanup = ExitStack()
        """Closed once all that ran in it has ended."""

    async def new_socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
    ) -> socket.socket:
        """A non-blocking socket that belongs to the sandbox's network, or `OSError`."""
        raise OSError("This sandbox has no network of its own.")

    async def add_filter(self, program: bytes) -> int:
        """Put what starts here from now on under a seccomp filter, given as classic BPF.

        Returns the descriptor on which the calls that it holds arrive, for the caller to answer
        and close. Raises `OSError` on other systems than Linux, or if a filter has one already.
        """
        raise OSError("This sandbox takes no filter.")

    @abstractmethod
    async def is_busy(self) -> bool:
        """Whether a command, or something that a command left behind, still runs in it."""

    @property
    @abstractmethod
    def _alive(self) -> bool: ...

    @abstractmethod
    async def _open(self, backends: Sequence[Sandbox], policy: SandboxPolicy) -> None:
        """Start inside the backends, the first outermost."""

    @abstractmethod
    async def _start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams
    ) -> Process: ...

    @abstractmethod
    async def _retire(self) -> None:
        """Take no more commands, and return once those that run have ended."""

    @abstractmethod
    async def _close(self) -> None:
        """End all that runs in it."""
