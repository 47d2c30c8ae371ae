"""The real `harbor run`, on bubblewrap, in a network that has only a loopback."""

import json
import subprocess
from pathlib import Path

from support import lacking, need

ROOT = Path(__file__).parents[2]
TASKS = ROOT / "tests/bench/tasks"
PROGRAMS = ROOT / ".tools/harbor/bin"
WHEELS = ROOT / ".tools/harbor-wheels"


def harbor_run(network, folder, *arguments, **variables):
    """Results go to `job` in the folder."""
    need("bwrap")
    if not (PROGRAMS / "harbor").exists():
        lacking("Harbor is not installed: run .ci/harbor")
    offline = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(WHEELS)}
    environ = {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "COLUMNS": "200",
        "PYTHONPATH": str(ROOT / "adapters/harbor/tests"),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # Or Harbor's LiteLLM downloads a price list.
        **offline,
        **variables,
    }
    mount = {"type": "bind", "source": str(WHEELS), "target": str(WHEELS), "read_only": True}
    options = ["--env", "bubblewrap_environment:Bubblewrap", "--mounts", json.dumps([mount])]
    options += [f"--agent-env={name}={value}" for name, value in offline.items()]
    options += ["--jobs-dir", folder, "--job-name", "job", "--quiet"]
    argv = [*network.enter, PROGRAMS / "harbor", "run", *options, *arguments]
    return subprocess.run(
        argv, cwd=folder, env=environ, capture_output=True, text=True, check=False
    )


def trials(done, folder):
    """Each trial's result by its task's name, with its `folder` added."""
    assert done.returncode == 0, done.stdout + done.stderr
    found = {}
    for file in folder.glob("job/*/result.json"):
        result = json.loads(file.read_bytes())
        found[result["task_name"]] = result | {"folder": file.parent}
    return found


def reward(trial):
    assert trial["verifier_result"], trial["exception_info"]
    return trial["verifier_result"]["rewards"]["reward"]
