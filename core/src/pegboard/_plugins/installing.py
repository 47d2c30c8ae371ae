"""The commands that Pegboard suggests for installing more of itself. An upgrade undoes none.

Our packages are on no index, so a command names the place that this copy came from.
"""

import json
import re
import shlex
import sys
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path


def extras() -> list[str]:
    """The optional plugins that the `pegboard` package knows of."""
    try:
        return distribution("pegboard").metadata.get_all("Provides-Extra", [])
    except PackageNotFoundError:
        return []


def extra_providers() -> list[str]:
    """Those of the extras that are model providers. The build hook marks them with keywords."""
    keywords = distribution("pegboard").metadata.get_all("Keywords", []) if extras() else []
    return re.findall(r"provider:([\w-]+)", " ".join(keywords))


def package_name(requirement: str) -> str:
    """The name that a pip requirement begins with, spelt as indexes compare it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def install_package(*arguments: str) -> str:
    """The command for any plugin's package. That verb comes with the default plugins."""
    command = shlex.join(["pegboard", "plugins", "add", *arguments])
    return command if extras() else f"{install_pegboard()} && {command}"


def install_pegboard(extra: str = "") -> str:
    """The command that installs the default plugins, or one of the extras."""
    if extra:
        return install_package(f"pegboard-{extra}")
    # pip builds the core of a git install in a folder that is gone now, so ask the root first.
    package = distribution("pegboard" if extras() else "pegboard-core")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return _install(f"pegboard @ git+{origin['url']}@{origin['vcs_info']['commit_id']}")
    if "dir_info" in origin:
        root = origin["url"] if extras() else origin["url"].rpartition("/")[0]
        return _install(f"pegboard @ {root}")
    wheels = [f"--find-links={origin['url'].rpartition('/')[0]}"] if origin else []
    return _install(f"pegboard=={package.version}", *wheels)


def _install(requirement: str, *options: str) -> str:
    # A tool that was made of the core alone would be made so again at its next upgrade.
    if not extras() and Path(sys.prefix, "uv-receipt.toml").exists():
        command = ["uv", "tool", "install", "--force", *options]
    elif not extras() and Path(sys.prefix, "pipx_metadata.json").exists():
        command = ["pipx", "install", "--force", *(f"--pip-args={each}" for each in options)]
    elif find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install", *options]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable, *options]
    return shlex.join([*command, requirement])
