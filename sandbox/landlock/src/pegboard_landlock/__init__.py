"""Landlock and seccomp. They need no privileges and no other program, so they are the fallback."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pegboard import Guarantee, Sandbox, SandboxPolicy, Session, bare_python, hookimpl, prove

__all__: list[str] = []

LAUNCHER = Path(__file__).with_name("_launcher.py")
PIECE = 100_000


@dataclass(frozen=True)
class Settings:
    """A limit of 0 is no limit."""

    max_file_mib: int = 16 << 10
    max_processes: int = 16_384
    """Counted over all of the user's processes and threads. The kernel exempts root."""
    max_memory_mib: int = 0
    """For each process. Off by default, as runtimes reserve far more than they use."""
    max_abi: int = 0
    """Use no feature of a later Landlock version than this."""


class Landlock(Sandbox):
    name = "landlock"
    order = 90  # Innermost: once it is in force, nothing can be mounted.
    admits_stand_ins = True
    advice = (
        "Landlock needs Linux 5.13 on x86-64, ARM64 or RISC-V, with landlock among the kernel's "
        "lsm= modules. It stops signals from Linux 6.12, and Unix sockets from Landlock ABI 9."
    )

    def __init__(self, settings: Settings, cache: Path) -> None:
        self._settings = settings
        self._cache = cache

    async def guarantees(self) -> frozenset[Guarantee]:
        return await prove(self, self._cache, LAUNCHER, self._settings)

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        settings = self._settings
        job = {
            "zones": {str(path): access for path, access in policy.zones.items()},
            "hidden": dict(_hidden(policy)),
            "stand_ins": dict(_writable_stand_ins(policy)),
            "network": policy.network,
            "host_network": _network_namespace(),
            "max_abi": settings.max_abi,
            "limits": {
                "RLIMIT_FSIZE": settings.max_file_mib << 20,
                "RLIMIT_NPROC": settings.max_processes,
                "RLIMIT_DATA": settings.max_memory_mib << 20,
            },
        }
        # In pieces, as the kernel limits the length of each argument.
        text = json.dumps(job)
        pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
        yield [*bare_python(LAUNCHER), str(len(pieces)), *pieces, *argv]


def _hidden(policy: SandboxPolicy) -> Iterator[tuple[str, int]]:
    """Each hidden path, with its device. That differs inside a sandbox that has covered it."""
    for path, access in policy.zones.items():
        if access == "none":
            with suppress(OSError):
                yield str(path), path.stat().st_dev


def _writable_stand_ins(policy: SandboxPolicy) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each place, with the real folder's identity. That differs where it has been stood in for."""
    for each in policy.stand_ins:
        if each.kind != "read":
            with suppress(OSError):
                status = each.place.stat()
                yield str(each.place), (status.st_dev, status.st_ino)


def _network_namespace() -> str | None:
    with suppress(OSError):
        return os.readlink("/proc/self/ns/net")
    return None


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    backend = Landlock(session.board.settings(Settings), session.board.folders.cache)
    return [backend] if sys.platform == "linux" else []


@hookimpl
def pegboard_settings() -> type:
    return Settings
