"""How every front end ends: on a full disk, on a signal, and when it is killed."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, lacking, need, progress
from support.served import Served
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

WORK = call("bash", command="echo changed > file; touch started; sleep 600")
FULL = "the disk is full"


@pytest.fixture
def temp(cli):
    """Where this test's sessions put their temporary folders. A long path would be passed over."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        cli.environ["TMPDIR"] = folder
        yield Path(folder)


@pytest.fixture
def start(cli):
    processes = []

    def start(*arguments):
        processes.append(cli.start(*arguments, stdin=subprocess.PIPE))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def serve(cli):
    started = []
    yield lambda: started.append(Served(cli)) or started[-1]
    for served in started:
        assert "Traceback" not in served.stop()


def tell(process, line):
    print(line, file=process.stdin, flush=True)


class Editor:
    def __init__(self, process, folder):
        self.process = process
        self.ask("initialize", protocolVersion=1)
        self.id = self.ask("session/new", cwd=str(folder), mcpServers=[])["result"]["sessionId"]

    def prompt(self, text):
        self.send("session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": text}])

    def send(self, method, **params):
        tell(
            self.process,
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        )

    def answer(self):
        return next(each for each in map(json.loads, self.process.stdout) if "id" in each)

    def ask(self, method, **params):
        self.send(method, **params)
        return self.answer()


def wait_for_the_command(cli):
    eventually((cli.workspace / "started").exists)


def resume(cli, server):
    """The roles and texts of the request that the latest session goes on with."""
    server.script.clear()
    server.script.append("Resumed.")
    before = server.requests[-1]["messages"][1:]  # With nobody to ask, the system prompt differs.
    assert "Resumed." in cli("--continue", stdin="and now\n").stdout
    messages = server.requests[-1]["messages"][1:]
    assert messages[: len(before)] == before
    return [(each["role"], each["content"]) for each in messages[len(before) :]]


def said(messages):
    return "\n\n".join(text for role, text in messages if role == "user").split()


# A full disk


@pytest.fixture
def fill_disk(cli):
    """Gives the command a small data folder in a mount namespace, and returns what fills that."""
    unshare, data = need("unshare"), cli.home / "data"
    data.mkdir()
    mount = f"mount -t tmpfs -o size=4m none {data}"
    if subprocess.run([unshare, "-Urm", "sh", "-c", mount], check=False).returncode:
        lacking("there are no user namespaces")
    script = cli.home / "on-a-small-disk"
    inner = f'{mount} && echo $$ > {cli.home}/pid && exec {cli.program} "$@"'
    script.write_text(f"#!/bin/sh\nexec {unshare} -Urm sh -c '{inner}' sh \"$@\"\n")
    script.chmod(0o700)
    cli.program = script

    def fill(*_):
        inside = f"/proc/{(cli.home / 'pid').read_text().strip()}/root{data}"
        with pytest.raises(OSError, match="No space"):
            Path(inside, "filler").write_bytes(bytes(5 << 20))
        return "Too late."

    return fill


def test_a_piped_repl_names_a_full_disk_and_fails(cli, server, fill_disk):
    server.script.append(fill_disk)
    done = cli(stdin="one\ntwo\n")
    assert (done.returncode, done.stdout.count(FULL)) == (1, 2)


def test_the_terminal_names_a_full_disk_at_every_message(cli, server, fill_disk, repl):
    server.script.append(fill_disk)
    terminal = repl("one")
    terminal.wait_for(FULL)
    terminal.wait_until_idle()
    terminal.enter("two")
    eventually(lambda: " ".join(terminal.text.split()).count(FULL) == 2)


def test_the_server_and_attach_name_a_full_disk(cli, server, fill_disk, serve):
    served = serve()
    session = served.new_session()
    server.script.append("Fine.")
    served.say(session, "one")
    fill_disk()
    assert FULL in served.say(session, "two")["info"]["error"]["data"]["message"]
    assert "error" not in served.get(f"{session}/message")[1]["info"]
    attached = cli("attach", f"{served.link}#{session.rpartition('/')[2]}", stdin="three\n")
    assert (attached.returncode, " ".join(attached.stdout.split()).count(FULL)) == (1, 2)


