"""bubblewrap: a private view of the files, and private processes and network."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pegboard import (
    Guarantee,
    Launch,
    PromptLayer,
    Sandbox,
    SandboxFeature,
    SandboxPolicy,
    Session,
    StandIn,
    find_program,
    hookimpl,
    prove,
)
from pegboard_bubblewrap import _layers
from pegboard_bubblewrap._mounts import mounts
from pegboard_bubblewrap._placeholders import clear_way_for_new_project, placeholder
from pegboard_bubblewrap._tmp import TMP, PrivateTmp

__all__: list[str] = []

# Root keeps only what it needs to work in a folder that another user owns.
ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID")
SYSTEM_SOCKETS = (
    *("/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/screen", "/tmp/.X11-unix"),
)
TMP_IS_PRIVATE = (
    "- /tmp is writable too, for commands and file tools, until the session ends. The user's own "
    "files there are read-only, and the user does not see yours."
)
TMP_IS_READ_ONLY = "[On this computer /tmp is read-only after all. Use $TMPDIR.]"


@dataclass(frozen=True)
class Settings:
    program: str | None = None
    """Where `bwrap` is, if not on PATH."""


@dataclass
class _View:
    """Where a session's commands find other files than the host has."""

    tmp: PrivateTmp | None = None
    layers: Sequence[StandIn] = ()
    policy: SandboxPolicy | None = None
    """The last one that /tmp has made way for."""
    tmp_promised: bool = False
    """The prompt says that /tmp is writable, before it is known whether bwrap can start."""
    uncovered: list[Path] = field(default_factory=list)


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
        self._view = session.state(_View)

    async def guarantees(self) -> frozenset[Guarantee]:
        if self._program is None:
            return frozenset()
        proved = await prove(self, self._board.folders.cache, self._program, Path(__file__))
        if proved:
            self.advice = "bubblewrap covers only well-known sockets, such as Docker's."
        return proved

    async def features(self) -> frozenset[SandboxFeature]:
        return frozenset({"mounts"})

    async def layerable(self, layers: Sequence[StandIn]) -> Sequence[StandIn]:
        assert self._program
        self._view.layers = await _layers.mountable(self._program, layers)
        return self._view.layers

    @contextmanager
    def wrap(self, argv: Sequence[str], policy: SandboxPolicy) -> Iterator[list[str]]:
        assert self._program
        layers = [each for each in policy.stand_ins if each.kind == "layer"]
        options = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.getuid() == 0:
            options += [word for name in ROOT_KEEPS for word in ("--cap-add", name)]
        if not policy.network:
            options.append("--unshare-net")
        with ExitStack() as stack:
            for path, access in policy.zones.items():
                if access == "read" and policy.can_write(path.parent):
                    stack.enter_context(placeholder(path))
            # Where the layers are mounted first, nothing in them is hidden yet.
            policy = replace(policy, hidden=(*policy.hidden, *map(_layers.view, layers)))
            options += mounts(_without_sockets(policy, self._board.environ), self._view.tmp)
            start = _layers.launcher(self._program, layers)
            yield [*start, str(self._program), *options, "--", *argv]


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


def _locate(session: Session, path: Path) -> Path:
    view, limits = session.state(_View), session.limits
    if limits.can_write(path) or not limits.can_read(path):
        return path
    if copy := _layers.changed_copy(path, view.layers):
        return copy
    has_tmp = view.tmp and path.is_relative_to(TMP) and _may_replace_tmp(session) and _find(session)
    return view.tmp.locate(path) if view.tmp and has_tmp else path


def _may_replace_tmp(session: Session) -> bool:
    policy = session.limits.policy
    return policy.can_read(TMP) and not policy.can_write(TMP)


@hookimpl
def pegboard_session(session: Session) -> None:
    if sys.platform != "linux":
        return
    view, policy = session.state(_View), session.limits.policy
    view.tmp = (
        session.parent.state(_View).tmp if session.parent else PrivateTmp(policy.temp / ".tmp")
    )
    if view.tmp and view.tmp.folder not in policy.scratch:
        session.limits.policy = replace(policy, scratch=(*policy.scratch, view.tmp.folder))
    session.files.locators.append(partial(_locate, session))


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    view = session.state(_View)
    confined = view.tmp and session.limits.in_force and not session.model.small
    view.tmp_promised = bool(confined and _may_replace_tmp(session) and _find(session))
    return [PromptLayer("tmp", TMP_IS_PRIVATE, order=13)] if view.tmp_promised else []


@hookimpl
def pegboard_after_call(session: Session) -> str | None:
    view = session.state(_View)
    while view.uncovered:
        if any((path := view.uncovered.pop()).glob("*")):
            session.warn(f"A command has made {path}. Look at it before you trust this folder.")
    if view.tmp_promised and not view.tmp:
        view.tmp_promised = False
        return TMP_IS_READ_ONLY
    return None


@hookimpl(trylast=True)
async def pegboard_prepare_command(session: Session, launch: Launch) -> None:
    view, limits = session.state(_View), session.limits
    outermost = next(iter(await limits.backends()), None)
    if not (isinstance(outermost, Bubblewrap) and await limits.features()):
        view.tmp = None
    if isinstance(outermost, Bubblewrap):
        view.uncovered += clear_way_for_new_project(launch)
    if view.tmp and _may_replace_tmp(session):
        if (policy := launch.policy) != view.policy:
            view.policy = policy
            view.tmp.make_way([policy.cwd, *_without_sockets(policy, session.board.environ).zones])
        stand_ins = policy.stand_ins + view.tmp.stand_ins(launch.argv)
        launch.policy = replace(policy, stand_ins=stand_ins)


@hookimpl
def pegboard_sandboxes(session: Session) -> list[Sandbox]:
    return [Bubblewrap(session)] if sys.platform == "linux" else []


@hookimpl
def pegboard_settings() -> type:
    return Settings
