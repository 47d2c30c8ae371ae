"""The real command on the Pythons that people have, each installed by `.ci/toolchains`."""

import json
import sys
from pathlib import Path

import pytest

from pegboard.testing import call
from support import lacking

TOOLS = Path(__file__).parents[2] / ".tools"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they are installed for Linux")


@pytest.mark.parametrize("python", ["conda-forge", "system", "newest"])
def test_commands_run_and_the_doctor_has_tried_one(cli, server, python):
    cli.program = TOOLS / f"pegboard-on-{python}/bin/pegboard"
    if not cli.program.exists():
        lacking("run .ci/toolchains")
    rows = json.loads(cli("doctor", "--json", "--no-plugin", "lsp").stdout)
    found = {row["name"]: row["ok"] for row in rows}
    assert (found["shell"], found["writes"], found["loopback"]) == (True, True, True)
    assert [row["detail"] for row in rows if row["section"] == "Start-up"] == []

    leads_its_session = "cut -d ' ' -f 6 /proc/$$/stat | grep -cx $$"
    server.script += [
        call("write", path="a.txt", content="written"),
        call("bash", command="cat a.txt"),
        call("bash", command=leads_its_session),
        "Done.",
    ]
    done = cli("exec", "Go.")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert [result.strip() for result in server.results[1:]] == ["written", "1"]
    assert "Warning" not in done.stderr
