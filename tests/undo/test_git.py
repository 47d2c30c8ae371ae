"""Turns that commit, change branches or stash."""

import pytest
from undo.project import on, on_both, sh, thorough

APPROVED = ["--yes"]
COMMIT_AND_LEAVE = "echo more >> shared && git commit -qam Agent && git checkout -q main"


@pytest.fixture
def repo(project):
    """On the branch `feature`, whose files differ from those of `main`."""
    project.commit({"shared": "main\n", "only-main": "main\n", "wip": "committed\n"})
    project.git("checkout", "-qb", "feature")
    (project / "only-main").unlink()
    project.commit({"shared": "feature\n", "only-feature": "feature\n"})
    return project


def standing(repo):
    """The branch, its commit, the index and the changes."""
    return repo.git("status", "--porcelain=v2", "--branch"), repo.git("ls-files", "--stage")


def git_lines(text):
    return "\n".join(line for line in text.splitlines() if line.lstrip().startswith("git:"))


@on("exact", "unconfined", also=["landlock"])
def test_a_commit_and_a_change_of_branch_go_back_together(repo, tmp_path):
    repo.git("pack-refs", "--all")
    stood = standing(repo)
    before = repo.change(COMMIT_AND_LEAVE, options=APPROVED)
    after, left, commit = repo.tree(), standing(repo), repo.git("rev-parse", "feature")

    (spy := tmp_path / "bin/git").parent.mkdir()
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/git-ran\n")
    spy.chmod(0o755)
    repo.cli.environ["PATH"] = f"{spy.parent}:{repo.cli.environ['PATH']}"
    outcome = repo.run("undo", stdin="y\n")
    repo.expect(outcome, 0, before)
    assert standing(repo) == stood
    assert all(word in git_lines(outcome.text) for word in ("main", "feature", "commit"))

    repo.expect(repo.redo(), 0, after)
    assert (standing(repo), repo.git("rev-parse", "feature")) == (left, commit)
    repo.git("fsck", "--no-dangling")
    assert not (tmp_path / "git-ran").exists()


@thorough
@on_both
def test_the_users_staged_and_unstaged_work_returns_from_the_agents_commit(repo):
    repo.write({"wip": "staged\n"})
    repo.git("add", "wip")
    repo.write({"wip": "unstaged\n", "untracked": "new\n"})
    stood = standing(repo)
    commit = "git checkout -qb agents && echo 1 > made && git add -A && git commit -qm Agent"
    before = repo.change(commit, options=APPROVED)
    repo.expect(repo.undo(), 0, before)
    assert (standing(repo), repo.git("show", ":wip")) == (stood, "staged")
    assert repo.git("log", "-1", "--format=%s", "agents") == "Agent"


@on("exact", also=["unconfined"])
def test_stashed_work_returns_and_so_does_a_dropped_stash(repo):
    repo.write({"wip": "stashed by the user\n"})
    repo.git("stash", "-q")
    dropped = repo.git("rev-parse", "stash")
    repo.write({"wip": "in progress\n"})
    stood = standing(repo)
    before = repo.change("git stash drop -q && git stash -q", options=APPROVED)
    made = repo.git("rev-parse", "stash")
    outcome = repo.run("undo", stdin="y\n")
    repo.expect(outcome, 0, before)
    assert "stash" in git_lines(outcome.text)
    assert standing(repo) == stood
    assert sorted(repo.git("stash", "list", "--format=%H").split()) == sorted([dropped, made])


@thorough
def test_a_turn_that_only_committed_is_the_one_undone(repo):
    earlier = repo.turn("echo more >> shared")
    before, stood = repo.tree(), standing(repo)
    repo.turn("git commit -qam Agent", options=APPROVED, resume=earlier)
    assert standing(repo) != stood
    repo.expect(repo.undo(), 0, before)
    assert standing(repo) == stood


@on("exact", also=["unconfined"])
def test_once_the_user_has_committed_no_file_of_another_branch_is_put_there(repo):
    repo.change(COMMIT_AND_LEAVE, options=APPROVED)
    repo.commit({"later": "the user's\n"})
    as_left, stood, tips = repo.tree(), standing(repo), repo.git("show-ref")
    repo.expect(repo.undo(), 1, as_left)
    assert (standing(repo), repo.git("show-ref")) == (stood, tips)


