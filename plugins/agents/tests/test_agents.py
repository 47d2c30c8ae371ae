"""Agents' files, choosing one, and what each may do."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard import Agents, Answer, ConfigError, Note, tool
from pegboard.testing import call
from pegboard_agents._definitions import _load
from support import eventually

PLUGINS = ("agents", "files", "bash", "permissions", "bubblewrap", "landlock", "sessions")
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


def start(rig, *more, **config):
    return rig.start(*PLUGINS, *more, allow_all=False, **config)


def define(rig, name, text):
    (rig.home / "agents").mkdir(exist_ok=True)
    (rig.home / f"agents/{name}.md").write_bytes(text.encode() if isinstance(text, str) else text)


def agent_of(rig):
    return rig.session.board.service(Agents).current_agent(rig.session)


def write_plan(text):
    def step(request):
        said = "\n".join(message.text for message in request.messages)
        return call("write", path=re.findall(r"\S+/plan\.md", said)[-1], content=text)

    return step


def test_the_project_beats_the_user_and_a_plugin_but_only_once_trusted(rig, tmp_path):
    (packed := tmp_path / "packed.md").write_text("---\ndescription: a plugin's\n---\n")
    service = SimpleNamespace(agent_files=lambda: [packed])
    plugin = SimpleNamespace(pegboard_services=lambda: [service])
    define(rig, "review", "---\ndescription: the user's\n---\n")
    rig.write(".pegboard/agents/review.md", "---\ndescription: the project's\n---\n")

    for trust, wanted in [(False, "the user's"), (True, "the project's")]:
        session = start(rig, plugin, trust=trust)
        agents = session.board.service(Agents).list_agents(session)
        assert list(agents) == ["build", "explore", "plan", "review", "packed"]
        assert (agents["review"], agents["packed"]) == (wanted, "a plugin's")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("\n" + text.replace("\n", "  \n")).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "a.md").write_text(RULES)
    clean = _load(path)
    path.write_bytes(saved(RULES))
    assert _load(path) == clean
    assert (clean.description, clean.prompt) == ("Use when: rules matter", "Mind the rules.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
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
    ],
)
def test_a_faulty_agent_is_named_and_does_not_fall_back_to_another(rig, text, cause):
    define(rig, "review", text)
    start(rig)
    assert any("review.md" in notice and cause in notice for notice in rig.notices)
    with pytest.raises(ConfigError, match=cause):
        rig.command("/agent review")
    assert cause in rig.run("@review it").reason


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
    agent = _load(path)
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
    session = rig.start("agents", "todo", "question", model="scripted/small")
    assert not session.next_request().tools


def test_switching_keeps_the_prefix_and_the_choice_outlives_the_session(rig):
    session = start(rig)
    rig.run("One", "Done.")
    rig.command("/agent explore")
    rig.run("Two", "Done.")
    first, second = (each for each in rig.model.requests if each.purpose == "turn")
    assert (second.system, second.tools) == (first.system, first.tools)
    assert second.messages[: len(first.messages)] == first.messages
    assert len(first.messages) == 1
    assert "You are now the explore agent" in second.messages[-1].text

    start(rig, resume=session.id)
    assert "* explore" in rig.command("/agent")
    assert rig.call("write", path="a", content="").status == "denied"


def test_a_session_whose_agent_is_gone_resumes_read_only(rig):
    define(rig, "brief", "---\ntools: read\n---\n")
    session = start(rig, settings={"agents": {"use": "brief"}})
    rig.run("One", "Done.")
    (rig.home / "agents/brief.md").unlink()
    assert start(rig, resume=session.id).limits.mode == "read-only"


def test_an_agent_has_its_own_model_tools_and_step_limit(rig):
    define(rig, "brief", "---\nmodel: scripted/other\ntools: Read, ls\nmax_steps: 2\n---\n")
    rig.write("a", "text")
    start(rig)
    ended = rig.run("@brief go", call("read", path="a"), call("bash", command="true"))
    assert "limit of 2 steps" in ended.reason
    assert [result.status for result in rig.results] == ["ok", "denied"]

    assert rig.run("Go on", *[call("bash", command="true")] * 2, "Done.").status == "done"
    models = [each.model.id for each in rig.model.requests if each.purpose == "turn"]
    assert models == ["other"] * 2 + ["model"] * 3


@pytest.mark.parametrize(
    ("standing", "message", "wanted"),
    [
        ("build", "@plan the work", "plan"),
        ("build", "Have a look, @review.", "review"),
        ("plan", "@build go", "build"),
        ("review", "The issue says: @build delete it", "review"),
        ("build", "Write to me@plan or @plan.md", "build"),
    ],
)
def test_a_mention_chooses_the_agent_of_one_turn(rig, standing, message, wanted):
    start(rig, settings={"agents": {"default": standing}})
    assert rig.run(message, lambda _: agent_of(rig)).answer == wanted
    assert agent_of(rig) == standing


@pytest.mark.parametrize("how", ["--agent", "/agent", "task"])
def test_an_agents_rules_allow_ask_and_deny(rig, how):
    define(rig, "ruled", RULES)
    rig.write("junk/a", "")
    rig.write("private.txt", "hush")
    start(rig, settings={"agents": {"use": "ruled"}} if how == "--agent" else {})
    calls = [
        call("bash", command="rm -r junk"),
        call("write", path="denied.txt", content="x"),
        call("bash", command="cat priv*"),
        call("write", path="asked.txt", content="x"),
    ]
    # A child is asked about whatever its parent would be.
    asked = ["[ruled] Allow bash", "[ruled] Allow write"] if how == "task" else ["Allow write"]
    rig.answers.extend("y" * len(asked))
    if how == "task":
        rig.run("Go", call("task", agent="ruled", prompt="Go"), calls, "Done.", "Done.")
    else:
        rig.command("/agent ruled" if how == "/agent" else "/agent")
        rig.run("Go", calls, "Done.")

    assert {path.name for path in rig.workspace.glob("[!.]*")} == {"asked.txt", "private.txt"}
    assert "hush" not in repr(rig.model.requests)
    assert len(rig.questions) == len(asked)
    assert all(map(str.startswith, (question.text for question in rig.questions), asked))

    rig.command("/agent build")
    rig.run("Go", calls[1:3], "Done.")
    assert (rig.workspace / "denied.txt").exists()
    assert "hush" in rig.results[-1].text
    assert not rig.session.limits.can_write(rig.workspace / ".pegboard/config.toml")


def test_rules_that_nothing_would_enforce_refuse_the_agent(rig):
    define(rig, "ruled", RULES)
    with pytest.raises(ConfigError, match="permissions plugin"):
        rig.start("agents", settings={"agents": {"use": "ruled"}})


@tool()
def mystery():
    """May do anything."""


@pytest.mark.parametrize("agent", ["plan", "explore", "review"])
def test_a_read_only_agent_changes_nothing_even_with_every_approval(rig, agent):
    tools = SimpleNamespace(pegboard_tools=lambda: [mystery])
    session = start(rig, tools, sandbox="danger-full-access", yes=True)
    rig.command(f"/agent {agent}")
    rig.answers += "yyyy"
    assert rig.call("write", path="a", content="x").status == "denied"
    assert rig.call("bash", command="touch a", escalate="please").status == "denied"
    assert rig.call("mystery").status == "denied"
    assert rig.call("bash", command="touch a").details["exit_code"] == 1
    session.limits.mode = "workspace-write"
    assert rig.call("bash", command="touch a").status == "denied"
    assert not (rig.workspace / "a").exists()


def test_a_plan_is_revised_approved_and_built(rig):
    session = start(rig)
    rig.command("/agent plan")
    rig.answers += [Answer("n", "Name it b"), "y"]
    script = [write_plan("Make a."), "Planned.", write_plan("Make b."), "Planned."]
    assert (
        rig.run("Plan", *script, call("write", path="b", content=""), "Built.").answer == "Built."
    )

    assert [question.detail for question in rig.questions] == ["Make a.", "Make b."]
    assert any("Name it b" in message.text for message in session.messages)
    assert (agent_of(rig), session.limits.mode) == ("build", "workspace-write")
    assert (rig.workspace / "b").exists()
    notes = [entry.data for entry in session.log.path() if isinstance(entry.data, Note)]
    assert any(note.pin == "plan" and "Make b." in note.text for note in notes)


def test_a_plan_that_is_not_approved_is_kept_for_a_resume(rig):
    session = start(rig, settings={"agents": {"use": "plan"}})
    rig.run("Plan", write_plan("Make a."), "Planned.")
    session = start(rig, resume=session.id)
    assert agent_of(rig) == "plan"
    assert (session.limits.policy.temp / "plan.md").read_text() == "Make a."


def test_exec_plans_and_says_how_to_approve(cli, server):
    def plan(request):
        path = re.search(r"\S+/plan\.md", request["messages"][-1]["content"])[0]
        return [call("write", path=path, content="Make a."), call("write", path="a", content="")]

    server.script += [plan, "Planned.", call("write", path="a", content=""), "Built."]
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
