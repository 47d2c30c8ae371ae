"""bubblewrap: a private view of the files, and private processes and network."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pegboard import (
    Guarantee,
    Sandbox,
    SandboxFeature,
    SandboxPolicy,
    Session,
    find_program,
    hookimpl,
    prove,
)
from pegboard_bubblewrap._mounts import mounts, placeholder

__all__: list[str] = []

# Root keeps only what it needs to work in a folder that another user owns.
ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID")
SYSTEM_SOCKETS = (
    *("/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/screen", "/tmp/.X11-unix"),
)


@dataclass(frozen=True)
class Settings:
    program: str | None = None
    """Where `bwrap` is, if not on PATH."""


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    order = 10
    advice = (
        "Install the bubblewrap package. It needs user namespaces: on Ubuntu 24.04 and later, give "
        "bwrap an AppArmor profile that allows them. Most containers forbid them."
    )

    def __init__(self, session: Session) -> None:
        self._board = session.board
        self._program = _find(session)

    async def guarantees(self) -> frozenset[Guarantee]:
        if self._program is None:
            return frozenset()
        proved = await prove(self, self._board.folders.cache, self._program, Path(__file__))
        if proved:
            self.advice = "bubblewrap covers only well-known sockets, such as Docker's."
        return proved

    async def features(self) -> frozenset[SandboxFeature]:
        return frozenset({"mounts"})

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        options = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.getuid() == 0:
            options += [word for name in ROOT_KEEPS for word in ("--cap-add", name)]
        if not policy.network:
            options.append("--unshare-net")
        with ExitStack() as stack:
            for path, access in policy.zones.items():
                if access == "read" and policy.can_write(path.parent):
                    stack.enter_context(placeholder(path))
            view = mounts(_without_sockets(policy, self._board.environ))
            yield [str(self._program), *options, *view, "--", *argv]


def _find(session: Session) -> Path | None:
    """Never a program that the agent could have written: it runs before there is any sandbox."""
    name, folders = "bwrap", ["/usr/bin", *os.get_exec_path(session.board.environ)]
    if named := session.board.settings(Settings).program:
        name, folders = os.path.basename(named), [os.path.dirname(named)]
    found = find_program(name, folders, session.limits.policy.can_write)
    return Path(found) if found else None


def _without_sockets(policy: SandboxPolicy, environ: Mapping[str, str]) -> SandboxPolicy:
    """A read-only mount does not stop a connection, so cover the sockets that run commands."""
    runtime = f"/run/user/{os.getuid()}"
    names = [*SYSTEM_SOCKETS, runtime, f"/tmp/tmux-{os.getuid()}"]
    names += filter(None, map(environ.get, ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")))
    sockets = (Path(os.path.realpath(name)) for name in names)
    node = Path(runtime, "fnm_multishells")  # fnm keeps its links to node there.
    return replace(policy, hidden=(*policy.hidden, *sockets), visible=(*policy.visible, node))


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    return [Bubblewrap(session)] if sys.platform == "linux" else []


@hookimpl
def pegboard_settings() -> type:
    return Settings
