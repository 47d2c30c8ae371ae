import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from pegboard import (
    Catalog,
    ConfigError,
    Message,
    Provider,
    ProviderError,
    Reply,
    SessionBusy,
    Store,
    StoreError,
    Text,
    TextDelta,
    Usage,
    open_session,
)
from pegboard.testing import call
from pegboard_sessions import _database
from support import eventually

PLUGINS = ("sessions", "files")


def catalog(rig):
    return rig.session.board.service(Catalog)


def database(rig):
    return rig.home / "data" / "sessions.db"


def sql(rig, statement, *values):
    with closing(sqlite3.connect(database(rig))) as db, db:
        return db.execute(statement, values).fetchall()


def said(session):
    return [message.text for message in session.messages]


def test_a_resumed_session_sends_what_it_would_have_sent(rig):
    first = rig.start(*PLUGINS)
    rig.run("Write é\0.", ["On it.", call("write", path="a", content="x")], "Done.")
    first.log.append_json("other.record", {"kept": [1, None]})
    request = first.next_request()
    second = rig.start(*PLUGINS, resume=first.id[:6])
    assert (second.id, second.next_request()) == (first.id, request)
    assert second.log.entries == first.log.entries


def test_streamed_text_is_saved_but_not_that_of_a_failed_attempt(rig, tmp_path):
    class Slow(Provider):
        name, attempts = "slow", 0

        async def stream(self, request):
            self.attempts += 1
            yield TextDelta(f"attempt {self.attempts}")
            await asyncio.sleep(0.7)
            if self.attempts == 1:
                raise ProviderError("overloaded", "transient")
            # What a crash at this moment would leave.
            with closing(sqlite3.connect(database(rig))) as db:
                db.execute("VACUUM INTO ?", (str(tmp_path / "crashed.db"),))
            yield Reply((Text("whole"),))

    slow = SimpleNamespace(pegboard_providers=lambda: [Slow()])
    id = rig.start("sessions", slow, model="slow/x", settings={"sessions": {"titles": False}}).id
    rig.run("go")
    assert said(rig.start("sessions", resume=id)) == ["go", "whole"]
    rig.stop()
    shutil.copy(tmp_path / "crashed.db", database(rig))
    for _ in range(2):
        assert said(rig.start("sessions", resume=id)) == ["go", "attempt 2"]


@pytest.mark.parametrize("which", ["first", "middle", "last"])
def test_a_damaged_entry_is_passed_over_and_the_rest_kept(rig, which):
    id = rig.start("sessions").id
    rig.run("one", "two")
    rig.run("three", "four")
    rig.stop()
    rows = {"first": "words = 'one'", "middle": "words = 'two'", "last": "type = 'turn_ended'"}
    sql(rig, f"UPDATE entries SET body = ? WHERE {rows[which]}", b'{"id": \xff')
    rig.start("sessions", resume=id)
    assert "Damaged entries" in rig.notices[0]
    rig.run("five", "six")
    session = rig.start("sessions", resume=id)
    assert said(session)[-4:] == ["three", "four", "five", "six"]
    assert session.messages[0].role == "user"


def test_a_busy_session_is_offered_a_fork(rig):
    first = rig.start("sessions")
    rig.run("one", "two")

    async def again(ask):
        async with open_session(first.board, resume=first.id, ask=ask) as second:
            return second

    with pytest.raises(SessionBusy, match=f"pegboard sessions fork {first.id}"):
        rig.wait(again(None))
    rig.answers += ["n", "y"]
    with pytest.raises(SessionBusy):
        rig.wait(again(first.ask))
    fork = rig.wait(again(first.ask))
    assert said(fork) == ["one", "two"]
    assert catalog(rig).describe_session(fork.id).parent == first.id
    with pytest.raises(SessionBusy):
        catalog(rig).delete_session(first.id)


def test_a_model_names_the_session_unless_the_user_has(rig):
    rig.model.asides["title"] = '"Mend the parser."\nmore'
    id = rig.start("sessions").id
    rig.run("the parser is broken", "ok")
    rig.run("again", "ok")
    assert catalog(rig).describe_session(id).title == "Mend the parser"
    assert [request.purpose for request in rig.model.requests] == ["turn", "title", "turn"]

    id = rig.start("sessions").id
    rig.command("/rename Mine")
    rig.run("the parser is broken", "ok")
    rig.run("again", "ok")
    assert catalog(rig).describe_session(id).title == "Mine"
    assert [line.split("  ")[-1] for line in rig.command("/sessions").splitlines()] == [
        "Mine",
        "Mend the parser",
    ]


