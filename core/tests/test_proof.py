import os
import sys
from contextlib import contextmanager

from pegboard import Sandbox, SandboxPolicy, prove
from pegboard._workspace.direct import DirectSpawner
from support import is_running, need


class Pretender(Sandbox):
    name = "pretender"
    trials = 0

    async def guarantees(self):
        return frozenset({"writes", "network"})

    @contextmanager
    def wrap(self, argv, policy):
        self.trials += 1
        yield list(argv)


def test_a_backend_that_confines_nothing_proves_nothing(rig):
    assert rig.wait(prove(Pretender(), rig.home)) == frozenset()


def test_a_proof_is_kept_until_what_it_depends_on_changes(rig):
    (real,) = rig.wait(rig.start("landlock").limits.backends())

    class Counted(Pretender):
        def wrap(self, argv, policy):
            self.trials += 1
            return real.wrap(argv, policy)

    backend = Counted()
    first = rig.wait(prove(backend, rig.home, 1))
    assert "writes" in first
    assert (rig.wait(prove(backend, rig.home, 1)), backend.trials) == (first, 1)
    assert (rig.wait(prove(backend, rig.home, 2)), backend.trials) == (first, 2)


def test_bwrap_is_never_taken_from_where_the_agent_writes(rig):
    planted = rig.write("bwrap", f'#!/bin/sh\ntouch {rig.home}/ran\nexec {need("bwrap")} "$@"\n')
    planted.chmod(0o755)
    session = rig.start("bubblewrap", settings={"bubblewrap": {"program": str(planted)}})
    assert not rig.wait(session.limits.backends())
    assert not (rig.home / "ran").exists()


def test_landlock_limits_resources(rig):
    rig.start("bash", "landlock", settings={"landlock": {"max_file_mib": 1, "max_processes": 9000}})
    assert rig.call("bash", command="ulimit -u").text.strip() == "9000"
    assert rig.call("bash", command="head -c 2000000 /dev/zero > big").status == "error"
    assert (rig.workspace / "big").stat().st_size == 1 << 20


def test_the_path_for_windows_wraps_reports_and_stops_commands(rig):
    async def run(program, seconds):
        output = []
        argv = [sys.executable, "-Sc", program]
        process = await spawner._start(argv, rig.workspace, os.environ, "merged")
        return await process.communicate(output.append, seconds), b"".join(output)

    spawner, backend = DirectSpawner(), Pretender()
    rig.wait(spawner._open([backend], SandboxPolicy(cwd=rig.workspace, temp=rig.home)))
    assert rig.wait(run("print('hi'); raise SystemExit(3)", 30)) == (3, b"hi\n")
    status, pid = rig.wait(
        run("import os, time; print(os.getpid(), flush=True); time.sleep(99)", 1)
    )
    assert (status, is_running(int(pid)), backend.trials) == (None, False, 2)
    rig.wait(spawner._close())
