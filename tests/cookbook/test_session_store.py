"""Other plugins' session stores, installed, under every command that needs one."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from pegboard.testing import call
from support.served import Served

RECIPE = (Path(__file__).parents[2] / "docs/cookbook/session_store.py").read_text()

# As one could be written for 0.1. Its connection refuses any thread but the one that made it.
STORE_ONLY = """
import json, sqlite3, uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from pegboard import Catalog, Entry, SessionInfo

class Plain:
    def __init__(self, board):
        self.cwd = board.cwd
        self.db = sqlite3.connect(board.folders.config / "plain.db", isolation_level=None)
        self.db.execute("CREATE TABLE IF NOT EXISTS log (id, body)")

    def create_session(self, cwd, parent):
        return self.open_session(str(uuid.uuid4()))

    @contextmanager
    def open_session(self, id):
        def append(entry):
            self.db.execute("INSERT INTO log VALUES (?, ?)", (id, json.dumps(entry.to_json())))
        yield SimpleNamespace(id=id, entries=lambda: self.entries(id), append=append)

    def entries(self, id):
        rows = self.db.execute("SELECT body FROM log WHERE id = ?", (id,))
        return [Entry.from_json(json.loads(body)) for (body,) in rows]

    def latest_session(self, cwd):
        return self.db.execute("SELECT id FROM log ORDER BY rowid DESC").fetchone()[0]

def pegboard_services(board):
    return [Plain(board)]
"""
WITH_PART_OF_A_CATALOG = f"""{STORE_ONLY}
class Plain(Plain, Catalog):
    read_session = Plain.entries

    def describe_session(self, id):
        return SessionInfo(
            id=id, title="", cwd=self.cwd, parent=None, subagent=False, archived=False,
            created=1, updated=1 + len(self.entries(id)), metadata={{}}, cost=None,
        )
