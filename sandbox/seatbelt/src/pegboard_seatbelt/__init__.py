"""Seatbelt, through `sandbox-exec`, with a profile that denies whatever it does not name."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pegboard import Guarantee, Sandbox, SandboxPolicy, Session, hookimpl, prove

__all__: list[str] = []

PROGRAM = "/usr/bin/sandbox-exec"
BASE = Path(__file__).with_name("base.sb")
NETWORK = Path(__file__).with_name("network.sb")

# Of two rules that match, the later holds. `@` stands for the path's parameter.
RULES = {
    "write": (
        "(allow file-read* file-write* (subpath @))",
        "(allow network-bind network-inbound (local unix-socket (subpath @)))",
        "(allow network-outbound (remote unix-socket (subpath @)))",
    ),
    "read": ("(allow file-read* (subpath @))", "(deny file-write* (subpath @))"),
    "none": (
        "(deny file-read* file-write* (subpath @))",
        "(allow file-read-metadata (subpath @))",  # to get to what is visible inside
    ),
}
PINNED = ("(deny file-write-unlink (literal @))",)


class Seatbelt(Sandbox):
    name = "seatbelt"
    advice = (
        "Seatbelt cannot start inside another sandbox. It has no private loopback: for test "
        "servers and downloads, set network = true or approve the command's escalation."
    )

    def __init__(self, cache: Path) -> None:
        self._cache = cache

    async def guarantees(self) -> frozenset[Guarantee]:
        return await prove(self, self._cache, Path(__file__), BASE)

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        ruled = [(path, RULES[access]) for path, access in policy.zones.items()]
        # Renaming a folder would take what is protected in it out from under its rule.
        closed = (path for path, access in policy.zones.items() if access != "write")
        above = dict.fromkeys(folder for path in closed for folder in path.parents)
        ruled += [(folder, PINNED) for folder in above if policy.can_write(folder)]

        files = [BASE, NETWORK] if policy.network else [BASE]
        lines = [file.read_text(encoding="utf-8") for file in files]
        parameters = []
        # Paths go as parameters, so that no name of a folder can add to the profile.
        for number, (path, rules) in enumerate(ruled):
            lines += [rule.replace("@", f'(param "P{number}")') for rule in rules]
            parameters += ["-D", f"P{number}={path}"]
        yield [PROGRAM, "-p", "\n".join(lines), *parameters, "--", *argv]


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    backend = Seatbelt(session.board.folders.cache)
    return [backend] if sys.platform == "darwin" else []
