"""Why bubblewrap does not start on this computer, and what the user can do about it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pegboard import Board

INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
APPARMOR = """\
AppArmor keeps user namespaces from it. Allow them for that one program:
  echo 'abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}' \\
    | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
DOCKER = """\
This container does not let it make namespaces. These options do, and loosen the container itself:
  docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined \\
    --security-opt systempaths=unconfined ...
Run Pegboard there as a user other than root."""
PODMAN = """\
This container does not let it mount /proc. These options do, and loosen the container itself:
  podman run --security-opt unmask=ALL --security-opt label=disable ..."""
KUBERNETES = """\
This pod does not let it make namespaces. That takes `hostUsers: false`, and in the container's
securityContext `procMount: Unmasked` and an Unconfined seccompProfile and appArmorProfile."""
# The value that each must have, where it is 0.
SWITCHES = {"user.max_user_namespaces": 16384, "kernel.unprivileged_userns_clone": 1}


def remedy(board: Board, system: Path = Path("/")) -> str:
    steps = list(_steps(board, system)) or ["Run `pegboard doctor` to see what stops it."]
    return "\n".join(["To get bubblewrap working:", *steps, "Then start Pegboard again."])


def _steps(board: Board, system: Path) -> Iterator[str]:
    settings = board.config.plugins.get("bubblewrap", {})
    path = os.pathsep.join([str(system / "usr/bin"), *os.get_exec_path(board.environ)])
    program = shutil.which(settings.get("program") or "bwrap", path=path)
    if settings.get("enabled") is False:
        yield "Its plugin is off. Leave out --no-plugin, or run: pegboard plugins enable bubblewrap"
        return
    if not program and settings.get("program"):
        yield f"plugins.bubblewrap.program names {settings['program']}, which is no program."
    elif not program:
        found = (words for name, words in INSTALLERS.items() if shutil.which(name, path=path))
        command = next((f":\n  sudo {words} bubblewrap" for words in found), ".")
        yield f"It is not installed. Install the bubblewrap package{command}"

    if (system / "run/.containerenv").exists():
        yield PODMAN
    elif "KUBERNETES_SERVICE_HOST" in board.environ:
        yield KUBERNETES
    elif (system / ".dockerenv").exists():
        yield DOCKER
    elif _sysctl(system, "kernel.apparmor_restrict_unprivileged_userns") == "1":
        yield APPARMOR.format(program=os.path.realpath(program or "/usr/bin/bwrap"))
    for name, value in SWITCHES.items():
        if _sysctl(system, name) == "0":
            yield (
                "User namespaces are switched off. Switch them on:\n"
                f"  echo {name}={value} | sudo tee -a /etc/sysctl.d/60-userns.conf\n"
                "  sudo sysctl --system"
            )


def _sysctl(system: Path, name: str) -> str:
    with suppress(OSError):
        return (system / "proc/sys" / name.replace(".", "/")).read_text().strip()
    return ""
