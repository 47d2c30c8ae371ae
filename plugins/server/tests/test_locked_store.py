"""The real server, while another process holds the write lock on its sessions' database."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from pegboard.testing import call
from support import eventually
from support.served import until


def connect(cli):
    return closing(sqlite3.connect(cli.home / "data/sessions.db", timeout=60))


@contextmanager
def locked(cli):
    with connect(cli) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def saved(cli, session):
    query = "SELECT words FROM entries WHERE session = ? AND words != '' ORDER BY row"
    with connect(cli) as db:
        return [words for (words,) in db.execute(query, (session.split("/")[-1],))]


def wait_for_locks(cli, seconds):
    """The real wait is ten seconds."""
    source = f"import pegboard_sessions._database as database; database.WAIT_SECONDS = {seconds}"
    site = cli.write("../site/sitecustomize.py", source)
    cli.environ |= {"PYTHONPATH": str(site.parent), "PYTHONDONTWRITEBYTECODE": "1"}


def test_it_answers_and_streams_meanwhile_and_saves_all_afterwards(cli, server, serve):
    wait_for_locks(cli, 3600)  # So that waiting on the event loop could only fail this test.
    served, is_locked = serve(), threading.Event()
    session, other = served.new_session(), served.new_session()
    server.script += [[lambda: is_locked.wait(60), "two"], "four"]
    with served.events() as events, ThreadPoolExecutor(20) as clients:
        served.say(session, "one", "prompt_async")
        eventually(lambda: server.requests)
        with locked(cli):
            is_locked.set()
            assert until(events, "message.part.delta")[-1]["properties"]["delta"] == "two"
            # More than asyncio has threads for.
            waiting = [clients.submit(served.new_session, title=f"N{n}") for n in range(10)]
            waiting.append(clients.submit(served.http.patch, other, json={"title": "Renamed"}))
            waiting.append(clients.submit(served.say, other, "aside", noReply=True))
            assert "is locked" in until(events, "session.notice")[-1]["properties"]["text"]
            assert served.get(f"{session}/message")[-1]["parts"][-1]
            assert len(served.get("/session")) == 2
            assert served.post("/markdown", text="Hello")
            assert not any(each.done() for each in waiting)
            assert saved(cli, session) == ["one"]
        until(events, "session.idle")
        assert all(each.result() for each in waiting)
    served.process.kill()
    served.process.communicate()
    assert (saved(cli, session), saved(cli, other)) == (["one", "two"], ["aside"])
    with connect(cli) as db:
        titles = {title for (title,) in db.execute("SELECT title FROM sessions")}
    assert titles >= {"Renamed", *(f"N{n}" for n in range(10))}


def test_a_lock_held_past_the_wait_fails_the_turn_with_the_cause(cli, server, serve):
    wait_for_locks(cli, 0.3)
    served, is_locked = serve(), threading.Event()
    session = served.new_session()
    server.script += [[lambda: is_locked.wait(60), call("write", path="a", content="x")], "Again."]
    with served.events() as events:
        served.say(session, "one", "prompt_async")
        eventually(lambda: server.requests)
        with locked(cli):
            is_locked.set()
            error = until(events, "session.error")[-1]["properties"]["error"]
            assert "sessions.db: another program has it locked" in error["data"]["message"]
            refused = served.http.post("/session")
            assert (refused.status_code, "has it locked" in refused.text) == (503, True)
    assert not (cli.workspace / "a").exists()
    eventually(lambda: saved(cli, session) == ["one", "\nwrite a"])
    served.say(session, "two")
    assert saved(cli, session)[-2:] == ["two", "again."]
