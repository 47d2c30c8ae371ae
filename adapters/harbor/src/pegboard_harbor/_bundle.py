"""What is uploaded to a task's environment: Pegboard's wheels, and uv to install them with.

Each is made once, however many trials ask for it.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from hatchling.builders.wheel import WheelBuilder
from uv import find_uv_bin

_making = threading.Lock()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    """It has `wheels/`, `constraints.txt` and `install.sh`."""
    version: str
    extras: list[str]
    """The providers that are installed only for a model of theirs."""


def bundle(source: str | None, provider: str = "") -> Bundle:
    """The default packages, and the provider's if that is an extra, from a folder or a git URL."""
    with _making:
        return _bundle(source or _own_source(), provider)


@cache
def installed_here(source: str | None) -> Path:
    """The Python of an environment on Harbor's own computer that has the default packages."""
    folder = shutil.copytree(bundle(source).folder, new_folder() / "pegboard")
    shutil.copy(find_uv_bin(), folder / "uv")
    _run("sh", folder / "install.sh")
    return folder / "env/bin/python"


def uv_for(machine: str) -> Path:
    """The static build of uv, which runs on any Linux of that architecture."""
    with _making:
        return _uv_for(machine)


@cache
def _bundle(source: str, provider: str) -> Bundle:
    root = _checkout(source)
    try:
        recipe = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
        listed = recipe["tool"]["hatch"]["metadata"]["hooks"]["custom"]
        packages = [".", *listed["default"], *{f"providers/{provider}"} & {*listed["extras"]}]
    except (OSError, KeyError) as error:
        raise ValueError(f"{source} is not a clone of Pegboard, or a git+ URL of one.") from error
    folder = new_folder()
    # In this process: a build environment for each of some fifty packages takes ten times as long.
    for package in packages:
        builder = WheelBuilder(str((root / package).resolve()))
        list(builder.build(directory=str(folder / "wheels"), versions=["standard"]))
    shutil.copy(root / "constraints.txt", folder)
    shutil.copy(Path(__file__).with_name("install.sh"), folder)
    label = recipe["project"]["version"]
    if (root / ".git").exists():
        label += f".{_run('git', '-C', root, 'describe', '--always', '--dirty', '--exclude=*')}"
    extras = [Path(each).name for each in listed["extras"] if each.startswith("providers/")]
    return Bundle(folder, label, extras)


def _own_source() -> str:
    """The clone or repository that this package was installed from."""
    origin = json.loads(distribution("pegboard-harbor").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if "dir_info" in origin:
        package = Path(url2pathname(urlsplit(origin["url"]).path), origin.get("subdirectory", ""))
        return str(package.parent.parent)
    raise ValueError("Say where Pegboard is, with --agent-kwarg source=CLONE or source=git+URL.")


@cache
def _checkout(source: str) -> Path:
    if not source.startswith("git+"):
        return Path(source).expanduser()
    url = source.removeprefix("git+")
    _, _, revision = urlsplit(url).path.partition("@")  # An earlier @ follows a user's name.
    folder = new_folder()
    _run("git", "clone", "--quiet", "--", url.removesuffix(f"@{revision}"), folder)
    _run("git", "-C", folder, "checkout", "--quiet", revision or "HEAD", "--")
    return folder


@cache
def _uv_for(machine: str) -> Path:
    folder = new_folder()
    target = [f"--target={folder}", f"--python-platform={machine}-unknown-linux-musl"]
    options = [f"--python={sys.executable}", "--only-binary=:all:", *target]
    _run(find_uv_bin(), "pip", "install", "--quiet", *options, f"uv=={version('uv')}")
    return folder / "bin/uv"


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It is removed when Harbor exits."""
    return tempfile.TemporaryDirectory(prefix="pegboard-harbor-")


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name))


def _run(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(f"{Path(argv[0]).name} failed: {done.stderr.strip()}")
    return done.stdout.strip()
