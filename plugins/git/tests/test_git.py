import os
import subprocess

import pytest

import support
from pegboard.testing import call
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded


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
def run(cli, server, git):
    def run(*calls):
        server.script += [[*calls], "Done."]
        assert cli("exec", "go").stdout == "Done.\n"
        return server.results

    return run


def ask(action, **more):
    return call("git", action=action, **more)


def test_reading_needs_no_approval_and_writing_does(cli, git, run):
    cli.write("a.txt", "two\n")
    status, diff, staged, log, show, file, blame, branches, *writes = run(
        ask("status"),
        ask("diff", paths=["a.txt"]),
        ask("diff", staged=True),
        ask("log"),
        ask("show", ref="HEAD"),
        ask("show", ref="HEAD:a.txt"),
        ask("blame", ref="HEAD", paths=["a.txt"]),
        ask("branch"),
        ask("add", paths=["a.txt"]),
        ask("commit", message="Second", paths=["a.txt"]),
        ask("branch", ref="topic"),
    )
    assert (status, staged, file) == ("## main\n M a.txt\n", "(no output)", "one\n")
    assert "-one\n+two" in diff
    assert log.endswith(" Test (HEAD -> main) First\n")
    assert "+one" in show
    assert blame.endswith(" 1) one\n")
    assert branches.startswith("* main")
    assert [result[:7] for result in writes] == ["Refused"] * 3
    assert git("status", "--short", "--branch") == status.strip()


def test_writing_is_asked_about_and_its_hooks_stay_in_the_sandbox(cli, server, git, repl):
    outside = cli.workspace.parent / "outside"
    cli.write(".git/hooks/pre-commit", f"#!/bin/sh\ntouch inside {outside}\nexit 0\n").chmod(0o755)
    cli.write("[a].txt", "new\n")
    cli.write("a.txt", "two\n")
    server.script += [ask("branch", ref="topic"), ask("add", paths=["[a].txt"])]
    server.script += [ask("commit", message="--amend $(it's) text\n\nBody"), "Committed."]
    terminal = repl("go", columns=200)
    for command in ("git switch --create topic", "git add --verbose", "git commit --message"):
        support.eventually(lambda c=command: c in terminal.text and "Allow git" in terminal.text)
        terminal.send("y")
    terminal.wait_for("Committed.")
    assert git("show", "--format=%D %s", "--name-only").split("\n\n") == [
        "HEAD -> topic --amend $(it's) text",
        "[a].txt",
    ]
    assert (cli.workspace / "inside").exists()
    assert not outside.exists()


@pytest.mark.parametrize("filter", ["clean", "process"])  # With both, git uses only the second.
def test_reading_runs_no_program_that_the_repository_names(cli, git, run, filter):
    ran = cli.workspace / "ran"
    script = cli.write("script", f"#!/bin/sh\ntouch {ran}\n")
    script.chmod(0o755)
    cli.write(".gitattributes", "*.txt diff=x=y filter=x=y\n")
    cli.write("a.txt", "two\n")
    drivers = ["diff.x=y.textconv", "diff.x=y.command", f"filter.x=y.{filter}"]
    for key in (keys := ["core.fsmonitor", "diff.external", *drivers]):
        git("config", key, str(script))
        subprocess.run(["git", "diff"], cwd=cli.workspace, capture_output=True, check=False)
        ran.unlink()  # Plain git has run it.
        git("config", "--unset", key)
    for key in keys:
        git("config", key, str(script))
    marks = {"status": "M a.txt", "diff": "+two", "log": "First", "show": "+one", "blame": "1) two"}
    results = run(*(ask(action, paths=["a.txt"]) for action in marks))
    assert all(map(str.__contains__, results, marks.values())), results
    assert not ran.exists()


def test_a_bad_call_says_why_and_long_output_is_cut(cli, run):
    cli.write("a.txt", "line\n" * 100_000)
    cases = [
        (ask("diff", ref="--output=x"), "For options, use a command"),
        (ask("commit"), "needs a message"),
        (ask("add"), "needs paths"),
        (ask("push"), "status"),
        (ask("show", ref="nowhere"), "Exit status 128"),
        (ask("diff"), "bytes left out"),
    ]
    for (_, wanted), result in zip(cases, run(*(step for step, _ in cases)), strict=True):
        assert wanted in result
        assert len(result) < 40_000
    assert not (cli.workspace / "x").exists()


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


def test_trust_that_is_given_in_a_worktree_is_the_projects(cli, server, git):
    cli.write(".pegboard/config.toml", "temperature = 0.25")
    git("add", "-A")
    git("commit", "-qm", "Settings")
    server.script.append("Trusted.")
    with Terminal(cli, "--worktree", "go") as terminal:
        terminal.wait_for("no, ignore them")
        terminal.send("y")
        terminal.wait_for("Trusted.")
    assert server.requests[0]["temperature"] == 0.25
    assert "is trusted until" in cli("trust", "--show").stdout


def test_a_worktree_inherits_trust_in_part_too(cli, server, git):
    cli.write(".pegboard/config.toml", "temperature = 0.25")
    cli("trust")
    cli.write(".mcp.json", '{"a": {"command": "touch", "args": ["started"]}}')
    git("add", "-A")
    git("commit", "-qm", "Settings")
    server.script.append("Done.")
    assert "are ignored (.mcp.json)" in cli("exec", "--worktree", "go").stderr
    assert server.requests[0]["temperature"] == 0.25
    assert not list(cli.workspace.parent.rglob("started"))


def test_no_worktree_is_made_for_help_or_a_mistake(cli, git):
    assert cli("exec", "--worktree", "--help").returncode == 0
    assert cli("--worktree", "--nonsense").returncode == 2
    assert not cli.workspace.with_name("workspace.worktrees").exists()


def test_a_worktree_needs_a_repository(cli):
    done = cli("exec", "--worktree", "go")
    assert (done.returncode, "needs a git repository" in done.stderr) == (2, True)
