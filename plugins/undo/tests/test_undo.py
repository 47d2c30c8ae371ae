import asyncio
import os
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pegboard import (
    Answer,
    Catalog,
    Checkpoints,
    Message,
)
from pegboard.testing import Rig, call
from pegboard_undo._recording import index
from support import eventually, need

SANDBOX = {"sandbox": "danger-full-access", "backends": ()}


def start(rig, resume=None):
    return rig.start(
        *("undo", "files", "bash", "sessions", *SANDBOX["backends"]),
        resume=resume,
        sandbox=SANDBOX["sandbox"],
        settings={"sessions": {"titles": False}},
    )


def sh(command):
    return call("bash", command=command)


def write(path, content):
    return call("write", path=path, content=content)


def yes(rig, command):
    rig.answers.append("y")
    return rig.command(command)


def picture(folder):
    """Every name, kind, mode and byte, worked out apart from the plugin."""
    found = {}
    for path in folder.rglob("*"):
        mode = path.lstat().st_mode
        is_file, is_link = stat.S_ISREG(mode), stat.S_ISLNK(mode)
        content = path.read_bytes() if is_file else os.readlink(path) if is_link else None
        found[str(path.relative_to(folder))] = (mode, content)
    return found


def texts(rig):
    files = (path for path in rig.workspace.rglob("*") if path.is_file())
    return {str(path.relative_to(rig.workspace)): path.read_text() for path in files}


def as_user(rig, files, then):
    """A step before which the user saves some files."""
    return lambda _: [rig.write(name, text) for name, text in files.items()] and then


