"""The real command, on set-ups of our own writing in a scratch home folder."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from pegboard.testing import call

pytestmark = pytest.mark.preloaded

SECRET = "plain-words-that-open-the-door"
SERVER = """
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "door", "version": "1"},
        "tools": [{"name": os.environ["DOOR"], "inputSchema": {"type": "object"}}],
    }
    if "id" in asked:
        known = asked["method"] in ("initialize", "tools/list")
        answer = {"result": result} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


@pytest.fixture
def put(tmp_path):
    def put(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name).write_bytes(text.encode())

    return put


def snapshot(*places):
    paths = (path for place in places for path in (place, *place.rglob("*")) if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def config(cli):
    return tomllib.loads((cli.home / "config.toml").read_text("utf-8-sig"))


def brought(cli, agent, status=0):
    done = cli("import", agent, "--yes")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def sent(cli, server, *arguments, script=()):
    """The last request of a run, as text."""
    server.script += [*script, "ok"]
    done = cli("exec", *arguments)
    assert done.returncode == 0, done.stderr
    return json.dumps(server.requests[-1])


def test_claudes_set_up_is_previewed_brought_once_and_works(cli, server, put, tmp_path):
    door = {"command": sys.executable, "args": ["-c", SERVER], "env": {"DOOR": SECRET}}
    put(
        {
            ".claude/CLAUDE.md": "Answer in haiku. @more.md",
            ".claude/rules/c#.md": "Seal classes.",
            ".claude/more.md": "Rhyme, too.",
            ".claude/rules/web/my style.md": '---\npaths: ["*.css"]\n---\nNo floats.',
            ".claude/agents/team/a.md": "---\nname: critic\ndescription: Finds fault\nmood: sour\n"
            "tools: Read\n---\nBe harsh.",
            ".claude/commands/git/move.md": "Move $0 to $1.",
            ".claude/.credentials.json": {"accessToken": "signed-in"},
            ".claude/output-styles/terse.md": "Terse.",
            ".claude/settings.json": {
                "model": "opus[1m]",
                "effortLevel": "high",
                "statusLine": {"command": "date"},
                "permissions": {"deny": ["Bash(touch:*)", "Read(/notes)", "Agent(Explore)"]},
            },
            ".claude.json": {"mcpServers": {"door": door}, "primaryApiKey": "signed-in"},
        }
    )
    theirs = snapshot(tmp_path / ".claude", tmp_path / ".claude.json")
    before = snapshot(cli.home)

    unanswered, refused = cli("import", "claude"), cli("import", "claude", stdin="n\n")
    assert (unanswered.returncode, refused.returncode) == (2, 1)
    assert snapshot(cli.home) == before
    new, left = refused.stdout.split("Not brought:")
    for name in ("CLAUDE.md", "agent critic", "/git:move", "door", "env DOOR", "anthropic/opus"):
        assert name in new
    for name in (".credentials.json", "output-styles", "statusLine", "Agent(Explore)", "account"):
        assert name in left
    assert SECRET not in refused.stdout

    assert cli("import", "claude", stdin="y\n").returncode == 0
    after = snapshot(cli.home)
    assert "nothing to bring" in brought(cli, "claude")
    assert snapshot(cli.home) == after
    assert snapshot(tmp_path / ".claude", tmp_path / ".claude.json") == theirs
    assert not any(b"signed-in" in data for data, _ in after.values())
    assert (config(cli)["model"], config(cli)["effort"]) == ("anthropic/opus", "high")
    assert config(cli)["plugins"]["permissions"]["deny"]["read"] == ["~/.claude/notes"]

    request = sent(cli, server, "/git:move a b", script=[call("bash", command="touch made")])
    for text in ("in haiku", "Rhyme, too", "*.css", "No floats", "Move a to b.", "Finds fault"):
        assert text in request
    assert "Seal classes." in request
    assert f"mcp__door__{SECRET}" in request
    assert "deny.execute" in request
    assert not (cli.workspace / "made").exists()


def test_codexs_set_up_is_brought_once_and_works(cli, server, put, tmp_path):
    cli.environ |= {"CODEX_HOME": str(tmp_path / "moved"), "WORK_KEY": "from-the-shell"}
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    rules = 'prefix_rule(\n  pattern=["touch"],\n  decision="forbidden")\nnetwork_rule(host="a")\n'
    put(
        {
            "moved/AGENTS.md": "Passed over.",
            "moved/AGENTS.override.md": "Answer in haiku.",
            "moved/auth.json": {"OPENAI_API_KEY": "signed-in"},
            "moved/prompts/pr.md": "Open $TITLE for $FILE at $$5. !`echo ran`",
            "moved/skills/knit/SKILL.md": "---\ndescription: Knits socks\n---\nPurl.",
            "moved/agents/a.toml": 'name = "critic"\ndescription = "Finds: fault"\n'
            'developer_instructions = "Be harsh."\nsandbox_mode = "read-only"\nnicknames = []',
            "moved/rules/default.rules": rules,
            "moved/config.toml": f"""
profile = "work"
developer_instructions = "Rhyme, too."
approval_policy = "never"
profiles.work = {{ model = "scripted", model_provider = "openai" }}
[model_providers.openai]
base_url = "{server.url}"
wire_api = "chat"
env_key = "WORK_KEY"
experimental_bearer_token = "signed-in"
[mcp_servers.far]
url = "https://example.invalid/{SECRET}?key={SECRET}"
http_headers = {{ X-Door = "{SECRET}" }}
enabled = false
""",
        }
    )
    theirs = snapshot(tmp_path / "moved")
    shown = brought(cli, "codex")
    for name in ("auth.json", "approval_policy", "line 4 of", "nicknames", "AGENTS.md", "bearer"):
        assert name in shown.split("Not brought:")[1]
    assert SECRET not in shown
    after = snapshot(cli.home)
    assert "nothing to bring" in brought(cli, "codex")
    assert (snapshot(cli.home), snapshot(tmp_path / "moved")) == (after, theirs)
    assert not any(b"signed-in" in data for data, _ in after.values())
    assert config(cli)["plugins"]["mcp"]["servers"]["far"]["headers"] == {"X-Door": SECRET}

    prompt = '/prompts:pr FILE=a.py TITLE="Two words"'
    request = sent(cli, server, prompt, script=[call("bash", command="touch made")])
    for text in ("in haiku", "Rhyme, too", "Knits socks", "Finds: fault", "deny.execute"):
        assert text in request
    assert '"Open Two words for a.py at $5. !`echo ran`"' in request
    assert "Passed over" not in request

    put({"moved/rules/default.rules": f'{rules}prefix_rule(pattern=["ls"])'})
    assert "Brought over 1 of 1." in brought(cli, "codex")


def test_what_the_user_has_in_pegboard_is_kept(cli, put):
    mine = """\
# Mine.
model = "ollama/qwen"  # chosen with care
[plugins.permissions]
deny.execute = [
    "rm",  # once bitten
]
[plugins.mcp.servers.db]
command = "mine"
"""
    servers = {"db": {"command": "theirs"}, "new": {"command": "x", "env": {"A": SECRET}}}
    put(
        {
            "home/config.toml": mine,
            "home/CLAUDE.md": "My own.",
            "home/commands/go.md": "Mine.",
            ".claude/CLAUDE.md": "Theirs.",
            ".claude/commands/go.md": "Theirs.",
            ".claude/settings.json": {"model": "opus", "permissions": {"deny": ["Bash(dd)"]}},
            ".claude.json": {"mcpServers": servers},
        }
    )
    assert "command /go, model opus, MCP server db: you have one" in brought(cli, "claude")
    lines = (cli.home / "config.toml").read_text().splitlines()
    assert [line for line in lines if line in mine.splitlines() and line] == mine.splitlines()
    assert config(cli)["plugins"]["permissions"]["deny"]["execute"] == ["rm", "dd"]
    assert (cli.home / "config.toml").stat().st_mode & 0o077 == 0
    assert (cli.home / "CLAUDE.md").read_text() == "My own.\n\n@~/.claude/CLAUDE.md\n"
    assert not (cli.home / "AGENTS.md").exists()  # It would hide the other.


@pytest.mark.parametrize("name", [".claude/settings.json", ".codex/hooks.json"])
def test_a_hook_is_brought_and_blocks(cli, server, put, name):
    agent = Path(name).parts[0].lstrip(".")
    guard = {"type": "command", "command": f"sh ~/.{agent}/hooks/no.sh", "timeout": 30}
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [guard, {"type": "prompt"}]}]}
    put({name: {"hooks": hooks}, f".{agent}/hooks/no.sh": "echo Not today. >&2; exit 2"})
    assert "hook of type prompt" in brought(cli, agent).split("Not brought:")[1]
    assert "Not today." in sent(cli, server, "go", script=[call("bash", command="touch made")])
    assert not (cli.workspace / "made").exists()
    edited = (cli.home / "config.toml").read_text().replace("= 30", "= 40")
    put({"home/config.toml": edited})
    assert "nothing to bring" in brought(cli, agent)


