"""Undo through the real command, in the default sandbox and outside git unless a test says so."""

import json
import os
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from pegboard.testing import call
from support import need


def sh(command):
    return call("bash", command=command)


def write(path, content):
    return call("write", path=path, content=content)


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def database(cli):
    (path,) = cli.home.glob("data/undo/*/history.db")
    return path


def asked(server):
    messages = server.requests[-1]["messages"]
    return [each["content"] for each in messages if (each["content"] or "").startswith("turn")]


@pytest.fixture
def type_in(cli):
    """What the REPL prints for some lines, in a pipe where every question gets a yes."""

    def type_in(*lines, options=()):
        ran = cli("--yes", *options, stdin="".join(f"{line}\n" for line in lines))
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return type_in


def three_turns(server):
    for number in "123":
        server.script += [sh(f"echo {number} >> a"), f"Did {number}."]
    return ["turn 1", "turn 2", "turn 3"]


def test_undo_previews_and_does_nothing_without_a_yes(cli, server, repl):
    cli.write("a", "old\n")
    server.script += [sh("echo new > a"), write("sub/b", "b\n"), "Changed.", "Chatted."]
    terminal = repl("Change it.", rows=50)
    terminal.wait_for("Changed.")
    terminal.wait_until_idle()
    terminal.enter("Just chat.")
    terminal.wait_for("Chatted.")

    terminal.enter("/undo")
    terminal.wait_for('Undo the changes of "Change it."?')
    assert "1 -new\n┃   1 +old\n" in terminal.text
    assert "delete sub/b" in terminal.text
    terminal.send("n")
    terminal.wait_for("Nothing was changed.")
    assert texts(cli.workspace) == {"a": "new\n", "sub/b": "b\n"}

    terminal.enter("/undo")
    terminal.wait_for('Undo the changes of "Change it."?')
    terminal.send("y")
    terminal.wait_for("restored a")
    assert (texts(cli.workspace), (cli.workspace / "sub").exists()) == ({"a": "old\n"}, False)

    terminal.enter("/redo")
    terminal.wait_for('Redo the changes of "Change it."?')
    terminal.send("y")
    terminal.wait_for("restored sub/b")
    assert texts(cli.workspace) == {"a": "new\n", "sub/b": "b\n"}


def test_diff_shows_what_stands_and_the_model_hears_of_an_undo_once(cli, server, type_in):
    lines = [*three_turns(server), "/diff", "/undo", "/diff", "/undo 2", "/redo 2", "/diff z"]
    server.script += ["Ok.", "Ok."]
    shown = type_in(*lines, "Next.", "And next.")
    assert "a  +3\n\na · new file\n1 +1\n2 +2\n3 +3\n" in shown
    assert "a  +2\n\na · new file\n1 +1\n2 +2\n" in shown
    assert shown.count("takes no argument") == 2
    assert "has changed nothing at z." in shown
    assert texts(cli.workspace) == {"a": "1\n2\n"}
    assert json.dumps(server.requests[-1]).count("took back your changes") == 1


def test_what_the_user_changed_is_left_alone(cli, server):
    def as_user(*names, then):
        return lambda _: [cli.write(name, "u") for name in names] and then

    for name in ("between", "mixed", "after", "plain", "untouched"):
        cli.write(name, "0")
    server.script.append(sh("printf 1 | tee mixed after plain"))
    server.script += [as_user("between", "mixed", "new", then=sh("printf 2 >> mixed")), "Done."]
    cli("exec", "Go.")
    cli.write("after", "u")
    report = cli("undo", "--yes").stdout
    kept = dict.fromkeys(("between", "after", "new"), "u")
    assert texts(cli.workspace) == {**kept, "mixed": "u2", "plain": "0", "untouched": "0"}
    assert ("after: it has changed since" in report, "mixed: it was also" in report) == (True, True)
    assert "between:" not in report