def test_an_editor_is_told_of_a_full_disk(cli, server, fill_disk, start):
    editor = Editor(start("acp"), cli.workspace)
    server.script.append(fill_disk)
    for text in ("one", "two"):
        editor.prompt(text)
        assert FULL in editor.answer()["error"]["message"]


def test_a_turn_whose_end_alone_cannot_be_saved_is_not_done(cli, server):
    def refuse_the_end(_):
        with closing(sqlite3.connect(cli.home / "data/sessions.db")) as db:
            db.execute("""CREATE TRIGGER no BEFORE INSERT ON entries WHEN new.type = 'turn_ended'
                BEGIN SELECT raise(ABORT, 'no room'); END""")
        return "The answer."

    server.script.append(refuse_the_end)
    done = cli("exec", "go")
    assert (done.returncode, done.stdout, "no room" in done.stderr) == (1, "The answer.\n", True)


# Messages that wait


@pytest.mark.parametrize("ending", ["kill", "hang up"])
def test_what_waited_in_the_repl_is_in_the_resumed_session(cli, server, repl, ending):
    server.script.append(WORK)
    terminal = repl("go")
    wait_for_the_command(cli)
    terminal.enter("regretted")
    terminal.send("\x1b[1;3A")
    terminal.send("\x03")
    terminal.enter("steered")
    terminal.send("queued\x11")
    terminal.send("typed")
    terminal.wait_for("typed")
    if ending == "kill":
        terminal.child.kill(signal.SIGKILL)
    else:
        terminal.child.ptyproc.fileobj.close()
    eventually(lambda: not terminal.child.isalive())
    messages = resume(cli, server)
    assert [role for role, _ in messages[:2]] == ["assistant", "tool"]
    assert said(messages) == ["steered", "queued", "and", "now"]
    assert said(resume(cli, server)) == ["and", "now"]


def test_a_killed_server_keeps_what_waited_and_repeats_nothing(cli, server, serve):
    served, steered = serve(), threading.Event()
    session = served.new_session()
    server.script += [[steered.wait, call("ls")], WORK]
    served.say(session, "go", "prompt_async")
    eventually(lambda: server.requests)
    served.say(session, "again", "prompt_async")
    steered.set()
    wait_for_the_command(cli)
    served.say(session, "again", "prompt_async")
    served.process.kill()
    served.process.wait()
    assert said(resume(cli, server)) == ["again", "and", "now"]


# Signals


def assert_ended_in_order(cli, temp):
    assert list(temp.iterdir()) == []
    assert not (cli.workspace / ".pegboard").exists()
    assert cli("undo", "--yes").returncode == 0
    assert (cli.workspace / "file").read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=["HUP", "TERM"])
@pytest.mark.parametrize("front_end", ["exec", "pipe", "serve", "acp"])
def test_a_signal_during_a_command_is_an_orderly_end(
    cli, server, temp, start, serve, front_end, number
):
    cli.write("file", "mine")
    server.script.append(WORK)
    if front_end == "exec":
        process = start("exec", "go")
    elif front_end == "pipe":
        tell(process := start(), "go")
    elif front_end == "acp":
        Editor(process := start("acp"), cli.workspace).prompt("go")
    else:
        served = serve()
        served.say(served.new_session(), "go", "prompt_async")
        process = served.process
    wait_for_the_command(cli)
    while process.poll() is None and list(temp.iterdir()):  # Repeats do not cut the clean-up short.
        process.send_signal(number)
        time.sleep(0.005)
    process.wait(30)
    assert "Traceback" not in process.stderr.read()
    assert_ended_in_order(cli, temp)


@pytest.mark.parametrize(
    ("arguments", "kind"), [(["exec", "--json"], "xterm"), ([], "xterm"), ([], "dumb")]
)
def test_closing_the_terminal_is_an_orderly_end(cli, server, temp, arguments, kind):
    cli.write("file", "mine")
    server.script.append(WORK)
    with Terminal(cli, *arguments, "go", TERM=kind) as terminal:
        eventually(lambda: terminal.text and (cli.workspace / "started").exists())
        terminal.child.ptyproc.fileobj.close()
        eventually(lambda: not terminal.child.isalive())
        assert terminal.child.exitstatus in (0, 130)
    assert_ended_in_order(cli, temp)


