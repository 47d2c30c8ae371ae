"""Whatever is about to be destroyed is kept or asked about, or at the least the user is told."""

import os
import re
import shutil
import sys

import pytest
from undo.project import MB, noise, on, on_both, sh, thorough

from pegboard.testing import call
from support import eventually, need
from support.repositories import git


def assert_no_silent_loss(project, command, look):
    """`look` describes what is at stake. A comparison cannot stop a script, but it can warn."""
    before = look()
    turn = project.turn(command)
    if look() == before:
        assert "undo" in turn.results[-1].lower(), f"Nothing happened: {turn.results}"
    elif project.exact or not turn.warnings:
        outcome = project.undo()
        assert (outcome.status, look()) == (0, before), outcome.text


def whole_repository(folder):
    if (folder / ".git").exists():
        git(folder, "fsck", "--no-dangling")
        return git(folder, "log", "--all", "--patch"), git(folder, "status", "--short", "--branch")
    return None


@on("exact", also=["unconfined"])
def test_a_database_that_was_emptied_comes_back(project):
    project.write({"dev.sqlite": noise(11 * MB)})
    before = project.change("> dev.sqlite")
    project.expect(project.undo(), 0, before)


def test_a_file_among_101_000_comes_back(project):
    for folder in range(101):
        project.write({f"data/{folder}/0": "x"})
        descriptor = os.open(project / f"data/{folder}", os.O_RDONLY)
        for name in range(1, 1000):  # Links cost far less than files.
            os.link("0", str(name), src_dir_fd=descriptor, dst_dir_fd=descriptor)
        os.close(descriptor)
    for way in ("exact", "unconfined"):
        project.write({"wip.py": way})
        project.at(project.cli.workspace, way=way).turn("rm wip.py")
        assert not (project / "wip.py").exists(), way
        outcome = project.undo()
        assert (project / "wip.py").exists(), f"{way}: {outcome.text}"
        assert project.read("wip.py") == way
    shutil.rmtree(project / "data")


@on("exact", also=["unconfined"])
def test_make_clean_removes_a_nested_repository(project):
    need("make")
    project.write({"Makefile": "clean:\n\trm -rf deps\n", "deps/lib/wip.c": "not committed"})
    project.at(project / "deps/lib").commit({"lib.c": "never pushed"})
    assert_no_silent_loss(
        project, "make clean", lambda: (project.tree(), whole_repository(project / "deps/lib"))
    )


@on("landlock", also=["unconfined"])
def test_without_bubblewrap_an_overwritten_env_file_comes_back(project):
    project.write({".env": "KEY=the only copy\n", ".env.example": "KEY=\n"})
    before = project.change("cp .env.example .env")
    project.expect(project.undo(), 0, before)


@on("landlock", also=["unconfined"])
def test_without_bubblewrap_a_script_removes_the_repository(project):
    project.commit({"reset.sh": "rm -rf .git\n"})
    assert_no_silent_loss(project, "sh reset.sh", lambda: whole_repository(project / "."))


@pytest.fixture
def big(project):
    """A file that is too large to keep."""
    project.configure(max_file_mb=1)
    project.write({"big.db": noise(2 * MB)})
    return project / "big.db"


@on("exact", "unconfined", also=["landlock", "unwatched"])
def test_headless_what_cannot_be_kept_is_not_destroyed(project, big):
    project.write({"small": "small"})
    before = project.tree()
    turn = project.turn("rm big.db", "> big.db", "cp small big.db", "mv small big.db")
    assert project.tree() == before, turn.results
    for result in turn.results:
        assert ("big.db" in result, "undo" in result.lower()) == (True, True), result
        assert "sandbox" not in result


@thorough
def test_nor_by_a_script_or_a_tool(project):
    project.configure(max_file_mb=0.001)  # A tool deletes only what the model has read whole.
    project.write({"wipe.py": "open('big.db', 'w')", "big.db": "a line of text\n" * 100})
    before = project.tree()
    patch = "*** Begin Patch\n*** Delete File: big.db\n*** End Patch"
    read = call("read", path="big.db")
    turn = project.turn(read, "python wipe.py", call("apply_patch", patch=patch))
    assert project.tree() == before, turn.results
    assert ["undo" in result.lower() for result in turn.results[1:]] == [True, True], turn.results


@thorough
def test_nor_if_the_store_has_no_room_for_it(project):
    project.configure(max_total_mb=2)
    project.write({"big.db": noise(3 * MB)})
    before = project.tree()
    (result,) = project.turn("> big.db").results
    assert (project.tree(), "undo" in result.lower()) == (before, True), result


@on("exact", also=["unconfined"])
def test_with_yes_it_is_destroyed_with_a_warning(project, big):
    turn = project.turn("rm big.db", options=["--yes"])
    assert (big.exists(), "big.db" in "".join(turn.warnings)) == (False, True), turn
    outcome = project.undo()
    assert (outcome.status, "big.db" in outcome.text) == (1, True), outcome.text


@on("unconfined", also=["unwatched"])
def test_a_loss_that_a_comparison_could_not_stop_is_told_at_the_time(project, big):
    project.write({"wipe.sh": "rm big.db"})
    assert_no_silent_loss(project, "sh wipe.sh", project.tree)


@on("exact", also=["unconfined"])
def test_the_repl_asks_first(project, big, repl):
    others = [project / name for name in ("second.db", "third.db", "fourth.db")]
    project.write({path.name: noise(2 * MB, path.name) for path in others})
    terminal = repl(*project.options, rows=100, columns=200)
    for key, paths in (("n", [big]), ("y", others[:1]), ("a", others[1:])):
        project.server.script.clear()
        project.server.script += [*(sh(f"rm {path.name}") for path in paths), f"After {key}."]
        terminal.enter(f"Turn {key}.")
        wait_for_question(terminal, after=f"Turn {key}.")
        assert paths[0].exists()
        terminal.send(key)
        terminal.wait_for(f"After {key}.")
        terminal.wait_until_idle()
        assert [path.exists() for path in paths] == [key == "n"] * len(paths)


def wait_for_question(terminal, after):
    eventually(lambda: re.search(r"(?is)undo.*\byes\b", terminal.text.rpartition(after)[2]))


@thorough
@on_both
def test_caches_need_no_copy_and_no_question(project):
    project.configure(max_file_mb=1)
    caches = ["node_modules/pkg/big", "target/big", "env/lib/big"]
    tags = {"target/CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55"}
    project.write(dict.fromkeys(caches, noise(2 * MB)) | tags | {"env/pyvenv.cfg": "", "a": "old"})
    turn = project.turn(f"rm {' '.join(caches)}; echo new > a")
    assert ([name for name in caches if (project / name).exists()], turn.warnings) == ([], [])
    assert project.stored_bytes() < MB
    outcome = project.undo()
    assert project.read("a") == "old", outcome.text


@thorough
@on_both
def test_a_large_file_may_be_read_and_moved_and_a_new_one_is_never_deleted(project, big):
    before = project.change("mv big.db moved.db && cat moved.db moved.db > twice.db")
    wanted = before | {"twice.db": project.tree()["twice.db"]}
    project.expect(project.undo(), 1, wanted)


@on("exact", "unconfined")
def test_source_stays_covered_when_an_environment_is_made_on_top_of_it(project):
    project.write({"app/main.py": "mine"})
    project.turn(f"{sys.executable} -m venv --without-pip app", "rm -rf app")
    project.undo()
    assert project.read("app/main.py") == "mine"
