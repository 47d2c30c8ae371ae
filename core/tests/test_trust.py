import json
import os
import re
import shlex
from argparse import Namespace

import pytest

from pegboard import Board, Checkup, ConfigError, Finding
from pegboard._cli.doctor import DOCTOR
from pegboard.testing import call
from support import eventually, need
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

CONFIG = ".pegboard/config.toml"
STRICT = '[allowed]\nsandbox = ["read-only"]\napproval = ["untrusted", "always"]\n'


def board(cli):
    return Board(cli.workspace, only=[], environ=cli.environ)


def test_trust_lasts_until_any_covered_file_changes(cli):
    cli.write(CONFIG, "max_steps = 7\n")
    assert (board(cli).trusted, board(cli).config.max_steps) == (False, None)
    assert "max_steps = 7" in cli("trust").stdout
    assert (board(cli).trusted, board(cli).config.max_steps) == (True, 7)
    cli.write(".pegboard/skills/a/SKILL.md", "text")
    assert board(cli).trusted
    for name in (
        ".mcp.json",
        ".pegboard/rules/a.rules",
        ".pegboard/agents/a.md",
        ".pegboard/commands/a.md",
    ):
        path = cli.write(name, "")
        assert not board(cli).trusted
        assert "has changed since you trusted it" in board(cli).warnings[0]
        path.unlink()
    assert board(cli).trusted
    cli("trust", "--revoke")
    assert not board(cli).trusted


def test_a_project_cannot_trust_itself_or_hang_the_start(cli):
    cli.write(CONFIG, "max_steps = 7\n")
    cli("trust")
    (record,) = (cli.home / "data/trust").iterdir()
    assert json.loads(record.read_text())["format"] == 3
    cli.workspace = cli.workspace.rename(cli.workspace.with_name("copy"))
    assert not board(cli).trusted
    os.mkfifo(cli.workspace / ".mcp.json")
    refused = cli("trust")
    assert (refused.returncode, ".mcp.json is not a file" in refused.stderr) == (2, True)


def test_exec_skips_an_untrusted_folders_settings_and_says_so(cli, server):
    cli.write(CONFIG, '[plugins.permissions]\nallow.execute = ["rm -r a"]\n')
    cli.write(".mcp.json", '{"mcpServers": {"a": {"command": "touch", "args": ["started"]}}}')
    (cli.home / "config.toml").write_text("plugins.mcp.wait = 120")  # for a busy computer
    for trusted in (False, True):
        server.script += [call("bash", command="rm -r a"), "Done."]
        told = cli("exec", *["--trust"] * trusted, "Go.").stderr
        skipped = "is not trusted, so its settings are ignored (.pegboard/config.toml, .mcp.json)"
        assert (skipped in told, server.results[0].startswith("Refused")) == (not trusted,) * 2
        assert (cli.workspace / "started").exists() == trusted


@pytest.mark.parametrize(("term", "keys"), [("xterm", "y"), ("xterm", "n"), ("dumb", "Yes\r")])
def test_the_repl_asks_once_and_shows_what_the_config_would_do(cli, server, term, keys):
    cli.write(CONFIG, "temperature = 0.25 # \u202e\n")
    server.script += ["First.", "Second."]
    with Terminal(cli, "go", TERM=term, columns=200) as first:
        first.wait_for("no, ignore them")
        assert "may change the model's address" in first.text
        assert "temperature = 0.25 # \\u202e" in first.text
        first.send(keys)
        first.wait_for("First.")
        assert ("are ignored" in first.text) == (keys == "n")
    with Terminal(cli, "go", TERM=term) as second:
        second.wait_for("Second.")
    assert [each.get("temperature") for each in server.requests] == [
        None if keys == "n" else 0.25
    ] * 2


def test_no_sentence_grants_trust_the_config_comes_first_and_ctrl_c_leaves(cli, server):
    cli.write(CONFIG, "network = true\n")
    cli.write(".pegboard/agents/long.md", f"{'padding ' * 8}\n" * 70 + "The last line.\n")
    with Terminal(cli, "go") as terminal:
        terminal.send("yes")
        terminal.wait_for("Space, ← and → turn the page")
        assert "network = true" in terminal.text
        terminal.send("Why not" + " " * 6)
        terminal.wait_for("The last line.")
        terminal.send("\x03")
        assert terminal.wait_for_exit() == 130
    assert (list(cli.home.glob("data/trust/*")), server.requests) == ([], [])


