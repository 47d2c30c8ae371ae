"""What can be checked without Windows. The contract suite tries the confinement for real."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pluggy
import pytest

import pegboard
import pegboard_windows
from pegboard import SandboxPolicy
from pegboard_windows import LAUNCHER, Windows
from support import need


@pytest.fixture
def policy(tmp_path):
    for name in ("work/.git", "temp"):
        (tmp_path / name).mkdir(parents=True)
    work = tmp_path / "work"
    return SandboxPolicy(
        cwd=work, temp=tmp_path / "temp", writable=(work,), read_only=(work / ".git",)
    )


def grants(policy):
    with Windows(policy.temp).wrap(["a", "b c"], policy) as argv:
        assert (argv[3], argv[5:]) == (str(LAUNCHER), ["a", "b c"])
        return {grant["root"]: grant for grant in json.loads(argv[4])}


def test_each_writable_folder_has_an_identity_that_changes_with_its_limits(policy):
    work, temp = str(policy.cwd), str(policy.temp)
    found = grants(policy)
    assert {root: each["but"] for root, each in found.items()} == {work: [f"{work}/.git"], temp: []}
    assert found[work]["sid"] != found[temp]["sid"]
    assert grants(replace(policy, temp=policy.temp / "other"))[work] == found[work]
    assert grants(replace(policy, read_only=()))[work]["sid"] != found[work]["sid"]


UNDER_WINE = """
import asyncio, os, sys
from pathlib import Path
sys.path += sys.argv[1:]
from pegboard import SandboxPolicy
from pegboard._workspace.direct import DirectSpawner
from pegboard_windows import Windows

IN_JOB = (
    "import ctypes, sys; inside = ctypes.c_int(); "
    "ctypes.windll.kernel32.IsProcessInJob(ctypes.c_void_p(-1), None, ctypes.byref(inside)); "
    "print(inside.value, sys.argv[1], end=''); sys.exit(7)"
)

async def main():
    work, spawner = Path.cwd(), DirectSpawner()
    policy = SandboxPolicy(cwd=work, temp=work, writable=(work,), read_only=(work / ".git",))
    await spawner._open([Windows(work)], policy)
    for program, seconds in ((IN_JOB, 60), ("import time; time.sleep(600)", 1)):
        output, argv = [], [sys.executable, "-c", program, 'a "b" c']
        process = await spawner._start(argv, work, dict(os.environ), "merged")
        print(await process.communicate(output.append, seconds), b"".join(output).decode())
    await spawner._close()

asyncio.run(main())
"""


@pytest.mark.opt_in("PEGBOARD_TEST_WINE")
def test_commands_start_end_and_are_stopped_under_wine(policy, tmp_path):
    """Set the variable to a Windows python.exe. Wine ignores the restriction itself."""
    (tmp_path / "main.py").write_text(UNDER_WINE)
    sources = [Path(each.__file__).parents[1] for each in (pegboard, pegboard_windows, pluggy)]
    argv = [need("wine"), os.environ["PEGBOARD_TEST_WINE"], tmp_path / "main.py", *sources]
    environ = {**os.environ, "WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all"}
    pipes = {"input": "", "stderr": subprocess.PIPE}  # Python under wine takes no other streams.
    printed = subprocess.check_output(argv, cwd=policy.cwd, env=environ, text=True, **pipes)
    assert [line.strip() for line in printed.splitlines()] == ['7 1 a "b" c', "None"]
