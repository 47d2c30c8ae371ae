"""The host's well-known sockets. A read-only mount does not stop a connection to one."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pegboard import SandboxPolicy

SYSTEM_SOCKETS = (
    *("/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/screen", "/tmp/.X11-unix"),
)


def without_sockets(policy: SandboxPolicy, environ: Mapping[str, str]) -> SandboxPolicy:
    """The policy, with the sockets hidden through which commands can be run."""
    runtime = f"/run/user/{os.getuid()}"
    names = [*SYSTEM_SOCKETS, runtime, f"/tmp/tmux-{os.getuid()}"]
    names += filter(None, map(environ.get, ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")))
    sockets = (Path(os.path.realpath(name)) for name in names)
    node = Path(runtime, "fnm_multishells")  # fnm keeps its links to node there.
    return replace(policy, hidden=(*policy.hidden, *sockets), visible=(*policy.visible, node))
