"""What is set up for another agent, and has no effect, is named."""

import json

import pytest

pytestmark = pytest.mark.preloaded


def test_it_is_said_once_for_each_change_and_doctor_gives_the_reasons(cli, server):
    cli.write(".claude/settings.json", '{"statusLine": {}}')
    cli.write(".claude/agents/a.md", "---\ncolor: red\n---\nHi")
    server.script += ["One.", "Two.", "Three."]
    line = "Found and not used: color in the agent a, statusLine in .claude/settings.json."
    assert line in cli("exec", "--trust", "Hi").stderr
    assert "not used" not in cli("exec", "--trust", "Hi").stderr
    cli.write(".claude/output-styles/terse.md", "Be terse.")
    assert ".claude/output-styles" in cli("exec", "--trust", "Hi").stderr
    rows = json.loads(cli("doctor", "--trust", "--json").stdout)
    assert {row["name"]: row["detail"] for row in rows if "not used" in row["section"]} == {
        "color in the agent a": "agents have no colours.",
        ".claude/output-styles": "Pegboard does not read it, though a hook or script may.",
        "statusLine in .claude/settings.json": "Pegboard has nothing of this kind.",
    }


def test_doctor_names_each_once_and_passes_over_a_packs_own_settings(cli, tmp_path):
    (tmp_path / "kit/commands").mkdir(parents=True)
    (tmp_path / "kit/commands/go.md").write_text("Go.")
    cli("plugins", "add", "--yes", tmp_path / "kit")
    cli.write(".claude/kit.local.md", "For its hooks.")
    cli.write(".claude/other.local.md", "For nothing.")
    report = cli("doctor").stdout
    assert (report.count("kit.local.md"), report.count("other.local.md")) == (0, 1)


def test_a_setting_turns_off_all_reading_of_their_files(cli, server):
    cli.write(".claude/settings.json", "{broken")
    cli.write(".claude/agents/theirs.md", "---\ndescription: THEIRS\n---\nHi")
    cli.write(".claude/skills/tea/SKILL.md", "---\ndescription: THEIRS\n---\nHi")
    cli.write(".codex/config.toml", "[broken")
    (cli.home / "config.toml").write_text("plugins.compat.other_agents = false")
    server.script.append("Hello.")
    done = cli("exec", "Hi")
    assert (done.stdout, "THEIRS" in str(server.requests)) == ("Hello.\n", False)
    assert not any(word in done.stderr for word in (".claude", ".codex", "trust"))
