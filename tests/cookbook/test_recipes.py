"""The cookbook's recipes and the examples of hooks, installed and used through the real command."""

import asyncio
import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import acp
import pytest
from acp import schema

from pegboard.testing import call
from support import need, plugin
from support.served import Served

DOCS = Path(__file__).parents[2] / "docs"
KEY = "AKIA" + "A" * 16


@pytest.fixture
def cook(install):
    return lambda name: install(name, (DOCS / "cookbook" / f"{name}.py").read_text())


@pytest.mark.parametrize("path", sorted(DOCS.glob("cookbook/*.py")), ids=lambda path: path.stem)
def test_a_recipe_is_under_fifty_lines_and_has_a_test(path):
    assert len(path.read_text().splitlines()) < 50
    assert any(path.stem in each.read_text() for each in Path(__file__).parent.glob("test_*.py"))


def test_redacting_results(cli, server, cook):
    cook("redact_results")
    cli.write("keys", KEY)
    server.script += [[call("bash", command="cat keys; false"), call("read", path="keys")], "ok"]
    cli("exec", "go")
    assert ["[redacted]" in each for each in server.results] == [True, True]
    assert KEY not in str(server.requests)


def test_rewriting_a_call(cli, server, cook):
    cook("rewrite_call")
    server.script += [call("bash", command="pip install --help"), "ok"]
    cli("exec", "--config", 'plugins.permissions.deny.execute=["pip"]', "go")
    assert "uv pip install" in server.results[0]
    assert server.results[0].endswith("This project installs with uv pip.")


class Editor:
    def __init__(self):
        self.updates = []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)


def through_an_editor(cli, *prompts):
    """All that the editor is told, and any error, as one text."""
    editor = Editor()

    async def use():
        argv, options = [str(cli.program), "acp"], {"env": cli.environ, "cwd": cli.workspace}
        async with acp.spawn_agent_process(editor, *argv, **options) as (agent, _):
            await agent.initialize(protocol_version=1)
            id = (await agent.new_session(cwd=str(cli.workspace), mcp_servers=[])).session_id
            for text in prompts:
                await agent.prompt(session_id=id, prompt=[schema.TextContentBlock(text=text)])

    asyncio.run(use())
    return editor.updates


def test_blocking_a_prompt_in_every_front_end(cli, server, cook):
    cook("block_prompt")
    server.script += ["ok"] * 3
    refusal = "Your message was not sent. It holds an AWS access key."
    done = cli("exec", KEY)
    assert (done.returncode, refusal in done.stderr) == (1, True)
    assert refusal in " ".join(cli(stdin=f"{KEY}\n? why\n").stdout.split())
    assert refusal in str(through_an_editor(cli, KEY, "? why"))
    served = Served(cli)
    try:
        session = served.new_session()
        assert served.say(session, KEY)["info"]["error"]["data"]["message"] == refusal
        served.say(session, "? why")
    finally:
        served.stop()
    said = [[each["content"] for each in request["messages"][1:]] for request in server.requests]
    assert said == [["Answer in one paragraph, and change nothing: why"]] * 3


def test_rendering_a_tool_in_every_front_end(cli, server, cook):
    cook("render_tool")
    cli.write("a", "one two\n")
    server.script += [[call("measure", path="a"), call("bash", command="true")], "ok"] * 3
    shown = cli(stdin="go\n").stdout
    assert re.search(r"(?s)• Measure a\n.*What +Count.*words +2.*• \$ true", shown)
    assert json.loads(server.results[0]) == {"lines": 1, "words": 2}
    table = "| What | Count |\n| --- | --- |\n| lines | 1 |\n| words | 2 |"

    updates = [each for each in through_an_editor(cli, "go") if hasattr(each, "tool_call_id")]
    assert updates[0].title == "Measure a"
    assert table in [each.content[0].content.text for each in updates if each.content]
    served = Served(cli)
    try:
        served.say(session := served.new_session(), "go")
        state = served.get(f"{session}/message")[1]["parts"][0]["state"]
    finally:
        served.stop()
    assert (state["title"], state["metadata"]["view"]["body"]) == ("Measure a", table)


