"""The cookbook's permission system, installed in the place of ours."""

from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, need, strangers
from support.served import Served

SOURCE = (Path(__file__).parents[2] / "docs/cookbook/permission_system.py").read_text()


@pytest.fixture(autouse=True)
def _installed(cli):
    strangers.install(cli, "permission_system", SOURCE)
    (cli.home / "config.toml").write_text("plugins.permissions.enabled = false")


def test_it_is_under_50_lines():
    assert len(SOURCE.splitlines()) < 50


def test_it_enforces_the_users_list_and_an_agents_rules(cli, server):
    cli.write("a", "text")
    cli.write("../home/agents/blind.md", "---\npermissions:\n  deny.tools: [grep]\n---\n")
    calls = [call("read", path="a"), call("ls"), call("grep", pattern="t")]
    server.script += [[*calls, call("write", path="b", content="")], "Done."]
    cli("exec", "--agent", "blind", "--config", 'plugins.permission_system.refuse=["l*"]', "Go.")
    read, listed, searched, written = server.results
    assert read.endswith("text")
    assert listed == "Refused: --config refuses ls"
    assert searched.endswith("blind.md refuses grep")
    assert "nobody can be asked" in written


def test_a_servers_client_answers_its_questions_and_secrets_stay_hidden(cli, server):
    need("bwrap")
    cli.write(".env", "needle")
    server.script += [call("bash", command="cat .env; echo ran"), "Done."]
    served = Served(cli)
    try:
        session = served.new_session()
        served.say(session, "Go.", "prompt_async")
        (asked,) = eventually(lambda: served.get("/permission") or served.get("/question"))
        assert "Let bash run?" in str(asked)
        served.post(f"{session}/permissions/{asked['id']}", response="once")
        eventually(lambda: not server.script)
    finally:
        served.stop()
    assert ("ran" in server.results[0], "needle" in server.results[0]) == (True, False)