def test_the_users_edit_is_not_merged_into_another_branch(repo):
    repo.commit({"long": "one\ntwo\nthree\n"})
    repo.change("git checkout -qb b && sed -i s/one/1/ long && git commit -qam 1", options=APPROVED)
    repo.write({"long": "1\ntwo\nmine\n"})
    assert "long would end up on the other branch" in repo.undo().text
    assert (repo / "long").read_text() == "1\ntwo\nmine\n"


@thorough
def test_an_edit_is_not_undone_on_a_branch_that_the_user_went_to(repo):
    repo.change("rm only-feature; echo main > shared")
    repo.git("checkout", "-qf", "main")
    as_left = repo.tree()
    repo.expect(repo.undo(), 1, as_left)


def test_files_only_keeps_a_commit_and_a_redo_then_has_no_word_of_git(repo):
    before = repo.change("echo more >> shared && git commit -qam Agent", options=APPROVED)
    outcome = repo.undo("--files-only")
    assert repo.tree() == before, outcome.text
    assert repo.git("log", "-1", "--format=%s") == "Agent"
    redone = repo.run("redo", "--yes")
    assert (redone.status, "git" in redone.text) == (0, False), redone.text
    assert repo.git("status", "--short") == ""


@thorough
def test_files_only_puts_no_file_on_another_branch(repo):
    repo.change(COMMIT_AND_LEAVE, options=APPROVED)
    as_left, stood = repo.tree(), standing(repo)
    repo.expect(repo.undo("--files-only"), 1, as_left)
    assert standing(repo) == stood


@thorough
def test_the_repl_offers_to_leave_git_as_it_is(repo, repl):
    before = repo.tree()
    repo.server.script += [sh("echo more >> shared && git commit -qam Agent"), "Finished."]
    terminal = repl("Go.", rows=60)
    terminal.wait_for("no, with a message to the model")
    terminal.send("y")
    terminal.wait_for("Finished.")
    terminal.wait_until_idle()
    terminal.enter("/undo")
    terminal.wait_for("files only")
    assert git_lines(terminal.text.replace("┃", ""))
    terminal.send("f")
    terminal.wait_for("Undo only the files of")
    terminal.send("y")
    terminal.wait_for("restored shared")
    assert (repo.tree(), repo.git("log", "-1", "--format=%s")) == (before, "Agent")


@thorough
@on_both
def test_git_is_not_mentioned_if_it_was_only_read(repo):
    before = repo.change("echo more >> shared; git status --short; git log --oneline")
    outcome = repo.run("undo", stdin="y\n")
    repo.expect(outcome, 0, before)
    assert (".git" in outcome.text, git_lines(outcome.text)) == (False, "")


@thorough
@on_both
def test_a_repository_that_the_turn_made_is_never_deleted(project):
    start = "mkdir lib && cd lib && git init -q && echo 1 > a && git add a && git commit -qm Agent"
    project.write({"start.sh": start})
    project.change("sh start.sh")
    outcome = project.undo()
    assert "lib/.git" in project.tree(), outcome.text
    assert project.git("-C", "lib", "log", "--all", "--format=%s") == "Agent"


@pytest.mark.parametrize("first", ["touch d && git add d && git commit -qm d", "touch d"])
def test_a_rewind_takes_no_file_back_across_the_users_own_change_of_branch(repo, first):
    earlier = repo.turn(first, options=APPROVED)
    repo.git("switch", "-q", "main")
    repo.turn("git switch -q feature", options=APPROVED, resume=earlier)
    as_left, stood = repo.tree(), standing(repo)
    told = repo.run("--yes", "--resume", earlier.session, stdin="/rewind 1 files\n")
    assert "you switched from feature to main in between" in told.text
    assert (repo.tree(), standing(repo)) == (as_left, stood)


def test_a_look_at_another_branch_does_not_stop_a_rewind(repo):
    repo.commit({".gitignore": "out\n"})
    before, earlier = repo.tree(), repo.turn("touch new")
    repo.git("switch", "-qc", "other")
    repo.git("commit", "-qm", "Other", "--allow-empty")
    repo.turn("touch out", resume=earlier)
    repo.git("switch", "-q", "feature")
    repo.run("--yes", "--resume", earlier.session, stdin="/rewind 1 files\n")
    assert repo.tree() == before
