"""Finding mistakes before any trial. Only Pegboard can judge its config, so this installs it."""

import json
import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from harbor.utils.logger import logger

from pegboard_harbor._bundle import bundle, installed_here, new_folder
from pegboard_harbor._trajectory import Json

RUNNER = Path(__file__).with_name("_runner.py")


def find_mistake(source: str | None, config: Json, variables: Mapping[str, str]) -> str:
    """`config` holds layers by their names, and `variables` are those that a trial will get."""
    job = json.dumps({"config": config, "extras": bundle(source).extras})
    return _find_mistake(source, job, tuple(variables.items()))


@cache  # Harbor asks twice.
def _find_mistake(source: str | None, job: str, variables: tuple[tuple[str, str], ...]) -> str:
    folder = str(new_folder())
    try:
        argv: list[str | Path] = [installed_here(source), "-I", RUNNER, "--check"]
    except ValueError as error:
        return _unchecked(str(error))
    environ = {**dict(variables), "PATH": os.defpath, "HOME": folder, "PEGBOARD_HOME": folder}
    done = subprocess.run(
        argv, input=job, cwd=folder, env=environ, capture_output=True, text=True, check=False
    )
    return _unchecked(done.stderr) if done.returncode else done.stdout.strip()


def _unchecked(reason: str) -> str:
    """The trials may still work, as when only they can reach a package index."""
    last_line = reason.strip().rpartition("\n")[2]
    logger.warning(f"Pegboard's set-up could not be checked before the trials: {last_line}")
    return ""
