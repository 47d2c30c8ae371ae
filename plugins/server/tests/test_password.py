import json

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from pegboard.testing import call
from support import eventually
from support.firefox import firefox


def test_it_outlives_a_restart_where_the_agent_cannot_read_it(serve, cli, server):
    stored = cli.home / "data/server-password.json"
    server.script += [[call("read", path=str(stored)), call("bash", command=f"cat {stored}")], "ok"]
    first = serve()
    first.stop()
    served = serve()
    assert json.loads(stored.read_text()) == {"format": 1, "password": first.password}
    assert (served.password, stored.stat().st_mode & 0o777) == (first.password, 0o600)
    served.say(served.new_session(), "Read it")
    assert len(server.results) == 2
    assert served.password not in json.dumps(server.requests)


def test_a_new_one_shuts_out_the_old_at_once_and_mends_a_damaged_file(serve, cli):
    served = serve()
    with served.events() as events, connect(f"ws{served.link[4:]}socket") as socket:
        socket.recv()
        renewed = httpx.URL(cli("serve", "--new-password").stdout.strip()).password
        assert served.http.get("/session").status_code == 401
        assert served.http.post("/session", auth=("", renewed)).is_success
        with pytest.raises(httpx.RemoteProtocolError):
            next(events)
        socket.send("{}")
        with pytest.raises(ConnectionClosed):
            socket.recv()

    (cli.home / "data/server-password.json").write_text('{"format": 2, "password": "later"}')
    for password in (renewed, "later", ""):
        assert served.http.get("/session", auth=("", password)).status_code == 401
    assert "pegboard serve --new-password" in cli("serve", "--port", 0).stderr
    assert cli("serve", "--new-password").returncode == 0
    assert serve().get("/session")


def test_the_link_the_password_and_reconnecting_in_firefox(serve, same_port, cli, server, tmp_path):
    def sees(text, selector="body"):
        eventually(lambda: text in browser.text(selector), 60)

    server.script += ["**One.**", "Two.", "Three."]
    served = serve(*same_port)
    with firefox(tmp_path / "profile") as browser:
        browser.open(served.link)
        sees("Say what you want done")
        assert served.password not in browser.evaluate("document.URL")
        browser.enter("First")
        sees("One.", ".reply strong")

        served.kill()
        sees("The server cannot be reached")
        served = serve(*same_port)
        eventually(lambda: browser.evaluate("document.getElementById('connection').hidden"))
        browser.enter("Second")
        sees("Two.")

        session = browser.evaluate("location.hash")
        link = cli("serve", "--new-password", *same_port).stdout.strip()
        sees("The server's password has changed")
        browser.open(link + session)
        eventually(lambda: "Two." in (text := browser.text()) and "has changed" not in text)
        browser.enter("Third")
        sees("Three.")
