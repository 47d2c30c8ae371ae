import json
import os

import pexpect
import pytest

from pegboard import Board, Checkup, ConfigError, Finding
from pegboard._cli.doctor import DOCTOR

CONFIG = ".pegboard/config.toml"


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
    assert json.loads(record.read_text())["format"] == 1
    cli.workspace = cli.workspace.rename(cli.workspace.with_name("copy"))
    assert not board(cli).trusted
    os.mkfifo(cli.workspace / ".mcp.json")
    refused = cli("trust")
    assert (refused.returncode, ".mcp.json is not a file" in refused.stderr) == (2, True)


def test_exec_skips_an_untrusted_folders_settings_and_says_so(cli):
    cli.write(CONFIG, 'sandbox = "nonsense"\n')
    cli.write(".mcp.json", "{}")
    ran = cli("exec", "--model", "absent/model", "hello")
    assert (
        "is not trusted, so its settings are ignored (.mcp.json, .pegboard/config.toml)"
        in ran.stderr
    )
    assert "nonsense" in cli("exec", "--trust", "hello").stderr


@pytest.mark.parametrize(("answer", "trusted"), [("y", True), ("", False)])
def test_the_repl_asks_once_and_shows_what_the_config_would_do(cli, answer, trusted):
    cli.write(CONFIG, "network = true # \u202e\n")

    def repl():
        environ = {**cli.environ, "TERM": "dumb"}
        return pexpect.spawn(str(cli.program), cwd=cli.workspace, env=environ, encoding="utf-8")

    with repl() as first:
        first.expect_exact("Trust them? [y/N]")
        assert "network = true # \\u202e" in first.before
        first.sendline(answer)
        first.expect_exact("\n> ")
        assert ("are ignored" in " ".join(first.before.split())) != trusted
    with repl() as second:
        assert second.expect_exact(["\n> ", "Trust them?"]) == 0
    assert board(cli).trusted == trusted


@pytest.fixture
def manage(tmp_path, monkeypatch):
    monkeypatch.setattr("pegboard._plugins.managed.PATH", tmp_path / "managed.toml")
    return (tmp_path / "managed.toml").write_text


def test_the_managed_config_limits_modes_now_and_later(rig, manage):
    manage('[allowed]\nsandbox = ["read-only"]\napproval = ["untrusted", "always"]\n')
    for config in ({"sandbox": "workspace-write"}, {"approval": "never"}, {"yes": True}):
        with pytest.raises(ConfigError, match=r"managed\.toml does not allow"):
            rig.start(**config)
    session = rig.start("bash", "landlock")
    assert (session.limits.mode, session.approval) == ("read-only", "untrusted")
    with pytest.raises(ConfigError):
        session.limits.mode = "danger-full-access"
    with pytest.raises(ConfigError):
        session.approval = "never"
    rig.answers.append("y")
    assert "administrator" in rig.call("bash", command="touch a", escalate=True).text


def test_the_managed_config_limits_providers_and_plugins(rig, manage):
    manage('[allowed]\nplugins = ["files", "permissions"]\n')
    assert "bash" not in rig.start("bash", "files", settings={"bash": {"enabled": True}}).tools
    with pytest.raises(ConfigError, match="permissions plugin cannot be disabled"):
        rig.start("permissions", settings={"permissions": {"enabled": False}})
    manage('[allowed]\nproviders = ["other"]\n')
    with pytest.raises(ConfigError, match="does not allow scripted"):
        rig.start()


def test_managed_keys_and_denials_beat_every_layer(rig, manage):
    manage('network = false\n[plugins.permissions.deny]\ntools = ["write"]\n')
    rules = {"permissions": {"deny": {"tools": []}}}
    session = rig.start("files", "permissions", network=True, settings=rules)
    assert not session.limits.policy.network
    assert "network is ignored" in rig.notices[0]
    assert rig.call("write", path="a", content="").status == "denied"


def test_a_mistake_in_the_managed_config_stops_the_run(rig, manage):
    manage('[allowed]\nsandboxes = ["read-only"]\n')
    with pytest.raises(ConfigError, match=r"managed\.toml: .*Did you mean sandbox"):
        rig.start()


def test_the_doctor_shows_gaps_with_advice_and_other_plugins_sections(rig, capsys):
    class Extra:
        def pegboard_checkups(self):
            missing = Finding("server", False, "not found", "Install it.")
            return [Checkup("Languages", lambda: [missing]), Checkup("Broken", lambda: 1 / 0)]

    off = {"bubblewrap": {"program": "/absent/bwrap"}}
    session = rig.start("landlock", "bubblewrap", Extra(), settings=off)
    rig.wait(DOCTOR.run(session.board, type("Arguments", (), {"json": False})))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "ok writes no writes outside the workspace landlock" in lines
    assert any(
        line.startswith("For metadata, protected") and "Install the bubblewrap" in line
        for line in lines
    )
    assert {"Languages", "NO server not found", "For server: Install it."} <= set(lines)
    assert any("ZeroDivisionError" in line for line in lines)
