"""Under Landlock alone no socket opens, and the user is asked about that once."""

import sys
from contextlib import closing

import pytest

from pegboard import Board
from pegboard.testing import Rig, call
from pegboard_ports._blocked import _shows_block
from pegboard_ports._remedies import remedy
from support import lacking, need

NO_BWRAP = '[plugins.bubblewrap]\nprogram = "/nowhere/bwrap"'
LISTEN = f"{sys.executable} -c 'import socket; socket.create_server((\"127.0.0.1\", 0)); print(1)'"


@pytest.fixture(scope="module", autouse=True)
def _landlock(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("backends"))) as rig:
        if "network" not in rig.wait(rig.start("landlock").limits.guarantees()):
            lacking("Landlock does not work here")


def asked(agent, key):
    agent.send(call("bash", command=LISTEN))
    agent.terminal.wait_for("keep it closed")
    assert "names /nowhere/bwrap, which is no program" in agent.terminal.text
    agent.terminal.send(key)
    return agent.heard()


def test_a_yes_opens_the_network(start):
    agent = start(config=NO_BWRAP, attended=True)
    assert "sandbox blocks" not in agent.sh("chmod 0 /nowhere; echo Operation not permitted")
    heard = asked(agent, "y")
    assert ("The user has now opened the network" in heard, "escalate" in heard) == (True, False)
    assert agent.sh(LISTEN).strip() == "1"


def test_a_no_is_not_asked_again(start):
    agent = start(config=NO_BWRAP, attended=True)
    assert "The user chose to keep the network closed" in asked(agent, "n")
    assert "The user chose to keep the network closed" in agent.sh(LISTEN)


def test_where_nobody_can_be_asked_the_remedy_is_said_once(start):
    agent = start("--yes", config=NO_BWRAP)
    node = f"""{need("node")} -e 'require("net").createServer().listen(0)'"""
    for command in (LISTEN, node, "curl localhost:8000", "exec 3<>/dev/tcp/127.0.0.1/8000"):
        assert "Nobody can be asked to open the network" in agent.sh(command)
    assert agent.finish().count("To get bubblewrap working") == 1


def test_the_choice_is_not_offered_against_the_managed_config(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("pegboard._plugins.managed.PATH", tmp_path / "managed.toml")
    (tmp_path / "managed.toml").write_text("network = false")
    rig.start("bash", "landlock", "ports")
    assert "The administrator keeps the network closed" in rig.call("bash", command=LISTEN).text
    assert (rig.questions, rig.session.limits.policy.network) == ([], False)


@pytest.mark.parametrize(
    "output",
    [
        "listen tcp 127.0.0.1:0: socket: operation not permitted",
        "java.net.SocketException: Operation not permitted",
    ],
)
def test_how_other_languages_say_it(output):
    assert _shows_block(output)


BWRAP = {"usr/bin/bwrap": ""}
APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"usr/bin/dnf": ""}, ["sudo dnf install bubblewrap"]),
        ({"usr/bin/apt-get": "", **APPARMOR}, ["sudo apt-get install", "apparmor_parser -r"]),
        ({**BWRAP, **APPARMOR, ".dockerenv": ""}, ["docker run"]),
        ({**BWRAP, "run/.containerenv": ""}, ["podman run"]),
        ({**BWRAP, "proc/sys/user/max_user_namespaces": "0\n"}, ["max_user_namespaces=16384"]),
        (BWRAP, ["pegboard doctor"]),
    ],
)
def test_the_remedy_fits_the_system(tmp_path, files, wanted):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o755)
    environ = {"PATH": "/nowhere", "PEGBOARD_HOME": str(tmp_path)}
    text = remedy(Board(tmp_path, only=[], environ=environ), tmp_path)
    signs = {"sudo dnf", "sudo apt-get", "apparmor_parser", "docker", "podman", "sysctl", "doctor"}
    assert all(each in text for each in wanted)
    assert sum(sign in text for sign in signs) == len(wanted)
