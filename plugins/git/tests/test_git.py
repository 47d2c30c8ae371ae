import os
import subprocess

import pytest

import support
from pegboard.testing import call


@pytest.fixture
def git(tmp_path):
    """Runs git as the user, in a workspace with one commit."""
    workspace = tmp_path / "workspace"
    (workspace / "sub").mkdir(parents=True)
    environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}

    def run(*words):
        argv = [support.need("git"), *words]
        return subprocess.check_output(argv, cwd=workspace, env=environ, text=True).strip()

    run("init", "--quiet", "--initial-branch=main")
    run("config", "user.name", "Test")
    run("config", "user.email", "test@example.invalid")
    (workspace / "a.txt").write_text("one\n")
    (workspace / "sub/b.txt").write_text("b\n")
    run("add", ".")
    run("commit", "--message", "First")
    return run


@pytest.fixture
def ask(rig, git):
    rig.environ["HOME"] = str(rig.home.parent)
    session = rig.start("git", "permissions", "landlock", "bubblewrap", allow_all=False)
    if gap := rig.wait(session.limits.gap()):
        support.lacking(gap)
    return lambda action, **more: rig.call("git", action=action, **more)


def test_reading_asks_nobody(rig, ask):
    rig.write("a.txt", "two\n")
    assert ask("status").text == "## main\n M a.txt\n"
    assert "-one\n+two" in ask("diff", paths=["a.txt"]).text
    assert ask("diff", staged=True).text == "(no output)"
    assert ask("log").text.endswith(" Test (HEAD -> main) First\n")
    assert "+one" in ask("show", ref="HEAD").text
    assert ask("show", ref="HEAD:a.txt").text == "one\n"
    assert ask("blame", ref="HEAD", paths=["a.txt"]).text.endswith(" 1) one\n")
    assert ask("branch").text.startswith("* main")
    assert rig.questions == []


def test_writing_is_asked_about_and_its_hooks_stay_in_the_sandbox(rig, git, ask):
    hook = f"#!/bin/sh\ntouch inside {rig.home}/outside\nexit 0\n"
    rig.write(".git/hooks/pre-commit", hook).chmod(0o755)
    rig.write("[a].txt", "new\n")
    rig.write("a.txt", "two\n")
    assert ask("add", paths=["[a].txt"]).status == "denied"
    assert git("diff", "--staged") == ""
    rig.answers += "yyy"
    assert ask("branch", ref="topic").status == "ok"
    assert ask("add", paths=["[a].txt"]).status == "ok"
    assert ask("commit", message="--amend $(it's) text\n\nBody").status == "ok"
    assert git("show", "--format=%D %s", "--name-only").split("\n\n") == [
        "HEAD -> topic --amend $(it's) text",
        "[a].txt",
    ]
    assert len(rig.questions) == 4
    assert (rig.workspace / "inside").exists()
    assert not (rig.home / "outside").exists()


@pytest.mark.parametrize(
    "key",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.x=y.textconv",
        "diff.x=y.command",
        "filter.x=y.clean",
        "filter.x=y.process",
    ],
)
def test_reading_runs_no_program_that_the_repository_names(rig, git, ask, key):
    ran = rig.workspace / "ran"
    script = rig.write("script", f"#!/bin/sh\ntouch {ran}\n")
    script.chmod(0o755)
    rig.write(".gitattributes", "*.txt diff=x=y filter=x=y\n")
    rig.write("a.txt", "two\n")
    git("config", key, str(script))
    for action in ("status", "diff", "log", "show", "blame"):
        assert ask(action, paths=["a.txt"]).status == "ok"
    assert not ran.exists()
    subprocess.run(["git", "diff"], cwd=rig.workspace, capture_output=True, check=False)
    assert ran.exists(), "plain git would have run it"


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "diff", "ref": "--output=x"},
        {"action": "commit"},
        {"action": "add"},
        {"action": "push"},
        {"action": "show", "ref": "nowhere"},
    ],
)
def test_a_bad_call_is_an_error(rig, ask, arguments):
    assert ask(**arguments).status == "error"
    assert not (rig.workspace / "x").exists()


def test_output_is_bounded(rig, ask):
    rig.write("a.txt", "line\n" * 100_000)
    assert len(ask("diff").text) < rig.session.output_limit


def test_a_session_in_a_worktree_commits_there_and_leaves_the_checkout_alone(cli, server, git):
    cli.write(".pegboard/config.toml", "[plugins.checks]\ncommand = 'touch checked'\n")
    git("add", ".")
    git("commit", "--message", "Config")
    cli("trust")
    cli.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {cli.home}/ran\n").chmod(0o755)
    server.script += [
        call("write", path="new.txt", content="x"),
        call("git", action="add", paths=["new.txt"]),
        call("git", action="commit", message="Second"),
        "Done.",
    ]
    done = cli("exec", "--worktree", "--yes", "--cd", "sub", "go")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    (worktree,) = cli.workspace.with_name("workspace.worktrees").iterdir()
    assert f"Working in {worktree}" in done.stderr
    assert git("show", "--format=", "--name-only", f"pegboard/{worktree.name}") == "sub/new.txt"
    assert (worktree / "sub/checked").exists(), "trust carries over to the same config"
    assert git("status", "--short", "--branch") == "## main"
    assert not (cli.home / "ran").exists()


def test_the_repl_moves_to_the_worktree_too(cli, server, git, repl):
    server.script += [call("write", path="new.txt", content="x"), "Written."]
    repl("--worktree", "go").wait_for("Written.")
    assert len(list(cli.workspace.parent.glob("workspace.worktrees/*/new.txt"))) == 1


def test_no_worktree_is_made_for_help_or_a_mistake(cli, git):
    assert cli("exec", "--worktree", "--help").returncode == 0
    assert cli("--worktree", "--nonsense").returncode == 2
    assert not cli.workspace.with_name("workspace.worktrees").exists()


def test_a_worktree_needs_a_repository(cli):
    done = cli("exec", "--worktree", "go")
    assert (done.returncode, "needs a git repository" in done.stderr) == (2, True)
