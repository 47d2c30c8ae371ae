"""The commands that install more of Pegboard into the environment that is running.

Our packages are on no index, so a command names the place that this copy came from.
"""

import json
import re
import shlex
import sys
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec


def extras() -> list[str]:
    """The optional plugins that the `pegboard` package knows of."""
    try:
        return distribution("pegboard").metadata.get_all("Provides-Extra", [])
    except PackageNotFoundError:
        return []


def package_name(requirement: str) -> str:
    """The name that a pip requirement begins with, spelt as indexes compare it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def install_package(requirement: str) -> str:
    """The command for any plugin's package. For one of ours, it never asks an index."""
    name = package_name(requirement)
    if name.removeprefix("pegboard-") in extras():
        return install_pegboard(name.removeprefix("pegboard-"))
    if extras() and name in map(package_name, distribution("pegboard").requires or ()):
        return install_pegboard()
    return install_command(requirement)


def install_command(*arguments: str) -> str:
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *arguments])


def install_pegboard(extra: str = "") -> str:
    """The command that installs the default plugins, or one of the extras."""
    # pip builds the core of a git install in a folder that is gone now, so ask the root first.
    package = distribution("pegboard" if extras() else "pegboard-core")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    name = f"pegboard[{extra}]" if extra else "pegboard"
    if "vcs_info" in origin:
        commit = origin["vcs_info"]["commit_id"]
        return install_command(f"{name} @ git+{origin['url']}@{commit}")
    if "dir_info" in origin:
        root = origin["url"] if extras() else origin["url"].rpartition("/")[0]
        return install_command(f"{name} @ {root}")
    wheels = ["--find-links", origin["url"].rpartition("/")[0]] if origin else []
    return install_command(*wheels, f"{name}=={package.version}")
