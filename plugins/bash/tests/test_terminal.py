"""Jobs on a terminal: real programs in the real sandboxes, and the policies over what is typed."""

import json
import random
import shlex
import sys

import pytest

from pegboard.testing import call
from support import eventually, is_running, need
from support.stepping import both_backends  # noqa: F401

pytestmark = [
    pytest.mark.preloaded,
    pytest.mark.skipif(sys.platform != "linux", reason="they use Linux's sandboxes"),
]

PYTHON = shlex.quote(sys.executable)
WAITS = "\n[Job {} waits for job_input]"
GUARDS = ("bash", "permissions", "protection", "bubblewrap", "landlock")


def tty(command, **more):
    return call("bash", command=command, tty=True, **more)


def typed(text, job=1):
    return call("job_input", job=job, text=text)


@pytest.mark.usefixtures("both_backends")
@pytest.mark.parametrize("without", ["landlock", "bubblewrap"])
def test_real_programs_are_driven_in_each_sandbox_and_undo_covers_them(cli, server, without):
    cli.write("bug.py", "total = 6 * 7\nprint(total)\n")
    secret = "import getpass; print(len(getpass.getpass()), 'letters')"
    steps = {
        "pdb": tty(f"{PYTHON} -m pdb bug.py"),
        "stepped": typed("n\np total"),
        "slow": typed("import time; time.sleep(0.4); open('bug.py', 'w').write('lost')"),
        "outside": typed("open('../outside', 'w')"),
        "quit": typed("q"),
        "python": tty(PYTHON),
        "block": typed("def f(x):\n    return [x, 'it\\'s'][0] * 2\n\nf(21)\n", 2),
        "interrupted": typed("^C", 2),
        "end of input": typed("^D", 2),
        "password": tty(f'{PYTHON} -c "{secret}"'),
        "accepted": typed("p@ss'w(rd", 3),
    }
    server.script += [*steps.values(), "Done."]
    cli("exec", "--no-plugin", without, "Go.")
    got = dict(zip(steps, server.results, strict=True))
    assert "-> total = 6 * 7\n(Pdb) " + WAITS.format(1) in got["pdb"]
    assert got["stepped"].endswith("(Pdb) p total\n42\n(Pdb) " + WAITS.format(1))
    assert got["slow"].endswith("\n4\n(Pdb) " + WAITS.format(1))
    assert not (cli.workspace.parent / "outside").exists()
    assert got["quit"] == "q\n[Exit status 0]"
    assert got["block"].endswith(">>> f(21)\n42\n>>> " + WAITS.format(2))
    assert "KeyboardInterrupt" in got["interrupted"]
    assert "[Exit status 0" in got["end of input"]
    assert got["password"].startswith("Password: " + WAITS.format(3))
    assert got["accepted"] == "\n9 letters\n[Exit status 0]"
    assert not any(code in text for text in got.values() for code in "\x1b\r")

    assert (cli.workspace / "bug.py").read_text() == "lost"
    assert cli("undo", "--yes").returncode == 0
    assert (cli.workspace / "bug.py").read_text() == "total = 6 * 7\nprint(total)\n"


def test_nodes_repl_and_npm_init_are_answered(guarded, rig):
    need("npm")
    assert "\n[ '1!', '2!' ]\n> " in guarded("node")("[1, 2].map(x => `${x}!`)").text
    asked = rig.call("bash", command="npm init", tty=True).text
    assert asked.endswith("package name: (workspace) " + WAITS.format(2))
    # Its questions vary by version, so there are answers to spare.
    answered = rig.call("job_input", job=2, text="demo\n\nIt's mine" + "\n" * 20).text
    assert "[Exit status 0]\n[Only " in answered
    assert json.loads((rig.workspace / "package.json").read_text())["description"] == "It's mine"


def test_undo_covers_a_job_that_no_sandbox_watches(cli, server):
    kept = cli.write("kept.txt", "mine")
    server.script += [tty("sh"), typed("echo lost > kept.txt"), "Done."]
    cli("exec", "--yes", "--sandbox", "danger-full-access", "Go.")
    assert kept.read_text() == "lost\n"
    cli("undo", "--yes")
    assert kept.read_text() == "mine"


@pytest.fixture
def guarded(rig, both_backends):  # noqa: F811
    def start(command, *more, rules=None, **config):
        settings = {"permissions": rules or {}}
        rig.start(*GUARDS, *more, allow_all=False, settings=settings, **config)
        rig.write("x/work.txt", "mine")
        rig.answers.append("y")
        assert "waits for job_input" in rig.call("bash", command=command, tty=True).text
        rig.answers.clear()
        return lambda text, job=1: rig.call("job_input", job=job, text=text)

    return start


