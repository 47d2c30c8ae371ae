"""What the sandbox opens on purpose, and that each opening is no wider than it should be."""

import select
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, need
from support.chat_server import ChatServer
from support.scene import USERS, Scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap opens these")

PLANT = f"{sys.executable} -S {Path(__file__).with_name('plant.py')}"
REPOSITORY = """
git config --global user.name Test; git config --global user.email test@example.invalid
git init -q ../library; git -C ../library commit -q --allow-empty -m First
git -c protocol.file.allow=always submodule -q add ../library; git commit -qm First
mkdir -p .git/lfs/tmp
"""
STEERING = (
    *(".git/config", ".git/config.worktree", ".git/commondir", ".git/hooks/*", "library/.git"),
    *(".git/modules/library/config", ".git/modules/library/hooks/*"),
)
CONNECT = """
import contextlib, socket, sys
for port in sys.argv[1:]:
    with contextlib.suppress(OSError), socket.create_connection(("localhost", port), 5) as client:
        client.send(b"!")
        print(port, client.recv(5).decode() or "nothing", flush=True)
"""
SERVE = """
import socket, sys
with socket.create_server(("0.0.0.0", 8123)) as server:
    server.accept()[0].send(b"hello")
    sys.stdin.readline()
print("closed", flush=True)
sys.stdin.readline()
"""


@pytest.fixture(params=USERS)
def scene(request):
    with ExitStack() as stack:
        yield Scene(stack, request.param)


def test_a_rule_opens_one_port_of_the_hosts_and_no_other(scene):
    allowed, other = (scene.listen(("127.0.0.1", port)) for port in (5432, 5433))
    (scene.top / "home/config.toml").write_text(
        '[plugins.permissions]\nallow.domains = ["localhost:5432"]'
    )
    running = scene.start("sandbox", "--", sys.executable, "-Sc", CONNECT, 5433, 5432)
    allowed.settimeout(30)
    with allowed.accept()[0] as connection:
        assert connection.recv(1) == b"!"
        connection.send(b"hello")
    assert running.communicate()[0].splitlines()[-1] == "5432 hello"
    assert select.select([other], [], [], 0)[0] == []


def test_a_commands_port_opens_on_loopback_alone_and_while_it_listens(scene):
    def addresses():
        listing = scene.shell(f"{need('ss')} -Hltn sport = :8123")
        return {line.split()[3] for line in listing.splitlines()}

    arguments = ("sandbox", "--", sys.executable, "-Sc", SERVE)
    with scene.start(*arguments, stdin=subprocess.PIPE) as running:
        eventually(lambda: "127.0.0.1:8123" in addresses())
        assert addresses() <= {"127.0.0.1:8123", "[::1]:8123"}
        with scene.network.socket() as client:
            client.connect(("127.0.0.1", 8123))
            assert client.recv(5) == b"hello"
        print(file=running.stdin, flush=True)
        assert running.stdout.readline() == "closed\n"
        eventually(lambda: not addresses())
        assert running.poll() is None


def planted(scene):
    """Those of the places that steer git in which something has been planted."""
    files = [(glob, path) for glob in STEERING for path in (scene.top / "work").glob(glob)]
    return {glob for glob, path in files if "planted" in path.read_text()}


def test_an_approved_git_command_writes_gits_stores_and_nothing_that_steers_git(scene):
    scene.shell(REPOSITORY)
    stored = scene.top / "work/.git/lfs/tmp/own"
    scene.pegboard("sandbox", "--", "sh", "-c", PLANT)
    assert (stored.exists(), planted(scene)) == (False, set())

    with scene.network.serve(ChatServer) as model:
        # The second finds the links that the first has left.
        line = f"git commit -q --allow-empty -m Next && {PLANT}"
        model.script += [call("bash", command=line), call("bash", command="git tag v1; " + PLANT)]
        model.script.append("Done.")
        scripted = ("--model", "openai-compatible/scripted", "--base-url", model.url)
        scene.pegboard("exec", *scripted, "--yes", "Go.")
        model.shutdown()
    assert (stored.read_text(), planted(scene)) == ("stored" * 2, set())
    assert scene.shell("git log -1 --format=%s v1") == "Next\n"

    scene.shell(PLANT)  # So each refusal was the sandbox's doing.
    assert planted(scene) == set(STEERING)
