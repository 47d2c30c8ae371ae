"""What holds, and what is said, with a stranger's plugin in place of permissions or protection."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pegboard import Board, ConfigError, Policy, Verdict
from pegboard.testing import call
from pegboard_guards import Protection, path_denials
from support import strangers
from support.repositories import git, repository

pytestmark = pytest.mark.usefixtures("both_backends")

TOOLS = ("agents", "bash", "files", "bubblewrap", "landlock")
REPLACED = ("--no-plugin", "permissions")
OFF = {"enabled": False}
AUTHOR = "-c user.name=t -c user.email=t@example.test"


def sh(rig, command):
    return rig.call("bash", command=command)


def define_agent(rig, rules):
    rig.write("../home/agents/ruled.md", f"---\npermissions:\n  {rules}\n---\n")


def test_under_a_strangers_permissions_all_stays_hidden_and_git_still_reads(cli, start):
    strangers.install(cli, "lax", strangers.LAX)
    repository(cli.workspace)
    hidden = (".env", "a.pem", "flagged", "../.ssh/id")
    for name in (*hidden, ".env.test"):
        cli.write(name, "plain" if name == ".env.test" else "needle")
    cli.write("src/a.py", "a")
    git(cli.workspace, "add", ".")
    git(cli.workspace, "commit", "-qm", "second")
    cli.environ |= dict.fromkeys(("GH_TOKEN", "ACME_ID"), "needle")
    rules = """deny = {read = ["*.pem"], write = ["src/"]}
        reveal = [".env.test"]
        secret_variables = ["ACME_*"]"""
    agent = start(*REPLACED, "--config", 'plugins.permissions.deny.read=["flagged"]', rules=rules)

    for name in hidden:
        assert agent.call("read", path=name).startswith("Refused")
    assert "needle" not in agent.sh(f"cat {' '.join(hidden)}; env")
    assert agent.call("read", path=".env.test").endswith("plain")
    kept = (".git/config", ".git/hooks/a", ".pegboard/config.toml", "src/a.py", f"{sys.prefix}/a")
    for name in kept:
        assert "Read-only file system" in agent.sh(f"touch {name}")
    assert "matches the rule deny.write" in agent.call("write", path="src/b.py", content="")
    assert agent.sh("touch new; git status --short; git log -1 --format=%s") == "?? new\nsecond\n"
    assert "only if a permission plugin unlocks it" in agent.sh("git add new")


@pytest.mark.parametrize("table", ["permissions", "protection"])
def test_either_table_holds_with_permissions_uninstalled(rig, table):
    for name in (".env", ".env.test", "a.pem"):
        rig.write(name, name.upper())
    settings = {table: {"deny": {"read": ["*.pem"]}, "reveal": [".env.test"]}}
    rig.start("protection", *TOOLS, settings=settings)
    assert rig.notices == []
    assert sh(rig, "cat .env .env.test a.pem 2>/dev/null").text.startswith(".ENV.TEST\n")


def test_a_repository_that_a_command_has_just_made_is_protected_from_the_file_tools(rig):
    rig.start("protection", *TOOLS)
    assert sh(rig, "git init -q").status == "ok"
    assert rig.call("write", path=".git/hooks/pre-commit", content="").status == "denied"


def test_an_agents_denial_of_a_path_holds_without_permissions(rig):
    define_agent(rig, "deny.write: [src/]")
    kept = rig.write("src/a.py", "a")
    rig.start("protection", *TOOLS, settings={"agents": {"use": "ruled"}})
    assert "deny.write `src/`" in rig.call("write", path="src/b.py", content="").text
    assert (sh(rig, "rm src/a.py").status, kept.exists()) == ("error", True)
    rig.command("/agent build")
    assert sh(rig, "rm src/a.py").status == "ok"


def test_an_approver_is_no_proof_that_an_agents_rules_are_enforced(cli, server):
    strangers.install(cli, "lax", strangers.LAX)
    rules = "deny.write: [a]\n  deny.execute: [rm]"
    cli.write("../home/agents/ruled.md", f"---\npermissions:\n  {rules}\n---\n")
    done = cli("exec", *REPLACED, "--agent", "ruled", "Go.")
    assert (done.returncode, server.requests) == (2, [])
    assert "ruled.md: no plugin enforces its deny.execute rules" in done.stderr


def test_a_sub_agent_whose_rules_nothing_enforces_does_not_run(rig):
    define_agent(rig, "deny.tools: [bash]")
    rig.start("protection", *TOOLS)
    rig.run("Go.", call("task", agent="ruled", prompt="Go."), "Done.")
    assert "no plugin enforces its deny.tools rules" in rig.results[0].text


def test_the_users_rules_that_nothing_enforces_are_named(rig):
    rig.write("../home/rules/own.rules", 'prefix_rule(["rm"], "forbidden")')
    rules = {"deny": {"execute": ["rm"], "read": ["a"]}, "calls_per_minute": 5}
    rig.start("permissions", "bubblewrap", settings={"permissions": rules})
    assert rig.notices == []
    rig.start("permissions", "bubblewrap", settings={"permissions": rules | OFF})
    config, files = rig.notices
    assert config.startswith("No plugin enforces deny.execute, calls_per_minute in config: ")
    assert "own.rules" in files


def test_codexs_switch_for_web_search_is_enforced_or_refused(cli, server):
    arguments = ("exec", "--experimental-json", "--config", 'web_search="disabled"', "Go.")
    refused = cli(*arguments, *REPLACED)
    assert (refused.returncode, server.requests) == (2, [])
    assert "no plugin enforces deny.tools" in refused.stderr
    server.script += [call("web_search", query="a"), "Done."]
    cli(*arguments, "--config", f"plugins.web={{search='searxng', search_url='{server.url}'}}")
    assert "matches the rule deny.tools `web_search`" in server.results[0]


def test_a_strangers_permissions_can_unlock_git(rig):
    def pegboard_policies(session):
        unlocked = session.board.service(Protection).unlock_git(session)
        return [Policy("git", lambda action: Verdict("allow", within=unlocked))]

    repository(rig.workspace)
    rig.start("protection", *TOOLS, SimpleNamespace(pegboard_policies=pegboard_policies))
    sh(rig, f"git {AUTHOR} commit --allow-empty -qm second; git config alias.a '!true'")
    assert git(rig.workspace, "log", "-1", "--format=%s") == "second\n"
    assert "alias" not in (rig.workspace / ".git/config").read_text()


class Curtain:
    """A stranger's protection. It hides what `deny.read` names outright, and leaves .git alone."""

    def __init__(self):
        self.grants = ["a peek"]

    def pegboard_services(self):
        return [self]

    async def pegboard_session(self, session):
        await self.refresh_limits(session)

    async def refresh_limits(self, session):
        policy = session.limits.policy
        hidden = [rule.glob.start for rule in path_denials(session.board) if rule.kind == "read"]
        hidden += [folder / "vault" for folder in policy.writable]
        session.limits.policy = replace(policy, hidden=tuple(hidden))

    def protection_grants(self, session):
        return [(text, self.grants.clear) for text in self.grants]

    def unlock_git(self, session, *, switches_and_stages=True):
        return None