"""


def use(cli, install, name, source=RECIPE):
    install(name, source)
    (cli.home / "config.toml").write_text(f'[services]\nStore = "{name}"\n')


def sessions(cli, *arguments, stdin=""):
    ran = cli("sessions", *arguments, stdin=stdin)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.strip()


def listed(cli, *arguments):
    return json.loads(sessions(cli, *arguments, "--json"))


def said(server):
    return [message["content"] for message in server.requests[-1]["messages"][1:]]


@contextmanager
def serving(cli):
    served = Served(cli)
    try:
        yield served
    finally:
        assert "Traceback" not in served.stop()


def ask_acp(cli, *requests):
    answers = []
    with cli.start("acp", stdin=subprocess.PIPE) as process:
        for id, (method, params) in enumerate([("initialize", {"protocolVersion": 1}), *requests]):
            request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            answers.append(next(x for x in map(json.loads, process.stdout) if x.get("id") == id))
        process.communicate()
    return answers


def test_the_recipe_is_short():
    assert len(RECIPE.splitlines()) < 50


@pytest.mark.parametrize(("name", "unless_chosen"), [("acme", "acme"), ("zed", "sessions")])
def test_the_recipe_keeps_sessions_whatever_its_name(cli, server, install, name, unless_chosen):
    install(name, RECIPE)
    assert f"That of {unless_chosen} is used" in cli("sessions", "list").stderr
    assert cli("config", "set", "services.Store", name).returncode == 0
    server.script += ["two", "four"]
    cli("exec", "one")
    shown = cli("--continue", stdin="three\n/rename Mine\n/fork\n/sessions\n").stdout
    assert said(server) == ["one", "two", "three"]
    assert (shown.count("  Mine\n"), shown.count("  Mine (fork)\n")) == (1, 1)
    fork, original = listed(cli, "list")
    assert fork["parent"] == original["id"]
    assert len(list(cli.home.glob("data/session-files/*"))) == 2


def test_every_verb_and_undo_work_with_the_recipe(cli, server, install):
    use(cli, install, "zed")
    server.aside = "A file"
    server.script += [call("write", path="a.txt", content="x"), "Done."]
    cli("exec", "Write the Straße file.")
    ((id, title),) = [(info["id"], info["title"]) for info in listed(cli, "search", "STRASSE")]
    assert title in ("A file", "Write the Straße file.")  # Nothing waits for the model's.
    assert cli("undo", "--yes").returncode == 0
    assert not (cli.workspace / "a.txt").exists()

    sessions(cli, "rename", id[:6], "Mine")
    first = next(line[1:17] for line in sessions(cli, "show", id).splitlines() if line[:1] == "[")
    fork = sessions(cli, "fork", id, "--at", first)
    assert "Done." not in sessions(cli, "export", fork, "--format", "markdown")
    copy = sessions(cli, "import", "-", stdin=sessions(cli, "export", id))
    sessions(cli, "archive", fork)
    sessions(cli, "delete", id)
    assert [(info["id"], info["title"]) for info in listed(cli, "list")] == [(copy, "Mine")]
    assert "Done." in sessions(cli, "export", copy, "--format", "html")
    assert not (cli.home / "data/sessions.db").exists()


def test_the_server_and_editors_work_with_the_recipe(cli, server, install):
    use(cli, install, "zed")
    server.script += ["two", "four"]
    with serving(cli) as served:
        session = served.new_session(title="Mine")
        served.say(session, "one")
        fork = f"/session/{served.post(f'{session}/fork')['id']}"
        assert len(served.get(f"{fork}/message")) == 2
        assert "# Mine" in served.http.get(f"{fork}/export?format=markdown").text
        assert served.http.delete(session).json() is True
        (id,) = [info["id"] for info in served.get("/session")]
    _, listing, _, _ = ask_acp(
        cli,
        ("session/list", {}),
        ("session/load", {"sessionId": id, "cwd": str(cli.workspace), "mcpServers": []}),
        ("session/prompt", {"sessionId": id, "prompt": [{"type": "text", "text": "three"}]}),
    )
    assert [each["title"] for each in listing["result"]["sessions"]] == ["Mine (fork)"]
    assert said(server) == ["one", "two", "three"]


def test_a_store_without_a_catalog_does_what_it_can_and_names_what_it_lacks(cli, server, install):
    server.script += ["two", "four"]
    cli("exec", "one")
    export = sessions(cli, "export", listed(cli, "list")[0]["id"])
    use(cli, install, "zed", STORE_ONLY)
    imported = cli("sessions", "import", "-", stdin=export)
    assert "keeps no title" in imported.stderr
    ran = cli("--continue", stdin="three\n/rename Mine\n/fork\n/sessions\n")
    assert said(server) == ["one", "two", "three"]
    assert (ran.stdout + ran.stderr).count("has no Catalog") == 3
    for command in (["sessions", "list"], ["sessions", "delete", "x"], ["serve"]):
        ran = cli(*command)
        assert (ran.returncode, "Catalog" in ran.stderr) == (2, True)
    started, listing = ask_acp(cli, ("session/list", {}))
    assert "list" not in started["result"]["agentCapabilities"]["sessionCapabilities"]
    assert "no Catalog" in listing["error"]["message"]

    export = sessions(cli, "export", imported.stdout.strip())
    (cli.home / "config.toml").write_text('[services]\nStore = "sessions"\n')
    assert "four" in sessions(cli, "show", sessions(cli, "import", "-", stdin=export))


def test_the_server_uses_a_catalog_that_is_partial_and_not_thread_safe(cli, server, install):
    use(cli, install, "acme", WITH_PART_OF_A_CATALOG)
    server.script.append("two")
    with serving(cli) as served:
        session = served.new_session()
        served.say(session, "one")
        assert "## Assistant\n\ntwo" in served.http.get(f"{session}/export?format=markdown").text
        refused = served.http.delete(session)
        assert (refused.status_code, "cannot delete" in refused.text) == (400, True)
