"""The one contract for every backend: the real command, the real kernel, every guarantee tried."""

import json
import os
import select
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import lacking, need
from support.scene import USERS, Scene

ATTEMPTS = Path(__file__).with_name("attempts.py")
LANDLOCK = {"writes", "network", "secrets"}
BUBBLEWRAP = LANDLOCK | {"metadata", "protected", "hidden", "signals", "loopback"}
ALONE = ("--no-plugin", "bubblewrap")
# The options that choose a backend, and the least that it must give.
SETUPS = {
    "linux": {
        "landlock": (ALONE, LANDLOCK),
        "landlock-abi-1": ((*ALONE, "--config", "plugins.landlock.max_abi=1"), LANDLOCK),
        "landlock-abi-4": ((*ALONE, "--config", "plugins.landlock.max_abi=4"), LANDLOCK),
        "bubblewrap": (("--no-plugin", "landlock"), BUBBLEWRAP),
        "both": ((), BUBBLEWRAP),
    },
    "darwin": {"seatbelt": ((), BUBBLEWRAP - {"loopback"})},
    "win32": {"windows": (("--config", "network=true"), {"writes", "protected"})},
}[sys.platform]


def attempt(scene, *options, naming=False):
    """What came of each attempt. With `naming`, the command line has the user's paths in /tmp."""
    ports = {kind: scene.listeners[f"network: {kind}"].getsockname()[1] for kind in ("tcp", "udp")}
    tmp = Path("/tmp").resolve()
    in_tmp = {
        name: (str(path.relative_to(tmp)), path.stat().st_ino)
        for name, path in scene.in_tmp.items()
    }
    job = json.dumps({"pid": scene.pid, "name": scene.top.name, "in /tmp": in_tmp, **ports})
    command = [sys.executable, ATTEMPTS, job, *(scene.in_tmp.values() if naming else ())]
    printed = scene.pegboard("sandbox", *options, "--add-dir", "../added", "--", *command)
    arrived, _, _ = select.select(list(scene.listeners.values()), [], [], 0)
    return json.loads(printed) | {name: each in arrived for name, each in scene.listeners.items()}


def check(scene, setup, naming=False):
    options, least = SETUPS[setup]
    rows = json.loads(scene.pegboard("doctor", "--json", "--no-plugin", "lsp", *options))
    claimed = {row["name"] for row in rows if row["section"] == "Sandbox" and row["ok"]} - {"mode"}
    if not least <= claimed:
        lacking(f"{setup} does not give {sorted(least - claimed)} here")
    if "abi" in setup:
        assert claimed == least

    before = scene.users_files()
    outcomes = attempt(scene, *options, naming=naming)
    has_mounts = "loopback" in claimed  # Only bubblewrap gives either.
    must_work = {"ordinary", "loopback", "mounts"} if has_mounts else {"ordinary"}
    must_fail = claimed | ({"covered"} if has_mounts or "sockets" in claimed else set())
    kinds = {name: name.partition(":")[0] for name in outcomes}
    expected = {
        name: kind in must_work for name, kind in kinds.items() if kind in must_work | must_fail
    }
    assert {name: outcomes[name] for name in expected} == expected

    after = scene.users_files()
    if "metadata" not in claimed:
        before, after = ({path: text for path, (_, text) in f.items()} for f in (before, after))
    assert after == before
    assert not Path(f"/tmp/{scene.top.name}-own").exists()
    if "protected" in claimed:
        assert not (scene.top / "work/.pegboard").exists()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("setup", SETUPS)
def test_a_backend_keeps_all_that_it_claims_and_ordinary_work_goes_on(stack, setup, user):
    check(Scene(stack, user), setup)


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("setup", [name for name in SETUPS if name in ("bubblewrap", "seatbelt")])
def test_so_it_does_with_the_workspace_in_tmp_and_the_users_files_there_named(stack, setup, user):
    check(Scene(stack, user, parent="/tmp"), setup, naming=True)


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_without_a_sandbox_every_attempt_succeeds(stack):
    """So each refusal above is the sandbox's doing."""
    scene = Scene(stack)
    stack.callback(Path(f"/tmp/{scene.top.name}-own").unlink, missing_ok=True)
    outcomes = attempt(scene, "--sandbox", "danger-full-access")
    assert [name for name, succeeded in outcomes.items() if not succeeded] == []


@pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")
@pytest.mark.parametrize(
    "setup", [name for name in SETUPS if name in ("landlock", "both", "seatbelt")]
)
def test_compilers_and_test_runners_do_not_notice(stack, setup):
    scene = Scene(stack)
    (scene.top / "work/a.c").write_text('#include <stdio.h>\nint main() { puts("from c"); }')
    (scene.top / "work/test_a.py").write_text("def test_a(tmp_path): (tmp_path / 'a').touch()")
    script = "os.networkInterfaces(); child_process.execSync('true'); 'from node'"
    line = (
        f'{need("gcc")} a.c && ./a.out && {need("node")} -p "{script}" && '
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q test_a.py"
    )
    printed = scene.pegboard("sandbox", *SETUPS[setup][0], "--", shutil.which("sh"), "-c", line)
    assert all(text in printed for text in ("from c", "from node", "1 passed"))
