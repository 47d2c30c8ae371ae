"""`task`, worktrees and teams."""

import asyncio
import json
import re
import subprocess
import threading

import pytest

from pegboard import ConfigError
from pegboard.testing import call
from support import eventually, is_running, need

PLUGINS = ("agents", "files", "bash", "permissions", "bubblewrap", "landlock", "instructions")
TEAM = {"teams": {"ship": {"members": ["build", "explore"], "lead": "review", "rounds": 2}}}


def start(rig, *more, **config):
    return rig.start(*PLUGINS, *more, allow_all=False, **config)


def task(agent="build", prompt="Go", **more):
    return call("task", agent=agent, prompt=prompt, **more)


def last_result(request):
    return request.messages[-1].results[-1].text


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


def test_no_more_than_max_parallel_run_at_once(rig):
    running, counts = set(), []

    async def work(request):
        running.add(id(request))
        counts.append(len(running))
        while len(counts) < 2:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        running.remove(id(request))
        return "Done."

    start(rig, settings={"agents": {"max_parallel": 2}})
    rig.run("Go", [task()] * 5, *[work] * 5, "Done.")
    assert (len(counts), max(counts)) == (5, 2)


def test_depth_is_limited(rig):
    start(rig)
    rig.run("Go", task(), task(), task(), last_result, last_result, "Done.")
    assert "only 2 deep" in rig.results[0].text


@pytest.mark.parametrize(
    "front_matter",
    ["read_only: true", "tools: task", "permissions:\n  deny.write: [a]\n  deny.execute: [touch]"],
)
def test_a_child_has_no_right_that_its_parent_lacks(rig, front_matter):
    rig.write(".pegboard/agents/bound.md", f"---\n{front_matter}\n---\n")
    rig.write(".pegboard/agents/free.md", "---\npermissions:\n  allow.tools: ['*']\n---\n")
    start(rig, trust=True, yes=True)
    rig.command("/agent bound")
    attempts = [call("write", path="a", content=""), call("bash", command="touch a")]
    assert rig.run("Go", task("free", "@build go"), attempts, "Tried.", "Done.").answer == "Done."
    assert not (rig.workspace / "a").exists()


def test_a_child_takes_the_modes_that_its_parent_has_now(rig):
    session = start(rig)
    session.limits.mode, session.approval = "read-only", "never"
    rig.run("Go", task(), call("write", path="a", content=""), last_result, "Done.")
    assert "Refused" in rig.results[0].text
    assert not rig.questions


def test_a_childs_changes_are_reported_and_undone_with_the_turn(rig):
    start(rig, "undo", "sessions")
    rig.run("Go", task(), call("write", path="a", content="x"), "Made.", "Done.")
    assert [change.kind for change in rig.results[0].changes] == ["add"]
    rig.answers.append("y")
    rig.command("/undo")
    assert not (rig.workspace / "a").exists()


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
    assert ".env" not in child
    assert "uncommitted\n+more" in seen[0]
    assert seen[1] == "uncommitted\n"
    files = {p.name: p.read_text() for p in cli.workspace.glob("[a-z]*") if p.is_file()}
    assert files == {"kept": "committed\n", "edited": "uncommitted\nmore\n", "new": "\0\1"}
    assert not (cli.workspace / "vendor/a.new").exists()
    assert sorted((cli.workspace / ".git").rglob("*")) == before


def test_a_worktrees_change_is_kept_when_the_parent_is_stopped(rig):
    async def stop(request):
        rig.session.cancel()
        await asyncio.Event().wait()

    git(rig.workspace, "init", "-q")
    start(rig)
    ended = rig.run("Go", task(worktree=True), call("write", path="a", content="half\n"), stop)
    assert ended.status == "interrupted"
    (patch,) = (rig.home / "cache/output").glob("*.patch")
    assert "+half" in patch.read_text()
    assert any(str(patch) in notice for notice in rig.notices)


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


def test_a_team_stops_at_its_limit_and_the_session_is_itself_again(rig):
    session = start(rig, settings={"agents": TEAM})
    rig.model.script += ["One.", "Two.", "ANOTHER ROUND"] * 2
    rig.command("/team ship Argue")
    assert "limit of 2 rounds" in session.log.entries[-1].data.reason
    assert rig.run("Go", call("write", path="a", content=""), "Done.").answer == "Done."
    assert (rig.workspace / "a").exists()
    with pytest.raises(ConfigError, match="Did you mean ship"):
        rig.command("/team shop Argue")
