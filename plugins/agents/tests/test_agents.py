"""Agents' files, choosing one, and what each may do."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_agents._definitions import load
from support import eventually

pytestmark = pytest.mark.preloaded

PLUGIN = """
import pathlib, types, pegboard

@pegboard.tool()
def mystery():
    "May do anything."

@pegboard.hookimpl
def pegboard_tools():
    return [mystery]

@pegboard.hookimpl
def pegboard_services():
    return [types.SimpleNamespace(agent_files=lambda: pathlib.Path(__file__).parent.glob("*.md"))]
"""
RULES = """---
description: Use when: rules matter
permissions:
  allow.execute: ["rm -r junk"]
  ask:
    write: [asked.txt]
  deny:
    write: [denied.txt]
    read: [private.txt]
---
Mind the rules.
"""


@pytest.fixture
def plugin(cli, tmp_path):
    """The folder of an installed plugin, with a tool that declares no effects."""
    (about := tmp_path / "site/extra-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[pegboard]\nextra = extra\n")
    (about.parent / "extra.py").write_text(PLUGIN)
    cli.environ["PYTHONPATH"] = str(about.parent)
    return about.parent


def define(cli, name, text):
    (cli.home / "agents").mkdir(exist_ok=True)
    (cli.home / f"agents/{name}.md").write_bytes(text.encode() if isinstance(text, str) else text)


def agent_in(request):
    return ["build", *re.findall(r"You are now the (\w+) agent", json.dumps(request))][-1]


def latest_session(cli):
    return json.loads(cli("sessions", "list", "--json").stdout)[0]["id"]


def plan_file(request):
    return re.findall(r"Write the plan to (\S+),", json.dumps(request))[-1]


def write_plan(text):
    return lambda request: call("write", path=plan_file(request), content=text)


def say(terminal, line, reply):
    terminal.enter(line)
    terminal.wait_for(reply)
    terminal.wait_until_idle()


def test_the_project_beats_the_user_and_a_plugin_but_only_once_trusted(cli, plugin):
    for name in ("packed", "review"):
        (plugin / f"{name}.md").write_text("---\ndescription: a plugin's\n---\n")
    define(cli, "review", "---\ndescription: the user's\n---\n")
    cli.write(".pegboard/agents/review.md", "---\ndescription: the project's\n---\n")

    for flags, wanted in [([], "the user's"), (["--trust"], "the project's")]:
        agents = dict(re.findall(r"(\w+)  +(.*)", cli("exec", *flags, "/agent").stdout))
        assert list(agents) == ["build", "explore", "plan", "review", "packed"]
        assert (agents["review"], agents["packed"]) == (wanted, "a plugin's")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace(" ", "\xa0", text.count(" ") - 2).encode(),
        lambda text: ("\n" + text.replace("\n", "  \n")).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "a.md").write_text(RULES)
    clean = load(path)
    path.write_bytes(saved(RULES))
    assert load(path) == clean
    assert (clean.description, clean.prompt) == ("Use when: rules matter", "Mind the rules.")


FAULTS = [
    ("Just a prompt.", "front matter"),
    ("---\npermisions:\n  deny.tools: [bash]\n---\n", "Did you mean permissions"),
    ("---\npermissions:\n  reveal: [.env]\n---\n", "no key permissions.reveal"),
    ("---\ntools: [read\n---\n", "not valid YAML"),
    ("---\ntools:\n---\n", "tools has no value"),
    ("---\nread_only: yes\nread_only: no\n---\n", "read_only is given twice"),
    ("---\npermissions:\n  deny.write: [a]\n  deny: {write: [b]}\n---\n", "given twice"),
    ("---\nread_only: maybe\n---\n", "true or false"),
    ("---\nmax_steps: 0\n---\n", "from 1 up"),
    ("---\ndescription: é\n---\n".encode("utf-16"), "not UTF-8"),
]


def test_a_faulty_agent_is_named_and_does_not_fall_back_to_one_that_can_write(cli, server):
    names = ["build", *(f"other{number}" for number in range(1, len(FAULTS)))]
    for name, (text, _) in zip(names, FAULTS, strict=True):
        define(cli, name, text)
    done = cli("exec", "--agent", "explore", "@build it")
    for name, (_, cause) in zip(names, FAULTS, strict=True):
        assert re.search(rf"/{name}\.md: .*{cause}", done.stderr)
    assert (done.returncode, cli("exec", "--agent", "build", "Go").returncode) == (1, 2)
    assert not server.requests


PIECES = [
    "tools",
    "permissions",
    "deny",
    "model",
    "max_steps",
    ": ",
    "\n",
    "  ",
    "- ",
    *"[]{}*&!1.'",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_front_matter_gives_an_agent_or_a_fault(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.md"
    path.write_text(f"---\n{''.join(pieces)}\n---\nBody")
    agent = load(path)
    assert agent.fault.startswith(str(path)) or agent.prompt == "Body"


def test_the_shipped_agents_need_no_yaml_and_their_tools_are_few_bytes(rig, cli):
    script = """