def test_rewind_asks_which_message_and_what_to_restore(cli, server, repl):
    terminal = repl(rows=50)
    for number, line in enumerate(three_turns(server), 1):
        terminal.enter(line)
        terminal.wait_for(f"Did {number}.")
        terminal.wait_until_idle()
    terminal.enter("/rewind")
    terminal.wait_for("Go back to before which message?")
    terminal.send("\x1b[B\r")
    terminal.wait_for("Restore what, to before")
    terminal.send("b")
    terminal.wait_for('Go back to before "turn 2"?')
    terminal.send("y")
    terminal.wait_for("The conversation was rewound.")
    server.script.append("Gone back.")
    terminal.enter("turn 4")
    terminal.wait_for("Gone back.")
    assert (texts(cli.workspace), asked(server)) == ({"a": "1\n"}, ["turn 1", "turn 4"])


@pytest.mark.parametrize(
    ("lines", "content", "turns"),
    [
        (["/rewind 2 files"], "1\n", 3),
        (["/rewind 2 conversation"], "1\n2\n3\n", 1),
        (["/rewind 2 both", "/redo"], "1\n2\n3\n", 3),
    ],
)
def test_a_rewind_of_files_or_conversation_lasts_and_redo_returns(
    cli, server, type_in, lines, content, turns
):
    type_in(*three_turns(server), lines[0])
    server.script.append("Ok.")
    type_in(*lines[1:], "And now?", options=["--continue"])
    assert (texts(cli.workspace), len(asked(server))) == ({"a": content}, turns)


def test_versions_include_outside_changes_and_the_model_can_restore_one(cli, server, type_in):
    (path := cli.write("my file", "one")).chmod(0o755)
    server.script += [call("read", path="my file"), write("my file", "two")]
    server.script += [lambda _: path.write_text("three") and "Done.", sh("rm 'my file'"), "Done."]
    for given in ({}, {"version": 9}, {"version": 3}):
        server.script.append(call("restore", path="my file", **given))
    server.script.append("Done.")
    shown = type_in("Change it.", "Remove it.", "/history my file", "Bring it back.")
    rows = [line.split() for line in shown.split("> ")[3].splitlines()[2:6]]
    authors = [(row[0], row[3]) for row in rows]
    assert authors == [("1", "outside"), ("2", "agent"), ("3", "outside"), ("4", "agent")]
    assert "deleted (now)" in server.results[-3]
    assert "versions 1 to 4" in server.results[-2]
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("three", 0o755)

    # Also as completion writes a name, and as a shell user would.
    lines = ['/history @"my file"', "/history 'my file' 2", "/history my file 1"]
    shown = type_in(*lines, options=["--continue"])
    assert ("5 bytes (now)" in shown, shown.count("restored my file")) == (True, 2)
    assert path.read_text() == "one"


def test_git_is_neither_run_nor_touched_and_ignored_files_are_covered(cli, server, tmp_path):
    def repository():
        paths = (cli.workspace / ".git").rglob("*")
        return {path: path.stat().st_mtime_ns for path in paths}

    subprocess.run([need("git"), "init", "-q", cli.workspace], check=True)
    before = {".gitignore": ".env\nout\n", ".env": "key", "out/kept": "x"}
    for name, text in before.items():
        cli.write(name, text)
    plant = f"git config core.fsmonitor 'touch {tmp_path}/ran'; echo '* filter=x' > .gitattributes"
    server.script += [sh(f"{plant}; : > .gitignore; rm .env"), write(".git/extra", "x"), "Done."]
    unconfined = ("--sandbox", "danger-full-access")
    cli("exec", *unconfined, "Go.")
    as_left = repository()
    assert ".git/extra: undo leaves version control" in cli("undo", "--yes", *unconfined).stdout
    assert repository() == as_left
    assert {
        name: text for name, text in texts(cli.workspace).items() if ".git/" not in name
    } == before
    assert not (tmp_path / "ran").exists()


def test_caches_and_special_files_are_left_and_a_move_needs_no_copy(cli, server, type_in):
    for name in ("node_modules/m", "cache/CACHEDIR.TAG", "cache/item"):
        cli.write(name, "0")
    cli.write("big", "x" * 2000)
    command = "mv big moved; echo 1 > node_modules/m; rm cache/*.TAG; mkfifo pipe"
    server.script += [sh(command), "Done."]
    report = type_in("Go.", "/undo", options=["--config", "plugins.undo.max_file_mb=0.001"])
    assert texts(cli.workspace) == {"big": "x" * 2000, "node_modules/m": "1\n", "cache/item": "0"}
    assert ("pipe: there is no copy" in report, (cli.workspace / "pipe").exists()) == (True, True)


