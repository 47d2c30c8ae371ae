"""History that release 0.1.0 stored: three turns, the last of which it has undone."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from undo.make_release_history import ARCHIVE, MADE_IN
from undo.project import sh, thorough

from support import need

AT_FIRST = {"a": "one\n", "gone": "gone\n", "script": "true\n"}
AFTER_ONE = {"a": "two\n", "script": "true\n"}
AFTER_TWO = {"a": "three\n", "script": "true\n", "sub/b": "new\n", "link": "three\n"}
AFTER_THREE = AFTER_TWO | {"a": "four\n", "link": "four\n", "c": "new\n"}


@pytest.fixture
def upgraded(project, tmp_path):
    subprocess.run([need("tar"), "-xpf", ARCHIVE, "--no-same-owner", "-C", tmp_path], check=True)
    for name in ("sessions.db", "undo.db"):
        move_paths(project.cli.home / "data" / name, str(MADE_IN), str(tmp_path))
    assert texts(project) == AFTER_TWO
    return project


def move_paths(database, old, new):
    columns = """SELECT tables.name, columns.name
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND columns.name IN ('cwd', 'path', 'root', 'folder')"""
    with closing(sqlite3.connect(database)) as db, db:
        for table, column in db.execute(columns).fetchall():
            moved = f"replace({column}, :old, :new)"
            typed = f"iif(typeof({column}) = 'blob', CAST({moved} AS BLOB), {moved})"
            db.execute(f"UPDATE {table} SET {column} = {typed}", {"old": old, "new": new})


def texts(project):
    return {name: project.read(name) for name in project.tree() if (project / name).is_file()}


def step(project, outcome, wanted):
    assert (outcome.status, texts(project)) == (0, wanted), outcome.text


@thorough
def test_its_turns_are_undone_after_a_new_one(upgraded):
    upgraded.server.script += [sh("echo five > a"), "Done."]
    upgraded.run("--continue", stdin="Fourth.\n")
    assert upgraded.read("a") == "five\n"
    for wanted in (AFTER_TWO, AFTER_ONE, AT_FIRST):
        step(upgraded, upgraded.undo(), wanted)
    assert (sorted(upgraded.tree()), upgraded.tree()["script"][0]) == ([*AT_FIRST], "-rw-r--r--")
    assert upgraded.undo().status == 1


def test_the_turn_that_it_undid_is_redone(upgraded):
    step(upgraded, upgraded.undo(), AFTER_ONE)
    step(upgraded, upgraded.redo(), AFTER_TWO)
    assert (upgraded / "link").is_symlink()
    step(upgraded, upgraded.redo(), AFTER_THREE)
    assert upgraded.redo().status == 1


def test_its_versions_keep_their_numbers(upgraded):
    shown = upgraded.run("--continue", "--yes", stdin="/history a\n/history a 4\n/history gone 1\n")
    rows = [line.split() for line in shown.text.splitlines() if " bytes" in line]
    assert [(row[0], row[3]) for row in rows[:2]] == [("1", "outside"), ("2", "agent")], shown.text
    assert (upgraded.read("a"), upgraded.read("gone")) == ("four\n", "gone\n"), shown.text
