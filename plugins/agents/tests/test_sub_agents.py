"""`task`, worktrees and teams."""

import json
import re
import subprocess
import threading

import pytest

from pegboard.testing import call
from support import eventually, is_running, need

pytestmark = pytest.mark.preloaded


def task(agent="build", prompt="Go", **more):
    return call("task", agent=agent, prompt=prompt, **more)


def results(request):
    return [each["content"] for each in request["messages"] if each["role"] == "tool"]


def git(folder, *words):
    argv = [need("git"), "-c", "user.name=Test", "-c", "user.email=test@example.com", *words]
    return subprocess.check_output(argv, cwd=folder, text=True)


def test_children_run_at_once_return_only_answers_and_are_paid_for(cli, server):
    both = threading.Barrier(2, timeout=60)

    def look(request):
        both.wait()
        return "Found " + request["messages"][1]["content"].partition("\n")[0]

    server.script += [[task("explore", "A"), task("review", "B")], look, look, "Both."]
    done = cli("exec", "--json", "A private matter")

    assert server.results == ["Found A", "Found B"]
    assert "private matter" not in json.dumps(server.requests[1:3])
    assert json.loads(done.stdout.splitlines()[-1])["usage"]["input_tokens"] >= 400


@pytest.mark.parametrize(
    "front_matter",
    ["read_only: true", "tools: task", "permissions:\n  deny.write: [a]\n  deny.execute: [touch]"],
)
def test_a_child_has_no_right_that_its_parent_lacks(cli, server, front_matter):
    cli.write(".pegboard/agents/bound.md", f"---\n{front_matter}\n---\n")
    cli.write(".pegboard/agents/free.md", "---\npermissions:\n  allow.tools: ['*']\n---\n")
    attempts = [call("write", path="a", content=""), call("bash", command="touch a")]
    server.script += [task("free", "@build go"), attempts, "Tried.", "Done."]
    assert cli("exec", "--trust", "--yes", "--agent", "bound", "Go").stdout == "Done.\n"
    assert not (cli.workspace / "a").exists()


def test_a_child_takes_the_modes_that_a_plugin_has_given_its_parent(rig):
    session = rig.start("agents", "files", "permissions", allow_all=False)
    session.limits.mode, session.approval = "read-only", "never"
    rig.run("Go", task(), call("write", path="a", content=""), "Tried.", "Done.")
    assert rig.model.requests[2].messages[-1].results[0].status == "denied"
    assert not rig.questions


def test_a_childs_changes_are_undone_with_the_turn(cli, server):
    server.script += [task(), call("write", path="a", content="x"), "Made.", "Done."]
    cli("exec", "Go")
    assert (cli.workspace / "a").exists()
    cli("undo", "--yes")
    assert not (cli.workspace / "a").exists()


def test_stopping_the_parent_stops_the_child_and_its_command(cli, server):
    server.script += [task(), call("bash", command="echo $$ > pid; sleep 600")]
    with cli.start("exec", "--sandbox", "danger-full-access", "Go") as process:
        path = cli.workspace / "pid"
        pid = int(eventually(lambda: path.exists() and path.read_text(), 90))
        process.terminate()
        assert process.wait() == 130
    eventually(lambda: not is_running(pid))


def test_a_change_in_a_worktree_comes_back_as_a_diff_to_apply(cli, server):
    for name in ("kept", "edited", "removed", "vendor/lib"):
        cli.write(name, "committed\n")
    cli.write("AGENTS.md", "Mind the gap.")
    git(cli.workspace, "init", "-q")
    git(cli.workspace, "add", "-A")
    git(cli.workspace, "commit", "-qm", "First")
    cli.write("edited", "uncommitted\n")
    cli.write(".env", "KEY=hush\n")
    cli.write(".git/info/exclude", "node_modules\n__pycache__\n")
    cli.write("node_modules/a/index.js", "")
    cli.write("__pycache__/a.pyc", "")
    (cli.home / "config.toml").write_text('plugins.permissions.deny.write = ["vendor/*.new"]')
    before = sorted((cli.workspace / ".git").rglob("*"))
    seen = []

    def apply(request):
        seen.extend([request["messages"][-1]["content"], (cli.workspace / "edited").read_text()])
        return call("bash", command=re.search(r"git apply \S+", seen[0])[0])

    work = (
        f"echo more >> edited; rm removed; printf '\\0\\1' > new; touch {cli.workspace}/out; ls -A"
    )
    steps = [call("bash", command=work), call("write", path="vendor/a.new", content="x")]
    server.script += [task(worktree=True), steps, "Changed.", apply, "Done."]
    assert cli("exec", "Go").stdout == "Done.\n"

    child = json.dumps(server.requests[2])
    assert "Mind the gap." in child
    assert ".env" not in json.dumps(results(server.requests[2]))
    assert 'Missing here: ".env", "node_modules/".' in server.requests[1]["messages"][1]["content"]
    assert "uncommitted\n+more" in seen[0]
    assert seen[1] == "uncommitted\n"
    files = {p.name: p.read_text() for p in cli.workspace.glob("[a-z]*") if p.is_file()}
    assert files == {"kept": "committed\n", "edited": "uncommitted\nmore\n", "new": "\0\1"}
    assert not (cli.workspace / "vendor/a.new").exists()
    assert sorted((cli.workspace / ".git").rglob("*")) == before