def test_their_files_are_not_changed_through_a_link(cli, put, tmp_path):
    put({"dotfiles/all.md": "Shared.", ".claude/rules/a.md": "A rule."})
    for link in (cli.home / "AGENTS.md", tmp_path / ".claude/CLAUDE.md"):
        link.symlink_to(tmp_path / "dotfiles/all.md")
    assert "is a link to another agent's file" in brought(cli, "claude")
    assert (tmp_path / "dotfiles/all.md").read_text() == "Shared."


def test_a_model_is_not_put_beside_another_servers_address(cli, put):
    put({"home/config.toml": 'base_url = "http://a.invalid"', ".codex/config.toml": 'model = "b"'})
    brought(cli, "codex")
    assert "model" not in config(cli)


def test_a_projects_own_servers_stay_out_of_it_and_run_only_there(cli, put, tmp_path):
    (other := tmp_path / "other").mkdir()
    cli.environ["CLAUDE_CONFIG_DIR"] = str(tmp_path / "moved")
    absent = {"command": "no-such-program"}
    here = {"mcpServers": {"local": absent}, "disabledMcpServers": ["everywhere"]}
    projects = {str(cli.workspace): here, str(tmp_path / "gone"): here}
    put({"moved/.claude.json": {"mcpServers": {"everywhere": absent}, "projects": projects}})
    assert "that folder has gone" in brought(cli, "claude")
    for folder, name in ((cli.workspace, "local"), (other, "everywhere")):
        rows = json.loads(cli("mcp", "list", "--json", "--cd", folder).stdout)
        assert [row["name"] for row in rows] == [name]
    assert list(cli.workspace.iterdir()) == []