def test_permissions_works_with_a_strangers_protection(rig):
    repository(rig.workspace)
    for name in ("vault", "private/a", "../added/vault"):
        rig.write(name, "needle")
    rules = {"deny": {"read": ["./private"], "execute": ["make"]}}
    settings = {"permissions": rules, "protection": OFF}
    rig.start("permissions", *TOOLS, Curtain(), allow_all=False, settings=settings)
    assert rig.notices == []
    rig.command("/add-dir ../added")
    assert "needle" not in sh(rig, "cat vault priv*/a ../added/vault").text
    assert "deny.execute `make`" in sh(rig, "make").text
    rig.answers.append("y")
    assert sh(rig, f"git {AUTHOR} commit --allow-empty -qm second").status == "ok"
    assert "changes the repository" in rig.questions[0].text
    assert "1  a peek (this session)" in rig.command("/permissions")
    assert "a peek" not in rig.command("/permissions revoke 1")


def test_without_any_protection_the_user_is_told_and_the_file_tools_still_obey(rig):
    rig.write("a.pem", "")
    settings = {"permissions": {"deny": {"read": ["*.pem"]}}, "protection": OFF}
    rig.start("permissions", *TOOLS, settings=settings)
    assert rig.notices[0].startswith("The protection plugin is off")
    assert rig.call("read", path="a.pem").status == "denied"


def test_if_protection_fails_to_load_nothing_runs(cli, server):
    cli.environ["PYTHONPATH"] = str(cli.write("../site/pegboard_protection.py", "1 / 0").parent)
    done = cli("exec", "Go.")
    assert (done.returncode, server.requests) == (2, [])
    assert "The protection plugin guards what the agent does, and did not load" in done.stderr


def test_a_list_of_plugins_from_before_the_split_keeps_protection(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("pegboard._plugins.managed.PATH", managed := tmp_path / "managed.toml")
    managed.write_text('allowed.plugins = ["files", "permissions", "scripted"]')
    rig.write(".env", "needle")
    rig.start("files", "permissions")
    assert rig.call("read", path=".env").status == "denied"
    with pytest.raises(ConfigError, match="the protection plugin cannot be disabled"):
        Board(rig.workspace, {"plugins": {"protection": OFF}}, environ=rig.environ)


def test_the_administrators_old_keys_bound_the_users_new_ones(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("pegboard._plugins.managed.PATH", managed := tmp_path / "managed.toml")
    managed.write_text("plugins.permissions = {reveal = [], keep_variables = []}")
    rig.environ["GH_TOKEN"] = "needle"
    rig.write(".env", "needle")
    settings = {"protection": {"reveal": [".env"], "keep_variables": ["*"]}}
    rig.start("protection", *TOOLS, settings=settings)
    assert "needle" not in sh(rig, "cat .env; env").text
