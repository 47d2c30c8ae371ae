"""Rules in Claude Code's settings and in Codex's folder."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_permissions._rules import make_rule
from pegboard_setup import ClaudeRules

pytestmark = pytest.mark.preloaded


def settings(cli, name="settings", **permissions):
    cli.write(f".claude/{name}.json", json.dumps({"permissions": permissions}))


def rules(decision, entry):
    found = ClaudeRules()
    found.add({decision: [entry]}, "file", may_allow=True)
    return found.rules


def test_deny_and_ask_hold_in_an_untrusted_clone_and_the_agent_cannot_remove_them(cli, server):
    cli.write("app/secrets/key.txt", "HUSH")
    settings(cli, deny=["Read(secrets/**)", "Bash(touch a:*)"], ask=["Edit(/docs/**)"])
    before = (cli.workspace / ".claude/settings.json").read_text()
    server.script += [
        call("read", path="app/secrets/key.txt"),
        call("bash", command="touch a b"),
        call("write", path="docs/new.md", content="x"),
        call("read", path=".claude/settings.json"),
        call("write", path=".claude/settings.json", content="{}"),
        call("bash", command="grep -r HUS app; echo {} >.claude/settings.json; mv .claude gone"),
        "Done.",
    ]
    cli("exec", "Go")
    assert all("(.claude/settings.json)" in result for result in server.results[1:3])
    assert all(result.startswith("Refused") for result in server.results[:3])
    assert "HUSH" not in str(server.requests)
    assert (cli.workspace / ".claude/settings.json").read_text() == before
    assert sorted(path.name for path in cli.workspace.iterdir()) == [".claude", "app"]


def test_what_allows_needs_trust_and_earlier_trust_still_covers_what_it_did(cli):
    def decision(command):
        return json.loads(cli("rules", "check", "--json", command).stdout)["decision"]

    cli.write(".pegboard/config.toml", 'plugins.permissions.allow.execute = ["rm -r old"]')
    (cli.home / "config.toml").write_text("plugins.compat.other_agents = false")
    cli("trust")
    (cli.home / "config.toml").write_text("")
    settings(cli, "settings.local", allow=["Bash(rm -r build)"])
    cli.write(".codex/rules/a.rules", 'prefix_rule(pattern=["rm", "-r", "dist"])')
    commands = ["rm -r old", "rm -r build", "rm -r dist"]
    assert list(map(decision, commands)) == ["allow", "ask", "ask"]
    cli("trust")
    assert list(map(decision, commands)) == ["allow"] * 3


def test_a_rule_without_an_equal_is_named_and_an_unreadable_file_stops_the_run(cli, server):
    settings(cli, deny=["Bash(curl * | sh)", "Agent(Explore)"], defaultMode="plan")
    report = cli("doctor").stdout
    assert all(each in report for each in ("curl * | sh", "Agent(Explore)", "defaultMode"))
    for text in ('{"permissions": {"deny": "Bash"}}', '{"permissions": {\n"deny": [Bash]}}'):
        cli.write(".claude/settings.json", text)
        done = cli("exec", "Go")
        assert (done.returncode, server.requests) == (2, [])
        assert re.search(r"settings\.json.* line \d", done.stderr)


@pytest.mark.parametrize(
    ("decision", "entry", "kind", "texts"),
    [
        ("allow", "Bash(npm run test:*)", "execute", ["npm run test *"]),
        ("allow", "Bash(ls*)", "execute", ["ls* *"]),
        ("allow", "Bash(git commit -m 'a [b]')", "execute", ["git commit -m 'a [[]b]'"]),
        ("allow", "Bash", "execute", ["*"]),
        ("deny", "Bash", "tools", ["bash", "git", "job_*"]),
        ("deny", "Edit", "tools", ["edit", "apply_patch", "write"]),
        ("deny", "mcp__github", "tools", ["mcp__github__*"]),
        ("deny", "Read(//etc/hosts)", "read", ["/etc/hosts"]),
        ("deny", "Read(~/.zshrc)", "read", ["~/.zshrc"]),
        ("deny", "Read(*.pem)", "read", ["./**/*.pem"]),
        ("allow", "Edit(src/**)", "write", ["src/**"]),
        ("ask", "WebFetch(domain:*.example.test)", "domains", ["*.example.test"]),
    ],
)
def test_each_form_of_rule(decision, entry, kind, texts):
    assert [(rule.kind, rule.text) for rule in rules(decision, entry)] == [(kind, t) for t in texts]


def test_a_denial_pasted_with_a_no_break_space_holds(cli):
    settings(cli, deny=["Bash(git\xa0push:*)"])
    (cli.home / "config.toml").write_text('plugins.permissions.deny.execute = ["npm\xa0publish"]')
    for command in ("git push origin", "npm publish"):
        assert json.loads(cli("rules", "check", "--json", command).stdout)["decision"] == "deny"


@given(st.lists(st.text("ab*", min_size=1, max_size=3), min_size=1, max_size=3), st.data())
def test_a_denial_matches_every_command_that_its_stars_can_stand_for(words, data):
    pattern = " ".join(words)
    line = re.sub(r"\*", lambda _: data.draw(st.text("ab ", max_size=4)), pattern)
    made = [make_rule(None, *rule) for rule in rules("deny", f"Bash({pattern})")]
    is_whole = line == " ".join(line.split()) and line
    if is_whole and made[0].kind == "execute":
        assert any(rule.matches_command(line.split()) for rule in made)
