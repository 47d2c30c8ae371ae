"""What macOS and unusual setups need of the core, as far as Linux can show it."""

import json
import re
import shutil
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from pegboard import Sandbox
from pegboard._cli.doctor import DOCTOR
from pegboard._workspace import processes
from support import need


class Wrapper(Sandbox):
    """A backend with no loopback of its own, as Seatbelt is. It confines nothing."""

    name = "wrapper"

    def __init__(self, *prefix, features=()):
        self.prefix, self.offered, self.policies = prefix, frozenset(features), []

    def pegboard_sandboxes(self):
        return [self]

    async def guarantees(self):
        return frozenset({"writes", "network"})

    async def features(self):
        return self.offered

    @contextmanager
    def wrap(self, argv, policy):
        self.policies.append(policy)
        yield [*self.prefix, *argv]


def shell_finding(rig, capsys, *plugins):
    rig.wait(
        DOCTOR.run(rig.start(*plugins).board, type("Arguments", (), {"json": True, "policy": None}))
    )
    (row,) = (row for row in json.loads(capsys.readouterr().out) if row["section"] == "Commands")
    return row["ok"], row["detail"]


def test_the_doctor_runs_a_command(rig, capsys):
    rig.environ["LC_ALL"] = "absent.UTF-8"
    assert shell_finding(rig, capsys, "landlock") == (True, "/bin/bash ran a command")


@pytest.mark.parametrize(
    ("plugins", "told"),
    [
        ([], "no sandbox works on this computer"),
        ([Wrapper("sh", "-c", "echo no such option >&2")], "did not start.*: no such option"),
        # It greets as a spawner does, and dies at the first request.
        ([Wrapper("sh", "-c", "printf ! >&0; head -c 1")], "The sandbox has ended"),
    ],
)
def test_the_doctor_says_why_no_command_runs(rig, capsys, plugins, told):
    ok, detail = shell_finding(rig, capsys, *plugins)
    assert not ok
    assert re.search(told, detail)


def test_the_doctor_reports_a_shell_that_is_killed(rig, capsys, monkeypatch):
    (shell := rig.home / "bash").write_text("#!/bin/sh\necho oh; kill -9 $$")
    shell.chmod(0o755)
    monkeypatch.setattr(processes, "SHELLS", [str(shell)])
    ok, detail = shell_finding(rig, capsys, "landlock")
    assert not ok
    assert "Ended by signal 9 (Killed), having printed 'oh'" in detail


async def greet(reader, writer):
    writer.write(b"from the proxy")
    await writer.drain()


def test_a_backend_with_ports_is_let_through_to_the_proxy_while_its_sandbox_lasts(rig):
    backend = Wrapper(features=["ports"])
    rig.start("bash", backend).processes.proxy = greet
    read = "echo $http_proxy; cat < /dev/tcp/127.0.0.1/${http_proxy##*:}"
    printed = rig.call("bash", command=read).text
    ((port,),) = (policy.ports for policy in backend.policies)
    assert printed == f"http://127.0.0.1:{port}\nfrom the proxy"

    listening = f"0100007F:{port:04X} 00000000:0000 0A"
    assert listening in Path("/proc/net/tcp").read_text()
    rig.stop()
    assert listening not in Path("/proc/net/tcp").read_text()


@pytest.mark.parametrize(("features", "network"), [([], False), (["ports"], True)])
def test_no_port_is_opened_for_a_backend_that_cannot_use_it(rig, features, network):
    backend = Wrapper(features=features)
    rig.start("bash", backend, network=network).processes.proxy = greet
    assert rig.call("bash", command="echo ran").text.strip() == "ran"
    assert [policy.ports for policy in backend.policies] == [()]


def test_a_hidden_file_that_is_saved_while_a_sandbox_starts_gets_a_new_one(rig):
    save = 'cd "$0"; test -e saved || { touch saved new; mv new secret; }; exec "$@"'
    backend = Wrapper("/bin/sh", "-c", save, str(rig.workspace))
    limits = rig.start("bash", backend).limits
    (rig.workspace / "secret").touch()
    limits.policy = replace(limits.policy, hidden=(rig.workspace / "secret",))
    for _ in range(3):
        rig.call("bash", command="true")
    assert len(backend.policies) == 2


def test_a_newer_bash_is_preferred_unless_the_agent_could_change_it(rig, monkeypatch):
    outside, inside = rig.home / "bash", rig.workspace / "bash"
    for copy in (outside, inside):
        shutil.copy(need("bash"), copy)
    (link_inside := rig.workspace / "link").symlink_to(outside)
    (link_outside := rig.home / "link").symlink_to(inside)
    suspects = [str(each) for each in (rig.home / "absent", inside, link_inside, link_outside)]
    rig.start("bash", "landlock")
    monkeypatch.setattr(processes, "NEWER_SHELLS", suspects)
    assert rig.call("bash", command="echo $0").text.strip() == "/bin/bash"
    monkeypatch.setattr(processes, "NEWER_SHELLS", [*suspects, str(outside)])
    assert rig.call("bash", command="echo $0").text.strip() == str(outside)


def test_a_socket_fits_in_the_temporary_folder_however_long_the_users_is(cli, tmp_path):
    (long := tmp_path / ("t" * 60)).mkdir()
    cli.environ["TMPDIR"] = str(long)
    program = "import multiprocessing; print(len(multiprocessing.Manager().address))"
    ran = cli("sandbox", "--", sys.executable, "-c", program)
    assert ran.returncode == 0, ran.stderr
    assert int(ran.stdout) < 104
