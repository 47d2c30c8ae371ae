"""Trust is kept file by file: what is asked and said, and what stays in force after a change."""

import hashlib
import json
import os

import pytest

from pegboard import Board
from pegboard.testing import call
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
CONFIG, MCP = ".pegboard/config.toml", ".mcp.json"
GUARD = "echo GUARDED >&2; exit 2"
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": GUARD}]}]}


def write(cli, name, **values):
    return cli.write(name, json.dumps(values, indent=2))


def board(cli):
    return Board(cli.workspace, environ=cli.environ)


def decision(cli, command):
    return json.loads(cli("rules", "check", "--json", command).stdout)["decision"]


@pytest.fixture
def project(cli):
    write(cli, SHARED, permissions={"deny": ["Bash(curl:*)"]}, hooks=HOOKS)
    write(cli, LOCAL, permissions={"allow": ["Bash(rm -r a)"]})
    write(cli, MCP, mcpServers={"tickets": {"command": "true", "args": ["serve"]}})


def test_the_question_opens_with_what_each_file_does(cli, project):
    for number in range(20):
        cli.write(f".claude/commands/c{number}.md", "Do it.")
    with Terminal(cli) as terminal:
        terminal.wait_for("no, ignore them")
        for line in (
            ".mcp.json starts the MCP server tickets, outside the sandbox: true serve",
            f"{SHARED}\n",
            f"runs a PreToolUse hook: {GUARD}",
            f"{LOCAL} allows without asking: Bash(rm -r a)",
            "Each of 20 files in .claude/commands/ adds a slash command",
        ):
            assert line in terminal.text.partition("The full text:")[0]


def test_a_file_cannot_forge_the_overview_and_a_broken_one_is_still_shown(cli):
    write(
        cli, MCP, mcpServers={"a\nb.json runs nothing": {"command": "x", "args": [" " * 999, "y"]}}
    )
    cli.write(".codex/hooks.json", "{broken")
    shown = cli("trust", "--show").stdout
    assert shown.splitlines()[:2] == [
        ".mcp.json starts the MCP server a b.json runs nothing, outside the sandbox: x y",
        ".codex/hooks.json may run commands as hooks, in the sandbox",
    ]
    assert "  | {broken" in shown


def test_only_the_changed_file_is_asked_about_and_a_no_keeps_the_guard(cli, server, project):
    cli("trust")
    before = (cli.workspace / LOCAL).read_text()
    write(cli, LOCAL, permissions={"allow": ["Bash(rm -r a)", "Bash(rm -r b)"]})
    server.script += [call("bash", command="touch ran"), "First.", "Second."]
    with Terminal(cli, "go", columns=200, rows=50) as terminal:
        terminal.wait_for("no, go on without these files")
        assert f"{LOCAL} (changed) allows without asking" in terminal.text
        assert f"stay in force: {MCP}, {SHARED}." in terminal.text
        assert not any(word in terminal.text for word in ("tickets", "GUARDED", "OFF"))
        terminal.send("n")
        terminal.wait_for("First.")
    assert "GUARDED" in server.results[0]
    assert not (cli.workspace / "ran").exists()
    assert (decision(cli, "rm -r b"), [*board(cli).trusted_files]) == ("ask", [SHARED, MCP])
    with Terminal(cli, "go") as terminal:
        terminal.wait_for("Second.")
    cli.write(LOCAL, before)
    assert (decision(cli, "rm -r a"), board(cli).warnings) == ("allow", [])


