"""What is saved, and what happens when it cannot be, through the real command."""

import json
import shutil
import sqlite3
import stat
import threading
from contextlib import closing
from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, need

pytestmark = pytest.mark.preloaded


def database(cli):
    return cli.home / "data/sessions.db"


def sql(cli, statement, *values):
    with closing(sqlite3.connect(database(cli))) as db, db:
        return db.execute(statement, values).fetchall()


def listed(cli):
    return json.loads(cli("sessions", "list", "--json").stdout)


def said(server):
    return [message["content"] for message in server.requests[-1]["messages"][1:]]


def test_a_call_is_saved_before_it_runs_in_a_private_database(cli, server):
    server.script.append(call("bash", command="touch began; sleep 600"))
    with cli.start("exec", "Go.") as process:
        eventually((cli.workspace / "began").exists)
        files = list(database(cli).parent.glob("sessions.db*"))
        process.kill()
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 3
    assert sql(cli, "SELECT * FROM pragma_journal_mode, pragma_user_version") == [("wal", 1)]
    assert "> bash touch began" in cli("sessions", "show", listed(cli)[0]["id"]).stdout


def test_text_that_was_streamed_outlives_a_kill(cli, server):
    killed = threading.Event()
    server.script += [["Half a ", "thought", lambda: killed.wait(60)], "Resumed."]
    with cli.start("exec", "Go.") as process:
        eventually(lambda: server.requests)
        eventually(lambda: b"".join(sum(sql(cli, "SELECT text FROM drafts"), ())).endswith(b"ght"))
        process.kill()
    killed.set()
    cli("--resume", listed(cli)[0]["id"][:6], stdin="Go on.\n")
    assert said(server) == ["Go.", "Half a thought", "Go on."]


def test_a_session_has_a_title_that_nothing_waits_for_and_a_cost(cli, server):
    (cli.home / "config.toml").write_text(
        '[plugins.costs.prices."*"]\ninput = 1000\noutput = 10000\n'
    )
    ended = threading.Event()
    server.aside = lambda _: ended.wait(60) and "Too late"
    server.script += [call("ls"), "Done."]
    assert cli("exec", "first line\nsecond").stdout == "Done.\n"
    ended.set()
    assert "$0.40  first line\n" in cli("sessions", "list").stdout

    server.aside = '"Mend the parser."\nmore'
    titled = "SELECT 1 FROM sessions WHERE title != ''"
    server.script += [call("ls"), lambda _: eventually(lambda: sql(cli, titled)) and "Done."]
    cli("exec", "the parser is broken")
    assert "$0.60  Mend the parser\n" in cli("sessions", "list").stdout


def test_a_damaged_entry_is_passed_over_with_a_warning(cli, server):
    server.script += ["two", "four", "six"]
    cli(stdin="one\nthree\n")
    sql(cli, "UPDATE entries SET body = ? WHERE words = 'two'", b'{"id": \xff')
    assert "Damaged entries" in cli("--continue", stdin="five\n").stdout
    assert "\n\n".join(said(server)).split() == ["one", "three", "four", "five"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda cli: sql(cli, "PRAGMA user_version = 99"), "a newer Pegboard"),
        (lambda cli: sql(cli, "PRAGMA user_version = 0"), "another program made it"),
        (lambda cli: database(cli).write_bytes(b"junk" * 5000), "it is damaged"),
        (lambda cli: database(cli).write_bytes(database(cli).read_bytes()[:5000]), "it is damaged"),
    ],
    ids=["newer", "foreign", "junk", "cut short"],
)
def test_a_database_that_cannot_be_used_is_explained_and_left_alone(cli, spoil, cause):
    old_database(cli)
    spoil(cli)
    before = database(cli).read_bytes()
    ran = cli("exec", "Go.")
    assert (ran.returncode, cause in ran.stderr) == (1, True)
    assert database(cli).read_bytes() == before


def test_a_locked_database_stops_the_turn_before_the_call_runs_and_can_be_read(cli, server):
    def lock(request):
        other.execute("BEGIN IMMEDIATE")
        return call("write", path="a", content="x")

    # The real wait is ten seconds.
    patience = "import pegboard_sessions._database as database; database.WAIT_SECONDS = {}"
    site = cli.write("../site/sitecustomize.py", patience.format(0.05))
    cli.environ |= {"PYTHONPATH": str(site.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    old_database(cli)
    server.script.append(lock)
    with closing(sqlite3.connect(database(cli), check_same_thread=False)) as other:
        ran = cli("exec", "Go.")
        site.write_text(patience.format(3600))
        assert "Go." in cli("sessions", "list").stdout
    assert (ran.returncode, "another program has it locked" in ran.stderr) == (1, True)
    assert not (cli.workspace / "a").exists()


def test_a_full_disk_stops_the_turn_and_loses_nothing(cli, server):
    server.script += ["two", "word " * 400_000, "Resumed."]
    cli("exec", "one")
    id, data, kept = listed(cli)[0]["id"], database(cli).parent, cli.home / "kept"
    data.rename(kept)
    data.mkdir()
    small_disk = [need("bwrap"), "--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", data]
    there = f'cp -a {kept}/. {data}; {cli.program} "$@"; echo $?; rm -r {kept}; cp -a {data} {kept}'
    real, cli.program = cli.program, small_disk[0]
    ran = cli(*small_disk[1:], "sh", "-c", there, "sh", "exec", "resume", id, "three")
    cli.program = real
    assert (ran.stdout, "sessions.db: the disk is full" in ran.stderr) == ("1\n", True)
    kept.replace(data)
    assert cli("exec", "resume", id, "four").stdout == "Resumed.\n"
    assert "\n".join(said(server)).split() == ["one", "two", "three", "four"]


def old_database(cli):
    database(cli).parent.mkdir()
    shutil.copy(Path(__file__).with_name("schema-1.db"), database(cli))


def test_a_session_of_schema_1_is_listed_and_resumed(cli, server):
    old_database(cli)
    (info,) = json.loads(cli("sessions", "list", "--all", "--json").stdout)
    assert (info["title"], info["metadata"]) == ("Greet the world", {"ticket": 7})
    server.script.append("Resumed.")
    assert cli("exec", "resume", info["id"], "Again.").stdout == "Resumed.\n"
    assert (said(server)[0][:10], said(server)[-2:]) == ("Say héllo.", ["Half a", "Again."])