def test_the_sandbox_command_and_attach_end_in_order(cli, temp, start, serve):
    confined = start("sandbox", "--", "sh", "-c", "touch started; sleep 600")
    wait_for_the_command(cli)
    confined.send_signal(signal.SIGHUP)
    assert (confined.wait(30), confined.stderr.read(), list(temp.iterdir())) == (130, "", [])
    attached = start("attach", serve().link)
    assert any("Attached" in line for line in attached.stdout)
    attached.send_signal(signal.SIGHUP)
    assert (attached.wait(30), attached.stderr.read()) == (130, "")


@pytest.mark.parametrize("arguments", [["exec"], []], ids=["exec", "REPL"])
def test_under_nohup_a_hang_up_changes_nothing(cli, server, start, arguments):
    program, cli.program = cli.program, need("nohup")
    server.script += [lambda _: process.send_signal(signal.SIGHUP) or call("ls"), "Still here."]
    process = start(program, *arguments, "go")
    assert "Still here." in process.communicate()[0]
    assert process.returncode == 0


# What a killed session leaves


def test_a_later_session_removes_only_what_dead_ones_left(cli, server, temp, start):
    def working():
        flood = 'mkdir -p "$TMPDIR/a/b"; chmod 500 "$TMPDIR/a"; seq 100000'
        server.script += [call("bash", command=flood), WORK]
        process = start("exec", "go")
        wait_for_the_command(cli)
        (cli.workspace / "started").unlink()
        return process

    def folders():
        return {*temp.iterdir(), *(cli.home / "cache/output").iterdir()}

    def later_session():
        server.script.append("Hello.")
        assert cli("--no-plugin", "undo", "exec", "hi").returncode == 0

    (unknown := temp / "pegboard-whoever").mkdir()
    (suspended := working()).send_signal(signal.SIGSTOP)
    alive = folders()
    (killed := working()).kill()
    killed.wait()
    assert (len(alive), len(folders())) == (3, 5)
    later_session()
    assert folders() == alive
    suspended.kill()
    suspended.wait()
    later_session()
    assert folders() == {unknown}
    assert os.listdir(cli.workspace) == ["file"]


def test_a_killed_sub_agents_worktree_is_kept(cli, server, temp, start):
    subprocess.run([need("git"), "init", "-q", cli.workspace], check=True)
    cli.write("file", "mine")
    server.script += [call("task", agent="build", prompt="go", worktree=True), WORK]
    process = start("exec", "go")
    eventually(lambda: list(temp.glob("*/task-*/started")))
    process.kill()
    process.wait()
    server.script.append("Hello.")
    kept = progress(cli("exec", "hi").stderr).partition("It is kept in ")[2].strip()
    assert Path(kept, "file").read_text() == "changed\n"
    assert list(temp.iterdir()) == []


# Input without end


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("pegboard sessions import huge", "at most 1 GiB"),
        ("cat huge | pegboard sessions import -", "line 1: it is over 4 MiB"),
        ("cat header huge | pegboard sessions import -", "line 2: it is over 128 MiB"),
        ("cat huge | pegboard acp", "over 64 MiB"),
        ("pegboard < huge", "over 16,777,216 characters"),
    ],
)
def test_a_huge_line_is_refused_in_little_memory(cli, command, cause):
    os.truncate(cli.write("huge", ""), 2 << 30)
    header = {"type": "pegboard.session", "format": 1, "id": "0" * 16, "title": "", "cwd": "/"}
    header |= {"parent": None, "subagent": False, "archived": False, "created": 1, "updated": 1}
    cli.write("header", json.dumps({**header, "metadata": {}, "cost": None}) + "\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    options = {"cwd": cli.workspace, "env": cli.environ, "text": True, **pipes}
    # Through a small process of its own, as a child starts out with its parent's peak.
    measure = (
        "import resource, subprocess, sys\n"
        "status = subprocess.call(sys.argv[1], shell=True, stdout=subprocess.DEVNULL)\n"
        "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", measure, command], check=True, **options)
    status, kibibytes = map(int, done.stdout.split())
    assert cause in done.stderr
    assert status == 2
    assert kibibytes < 400 << 10