def test_in_a_folder_too_large_to_compare_only_what_is_named_is_covered(cli, server, type_in):
    for number in range(30):
        cli.write(f"{number % 3}/{number}", "x")
    server.script += [sh("touch made; rm 0/0"), write("written", "x"), "Done."]
    options = ["--config", "plugins.undo.max_files=20", "--sandbox", "danger-full-access"]
    assert "max_files" in type_in("Go.", "/undo", options=options)
    assert {"made", "written", "0/0"} & set(texts(cli.workspace)) == {"made", "0/0"}


def test_storage_stays_under_its_cap_and_keeps_the_latest(cli, server, type_in):
    for number in range(20):
        (cli.workspace / f"data{number}").write_bytes(os.urandom(200_000))
    server.script += [sh("head -c 90000 /dev/urandom > a"), "Done."] * 40
    seen = []
    server.script[-2] = lambda _: seen.append((cli.workspace / "a").read_bytes()) or sh("echo > a")
    lines = [*(f"turn {number}" for number in range(40)), "/undo"]
    options = ["--config", "plugins.undo.max_total_mb=2"]
    type_in(*lines, options=options)
    assert [(cli.workspace / "a").read_bytes()] == seen
    assert "cleaned away" in type_in("/rewind 1 files", options=["--continue", *options])
    assert (cli.workspace / "a").exists()
    stored = database(cli).stat()
    assert (stored.st_size < 2_000_000, stat.S_IMODE(stored.st_mode)) == (True, 0o600)


def test_untouched_files_that_fill_the_store_leave_room_for_those_that_change(cli, server, type_in):
    for number in range(60):
        (cli.workspace / f"data{number}").write_bytes(os.urandom(10_000))
    server.script += [sh("seq 9000 > a"), "Done.", sh("rm a"), "Done."]
    type_in("Make it.", "Remove it.", "/undo", options=["--config", "plugins.undo.max_total_mb=2"])
    assert (cli.workspace / "a").read_text().endswith("8999\n9000\n")


@pytest.mark.parametrize("loss", ["DELETE FROM copies", "UPDATE copies SET data = x'00'", "all"])
def test_a_lost_copy_never_means_that_the_file_did_not_exist(cli, server, type_in, loss):
    cli.write("a", "old")
    server.script += [call("read", path="a"), write("a", "new"), "Done."]
    cli("exec", "Go.")
    if loss == "all":
        database(cli).unlink()
        assert "a: its change is not on record" in type_in(
            "/rewind 1 files", options=["--continue"]
        )
    else:
        with closing(sqlite3.connect(database(cli))) as db, db:
            db.execute(loss)
        failed = cli("undo", "--yes")
        assert (failed.returncode, "a: its copy is lost" in failed.stdout) == (1, True)
    assert texts(cli.workspace) == {"a": "new"}


@pytest.mark.parametrize("cause", ["not a database", "newer Pegboard"])
def test_no_change_is_made_while_undo_cannot_record_it(cli, server, cause):
    server.script += [write("first", "1"), "Done."]
    cli("exec", "Go.")
    with closing(sqlite3.connect(database(cli))) as db:
        db.execute("PRAGMA user_version = 99")
    if cause == "not a database":
        database(cli).write_bytes(b"junk" * 1000)
    before = database(cli).read_bytes()
    server.script += [write("a", "1"), sh("touch b; rm first"), "Done."]
    cli("exec", "Go.")
    assert [cause in result for result in server.results] == [True, True]
    assert (texts(cli.workspace), database(cli).read_bytes()) == ({"first": "1"}, before)


def test_a_sub_agents_changes_belong_to_the_parents_turn(cli, server):
    server.script += [call("task", agent="build", prompt="Go"), sh("touch a"), write("b", "x")]
    server.script += ["Sub done.", "Done."]
    cli("exec", "Delegate.")
    assert set(texts(cli.workspace)) == {"a", "b"}
    cli("undo", "--yes")
    assert texts(cli.workspace) == {}