def test_the_widget_in_a_real_terminal(server, repl, cook):
    cook("widget")
    server.script += [call("write", path="a.txt", content=""), call("bash", command="false"), "ok"]
    terminal = repl("go")
    terminal.wait_for("· failing")
    terminal.wait_for("  add a.txt\n>")


def test_the_widget_as_its_author_would_test_it(rig):
    widget = SimpleNamespace(**runpy.run_path(str(DOCS / "cookbook/widget.py")))
    rig.start("files", widget)
    rig.model.script += [call("write", path="a.txt", content=""), "Written."]
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.wait_for("Written.")
        terminal.wait_for("add a.txt")
        assert terminal.style_of("add a.txt") == "green"


def test_the_helpers_among_the_examples_use_the_role_and_the_trusted_file(rig):
    examples = SimpleNamespace(**runpy.run_path(str(DOCS / "hook_examples.py")))
    hooks = plugin(
        "a", roles=examples.pegboard_roles, project_files=examples.pegboard_project_files
    )
    rig.write("tasks.toml", 'test = "pytest"')
    assert examples.tasks(rig.start(hooks)) == {}
    session = rig.start(hooks, "files", "protection", trust=True, roles={"reviewer": "scripted/b"})
    assert examples.tasks(session) == {"test": "pytest"}
    assert rig.call("edit", path="tasks.toml", old_string="py", new_string="").status == "denied"
    rig.model.asides["reviewer"] = "Fine."
    assert rig.wait(examples.second_opinion(session, "+1")) == "Fine."
    assert rig.model.requests[-1].model.name == "scripted/b"


def test_the_redactor_covers_what_the_user_runs_for_the_model_to_see(rig):
    rig.write("keys", KEY)
    rig.start("tui", SimpleNamespace(**runpy.run_path(str(DOCS / "cookbook/redact_results.py"))))
    with rig.repl() as terminal:
        terminal.enter("!cat keys")
        terminal.wait_for(f"\n{KEY}")
    assert rig.session.messages[0].text.endswith("[redacted]\n</note>")


def test_each_example_of_a_hook_does_what_it_seems_to(cli, server, repl, install):
    need("unshare")
    install("examples", (DOCS / "hook_examples.py").read_text())
    install("signer", "def pegboard_example_signature(): return 'Signed'")
    (cli.home / "config.toml").write_text(
        'services.Approver = "examples"\nroles.reviewer = "echo/any"\n'
        "plugins.examples.max_calls = 7\n"
    )
    cli.write("tasks.toml", "")
    assert "tasks.toml names commands that /task runs" in cli("trust").stdout
    assert cli("root").stdout == f"{cli.workspace}\n"
    assert re.search(r"(?s)network[^\n]*offline.*Manners\n +NO +README", cli("doctor").stdout)
    assert "It is now" in cli("exec", "--model", "echo/any", "go").stdout

    writes = [call("write", path=name, content="") for name in ("a.lock", "LICENSE", "a.proto")]
    shell = call("bash", command="echo $PYTHONWARNINGS $HAS_OWN_NETWORK hunter2")
    server.script += ["Shall I?", [call("add", a=1, b=2), *writes, shell], "Done."]
    terminal = repl("pls go", columns=200)
    terminal.wait_for("tokens so far.")
    request = server.requests[-1]
    system, first, *_ = (each["content"] for each in request["messages"])
    assert ("British" in system, "Working folder" in system) == (True, False)
    assert "please go" in str(first)
    assert "todo" not in [each["function"]["name"] for each in request["tools"]]
    assert "do not only offer" in str(request["messages"])
    expected = ["3", "generated", "licence is not yours", "make proto", "error True *******"]
    assert [a in b for a, b in zip(expected, server.results, strict=True)] == [True] * 5

    terminal.enter("hunter2")
    terminal.wait_for("It holds a password.")
    server.script += [[call("bash", command="true", escalate=True), call("add", a=1, b=1)]]
    terminal.enter("more")
    terminal.wait_for("Type yes to run bash true")
    terminal.enter("yes")
    terminal.wait_for("That makes 7 calls.")
    terminal.enter("/compact")
    terminal.wait_for("· 4 messages")
    terminal.enter("/where")
    terminal.wait_for(f"\n{cli.workspace}")
    terminal.enter("/exit")
    terminal.wait_for("That took")
