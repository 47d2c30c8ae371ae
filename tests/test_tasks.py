"""The tasks that agents are compared on, and their runner."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.task import TASKS, load
from pegboard.testing import call
from support import need


@pytest.mark.parametrize("task", load(), ids=lambda task: task.name)
def test_a_check_fails_until_its_task_is_done(task, tmp_path):
    for program in ("git", "make", "cc", "node", "npm"):
        need(program)
    workspace, answer = tmp_path / "project", tmp_path / "answer"
    environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    task.create(workspace)
    answer.write_text("Done.")
    assert not task.passes(workspace, answer, environ)

    solving = ["sh", "-ec", task.solution]
    answer.write_bytes(subprocess.check_output(solving, cwd=workspace, env=environ))
    assert task.passes(workspace, answer, environ)


def test_the_runner_counts_and_judges_and_hides_the_checks(server, tmp_path):
    need("bwrap")
    fix = "sed -i s/TIMEOUT/TIMEOUT_SECONDS/ settings.py client.py"
    server.script += [call("bash", command=f"{fix}; ls -A {TASKS} | wc -l"), "Renamed.", "I won't."]
    options = ["--url", server.url, "--model", "real", "--out", tmp_path, "--only", "rename-[cf]*"]
    command = f"{Path(sys.executable).with_name('pegboard')} --config plugins.sessions.titles=false"
    printed = subprocess.check_output(
        [sys.executable, TASKS.with_name("solve.py"), "ours", *options],
        env={**os.environ, "AGENT_CMD": command},
        text=True,
    )
    rows = [line.split(" | ")[1:6] for line in printed.splitlines()[2:]]
    assert rows == [
        ["rename-constant", "True", "2", "200", "20"],
        ["rename-function", "False", "1", "100", "10"],
        ["all 2", "1", "3", "300", "30"],
    ]
    assert server.requests[1]["model"] == "real"
    assert server.requests[1]["messages"][-1]["content"].strip() == "0"
