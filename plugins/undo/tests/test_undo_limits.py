"""Where undo has to hold back: races with the user, other repositories, and files with no copy."""

import asyncio
import errno
import os
import sqlite3
import threading
from contextlib import closing

import pytest

from pegboard.testing import call
from pegboard_undo import _states as states
from pegboard_undo._consent import Consent
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing import disk, git_plan
from support import eventually, need
from support.repositories import git


@pytest.fixture
def start(rig):
    """Landlock leaves `.git` writable, so no question about git comes between."""
    need("git")
    for role in ("AUTHOR", "COMMITTER"):
        rig.environ |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"}

    def start(**settings):
        plugins = ("undo", "files", "bash", "landlock")
        return rig.start(*plugins, sandbox="workspace-write", settings={"undo": settings})

    return start


def sh(command, **more):
    return call("bash", command=command, **more)


def yes(rig, command):
    rig.answers.append("y")
    return rig.command(command)


def commit(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Work")


def names(folder):
    return sorted(set(os.listdir(folder)) - {".git", ".pegboard"})


@pytest.mark.parametrize("saved", ["edited", "made", "folder/made", "folder/other"])
def test_a_file_saved_while_the_undo_is_under_way_is_kept(rig, start, monkeypatch, saved):
    rig.write("edited", "0")
    start()
    rig.run("go", sh("mkdir folder; echo 1 | tee edited made folder/made"), "done")
    changed = disk.changed
    monkeypatch.setattr(disk, "changed", lambda *them: rig.write(saved, "mine") and changed(*them))
    assert f"{saved}: it has changed since. So nothing was changed." in yes(rig, "/undo")
    assert (rig.workspace / saved).read_text() == "mine"
    assert names(rig.workspace) == ["edited", "folder", "made"]


def test_a_yes_to_losing_a_file_lasts_for_its_turn(rig, start):
    start(max_file_mb=0.001)
    for answer in "yn":
        path = rig.write("big", answer * 2000)
        rig.answers.append(answer)
        rig.run("go", sh("rm big"), "done")
        assert path.exists() == (answer == "n")


def test_a_file_that_cannot_be_read_is_asked_about(rig, start, monkeypatch):
    monkeypatch.setattr(states, "_can_read", lambda *_: False)  # Root can read any file.
    path = rig.write("locked", "the only copy")
    start()
    rig.run("go", sh("rm -f locked"), "done")
    assert (path.exists(), "it cannot be read" in rig.questions[-1].detail) == (True, True)


@pytest.mark.parametrize("pause", ["", "sleep 0.3;"])
def test_a_new_cache_is_not_moved_back_to_its_temporary_name(rig, start, pause):
    """This is how cargo makes `target`."""
    start()
    make = f"mkdir targetX; touch targetX/CACHEDIR.TAG; {pause} mv targetX target; touch a"
    rig.run("go", sh(make), "done")
    yes(rig, "/undo")
    assert names(rig.workspace) == ["target"]


def test_git_clean_is_known_behind_its_options(rig, start):
    commit(rig.workspace)
    commit(nested := rig.write("nested/lib.c", "never pushed").parent)
    head = git(nested, "rev-parse", "HEAD")
    start()
    rig.run("go", sh("git --no-pager -c color.ui=never clean -ffdq"), "done")
    assert not nested.exists()
    yes(rig, "/undo")
    assert git(nested, "rev-parse", "HEAD") == head


def test_hooks_do_not_come_back_into_another_repository(rig, start):
    commit(nested := rig.workspace / "nested")
    hook = rig.write("nested/.git/hooks/post-commit", "echo from the first")
    start()
    rig.run("go", sh("rm -rf nested"), "done")
    commit(nested)
    assert "another repository is in its place" in yes(rig, "/undo")
    assert not hook.exists()


def test_a_pointer_leads_undo_to_no_repository_outside(rig, start, tmp_path):
    commit(outside := tmp_path / "outside")
    rig.write("nested/.git", f"gitdir: {outside}/.git\n")

    def commit_meanwhile():
        eventually((rig.workspace / "tried").exists)
        commit(outside)
        rig.write("committed", "")

    start()
    (user := threading.Thread(target=commit_meanwhile)).start()
    wait = "until [ -e committed ]; do sleep 0.02; done"
    rig.run("go", sh(f"git -C nested commit --allow-empty -m x; touch tried; {wait}"), "done")
    user.join()
    yes(rig, "/undo")
    assert git(outside, "rev-list", "--count", "HEAD").strip() == "2"


@pytest.fixture
def switched(rig, start):
    """A turn has written a log that git ignores, and committed on a new branch."""
    rig.write(".gitignore", "*.log\n")
    rig.write("a", "0")
    commit(rig.workspace)
    start()
    work = "git checkout -qb new; echo 1 | tee a dev.log; git commit -qam Agent"
    rig.run("go", sh(work), "done")


@pytest.mark.usefixtures("switched")
def test_a_log_that_has_grown_does_not_hold_up_a_change_of_branch(rig):
    rig.write("dev.log", "1\n2\n")
    yes(rig, "/undo")
    assert git(rig.workspace, "status", "--short", "--branch").strip() == "## main"


@pytest.mark.usefixtures("switched")
def test_an_undo_that_is_ruled_out_is_explained_without_a_question(rig):
    asked = len(rig.questions)
    assert "a would end up on the other branch" in rig.command("/undo except a")
    assert len(rig.questions) == asked


def test_the_model_hears_only_of_what_was_really_taken_back(rig, start):
    start()
    rig.run("one", sh("echo 1 | tee kept gone"), "done")
    rig.run("two", sh("echo 2 > later"), "done")
    for name in ("kept", "later"):
        rig.write(name, "mine")
    yes(rig, "/undo")
    assert "Pass over" in rig.questions[-1].text
    assert "Not redone" not in yes(rig, "/redo")
    yes(rig, "/undo")
    yes(rig, "/undo")
    rig.run("three", "done")
    told = "\n".join(message.text for message in rig.session.messages)
    assert ('for "one": gone.' in told, 'for "two"' in told) == (True, False)


def test_the_preview_says_that_a_job_still_runs(rig, start):
    start()
    rig.run("go", sh("touch a"), sh("sleep 60", background=True), "done")
    rig.command("/undo")
    assert "background job" in rig.questions[-1].detail


def test_the_files_that_were_left_out_so_far_are_named(rig, start):
    start()
    rig.run("go", sh("touch a b"), "done")
    rig.answers += ["l", "2", "0", "y"]
    rig.command("/undo")
    assert ("So far: b" in rig.questions[-2].text, names(rig.workspace)) == (True, ["b"])


def test_a_locked_database_does_not_stop_the_event_loop_as_a_session_ends(rig, start, monkeypatch):
    start()
    rig.run("go", sh("touch a"), "done")
    (database,) = rig.home.glob("data/undo/*/history.db")
    loop, close, outcomes = rig.wait(_running_loop()), Tracker.close, []

    def close_while_locked(tracker):
        with closing(sqlite3.connect(database, check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            loop.call_soon_threadsafe(other.rollback)  # Only a loop that runs lets go of the lock.
            outcomes.append(tracker.store.history.run("DELETE FROM holds"))
        close(tracker)

    monkeypatch.setattr(Tracker, "close", close_while_locked)
    rig.stop()
    eventually(lambda: rig.wait(asyncio.sleep(0)) or outcomes)


async def _running_loop():
    return asyncio.get_running_loop()


@pytest.mark.usefixtures("switched")
def test_the_conversation_stays_if_the_files_cannot_go_back(rig):
    (rig.workspace / ".git/index.lock").touch()
    said = list(rig.session.messages)
    assert "git has it locked" in yes(rig, "/rewind 1 both")
    assert list(rig.session.messages) == said


@pytest.mark.usefixtures("switched")
def test_git_is_not_left_half_moved_by_a_full_disk(rig, monkeypatch):
    replace_file = git_plan.replace_file

    def fail_at_head(path, data):
        if path == rig.workspace / ".git/HEAD":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace_file(path, data)

    monkeypatch.setattr(git_plan, "replace_file", fail_at_head)
    assert "So nothing was changed" in yes(rig, "/undo")
    assert git(rig.workspace, "status", "--short", "--branch").strip() == "## new"


def test_commands_go_on_after_a_question_was_cancelled(rig, start, monkeypatch):
    async def cancelled(*_):
        await asyncio.sleep(0.02)
        raise asyncio.CancelledError

    monkeypatch.setattr(Consent, "ask", cancelled)
    rig.write("big", "x" * 2000)
    start(max_file_mb=0.001)
    rig.run("go", sh("rm big; touch later"), "done")
    assert names(rig.workspace) == ["big", "later"]