@pytest.fixture(params=["exact", "compared", "compared with inotify"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(index, "WATCH_ABOVE", -1 if "inotify" in request.param else 10**6)
    if request.param == "exact":
        monkeypatch.setitem(SANDBOX, "sandbox", "workspace-write")
        monkeypatch.setitem(SANDBOX, "backends", ["landlock"])


names = st.sampled_from(["a", "b c", "d", "d/a", "d/e", "d/e/f", "g", "g/é", "-\n"])
paths = names.map(lambda name: shlex.quote(f"./{name}"))
contents = st.sampled_from(["", "x", "y", r"1\r\n2\n", r"\377\000"])
commands = st.one_of(
    st.builds("printf '{}' > {}".format, contents, paths),
    st.builds("printf '{}' >> {}".format, contents, paths),
    st.builds("mv {} {}".format, paths, paths),
    st.builds("mv -T {} {}".format, paths, paths),
    st.builds("sed -i s/x/z/ {}".format, paths),
    st.builds("cp -R {} {}".format, paths, paths),
    st.builds("rm -rf {}".format, paths),
    st.builds("mkdir -p {}".format, paths),
    st.builds("chmod {} {}".format, st.sampled_from(["700", "755", "2750"]), paths),
    st.builds("ln -s {} {}".format, st.sampled_from(["a", "d", "nowhere"]), paths),
    st.builds("ln {} {}".format, paths, paths),
)
calls = st.one_of(
    st.lists(commands, min_size=1, max_size=5).map(lambda each: [sh("; ".join(each))]),
    names.map(lambda name: [call("read", path=name), write(name, "written")]),
)


@pytest.mark.usefixtures("either_way")
def test_undo_and_redo_are_byte_exact():
    @settings(max_examples=int(os.environ.get("PEGBOARD_TEST_EXAMPLES", "20")))
    @given(st.lists(st.lists(calls, min_size=1, max_size=4), min_size=1, max_size=3))
    @example([[[sh("ln a d/a")], [call("read", path="a"), write("a", "by both names")]]])
    def check(turns):
        with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
            rig.write("a", b"\xef\xbb\xbfone\r\n").chmod(0o600)
            rig.write("d/e/f", "x")
            rig.write(os.fsdecode(b"d/\xff"), "y").chmod(0o444)
            start(rig)
            pictures = [picture(rig.workspace)]
            for steps in turns:
                rig.run("go", *steps, "done")
                if (now := picture(rig.workspace)) != pictures[-1]:
                    pictures.append(now)
            for command, order in (("/undo", pictures[-2::-1]), ("/redo", pictures[1:])):
                for expected in order:
                    yes(rig, command)
                    assert picture(rig.workspace) == expected
            yes(rig, "/rewind 1 files")
            assert picture(rig.workspace) == pictures[0]

    check()


@pytest.mark.usefixtures("either_way")
def test_what_the_user_changed_is_left_alone(rig):
    for name in ("before", "between", "mixed", "after", "plain"):
        rig.write(name, "0")
    start(rig)
    rig.run(
        "go",
        sh("printf 1 | tee mixed after plain"),
        as_user(rig, {"before": "u", "between": "u", "mixed": "u", "new": "u"}, write("x", "1")),
        sh("printf 2 | tee -a before mixed"),
        as_user(rig, {"late": "u"}, "done"),
    )
    rig.write("after", "u")
    report = yes(rig, "/undo")
    kept = dict.fromkeys(("before", "between", "after", "new", "late"), "u")
    assert texts(rig) == {**kept, "mixed": "u2", "plain": "0"}
    assert ("after: it has changed since" in report, "mixed: it was also" in report) == (True, True)
    assert "between:" not in report


def test_a_file_saved_while_the_preview_is_shown_is_left_alone(rig):
    session = start(rig)
    rig.run("go", write("a", "1"), "done")

    async def slow_yes(question):
        rig.write("a", "mine")
        return Answer("y")

    session.ask = slow_yes
    assert "a: it has changed since" in rig.command("/undo")
    assert texts(rig) == {"a": "mine"}


@pytest.mark.usefixtures("either_way")
def test_a_folder_made_again_under_its_name_is_still_covered(rig):
    rig.write("d/e/a", "0")
    start(rig)
    before = picture(rig.workspace)
    remade = ["rm -r d; mkdir -p d/e", "echo 1 > d/e/b", "mv d old; mkdir -p d/e", "echo 2 > d/e/c"]
    rig.run("go", *map(sh, [*remade, "echo 3 > old/e/z"]), "done")
    yes(rig, "/undo")
    assert picture(rig.workspace) == before


@pytest.mark.parametrize("when", ["in the turn", "after it"])
def test_planted_links_lead_undo_nowhere(rig, tmp_path, when):
    (outside := tmp_path / "outside").mkdir()
    for name in ("a", "b", "c"):
        (outside / name).write_text("1")
    for name in ("d/a", "d/gone", "b", "c"):
        rig.write(name, "0")
    before, theirs = picture(rig.workspace), picture(outside)
    plant = f"rm -r d; ln -s {outside} d; ln -sf {outside}/b b; ln -f {outside}/c c"
    start(rig)
    rig.run(
        "go", sh("rm d/gone; printf 1 | tee d/a b c"), sh(plant * (when != "after it") or ":"), "ok"
    )
    if when == "after it":
        subprocess.run(plant, shell=True, cwd=rig.workspace, check=True)
    yes(rig, "/undo")
    assert picture(outside) == theirs
    assert (picture(rig.workspace) == before) == (when == "in the turn")
    yes(rig, "/redo")
    assert picture(outside) == theirs


def test_pegboards_own_folder_is_not_copied_into_itself(rig):
    rig.environ["PEGBOARD_HOME"] = str(rig.workspace / "own")
    start(rig)
    rig.run("go", sh("touch a"), "done")
    assert rig.command("/diff").splitlines() == ["new      a", "", "--- /dev/null", "+++ a"]


def test_what_the_sandbox_hides_or_mounts_on_is_left_to_it(rig):
    need("bwrap")
    rig.write(".env", "top secret")
    limits = rig.start("undo", "bash", "bubblewrap", "landlock").limits
    protected = rig.workspace / ".pegboard"
    limits.policy = replace(limits.policy, read_only=(protected,), hidden_files=(r".*/\.env",))
    rig.run("go", sh("touch a"), "done")
    assert protected.is_dir()
    assert "deleted a" in yes(rig, "/undo")
    rig.run("go", sh("touch .pegboard/config.toml"), "done")
    assert "Read-only" in rig.results[-1].text
    rig.stop()
    (stored,) = rig.home.glob("data/undo/*/history.db")
    assert b"top secret" not in stored.read_bytes()


def test_folders_that_were_made_read_only_are_restored(rig):
    rig.write("d/a", "0")
    before = picture(rig.workspace)
    start(rig)
    rig.run("go", sh("echo 1 > d/a; mkdir e; touch d/b e/c; chmod 444 d/a; chmod 555 d e"), "done")
    after = picture(rig.workspace)
    for command, expected in (("/undo", before), ("/redo", after), ("/undo", before)):
        yes(rig, command)
        assert picture(rig.workspace) == expected


def test_an_interrupted_command_is_undone(rig):
    session = start(rig)

    async def interrupt():
        rig.model.script.append(sh("echo 1 > a; sleep 60"))
        turn = asyncio.create_task(session.run("go"))
        while not (rig.workspace / "a").exists():
            await asyncio.sleep(0.01)
        session.cancel()
        return await turn

    assert rig.wait(interrupt()).status == "interrupted"
    yes(rig, "/undo")
    assert texts(rig) == {}


def three_turns(rig):
    session = start(rig)
    for number in "123":
        rig.run(f"turn {number}", sh(f"echo {number} >> a"), "done")
    return session


def asked(session):
    return [each.text for each in session.messages if each.text.startswith("turn")]


def test_rewind_reaches_a_message_that_steered_a_turn(rig):
    session = start(rig)

    def steer(_):
        session.inbox.append(Message.user("turn left"))
        return write("a", "1")

    rig.run("turn on", steer, write("b", "2"), "done")
    yes(rig, "/rewind 2 both")
    assert (texts(rig), asked(session)) == ({"a": "1"}, ["turn on"])
    yes(rig, "/redo")
    yes(rig, "/undo")
    assert texts(rig) == {}


def test_a_front_end_reverts_a_fork_through_the_service(rig):
    original = three_turns(rig)
    session = start(rig, resume=original.board.service(Catalog).fork_session(original.id))
    checkpoints = session.board.service(Checkpoints)
    first = next(entry.id for entry in session.log.path() if entry.type == "message")
    preview = rig.wait(checkpoints.revert(session, first, preview=True))
    assert [change.kind for change in preview.changes] == ["delete"]
    assert "+1\n+2\n+3\n" in rig.wait(checkpoints.session_changes(session))[0].diff
    assert rig.wait(checkpoints.revert(session, first)) == preview
    assert (texts(rig), session.messages) == ({}, [])
    assert rig.command("/diff") == "No file has been changed."
    rig.wait(checkpoints.unrevert(session))
    assert (texts(rig), session.messages) == ({"a": "1\n2\n3\n"}, original.messages)


def test_an_undo_that_reaches_back_past_a_fork_says_so(rig):
    original = three_turns(rig)
    start(rig, resume=original.board.service(Catalog).fork_session(original.id))
    assert "the original session has the same files" in yes(rig, "/undo")


def test_history_of_format_1_can_still_be_undone(rig):
    (database := rig.home / "data/undo.db").parent.mkdir()
    shutil.copy(Path(__file__).with_name("format-1.db"), database)
    path = rig.write("a", "new\n")
    path.chmod(0o644)
    id = start(rig).id
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE spans SET session = ?", (id,))
        for table in ("steps", "versions"):
            db.execute(f"UPDATE {table} SET path = ?", (bytes(path),))
    assert len(rig.command("/history a").splitlines()) == 2
    yes(rig, "/undo")
    assert texts(rig) == {"a": "old\n"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_running_jobs_log_is_left_and_makes_no_turn_the_one_to_undo(rig):
    plugins = ("undo", "files", "bash", "sessions", "landlock")
    rig.start(*plugins, sandbox="workspace-write", settings={"sessions": {"titles": False}})
    log = rig.workspace / "log"

    def once_it_has_grown(_):
        size = log.stat().st_size
        eventually(lambda: log.stat().st_size > size)
        return "done"

    serve = call("bash", command="while echo up; do sleep 0.05; done > log", background=True)
    rig.run("serve", serve, sh("until [ -s log ]; do sleep 0.05; done"), "done")
    rig.run("format", sh("touch {1..25}"), once_it_has_grown)
    rig.run("ask", once_it_has_grown)
    report = yes(rig, "/undo")
    assert "log: a running program is still writing it" in report
    assert 'The later turn "ask", in which only log grew.' in report
    assert [*texts(rig)] == ["log"]
    rig.run("and now?", once_it_has_grown)
    assert " and 5 more." in rig.session.messages[-2].text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_a_database_that_the_users_server_has_open_comes_back(rig):
    rig.write("app.db", "rows")
    start(rig)
    rig.run("code", write("a", "1"), "done")
    with (rig.workspace / "app.db").open("a"):
        rig.run("wipe", sh(": > app.db"), "done")
        assert "The program that has app.db open. Restart it" in yes(rig, "/undo")
    assert texts(rig) == {"a": "1", "app.db": "rows"}
