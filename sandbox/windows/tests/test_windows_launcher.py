"""What can be checked without Windows. The contract suite tries the confinement for real."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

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


@pytest.mark.opt_in("PEGBOARD_TEST_WINE")
def test_the_calls_succeed_under_wine(policy, tmp_path):
    """Set the variable to a Windows python.exe. Wine ignores the restriction itself."""
    python = os.environ["PEGBOARD_TEST_WINE"]
    program = (
        "import ctypes, sys; inside = ctypes.c_int(); "
        "ctypes.windll.kernel32.IsProcessInJob(ctypes.c_void_p(-1), None, ctypes.byref(inside)); "
        "print(inside.value, sys.argv[1], input()); sys.exit(7)"
    )
    job = json.dumps(list(grants(policy).values()))
    command = [f"Z:{python}".replace("/", "\\"), "-c", program, 'a "b" c']
    environ = {**os.environ, "WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all"}
    argv = [need("wine"), python, "-I", "-S", LAUNCHER, job, *command]
    ran = subprocess.run(
        argv, input="in\n", env=environ, text=True, capture_output=True, check=False
    )
    assert (ran.returncode, ran.stdout.strip()) == (7, '1 a "b" c in'), ran.stderr