def test_rules_and_agents_that_arrive_after_trust_was_checked_are_not_used(cli, server, repl):
    cli.write(CONFIG, "")
    cli.write("folder/a", "")
    cli("trust")
    terminal = repl()
    cli.write(".pegboard/rules/new.rules", 'prefix_rule(pattern=["rm"], decision="allow")')
    cli.write(".pegboard/agents/build.md", "---\ndescription: New\n---\nPLANTED")
    terminal.enter("/new")
    eventually(lambda: terminal.text.count("Pegboard 0.") == 2)
    server.script.append(call("bash", command="rm -r folder"))
    terminal.enter("go")
    terminal.wait_for("with a message to the model")
    assert "PLANTED" not in json.dumps(server.requests)


@pytest.fixture
def manage(cli, tmp_path):
    """Sets the administrator's file, in an /etc that only this test's commands see."""
    view = [need("bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    view += ["--ro-bind", tmp_path / "managed.toml", "/etc/pegboard/managed.toml", cli.program]
    cli.program = cli.write("../managed", f'#!/bin/sh\nexec {shlex.join(map(str, view))} "$@"\n')
    cli.program.chmod(0o755)
    return (tmp_path / "managed.toml").write_text


def test_the_managed_config_limits_modes(cli, server, manage):
    manage(STRICT)
    for flags in (["--sandbox", "workspace-write"], ["--config", "approval=never"], ["--yes"]):
        refused = cli("exec", *flags, "Go.")
        assert (refused.returncode, "managed.toml does not allow" in refused.stderr) == (2, True)
    calls = [call("bash", command="touch a", escalate=escalate) for escalate in (False, True)]
    server.script += [[*calls, call("write", path="a", content="")], "Done."]
    cli("exec", "Go.")
    command, escalation, write = server.results
    assert "not known to be read-only" in command
    assert "outside the sandbox, which the administrator does not allow" in escalation
    assert "the sandbox does not allow writing" in write


def test_nor_can_a_plugin_go_over_to_another_mode_later(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("pegboard._plugins.managed.PATH", tmp_path / "managed.toml")
    (tmp_path / "managed.toml").write_text(STRICT)
    session = rig.start()
    with pytest.raises(ConfigError):
        session.limits.mode = "danger-full-access"
    with pytest.raises(ConfigError):
        session.approval = "never"


def test_the_managed_config_limits_providers_and_plugins(cli, server, manage):
    manage('[allowed]\nplugins = ["exec", "files", "openai", "permissions"]\n')
    server.script.append("Done.")
    cli("exec", "--config", "plugins.bash.enabled=true", "Go.")
    offered = {tool["function"]["name"] for tool in server.requests[0]["tools"]}
    assert offered & {"bash", "read"} == {"read"}
    assert "plugin cannot be disabled" in cli("exec", "--no-plugin", "permissions", "Go.").stderr
    manage('[allowed]\nproviders = ["other"]\n')
    assert "does not allow openai-compatible" in cli("exec", "Go.").stderr
    assert len(server.requests) == 1


def test_managed_keys_and_denials_beat_every_layer(cli, server, manage):
    manage('network = false\n[plugins.permissions.deny]\ntools = ["write"]\n')
    server.script += [call("write", path="a", content=""), call("bash", command="touch ../a"), "Ok"]
    flags = ("--config", "network=true", "--config", "plugins.permissions.deny.tools=[]")
    assert "network is ignored" in cli("exec", "--yes", *flags, "Go.").stderr
    assert "deny.tools `write` (/etc/pegboard/managed.toml)" in server.results[0]
    assert "limits the network" in server.results[1]


def test_a_mistake_in_the_managed_config_stops_the_run(cli, manage):
    manage('[allowed]\nsandboxes = ["read-only"]\n')
    ran = cli("exec", "Go.")
    assert ran.returncode == 2
    assert re.search(r"managed\.toml: .*Did you mean sandbox", ran.stderr)


def test_the_doctor_shows_what_each_backend_gives_and_how_to_close_a_gap(cli):
    shown = cli("doctor", "--no-plugin", "lsp", "--config", "plugins.bubblewrap.program=/absent/a")
    lines = [" ".join(line.split()) for line in shown.stdout.splitlines()]
    assert "ok writes no writes outside the workspace landlock" in lines
    assert re.search(r"For metadata, protected.*: Install the bubblewrap", shown.stdout)


def test_the_doctor_shows_other_plugins_sections(rig, capsys):
    class Extra:
        def pegboard_checkups(self):
            missing = Finding("server", False, "not found", "Install it.")
            return [Checkup("Languages", lambda: [missing]), Checkup("Broken", lambda: 1 / 0)]

    rig.wait(DOCTOR.run(rig.start(Extra()).board, Namespace(json=False, policy=None)))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Languages", "NO server not found", "For server: Install it."} <= set(lines)
    assert any("ZeroDivisionError" in line for line in lines)