@pytest.mark.parametrize("why", ["has changed", "is gone"])
def test_a_guard_that_lapses_is_named_and_takes_what_relied_on_it_along(cli, project, why):
    cli("trust")
    path = write(cli, SHARED, permissions={"deny": ["Bash(curl:*)"]}, hooks=HOOKS, model="x")
    off = f"the PreToolUse hook {GUARD}"
    if why == "is gone":
        path.unlink()
        off += "; deny Bash(curl:*)"
    assert f"{SHARED} {why}, so these guards of yours are OFF: {off}." in board(cli).warnings
    assert f"are off too: {MCP}, {LOCAL}." in board(cli).warnings[-1]
    assert (decision(cli, "rm -r a"), board(cli).trusted_files) == ("ask", {})
    with Terminal(cli, "trust", columns=300) as terminal:
        terminal.wait_for("no, go on without these files")
        assert "are OFF" in terminal.text
        terminal.send("n")
        assert terminal.wait_for_exit() == 1
        assert "are OFF" in terminal.text.partition("Run pegboard trust")[2]
    cli("trust")
    assert (decision(cli, "rm -r a"), board(cli).warnings) == ("allow", [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (LOCAL, '{"disabledMcpjsonServers": ["tickets"]}'),
        (LOCAL, '{"permissions": {"deny": ["mcp__tickets"]}}'),
        (CONFIG, "plugins.mcp.servers.tickets = {command = 'true', sandbox = true}"),
        (".pegboard/rules/a.rules", 'prefix_rule(pattern=["rm"], decision="forbidden")'),
    ],
)
def test_emptying_a_file_frees_nothing_that_it_limited(cli, project, name, text):
    cli.write(name, text)
    cli("trust")
    cli.write(name, "")
    assert [*board(cli).trusted_files] == [SHARED]


def test_the_config_outlasts_another_files_change_and_so_does_your_own_edit(cli, project):
    cli.write(CONFIG, "max_steps = 7\n")
    cli("trust")
    write(cli, LOCAL, permissions={"allow": ["Bash(rm -r b)"]})
    assert (board(cli).config.max_steps, board(cli).trusted) == (7, False)
    assert "pegboard trust" not in cli("config", "set", "--project", "max_steps", "8").stdout
    assert (board(cli).config.max_steps, decision(cli, "rm -r b")) == (8, "ask")
    cli.write(CONFIG, "max_steps = 9\n")
    assert board(cli).config.max_steps is None


@pytest.mark.parametrize("version", [1, 2])
def test_a_record_with_one_hash_cannot_vouch_for_any_file_after_a_change(cli, version):
    files = {MCP: "{}", CONFIG: "max_steps = 7\n"}
    hashes = {n: hashlib.sha256(cli.write(n, t).read_bytes()).hexdigest() for n, t in files.items()}
    record = {"format": version, "folder": str(cli.workspace), "trusted": True}
    record["sha256"] = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()
    record |= {"covers": [".pegboard/", MCP], "exempt": []} if version == 2 else {}
    name = hashlib.sha256(os.fsencode(cli.workspace)).hexdigest()[:32]
    (cli.home / "data/trust").mkdir(parents=True)
    (cli.home / f"data/trust/{name}.json").write_text(json.dumps(record))
    assert (board(cli).trusted, board(cli).trusted_files.keys()) == (True, files.keys())
    cli.write(MCP, "{ }")
    assert (board(cli).trusted_files, board(cli).config.max_steps) == ({}, None)
    assert f"{CONFIG} (may have changed)" in cli("trust", "--show").stdout


def test_every_ignored_file_is_named_and_so_is_what_still_holds(cli, project):
    for number in range(6):
        cli.write(f".claude/agents/a{number}.md", "Do it.")
    named = (
        f"({MCP}, {SHARED} apart from its denials and asks, {LOCAL}, 6 files in .claude/agents/)"
    )
    assert named in " ".join(cli("doctor").stdout.split())
    assert decision(cli, "curl x") == "deny"
    for report in (cli("mcp", "list").stdout, cli(stdin="/mcp\n").stdout):
        assert "Servers in .mcp.json are off until you trust the project" in report
        assert "no MCP servers" not in report


@pytest.mark.parametrize(("key", "status"), [("y", 0), ("n", 1), ("\x03", 130)])
def test_the_trust_command_asks_at_a_terminal(cli, project, key, status):
    with Terminal(cli, "trust") as terminal:
        terminal.wait_for("no, ignore them")
        assert not board(cli).trusted
        terminal.send(key)
        assert terminal.wait_for_exit() == status
    assert board(cli).trusted == (key == "y")