def test_what_is_typed_into_a_shell_is_judged_as_a_command(rig, guarded):
    rig.write("enter", "#!/bin/sh\nexec bash --norc").chmod(0o755)
    send = guarded("./enter", rules={"deny": {"execute": ["touch *"]}})
    assert "\nwork.txt\n" in send("cd x && ls; cd ..; echo 'hi!!' $! done!").text
    for text in (
        *("rm -rf x", "true\nrm -rf x", "touch y", "$(echo touch) y", "rm \\", "echo 'open"),
        *("rm !*", "^ls^rm -r", "read line\necho '\nrm -rf x\n'", "rm -rf $TMPDIR/x"),
    ):
        assert send(text).status == "denied", text
    assert rig.questions[0].detail == "rm -rf x"
    for text in ("echo \x15rm -rf x", "rn\x7fm -rf x", "\x1b[A", "r\t -rf x", "x" * 5000):
        assert send(text).text.startswith("Nothing was typed"), text
    assert (rig.workspace / "x/work.txt").exists()
    rig.answers.append("y")
    send("rm -rf x")
    assert not (rig.workspace / "x").exists()


def test_commands_are_found_in_what_is_typed_into_a_repl(rig, guarded):
    send = guarded(f"cd . && {PYTHON} -q", rules={"deny": {"execute": ["touch *"]}})
    assert send("import os; print({'a': (1, f'{2}$x')})").status == "ok"
    for text in ("rm -rf x", "!rm -rf x", "os.system('rm -rf x')", 'os.system("touch y")'):
        assert send(text).status == "denied", text
    hidden = "$(echo rm) -rf x"
    assert send(f"os.system('sh')\n{hidden}").text.endswith("[Only 1 of the 2 lines were typed.]")
    assert send(hidden).status == "denied"
    assert (rig.workspace / "x/work.txt").exists()


@pytest.mark.parametrize(
    "config",
    [
        {"approval": "always", "rules": {"allow": {"execute": ["sed *"]}}},
        {"approval": "untrusted"},
        {"rules": {"ask": {"tools": ["bash"]}}},
    ],
)
def test_whoever_wants_to_be_asked_about_commands_is_asked_about_input(rig, guarded, config):
    assert guarded("sed e", **config)("mkdir y").status == "denied"
    assert rig.questions[-1].detail == "sed e <<'INPUT'\nmkdir y\nINPUT\n"


def test_a_job_is_no_way_out_of_the_limits_that_hold_now(rig, guarded):
    send = guarded("sh", "agents", yes=True)
    rig.answers.append("y")
    rig.call("bash", command="sh", tty=True, escalate="to test")
    assert send("echo > ../outside", 2).status == "denied"
    assert "outside the sandbox" in rig.questions[-1].text
    rig.answers.append("y")
    assert "\nlet out\n" in send("echo let out", 2).text

    rig.command("/agent plan")
    assert "stricter now" in send("rm x/work.txt").text
    assert "read-only" in send("rm x/work.txt", 2).text
    rig.call("bash", command="sh", tty=True)
    assert "\nmine" in send("rm -f x/work.txt; cat x/work.txt", 3).text


def test_a_busy_job_says_so_and_stopping_a_shell_ends_what_it_runs(rig):
    rig.start("bash", sandbox="danger-full-access")
    busy = rig.call("bash", command="echo one; sleep 600", tty=True, timeout=0.1)
    assert busy.text.endswith(("[Job 1 is still running]", "still running; no new output]"))
    assert "signal 2" in rig.call("job_input", job=1, text="^C").text
    assert rig.call("job_input", job=1, text="more").text.startswith("Job 1 has ended")

    rig.call("bash", command="bash --norc", tty=True)
    rig.call("job_input", job=2, text="sleep 600 & echo $! > pid")
    rig.call("job_stop", job=2)
    eventually(lambda: not is_running(int((rig.workspace / "pid").read_text())))

    rig.call("bash", command="sleep 600", background=True)
    assert "tty=true" in rig.call("job_input", job=3, text="y").text
    drawn = rig.call("bash", command=r"printf '1%%\r99%%\rdone\nab\b\bc\n'", tty=True)
    assert drawn.text == "done\ncb\n[Exit status 0]"


def test_colour_is_dropped_from_commands_and_jobs_however_it_is_split_but_not_from_files(rig):
    rig.start("bash", "files", sandbox="danger-full-access")
    coloured = b"\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\link\x1b]8;;\a\x1b[K [0m\n"
    rig.write("log", coloured)
    assert rig.call("bash", command="cat log").text == "red link [0m\n"
    rig.call("bash", command="cat log", background=True)
    assert rig.call("job_output", job=1, wait=60).text == "red link [0m\n[Exit status 0]"
    assert "\x1b[1;31m" in rig.call("read", path="log").text

    chance = random.Random(0)
    for _ in range(200):
        output, rest, taken = rig.session.capture(), coloured, ""
        while rest:
            size = chance.randint(1, 9)
            output.write(rest[:size])
            rest, taken = rest[size:], taken + output.take()
        assert taken == "red link [0m\n"
