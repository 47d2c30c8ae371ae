"""A write-restricted token and a job object. They limit writes, and neither reads nor network.

Such a token may write only where one of its extra identities may too. Each writable folder gets
an identity that belongs to no account, and an entry for it in the folder's access list.
"""

import hashlib
import json
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pegboard import Guarantee, Sandbox, SandboxPolicy, Session, bare_python, hookimpl, prove

__all__: list[str] = []

LAUNCHER = Path(__file__).with_name("_launcher.py")


class Windows(Sandbox):
    name = "windows"
    advice = (
        "Windows can limit only writes, on NTFS, so each command is asked about unless you set "
        "network = true. For the rest, run Pegboard in WSL 2."
    )

    def __init__(self, cache: Path) -> None:
        self._cache = cache

    async def guarantees(self) -> frozenset[Guarantee]:
        return await prove(self, self._cache, LAUNCHER)

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        closed = [path for path, access in policy.zones.items() if access != "write"]
        grants = []
        for root in (path for path, access in policy.zones.items() if access == "write"):
            inside = [str(path) for path in closed if path.is_relative_to(root) and path.exists()]
            grants.append({"sid": _identity(str(root), *inside), "root": str(root), "but": inside})
        yield [*bare_python(LAUNCHER), json.dumps(grants), *argv]


def _identity(*paths: str) -> str:
    """The same for the same limits, as adding an entry to a large tree is slow."""
    numbers = struct.unpack("4I", hashlib.sha256(repr(paths).encode()).digest()[:16])
    return "S-1-5-21-" + "-".join(map(str, numbers))


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    backend = Windows(session.board.folders.cache)
    return [backend] if sys.platform == "win32" else []
