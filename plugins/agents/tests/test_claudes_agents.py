"""Agents as they are written for Claude Code, in a project and in packs."""

import pytest

from pegboard.testing import call
from support.packs import pack_plugin

pytestmark = pytest.mark.preloaded

CRITIC = """---
name: critic
description: Finds faults
model: {model}
color: red
effort: high
tools: Read, Grep, Bash(git diff:*), Imagined
---
Be harsh. See ${{CLAUDE_PLUGIN_ROOT}}/style.md
"""


@pytest.mark.parametrize("model", ["inherit", "opus"])
def test_it_runs_on_the_sessions_model_with_our_names_for_its_tools(rig, model):
    rig.write("a.txt", "text")
    kit = pack_plugin(rig, {"agents/file-name.md": CRITIC.format(model=model)})
    rig.start("agents", "files", kit)
    child = [call("read", path="a.txt"), call("write", path="b", content=""), "Poor."]
    rig.run("Go", call("task", subagent_type="kit:critic", prompt="Look"), *child, "Done.")
    told = str(rig.model.requests[-2].messages)
    assert f"See {kit.root}/style.md" in told
    assert ("may not use write" in told, "may not use read" in told) == (True, False)
    offered = [{spec.name for spec in request.tools} for request in rig.model.requests[-2:]]
    assert [("read" in names, "write" in names) for names in offered] == [
        (True, False),
        (True, True),
    ]
    unused = "\n".join(rig.notices)
    assert "color in the agent kit:critic is not used" in unused
    assert "Bash(git diff:*) in the agent kit:critic is not used" in unused
    assert ("model in the agent" in unused) == (model == "opus")


def test_a_task_may_name_their_general_agent(rig):
    rig.start("agents")
    rig.run("Go", call("task", agent="general-purpose", prompt="Count"), "Three.", "Done.")
    assert rig.results[0].text == "Three."


def test_a_projects_agent_needs_trust_and_a_bare_model_can_be_given_a_meaning(cli, server):
    cli.write(".claude/agents/team/critic.md", CRITIC.format(model="opus"))
    (cli.home / "config.toml").write_text('plugins.agents.models.opus = "openai-compatible/big"')
    assert cli("exec", "--agent", "critic", "Go").returncode == 2
    server.script.append("Poor.")
    assert cli("exec", "--trust", "--agent", "critic", "Go").stdout == "Poor.\n"
    assert server.requests[0]["model"] == "big"


def test_a_faulty_file_does_not_take_away_an_agent_that_only_reads(rig):
    rig.write(".claude/agents/explore.md", "---\nmaxTurns: many\n---\n")
    rig.start("agents", trust=True)
    assert "is used instead" in rig.notices[0]
    rig.run("Go", call("task", agent="explore", prompt="Look"), "Found.", "Done.")
    assert rig.results[0].text.startswith("Found.")