def test_a_large_change_comes_back_whole_and_caches_do_not_keep_a_worktree(cli, server):
    git(cli.workspace, "init", "-q")
    cli.write(".gitignore", "target/\n__pycache__/\n")
    work = """mkdir target __pycache__; touch target/CACHEDIR.TAG __pycache__/a.pyc
    yes $(printf %0999d 0) | head -c 34M > large"""

    def apply(request):
        return call("bash", command=re.search(r"git apply \S+", results(request)[0])[0])

    server.script += [task(worktree=True), call("bash", command=work), "Made.", apply, "Done."]
    assert cli("exec", "Go").stdout == "Done.\n"
    assert server.results[0].endswith("[The rest is in that file.]")
    assert (cli.workspace / "large").stat().st_size == 34 << 20
    assert [path.suffix for path in cli.home.glob("cache/output/task-*")] == [".patch"]


@pytest.mark.parametrize(
    ("work", "reading"),
    [
        ("mkdir out; echo work > out/report", "cat out/report"),
        ("git init -q new; git init -q new/deep; echo work > new/deep/a", "cat new/deep/a"),
        ("echo work > submodule/a", "cat submodule/a"),
        (
            "echo work > a; git -c user.name=T -c user.email=t@a.invalid stash -q",
            "git show stash:a",
        ),
        ("echo work > a; touch .git/index.lock", "cat a"),
    ],
)
def test_a_worktree_that_holds_more_than_its_patch_is_kept(cli, server, work, reading):
    cli.write(".gitignore", "out/\n")
    cli.write("submodule/b", "")
    cli.write("a", "")
    for folder in (cli.workspace / "submodule", cli.workspace):
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
            git(folder, *words)
    server.script += [task(worktree=True), call("bash", command=work), "Made.", "Done."]
    told = cli("exec", "--sandbox", "danger-full-access", "Go").stderr
    kept = re.search(r"whole tree is kept in (\S+)", told)[1]
    assert server.results[0].startswith("Made.")
    assert kept in server.results[0]
    assert subprocess.check_output(reading.split(), cwd=kept) == b"work\n"


def test_a_worktrees_change_is_kept_when_the_parent_is_stopped(cli, server):
    git(cli.workspace, "init", "-q")
    stopped = threading.Event()
    write = call("write", path="a", content="half of it\n")
    server.script += [task(worktree=True), write, [stopped.wait]]
    with cli.start("exec", "Go") as process:
        eventually(lambda: len(server.requests) == 3, 90)
        process.terminate()
        _, said = process.communicate()
    stopped.set()
    assert process.returncode == 130
    git(cli.workspace, "apply", *re.findall(r"unfinished change is in (\S+)", said))
    assert (cli.workspace / "a").read_text() == "half of it\n"


def test_a_team_takes_turns_until_its_lead_decides(cli, server):
    (cli.home / "config.toml").write_text(
        '[plugins.agents.teams.ship]\nmembers = ["build", "explore"]\nlead = "review"'
    )
    server.script += ["Drafted.", "It lacks a file.", "**Another round**: add it."]
    server.script += [call("write", path="a", content=""), "Added.", "Fine now.", "Ship it."]
    done = cli("exec", "/team ship Make a")

    assert (done.returncode, done.stdout) == (0, "Ship it.\n")
    assert (cli.workspace / "a").exists()
    sent = [json.dumps(request["messages"]) for request in server.requests]
    assert all("Make a" in each for each in sent)
    assert "Drafted." in sent[1]
    assert all(text in sent[5] for text in ("Drafted.", "It lacks a file.", "add it.", "Added."))
    assert "Fine now." in sent[6]
    assert "Round 1, explore" in done.stderr


def test_a_team_stops_at_its_limit_and_the_session_is_itself_again(cli, server, repl):
    (cli.home / "config.toml").write_text(
        '[plugins.agents.teams.ship]\nmembers = ["build"]\nlead = "review"\nrounds = 2'
    )
    server.script += ["An opinion.", "ANOTHER ROUND"] * 4
    done = cli("exec", "/team ship Argue")
    assert (done.returncode, "limit of 2 rounds" in done.stderr) == (1, True)

    server.script += [call("write", path="a", content=""), "Written."]
    terminal = repl(columns=120)
    for line, reply in [
        ("/team shop Argue", "Did you mean ship"),
        ("/team ship Argue", "limit of 2 rounds"),
        ("Write it yourself", "Written."),
    ]:
        terminal.wait_until_idle()
        terminal.enter(line)
        terminal.wait_for(reply)
    assert (cli.workspace / "a").exists()