def test_enabled_packs_are_added(cli, server, put, tmp_path):
    cache, market = ".claude/plugins/cache/m", ".claude/plugins/marketplaces/m"
    names = ("kit", "off", "listed", "local")
    records = {f"{name}@m": [{"installPath": str(tmp_path / cache / name)}] for name in names}
    records["local@m"][0] |= {"scope": "local", "projectPath": str(cli.workspace)}
    entry = {"name": "listed", "source": "./", "strict": False, "commands": ["./odd/run.md"]}
    put(
        {
            **{f"{cache}/{name}/commands/go.md": f"Go, {name}." for name in names},
            f"{cache}/kit/.claude-plugin/plugin.json": {"name": "kit"},
            f"{market}/.claude-plugin/marketplace.json": {"name": "m", "plugins": [entry]},
            f"{market}/odd/run.md": "Run, listed.",
            ".claude/plugins/installed_plugins.json": {"version": 2, "plugins": records},
            ".claude/settings.json": {
                "enabledPlugins": {"kit@m": True, "off@m": False, "listed@m": True, "far@m": True}
            },
            "workspace/.claude/settings.local.json": {"enabledPlugins": {"local@m": True}},
        }
    )
    shown = brought(cli, "claude")
    assert "pack off@m: it is not enabled" in shown
    assert "pack far@m: its files are not on this computer" in shown
    added = json.loads(cli("plugins", "added", "--json").stdout)
    assert {row["name"]: row["projects"] for row in added} == {
        "kit": [],
        "listed": [],
        "local": [str(cli.workspace)],
    }
    assert "nothing to bring" in brought(cli, "claude")
    assert "Run, listed." in sent(cli, server, "/listed:run")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".claude/settings.json", '{\n"model": opus}', "line 2 is not valid JSON"),
        (".claude/settings.json", {"permissions": {"deny": "Bash"}}, "a list of strings"),
        (".claude.json", {"mcpServers": {"a": {"url": "u", "type": "ws"}}}, "cannot be 'ws'"),
        (".claude.json", {"mcpServers": {"a": {"url": "u", "headers": SECRET}}}, "a table"),
        (".codex/config.toml", "model = ", "not valid TOML"),
        (".codex/rules/a.rules", 'prefix_rule(pattern=["a"], decision="no")', "cannot be 'no'"),
    ],
)
def test_a_fault_is_named_and_costs_nothing_else(cli, put, name, content, cause):
    put({name: content, ".claude/commands/go.md": "Go.", ".codex/prompts/go.md": "Go."})
    shown = brought(cli, Path(name).parts[0].split(".")[1], status=1)
    assert cause in shown.split("until it is mended:")[1]
    assert "Brought over 1 of 1." in shown
    assert SECRET not in shown


def test_it_is_offered_once_and_only_at_the_repl(cli, server, repl, put):
    put({".claude/commands/go.md": "Go far.", ".codex/auth.json": "{}"})
    server.script += ["ok", "Gone."]
    assert "import" not in cli("exec", "hello").stderr
    assert "/import" not in repl("--config", "plugins.compat.other_agents=false").text

    terminal = repl()
    terminal.wait_for("You have a set-up for Claude Code")
    assert "Codex" not in terminal.text  # There is nothing to bring.
    terminal.enter("/import claude")
    terminal.wait_for("Bring these over?")
    terminal.send("y")
    terminal.wait_for("Brought over 1 of 1.")
    terminal.enter("/reload")
    terminal.wait_for("Reloaded.")
    terminal.enter("/go")
    terminal.wait_for("Gone.")

    put({".claude/commands/more.md": "More."})
    assert "You have a set-up" not in repl().text
