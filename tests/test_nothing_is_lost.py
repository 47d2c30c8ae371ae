"""Saving and undo through the real command, with the default plugins: crashes and crowds."""

import json
import os
import random
import threading
import time
from pathlib import Path

import pytest

from pegboard.testing import call
from support import descendants, eventually, is_running

pytestmark = pytest.mark.preloaded

STEPS = 6


def content(step):
    return f"step {step}\n" * 20_000


def listed(cli):
    return json.loads(cli("sessions", "list", "--json").stdout)


def processes_of(cli):
    """Those that inherited this test's home, or were given its folder as an argument."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            about = (folder / "environ").read_bytes() + (folder / "cmdline").read_bytes()
        except OSError:
            continue
        if os.fsencode(cli.home.parent) + b"/" in about and is_running(folder.name):
            found.append(about)
    return found


def assert_valid(messages):
    assert [message["role"] for message in messages[:2]] == ["system", "user"]
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [each["id"] for each in message.get("tool_calls", ())]
    assert not waiting


def kill_and_resume(cli, server, seed):
    chance, reached = random.Random(seed), threading.Event()
    script = []
    for step in range(STEPS):
        script.append([f"Writing {step}.", call("write", path="file", content=content(step))])
        command = f"sleep 600 & echo {step}; sleep 0.02"
        script.append([call("bash", command=command), call("read", path="file", limit=1)])
    script.append(lambda _: time.sleep(60))
    moment = chance.randrange(len(script) - 1)
    script[moment] = lambda _, step=script[moment]: reached.set() or step
    server.script += script

    with cli.start("exec", "--json", "Work.") as process:
        lines = []
        reader = threading.Thread(target=lines.extend, args=[process.stdout])
        reader.start()
        try:
            # Some are killed as they start up, and the rest somewhere in a step.
            if early := seed % 5 == 4:
                time.sleep(chance.uniform(0, 0.6))
            else:
                assert reached.wait(60)
                time.sleep(chance.uniform(0, 0.08))
            family = descendants(process.pid)
        finally:
            process.kill()
        reader.join()
    eventually(lambda: not any(map(is_running, family)) and not processes_of(cli))

    names = [path.name for path in cli.workspace.iterdir() if path.is_file()]
    assert names in ([], ["file"])
    if names:
        assert (cli.workspace / "file").read_text() in map(content, range(STEPS))

    events = [json.loads(line) for line in lines if line.endswith("\n")]
    assert events or early
    sent = server.requests[-1]["messages"] if server.requests else []
    with type(server)() as second:
        cli.use(second)
        second.script.append("Resumed.")
        which = ["resume", events[0]["thread_id"]] if events else []
        resumed = cli("exec", *which, "Go on.")
        second.shutdown()
    assert (resumed.returncode, resumed.stdout) == (0, "Resumed.\n"), resumed.stderr
    messages = second.requests[0]["messages"]
    assert_valid(messages)
    assert messages[: len(sent)] == sent
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    said = [item["text"] for item in items if item["type"] == "agent_message"]
    assert [m["content"] for m in messages if m["role"] == "assistant" and m["content"]][
        : len(said)
    ] == said
    answered = [m for m in messages if m["role"] == "tool" and "may or may not" not in m["content"]]
    assert len(answered) >= len(items) - len(said)


@pytest.mark.parametrize("seed", range(5))
def test_a_killed_run_resumes_whole(cli, server, seed):
    kill_and_resume(cli, server, seed)


@pytest.mark.opt_in("PEGBOARD_TEST_KILLS")
@pytest.mark.parametrize("seed", range(1000, 1200))
def test_two_hundred_killed_runs_resume_whole(cli, server, seed):
    kill_and_resume(cli, server, seed)


def test_undo_says_when_a_crash_hid_what_an_unwatched_command_did(cli, server):
    cli.write("a", "old")
    server.script += [call("write", path="b", content="x"), call("bash", command="rm a; sleep 600")]
    with cli.start("exec", "--sandbox", "danger-full-access", "Work.") as process:
        eventually(lambda: not (cli.workspace / "a").exists())
        process.kill()
    report = cli("undo", "--yes").stdout
    assert "deleted b" in report
    assert "A call never finished" in report
    cli("--continue", "--yes", stdin="/history a 1\n")
    assert (cli.workspace / "a").read_text() == "old"


def test_eight_processes_share_one_store(cli, server):
    def step(request):
        name = request["messages"][1]["content"]
        done = sum(message["role"] == "tool" for message in request["messages"])
        return call("write", path=f"{name}-{done}", content=name) if done < 10 else name

    server.script += [step] * 88
    names = [f"job{number}" for number in range(8)]
    processes = [cli.start("exec", name) for name in names]
    outcomes = [process.communicate() for process in processes]
    assert [answer.strip() for answer, _ in outcomes] == names, outcomes
    assert len(list(cli.workspace.glob("job*"))) == 80
    sessions = listed(cli)
    assert len(sessions) == 8
    shown = json.loads(cli("sessions", "show", sessions[3]["id"], "--json").stdout)
    assert [entry["type"] for entry in shown["entries"]].count("result") == 10
    assert cli("undo", "--session", sessions[3]["id"], "--yes").returncode == 0
    assert len(list(cli.workspace.glob("job*"))) == 70


def test_a_second_process_is_told_how_to_fork(cli, server):
    release = threading.Event()
    server.script.append(lambda _: release.wait(60) and "Done.")
    with cli.start("exec", "Work.") as first:
        eventually(lambda: server.requests)
        (session,) = listed(cli)
        second = cli("exec", "resume", session["id"], "Me too.")
        release.set()
        first.communicate()
    assert second.returncode == 1
    assert f"pegboard sessions fork {session['id']}" in second.stderr


def test_undo_and_redo_on_the_command_line(cli, server):
    path = cli.write("a", "old\n")
    server.script += [call("bash", command="echo new > a"), "Done.", "I see."]
    cli("exec", "Change a.")
    refused = cli("undo")
    assert (refused.returncode, path.read_text()) == (1, "new\n")
    assert "-new\n+old" in refused.stdout
    assert (cli("undo", stdin="y\n").returncode, path.read_text()) == (0, "old\n")
    cli("--continue", stdin="What now?\n")
    assert "took back your changes" in json.dumps(server.requests[-1])
    assert (cli("redo", "--yes").returncode, path.read_text()) == (0, "new\n")
    assert "nothing to redo" in cli("redo", "--yes").stderr
