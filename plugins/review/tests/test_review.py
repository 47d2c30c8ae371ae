import pytest

from pegboard import Agents, PegboardError
from pegboard.testing import call
from support.repositories import git, repository

pytestmark = pytest.mark.preloaded

PLUGINS = ("review", "git", "agents", "permissions", "bubblewrap", "landlock", "seatbelt")


def commit(folder, name):
    (folder / name).write_text(f"{name} text\n")
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Add {name}")


def test_uncommitted_work_is_shown_whole_and_nothing_can_be_changed(cli, server):
    repository(cli.workspace)
    commit(cli.workspace, "old")
    cli.write("old", "edited\n")
    cli.write("staged", "staged text\n")
    git(cli.workspace, "add", "staged")
    cli.write("new", "untracked\n")
    cli.write(".env", "SECRET=hunter2\n")
    before = git(cli.workspace, "status", "--short"), git(cli.workspace, "diff")
    attempts = [call("write", path="x", content=""), call("bash", command="rm new; git stash")]
    server.script += [attempts, "One fault."]
    done = cli("exec", "--yes", "/review mind the locks")
    assert (done.returncode, done.stdout) == (0, "One fault.\n")
    shown = str(server.requests[0]["messages"][1:])
    for part in ("+edited", "+staged text", "?? new", "uncommitted work: mind the locks", "worst"):
        assert part in shown
    assert "hunter2" not in shown
    assert (git(cli.workspace, "status", "--short"), git(cli.workspace, "diff")) == before


def test_a_commit_a_branch_or_a_range_is_found_as_it_was_meant(rig):
    folder = rig.workspace
    repository(folder)
    git(folder, "branch", "-M", "main")
    git(folder, "switch", "-qc", "topic")
    commit(folder, "one")
    git(folder, "branch", "earlier")
    commit(folder, "two")
    git(folder, "switch", "-q", "main")
    commit(folder, "later")
    session = rig.start(*PLUGINS)

    def reviewed(argument):
        known = len(session.messages)
        rig.model.script.append("No faults.")
        rig.command(f"/review {argument}")
        assert session.board.service(Agents).current_agent(session) == "build"
        assert session.limits.mode == "workspace-write"
        shown = session.messages[known].text
        return [name for name in ("one", "two", "later") if f"+{name} text" in shown]

    assert "nothing to review in the uncommitted work" in rig.command("/review")
    assert reviewed("topic") == ["one", "two"]
    git(folder, "switch", "-q", "topic")
    assert reviewed("main") == reviewed("topic") == ["one", "two"]
    assert reviewed("HEAD") == reviewed("earlier") == reviewed("HEAD~1..HEAD") == ["two"]
    assert reviewed(f"{git(folder, 'rev-parse', 'HEAD~').strip()} for races") == ["one"]
    git(folder, "merge", "-q", "--no-edit", "main")
    assert reviewed("HEAD") == ["later"]
    for wrong, why in [("mian", "no commit or branch mian"), ("--output=x", "no options")]:
        with pytest.raises(PegboardError, match=why):
            rig.command(f"/review {wrong}")


def test_it_refuses_without_a_repository_or_with_a_reviewer_that_can_write(cli):
    assert "no repository" in cli("exec", "/review").stderr
    cli.write(".pegboard/agents/review.md", "---\ndescription: mends too\n---\n")
    done = cli("exec", "--trust", "/review")
    assert (done.returncode, "read_only: true" in done.stderr) == (1, True)