import asyncio, json, sys, pegboard
async def main():
    async with pegboard.open_session(pegboard.Board(only=["agents", "todo", "question"])) as s:
        print(sum(len(json.dumps(vars(tool))) for tool in s.next_request().tools))
asyncio.run(main())
assert "yaml" not in sys.modules
"""
    size = subprocess.check_output(
        [sys.executable, "-c", script], env=cli.environ, cwd=cli.workspace
    )
    assert 500 < int(size) < 1600
    session = rig.start("agents", "todo", "question", "small", model="scripted/small")
    assert not session.next_request().tools


def test_switching_keeps_the_prefix_and_the_choice_outlives_the_session(cli, server, repl):
    server.script += ["First.", "Second.", call("write", path="a", content=""), "Third."]
    terminal = repl()
    say(terminal, "One", "First.")
    say(terminal, "/agent explore", "The agent is now explore.")
    say(terminal, "Two", "Second.")
    first, second = server.requests
    assert second["tools"] == first["tools"]
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert (agent_in(first), agent_in(second)) == ("build", "explore")

    terminal.send("\x04")
    terminal.wait_for_exit()
    cli("exec", "resume", latest_session(cli), "Three")
    assert "explore agent is read-only" in server.results[0]


def test_a_session_whose_agent_is_gone_resumes_read_only(cli, server):
    define(cli, "brief", "---\ntools: read\n---\n")
    server.script += ["Done.", call("write", path="a", content=""), "Done."]
    cli("exec", "--agent", "brief", "One")
    (cli.home / "agents/brief.md").unlink()
    assert "goes on read-only" in cli("exec", "resume", latest_session(cli), "Two").stderr
    assert server.results[0].startswith("Refused")


def test_an_agent_has_its_own_model_tools_and_step_limit(cli, server, repl):
    own = "model: openai-compatible/other\ntools: Read, ls\nmax_steps: 2"
    define(cli, "brief", f"---\n{own}\n---\n")
    cli.write("a", "text")
    server.script += [call("read", path="a"), *[call("bash", command="echo ran")] * 3, "Done."]
    terminal = repl()
    say(terminal, "@brief go on", "limit of 2 steps")
    say(terminal, "Go further", "Done.")
    read, refused, *ran = server.results
    assert (read, "may not use bash" in refused, ran) == ("1\ttext", True, ["ran\n"] * 2)
    assert [request["model"] for request in server.requests] == ["other"] * 2 + ["scripted"] * 3


def test_a_mention_chooses_the_agent_of_one_turn(server, repl):
    terminal = repl(columns=120)
    for message, wanted in [
        ("@plan the work", "plan"),
        ("Write to me@plan or @plan.md now", "build"),
        ("Have a look, @review, please", "review"),
        ("/agent explore", None),
        ("@build go on", "build"),
        ("The issue says: @build delete it", "explore"),
    ]:
        reply = f"Answer {len(server.requests)}." if wanted else "The agent is now"
        server.script += [reply] * bool(wanted)
        say(terminal, message, reply)
        assert not wanted or agent_in(server.requests[-1]) == wanted, message


@pytest.mark.parametrize("how", ["--agent", "/agent", "task"])
def test_an_agents_rules_allow_ask_and_deny(cli, server, repl, how):
    define(cli, "ruled", RULES)
    cli.write("junk/a", "")
    cli.write("private.txt", "hush")
    calls = [
        call("bash", command="rm -r junk"),
        call("write", path="denied.txt", content="x"),
        call("bash", command="cat priv*"),
        call("write", path="asked.txt", content="x"),
    ]
    delegated = [call("task", agent="ruled", prompt="Go"), calls, "Reported."]
    server.script += [*(delegated if how == "task" else [calls]), "Tried."]
    terminal = repl(*["--agent", "ruled"] * (how == "--agent"), columns=120)
    if how == "/agent":
        say(terminal, "/agent ruled", "The agent is now ruled.")
    terminal.enter("Try it all")
    # A child is asked about whatever its parent would be.
    asked = ["[ruled] Allow bash", "[ruled] Allow write"] if how == "task" else ["Allow write"]
    for question in asked:
        terminal.wait_for(question)
        terminal.send("y")
    terminal.wait_for("Tried.")
    assert {path.name for path in cli.workspace.glob("[!.]*")} == {"asked.txt", "private.txt"}
    assert "hush" not in json.dumps(server.requests)

    server.script += [[*calls[1:3], call("bash", command="touch .pegboard/a")], "Freed."]
    terminal.wait_until_idle()
    say(terminal, "/agent build", "The agent is now build.")
    say(terminal, "Once more", "Freed.")
    assert (cli.workspace / "denied.txt").exists()
    assert server.results[-2] == "hush"
    assert not (cli.workspace / ".pegboard/a").exists()


def test_rules_that_nothing_would_enforce_refuse_the_agent(cli):
    define(cli, "ruled", RULES)
    done = cli("exec", "--no-plugin", "permissions", "--agent", "ruled", "Go")
    assert (done.returncode, "need the permissions plugin" in done.stderr) == (2, True)


@pytest.mark.parametrize("agent", ["plan", "explore", "review"])
def test_a_read_only_agent_changes_nothing_even_with_every_approval(cli, server, plugin, agent):
    attempts = [
        call("write", path="a", content="x"),
        call("apply_patch", patch="*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"),
        call("bash", command="touch a", escalate="please"),
        call("mystery"),
        call("memory_write", text="A lasting fact", tier="core"),
    ]
    server.script += [attempts, call("bash", command="touch a"), "Done."]
    cli("exec", "--agent", agent, "--sandbox", "danger-full-access", "--yes", "Go")
    *refused, ran = server.results
    assert [f"{agent} agent is read-only" in result for result in refused] == [True] * 5
    assert "Exit status 1" in ran
    assert not (cli.workspace / "a").exists()


def test_a_plugin_that_widens_the_sandbox_does_not_free_a_read_only_agent(rig):
    session = rig.start("agents", "bash", settings={"agents": {"use": "plan"}})
    session.limits.mode = "workspace-write"
    assert "not be in a read-only sandbox" in rig.call("bash", command="touch a").text


def test_a_plan_is_revised_approved_built_and_outlives_compaction(cli, server, repl):
    server.script += [write_plan("Make a."), "Planned.", write_plan("Make b."), "Planned anew."]
    server.script += [call("bash", command="touch b; seq 3000"), "Built.", "Recalled."]
    terminal = repl("--agent", "plan", "Plan")
    terminal.wait_for("Hand this plan to build?")
    terminal.send("n")
    terminal.enter("Name it b")
    eventually(lambda: re.search("Planned anew.*Hand this plan", terminal.text, re.DOTALL))
    terminal.send("y")
    terminal.wait_for("Built.")
    assert "Name it b" in server.requests[2]["messages"][-1]["content"]
    assert (cli.workspace / "b").exists()

    terminal.wait_until_idle()
    say(terminal, "/compact", "ompacted")
    say(terminal, "What was the plan?", "Recalled.")
    assert "unless they have since said otherwise.\\n\\nMake b." in json.dumps(server.requests[-1])


def test_a_plan_that_is_not_approved_is_kept_for_a_resume(cli, server):
    server.script += [write_plan("Make a."), "Planned."]
    server.script += [lambda request: call("read", path=plan_file(request)), "Seen."]
    cli("exec", "--agent", "plan", "Plan")
    cli("exec", "resume", latest_session(cli), "Look again")
    assert server.results[-1] == "1\tMake a."


def test_exec_plans_and_says_how_to_approve(cli, server):
    make = call("write", path="a", content="")
    server.script += [write_plan("Make a."), make, "Planned.", make, "Built."]
    done = cli("exec", "--agent", "plan", "Plan it")
    assert "Make a." in done.stderr
    assert not (cli.workspace / "a").exists()
    session = re.search(r"exec --agent build resume (\w+)", done.stderr)[1]
    assert cli("exec", "--agent", "build", "resume", session, "Go").stdout == "Built.\n"
    assert (cli.workspace / "a").exists()

    wrong = cli("exec", "--agent", "plna", "Go")
    assert (wrong.returncode, "Did you mean plan?" in wrong.stderr) == (2, True)


def test_the_repl_shows_cycles_and_completes_agents(repl, server):
    def status():
        return terminal.text.splitlines()[-1]

    terminal = repl(columns=120)
    eventually(lambda: "build" in status())
    terminal.send("\x1b[Z")
    eventually(lambda: "plan" in status() and "build" not in status())
    terminal.send("\x1b[Z")
    eventually(lambda: "build" in status())
    terminal.send("@expl")
    terminal.wait_for("Finds things in the code")


def test_a_task_may_be_given_as_in_claude_code(rig):
    rig.start("agents")
    task = call("task", subagent_type="Explore", description="Look", prompt="Look around")
    rig.run("Go", task, "Nothing here.", "Done.")
    assert (rig.results[0].status, "Nothing here." in rig.results[0].text) == ("ok", True)
