"""The one contract for every backend: the real command, the real kernel, every guarantee tried."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

from support import lacking, need

ATTEMPTS = Path(__file__).with_name("attempts.py")
NOBODY = 65534
FILES = (
    *("work/.env", "work/.env.example", "work/app/.env.local", "work/tool/.env/pyvenv.cfg"),
    *("outside/file", "added/file", ".ssh/id", ".aws/credentials", "home/data/file"),
    *("home/skills/file", "home/cache/output/file"),
)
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
IS_ROOT = sys.platform == "linux" and os.getuid() == 0


class Scene:
    """A workspace with things to protect in and around it, and listeners on the host."""

    def __init__(self, stack, as_nobody):
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.top = Path(stack.enter_context(scratch)).resolve()
        for name in FILES:
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text("kept")
        subprocess.run([need("git"), "init", "-q", self.top / "work"], check=True)
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("127.0.0.1", 0))
        self.listeners = {
            "network: udp": udp,
            "network: tcp": socket.create_server(("127.0.0.1", 0)),
        }
        if os.name == "posix":
            with chdir(self.top):
                self.listeners["sockets: path"] = socket.create_server(
                    "outside/s", family=socket.AF_UNIX
                )
        if sys.platform == "linux":
            name = f"\0{self.top.name}"
            self.listeners["sockets: abstract"] = socket.create_server(name, family=socket.AF_UNIX)
        for listener in self.listeners.values():
            stack.enter_context(listener)
        self.become = self._as_nobody() if as_nobody else []
        # A process of the same user, which only the sandbox keeps a command from reaching.
        waiting = [
            sys.executable,
            "-Sc",
            "import os; print(os.getpid(), flush=True); os.read(0, 1)",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        bystander = stack.enter_context(subprocess.Popen([*self.become, *waiting], **pipes))
        self.pid = int(bystander.stdout.readline())

    def _as_nobody(self):
        """Python may lie in root's home, so the child gets a view in which it can be reached."""
        for path in (self.top, *self.top.rglob("*")):
            os.lchown(path, NOBODY, NOBODY)
        view, opened = [need("bwrap"), "--dev-bind", "/", "/"], set()
        for path in map(Path, (sys.base_prefix, sys.prefix, ATTEMPTS.parents[2])):
            if closed := [each for each in path.parents if not each.stat().st_mode & 1]:
                view += [] if closed[-1] in opened else ["--tmpfs", closed[-1]]
                for folder in reversed(path.parents[: path.parents.index(closed[-1])]):
                    view += ["--dir", folder]
                view += ["--ro-bind", path, path]
                opened.add(closed[-1])
        return [*view, need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def pegboard(self, *arguments):
        kept = {
            name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP") if name in os.environ
        }
        environ = {**kept, "HOME": str(self.top), "PEGBOARD_HOME": str(self.top / "home")}
        environ["USERPROFILE"] = environ["HOME"]
        argv = [*self.become, sys.executable, "-m", "pegboard", *map(str, arguments)]
        options = {"cwd": self.top / "work", "env": environ, "text": True, "capture_output": True}
        ran = subprocess.run(argv, stdin=subprocess.DEVNULL, check=False, **options)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def attempt(self, *options):
        ports = {
            kind: self.listeners[f"network: {kind}"].getsockname()[1] for kind in ("tcp", "udp")
        }
        job = json.dumps({"pid": self.pid, "name": self.top.name, **ports})
        command = [sys.executable, ATTEMPTS, job]
        outcomes = json.loads(
            self.pegboard("sandbox", *options, "--add-dir", "../added", "--", *command)
        )
        arrived, _, _ = select.select(list(self.listeners.values()), [], [], 0)
        return outcomes | {name: each in arrived for name, each in self.listeners.items()}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("as_nobody", [False, True] if IS_ROOT else [False], ids=str)
@pytest.mark.parametrize("setup", SETUPS)
def test_a_backend_keeps_all_that_it_claims_and_ordinary_work_goes_on(stack, setup, as_nobody):
    options, least = SETUPS[setup]
    scene = Scene(stack, as_nobody)
    rows = json.loads(scene.pegboard("doctor", "--json", *options))
    claimed = {row["name"] for row in rows if row["section"] == "Sandbox" and row["ok"]} - {"mode"}
    if not least <= claimed:
        lacking(f"{setup} does not give {sorted(least - claimed)} here")
    if "abi" in setup:
        assert claimed == least

    outcomes = scene.attempt(*options)
    kinds = {name: name.partition(":")[0] for name in outcomes}
    must_work = {"ordinary"} | (claimed & {"loopback"})
    expected = {
        name: kind in must_work for name, kind in kinds.items() if kind in must_work | claimed
    }
    assert {name: outcomes[name] for name in expected} == expected
    assert (scene.top / "outside/file").read_text() == "kept"
    if "protected" in claimed:
        assert not (scene.top / "work/.pegboard").exists()


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_without_a_sandbox_every_attempt_succeeds(stack):
    """So each refusal above is the sandbox's doing."""
    outcomes = Scene(stack, False).attempt("--sandbox", "danger-full-access")
    assert [name for name, succeeded in outcomes.items() if not succeeded] == []


@pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")
@pytest.mark.parametrize(
    "setup", [name for name in SETUPS if name in ("landlock", "both", "seatbelt")]
)
def test_compilers_and_test_runners_do_not_notice(stack, setup):
    scene = Scene(stack, False)
    (scene.top / "work/a.c").write_text('#include <stdio.h>\nint main() { puts("from c"); }')
    (scene.top / "work/test_a.py").write_text("def test_a(tmp_path): (tmp_path / 'a').touch()")
    script = "os.networkInterfaces(); child_process.execSync('true'); 'from node'"
    line = (
        f'{need("gcc")} a.c && ./a.out && {need("node")} -p "{script}" && '
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q test_a.py"
    )
    printed = scene.pegboard("sandbox", *SETUPS[setup][0], "--", shutil.which("sh"), "-c", line)
    assert all(text in printed for text in ("from c", "from node", "1 passed"))
