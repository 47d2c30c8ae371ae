"""Seatbelt, through `sandbox-exec`, with a profile that denies whatever it does not name."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pegboard import (
    Guarantee,
    Launch,
    Result,
    Sandbox,
    SandboxFeature,
    SandboxPolicy,
    Session,
    hookimpl,
    prove,
)
from pegboard_seatbelt import _tools

__all__: list[str] = []

ON_MACOS = sys.platform == "darwin"
PROGRAM = "/usr/bin/sandbox-exec"
BASE = Path(__file__).with_name("base.sb")
NETWORK = Path(__file__).with_name("network.sb")
CERTIFICATES = Path(__file__).with_name("certificates.sb")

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
NO_CERTIFICATE_SERVICE = "OSStatus -26276"


@dataclass(frozen=True)
class Settings:
    system_certificates: bool = False
    """Let commands have macOS check certificates, as Go and pip do. It can carry data out."""


class Seatbelt(Sandbox):
    name = "seatbelt"
    advice = (
        "Seatbelt cannot start inside another sandbox. It has no private loopback: for a test to "
        "connect to its own server, set network = true or approve the command's escalation."
    )

    def __init__(self, cache: Path, system_certificates: bool = False) -> None:
        self._cache = cache
        self._system_certificates = system_certificates

    async def features(self) -> frozenset[SandboxFeature]:
        return frozenset({"ports"})

    async def guarantees(self) -> frozenset[Guarantee]:
        return await prove(self, self._cache, Path(__file__), BASE)

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        ruled = [(path, RULES[access]) for path, access in policy.zones.items()]
        # Renaming a folder would take what is protected in it out from under its rule.
        closed = (path for path, access in policy.zones.items() if access != "write")
        above = dict.fromkeys(folder for path in closed for folder in path.parents)
        ruled += [(folder, PINNED) for folder in above if policy.can_write(folder)]
        # These lie in folders of the user's, where no link may take their place.
        ruled += [(folder, PINNED) for folder in (policy.temp, *policy.scratch)]

        files = [BASE, NETWORK] if policy.network else [BASE]
        if policy.network or self._system_certificates:
            files.append(CERTIFICATES)
        lines = [file.read_text(encoding="utf-8") for file in files]
        lines += [f'(allow network-outbound (remote tcp "localhost:{n:d}"))' for n in policy.ports]
        parameters = []
        # Paths go as parameters, so that no name of a folder can add to the profile.
        for number, (path, rules) in enumerate(ruled):
            lines += [rule.replace("@", f'(param "P{number}")') for rule in rules]
            parameters += ["-D", f"P{number}={path}"]
        yield [PROGRAM, "-p", "\n".join(lines), *parameters, "--", *argv]


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    if not ON_MACOS:
        return []
    board = session.board
    return [Seatbelt(board.folders.cache, board.settings(Settings).system_certificates)]


@hookimpl
def pegboard_session(session: Session) -> AbstractContextManager[None] | None:
    return _with_own_folders(session) if ON_MACOS else None


@contextmanager
def _with_own_folders(session: Session) -> Iterator[None]:
    policy = session.limits.policy
    with ExitStack() as stack:
        try:
            folders = stack.enter_context(_tools.own_folders(policy.temp))
            session.limits.policy = replace(policy, scratch=(*policy.scratch, *folders))
        except OSError as error:
            session.warn(f"Swift and other Apple tools will lack a temporary folder: {error}")
        yield


@hookimpl
def pegboard_prepare_command(launch: Launch) -> None:
    if ON_MACOS:
        launch.env |= _tools.variables(launch.policy.temp, launch.env)


@hookimpl
def pegboard_after_call(result: Result) -> str | None:
    if ON_MACOS and NO_CERTIFICATE_SERVICE in result.text:
        return (
            "[The sandbox does not let programs have macOS check certificates. The user can allow "
            "it with system_certificates = true in [plugins.seatbelt].]"
        )
    return None


@hookimpl
def pegboard_settings() -> type:
    return Settings
