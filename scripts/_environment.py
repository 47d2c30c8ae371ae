"""Prepares a virtual environment in the checkout, from nothing but Python."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

if sys.version_info < (3, 11):  # noqa: UP036 (this is what tells the user)
    sys.exit("Pegboard needs Python 3.11 or newer.")

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = [ROOT / "core"] + [
    found.parent
    for kind in ("libraries", "plugins", "providers", "sandbox")
    for found in sorted(ROOT.glob(f"{kind}/*/pyproject.toml"))
]


def development() -> Path:
    """The programs of the environment that has every package, the linters and the test tools."""
    editable = [f"--editable={package}" for package in (ROOT, *PACKAGES)]
    return prepare(".venv", [*editable, "--group", "dev"], _fastest_python)


def _fastest_python() -> str:
    """The system's build of this version of Python, if it can make an environment.

    Distributions optimise their builds and pyenv does not, which costs the tests a fifth more.
    """
    system = "/usr/bin/python{}.{}".format(*sys.version_info)
    trial = [system, "-c", "import ensurepip"]
    if os.path.exists(system) and not subprocess.call(trial, stderr=subprocess.DEVNULL):
        return system
    return sys.executable


def prepare(name: str, wanted: list[str], base: Callable[[], str] = lambda: sys.executable) -> Path:
    """Install into the named environment, unless nothing has changed. Returns its programs."""
    home = ROOT / name
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    recipes = [ROOT / "constraints.txt", *(each / "pyproject.toml" for each in (ROOT, *PACKAGES))]
    stamp = hashlib.sha256(repr([wanted, *map(Path.read_bytes, recipes)]).encode()).hexdigest()
    stamp_file = home / "prepared"
    if stamp_file.exists() and stamp_file.read_text() == stamp:
        return programs

    print(f"Preparing {home}", file=sys.stderr)
    python = str(programs / "python")
    pins = ["--constraint", "constraints.txt"]
    if not any(programs.glob("uv*")):
        _step(base(), "-m", "venv", str(home))
        _step(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    _step(python, "-m", "uv", "pip", "install", "--quiet", "--python", python, *pins, *wanted)
    stamp_file.write_text(stamp)
    return programs


def hand_over(program: Path, *arguments: str) -> NoReturn:
    if os.name == "nt":  # where exec would return to the shell at once
        sys.exit(subprocess.call([program, *arguments]))
    os.execv(program, [str(program), *arguments])


def _step(*argv: str) -> None:
    # Standard input and output belong to the command that follows.
    if subprocess.call(argv, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        sys.exit(f"Could not prepare the environment. This failed: {' '.join(argv[:5])} …")