def test_cost_is_summed_by_request_and_unknown_is_not_zero(rig):
    prices = SimpleNamespace(
        cost=lambda model, usage: usage.output / 100 if model == "scripted/model" else None,
        context_window=lambda model: None,
    )
    id = rig.start("sessions", SimpleNamespace(pegboard_services=lambda: [prices])).id
    for total in (0.25, 0.5):
        rig.run("go", Reply((Text("ok"),), Usage(output=25)))
        assert [info.cost for info in catalog(rig).list_sessions()] == [total]
    assert catalog(rig).describe_session(catalog(rig).fork_session(id)).cost == 0
    rig.wait(rig.session.use_model("scripted/unpriced"))
    rig.run("go", "ok")
    assert catalog(rig).describe_session(id).cost is None
    assert f"{id}  " in next(x for x in rig.command("/sessions").splitlines() if "unknown" in x)


def test_sub_agents_are_not_continued_and_go_with_their_parent(rig):
    parent = rig.start("sessions")
    rig.run("main", "ok")
    fork = catalog(rig).fork_session(parent.id)
    catalog(rig).update_session(fork, archived=True, metadata={"ticket": 7})

    async def delegate():
        async with open_session(parent.board, parent=parent) as child:
            await child.run("sub")

    rig.wait(delegate())
    rig.start("sessions")
    rig.stop()  # A session in which nothing was said is not kept.
    assert parent.board.service(Store).latest_session(rig.workspace) == parent.id
    assert len(catalog(rig).list_sessions()) == 3
    catalog(rig).delete_session(parent.id)
    assert [(x.id, x.metadata) for x in catalog(rig).list_sessions()] == [(fork, {"ticket": 7})]
    assert sql(rig, "SELECT DISTINCT session FROM entries") == [(fork,)]
    with pytest.raises(ConfigError, match="There is no session"):
        rig.start("sessions", resume=parent.id)


def old_database(rig):
    database(rig).parent.mkdir()
    shutil.copy(Path(__file__).with_name("schema-1.db"), database(rig))


def test_a_database_of_schema_1_opens_whole(rig):
    old_database(rig)
    rig.start("sessions")
    (info,) = catalog(rig).list_sessions(Path("/project"))
    assert (info.title, info.metadata) == ("Greet the world", {"ticket": 7})
    session = rig.start("sessions", resume=info.id)
    assert len(session.log.entries) == sql(rig, "SELECT count(*) FROM entries")[0][0]
    assert {entry.type for entry in session.log.entries} == {
        *("turn_started", "message", "prefix", "charge", "result", "turn_ended"),
        *("note", "compaction", "rewind", "other.record"),
    }
    assert said(session) == ["Say héllo.", "<note>\nTo do: nothing.\n</note>", "Go on.", "Half a"]
    assert not rig.notices


def test_a_migration_happens_whole_or_not_at_all(rig, monkeypatch):
    old_database(rig)
    step = "ALTER TABLE sessions ADD COLUMN colour TEXT"
    current = list(_database.MIGRATIONS)
    monkeypatch.setattr(_database, "MIGRATIONS", [*current, (step, "NOT SQL")])
    with pytest.raises(StoreError):
        rig.start("sessions")
    monkeypatch.setattr(_database, "MIGRATIONS", [*current, (step,)])
    rig.start("sessions")
    assert sql(rig, "PRAGMA user_version") == [(len(current) + 1,)]
    (info,) = catalog(rig).list_sessions(search="HÉLLO")
    assert any(isinstance(entry.data, Message) for entry in catalog(rig).read_session(info.id))


def test_writes_queue_in_order_behind_a_lock_and_a_fork_waits_for_them(rig):
    session = rig.start("sessions")

    async def append_while_locked():
        with closing(sqlite3.connect(database(rig))) as other:
            other.execute("BEGIN IMMEDIATE")
            for number in range(5):
                session.log.append(Message.user(str(number)))
            assert sql(rig, "SELECT count(*) FROM entries") == [(0,)]
        return catalog(rig).fork_session(session.id)

    fork = rig.wait(append_while_locked())
    assert [entry.data.text for entry in catalog(rig).read_session(fork)] == list("01234")


def test_the_write_ahead_log_is_emptied_while_a_session_stays_open(rig):
    session = rig.start("sessions")
    session.log.append_json("other.record", {"text": "x" * 2 * _database.MAX_WAL_BYTES})
    eventually(lambda: Path(f"{database(rig)}-wal").stat().st_size < _database.MAX_WAL_BYTES)
    assert database(rig).stat().st_size > 2 * _database.MAX_WAL_BYTES


def test_outside_the_event_loop_an_append_is_saved_or_raises_and_is_not_kept(rig, monkeypatch):
    monkeypatch.setattr(_database, "WAIT_SECONDS", 0.05)
    session = rig.start("sessions")
    with closing(sqlite3.connect(database(rig))) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="another program has it locked"):
            session.log.append(Message.user("refused"))
    session.log.append(Message.user("kept"))
    assert sql(rig, "SELECT words FROM entries") == [("kept",)]
