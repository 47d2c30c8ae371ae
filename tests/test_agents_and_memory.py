"""Agents, sub-agents, loops and memory, as a user meets them in the real command."""

import json
import re
import threading
import time

import pytest

from pegboard.testing import call
from support import eventually

pytestmark = pytest.mark.preloaded

SCRIBE = """---
description: Keeps the notes
tools: [write, task]
permissions:
  ask.write: ["notes/"]
  deny.write: ["src/"]
---
"""


def answer(terminal, question, key):
    terminal.wait_for(question)
    terminal.send(key)


def add_scribe(cli):
    (cli.home / "agents").mkdir()
    (cli.home / "agents/scribe.md").write_text(SCRIBE)


def write(path):
    return call("write", path=path, content="text\n")


def test_an_agents_rules_bind_it_and_its_children_down_to_the_last_depth(cli, server):
    add_scribe(cli)
    deeper = call("task", agent="build", prompt="Go on")
    tries = [write("free"), write("notes/a"), write("src/a"), call("bash", command="touch ran")]
    server.script += [*tries, deeper, *tries[1:], deeper, deeper, "Third", "Second", "First"]
    done = cli("exec", "--agent", "scribe", "work")
    assert (done.returncode, done.stdout) == (0, "First\n"), done.stderr
    assert [path.name for path in cli.workspace.iterdir()] == ["free"]
    child = [each["content"] for each in server.requests[-2]["messages"] if each["role"] == "tool"]
    for results in (server.results[1:4], child[:3]):
        assert all(map(str.__contains__, results, ["notes/", "src/", "may not use bash"])), results
    assert (child[3], server.results[4]) == ("Third", "Second")
    assert "only 2 deep" in server.requests[-3]["messages"][-1]["content"]


def test_children_past_the_limit_wait_for_a_place(cli, server):
    (cli.home / "config.toml").write_text("[plugins.agents]\nmax_parallel = 2\n")
    both, running, most = threading.Barrier(2), [], []

    def work():
        running.append(1)
        both.wait(30)
        time.sleep(0.2)  # Time for a third to arrive, if it could.
        most.append(len(running))
        both.wait(30)
        running.pop()

    tasks = [call("task", agent="explore", prompt=f"Part {n}") for n in range(4)]
    server.script += [tasks, *[[work, "Found"]] * 4, "Done"]
    assert cli("exec", "look").stdout == "Done\n"
    assert (max(most), server.results) == (2, ["Found"] * 4)


def test_the_user_approves_a_plan_then_a_childs_call_and_stops_a_loop(cli, server, repl):
    add_scribe(cli)

    def draft(request):
        path = re.search(r"Write the plan to (\S+),", json.dumps(request))[1]
        return call("write", path=path, content="1. Take notes\n")

    server.script += [write("early"), draft, "Planned."]
    server.script += [call("task", agent="scribe", prompt="Note it"), write("notes/a"), "Noted."]
    server.script += [call("ls")] * 6
    terminal = repl("--agent", "plan", "plan it")
    answer(terminal, "Hand this plan to build?", "y")
    terminal.wait_for("[scribe] Allow write")
    assert not list(cli.workspace.iterdir())
    terminal.send("y")
    answer(terminal, "3 times running. Go on?", "y")
    eventually(lambda: terminal.text.count("• ls 3 times") == 2)
    answer(terminal, "3 times running. Go on?", "n\r")
    terminal.wait_for("Stopped in a loop")
    assert [path.name for path in cli.workspace.rglob("*")] == ["notes", "a"]

    terminal.wait_until_idle()
    terminal.enter("/reload")
    terminal.wait_for("Reloaded.")
    terminal.enter("/agent")
    assert eventually(lambda: re.search(r"^\* (\w+)", terminal.text, re.MULTILINE))[1] == "build"


def test_the_model_and_the_user_share_one_memory(cli, server, repl):
    (cli.home / "config.toml").write_text('[plugins.memory]\nmodel = ""\n')
    server.script += [
        call("memory_write", text="The logo is purple."),
        call("memory_write", text="Indent with tabs.", tier="core"),
        call("memory_search", query="logo"),
        call("memory_read", id="p2"),
        call("memory_forget", id="p1"),
        "Tidied.",
    ]
    terminal = repl("remember", columns=120)
    eventually(
        lambda: re.search(r"┃ Allow memory_write\?.*┃ .*Indent with tabs", terminal.text, re.DOTALL)
    )
    terminal.send("y")
    answer(terminal, "-The logo is purple.", "y")
    terminal.wait_for("Tidied.")
    assert "[p1] The logo is purple." in server.results[2]
    assert server.results[3:] == ["Indent with tabs.", "Forgotten."]
    terminal.wait_until_idle()
    for line, reply in [
        ("/memory edit p2 Indent with spaces.", "Indent with spaces.\n\nSaved as p2."),
        ("/memory list", "core      Indent with spaces."),
        ("/memory export all.json", "Wrote 1 memories"),
    ]:
        terminal.enter(line)
        terminal.wait_for(reply)
    [kept] = json.loads((cli.workspace / "all.json").read_text())["memories"]
    assert (kept["tier"], kept["text"]) == ("core", "Indent with spaces.")
