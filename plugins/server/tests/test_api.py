import asyncio
import base64
import io
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest
from PIL import Image
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from pegboard.testing import call
from pegboard_server import _bus
from pegboard_server.client import Client, ServerError
from support import eventually, is_running, lacking, need
from support.served import until
from support.terminal import Terminal

CLIENTS = Path(__file__).parents[3] / "tests/clients"
WRITE = call("write", path="a.txt", content="new\n")


def texts(messages):
    return [part["text"] for each in messages for part in each["parts"] if part["type"] == "text"]


def held(server, *then):
    release = threading.Event()
    server.script.append([lambda: release.wait(60), *then])
    return release


def test_opencodes_own_sdk_runs_a_session_and_gets_what_its_types_promise(
    serve, cli, server, tmp_path
):
    if not (CLIENTS / "node_modules").exists():
        lacking(f"run: npm install --no-package-lock --prefix {CLIENTS}")
    server.script += [
        ["Writing.", WRITE, call("read", path="absent"), call("bash", command="ls")],
        "Done.",
    ]
    served = serve("--approval", "always")
    argv = [need("node"), CLIENTS / "opencode.mjs", served.url, served.password, cli.workspace]
    seen = json.loads(subprocess.check_output(argv))

    assert (cli.workspace / "a.txt").read_text() == "new\n"
    done, failed = (value for type, value in seen if type == "SessionPromptResponse")
    assert (texts([done]), failed["info"]["error"]["name"]) == (["Done."], "UnknownError")
    kinds = {value["type"] for type, value in seen if type == "Event"}
    assert {"permission.replied", "message.part.delta", "message.removed", "session.error"} <= kinds

    (tmp_path / "node_modules").symlink_to(CLIENTS / "node_modules")
    lines = [
        'import type * as Sdk from "@opencode-ai/sdk/v2/types";',
        "type Frozen<T> = T extends object ? { readonly [K in keyof T]: Frozen<T[K]> } : T;",
    ]
    for index, (type, value) in enumerate(seen):
        if type != "Event" or value["type"] != "session.notice":
            lines.append(f"const sent{index} = {json.dumps(value)} as const;")
            lines.append(f"const checked{index}: Frozen<Sdk.{type}> = sent{index};")
    (tmp_path / "sent.mts").write_text("\n".join(lines))
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "sent.mts"]
    tsc = [CLIENTS / "node_modules/.bin/tsc", *options]
    checked = subprocess.run(tsc, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout


def test_a_session_reads_the_same_after_a_restart_and_goes_on(serve, server):
    server.script += [["Looking.", call("bash", command="echo hi")], "One.", "Two."]
    served = serve()
    session = served.new_session(title="Mine", metadata={"ticket": 7})
    served.say(session, "first")
    before = served.get(f"{session}/message")
    assert [each["info"]["id"] for each in before] == sorted(each["info"]["id"] for each in before)
    served.stop()

    served = serve()
    assert served.get(f"{session}/message") == before
    assert served.get(session)["metadata"] == {"ticket": 7}
    served.say(session, "second")
    assert texts(served.get(f"{session}/message")) == [
        "first",
        "Looking.",
        "One.",
        "second",
        "Two.",
    ]
    assert "second" in served.http.get(f"{session}/export?format=markdown").text


def test_a_client_that_reconnects_misses_nothing_and_the_approval_is_still_there(
    serve, cli, server
):
    server.script += [["Some ", "words.", WRITE], "Done."]
    served = serve("--approval", "always")
    session = served.new_session()
    with served.events() as steady:
        with served.events() as flaky:
            served.say(session, "go", "prompt_async")
            seen = until(flaky, "message.part.delta")
        (asked,) = eventually(lambda: served.get("/permission"))
        assert "+new" in asked["metadata"]["detail"]
        served.post(f"{session}/permissions/{asked['id']}", response="once")
        everything = until(steady, "session.idle")
    with served.events(**{"Last-Event-ID": seen[-1]["id"]}) as again:
        assert seen + until(again, "session.idle") == everything
    assert (cli.workspace / "a.txt").exists()
    with served.events(**{"Last-Event-ID": "evt_of_another_run"}) as lost:
        assert next(lost)["type"] == "server.reset"


def test_a_client_too_far_behind_is_told_so_and_memory_stays_bounded(monkeypatch):
    async def lag():
        bus = _bus.Bus()
        follower = bus.follow("here", None)
        await anext(follower)
        for number in range(1000):
            bus.publish("here", "tick", {"number": number})
        return len(bus._kept), json.loads((await anext(follower))[0][1])["type"]

    monkeypatch.setattr(_bus, "KEPT_BYTES", 3000)
    kept, type = asyncio.run(lag())
    assert (kept < 20, type) == (True, "server.reset")


def test_a_client_that_never_reads_holds_nothing_up(serve, server):
    server.script.append(["x" * 100_000] * 100)
    served = serve()
    with served.events():
        assert len(texts([served.say(served.new_session(), "go")])[0]) == 10_000_000


def test_a_refusal_reaches_the_model_with_its_message(serve, cli, server):
    server.script += [WRITE, "Understood."]
    served = serve("--approval", "always")
    served.say(served.new_session(), "go", "prompt_async")
    (asked,) = eventually(lambda: served.get("/permission"))
    assert served.http.post(f"/answer/{asked['id']}", json={"key": "z"}).status_code == 400
    served.post(f"/permission/{asked['id']}/reply", reply="reject", message="not there")
    eventually(lambda: len(server.requests) == 2)
    assert "not there" in server.results[0]
    assert not (cli.workspace / "a.txt").exists()


def test_a_busy_session_takes_steering_and_an_abort_but_not_a_revert(serve, server):
    release = held(server, call("bash", command="sleep 600"))
    served = serve()
    session = served.new_session()
    served.say(session, "go", "prompt_async")
    eventually(lambda: server.requests)
    asked = served.get(f"{session}/message")[0]["info"]["id"]
    assert served.http.post(f"{session}/revert", json={"messageID": asked}).status_code == 409
    assert list(served.get("/session/status").values()) == [{"type": "busy"}]
    release.set()
    eventually(lambda: "running" in json.dumps(served.get(f"{session}/message")))
    served.say(session, "overtaken", "prompt_async")
    served.post(f"{session}/abort")
    *_, aborted, kept = served.get(f"{session}/message")
    assert aborted["info"]["error"]["name"] == "MessageAbortedError"
    assert texts([kept]) == ["overtaken"]

    release = held(server, "First.")
    server.script.append("Second.")
    served.say(session, "again", "prompt_async")
    eventually(lambda: len(server.requests) == 2)
    served.say(session, "and this", "prompt_async")
    release.set()
    eventually(lambda: not served.get("/session/status"))
    assert texts(served.get(f"{session}/message"))[-3:] == ["First.", "and this", "Second."]


def test_revert_fork_and_summarize(serve, cli, server):
    server.script += ["Long. " * 3000, WRITE, "Written.", "After."]
    served = serve()
    session = served.new_session()
    served.say(session, "one")
    asked = served.say(session, "two")["info"]["parentID"]
    assert served.get(f"{session}/diff")[0]["additions"] == 1

    fork = served.post(f"{session}/fork", messageID=asked)
    assert len(served.get(f"/session/{fork['id']}/message")) == 2
    assert served.post(f"{session}/revert", messageID=asked)["revert"] == {"messageID": asked}
    assert not (cli.workspace / "a.txt").exists()
    served.post(f"{session}/unrevert")
    assert (cli.workspace / "a.txt").exists()

    wrong = served.http.post(f"{session}/summarize", json={"providerID": "nobody", "modelID": "x"})
    assert wrong.status_code == 400
    server.aside = "THE SUMMARY"
    assert served.post(f"{session}/summarize", providerID="openai-compatible", modelID="brief")
    served.say(session, "three")
    assert "THE SUMMARY" in json.dumps(server.requests[-1])
    assert server.requests[-1]["model"] == "scripted"
    assert "openai-compatible/brief" in served.post(f"{session}/command", command="cost")["text"]


def test_attachments_reach_the_model_under_the_read_policy(serve, cli, server):
    def file(url, mime="text/plain"):
        return {"type": "file", "mime": mime, "url": url}

    picture = io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    parts = [
        file(f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}", "image/png"),
        file("data:text/plain,inline%20text"),
        file(cli.write("my notes.txt", "on disk").as_uri()),
        file(cli.write(".env", "hunter2").as_uri()),
    ]
    server.script.append("Seen.")
    served = serve()
    session = served.new_session()
    served.post(f"{session}/message", parts=parts)
    sent = json.dumps(server.requests[0])
    assert all(each in sent for each in ("data:image/png", "inline text", "on disk"))
    assert "hunter2" not in sent
    remote = served.http.post(f"{session}/message", json={"parts": [file(server.url)]})
    assert remote.status_code == 400


def test_every_request_needs_the_password_the_right_host_and_its_own_origin(serve):
    served = serve()
    for path in ("/", "/page/main.js", "/openapi.json", "/global/health", "/event", "/session"):
        assert served.http.get(path, auth=None).status_code == 401
        assert served.http.get(path, auth=("anyone", "wrong")).status_code == 401
    for headers in (
        {"Host": "rebound.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert served.http.post("/session", headers=headers).status_code == 403
    assert served.get("/session") == []
    assert served.http.get("/_page/stream", auth=None).status_code == 401
    assert [path for path in served.get("/openapi.json")["paths"] if "_page" in path] == []
    assert "default-src 'none'" in served.http.get("/").headers["Content-Security-Policy"]


def test_only_the_folders_that_it_was_started_for_are_served(serve, cli, server, tmp_path):
    (tmp_path / "second").mkdir()
    (tmp_path / "private").mkdir()
    server.script.append("ok")
    stream = cli("exec", "--json", "--cd", tmp_path / "private", "a secret").stdout
    private = json.loads(stream.splitlines()[0])["thread_id"]
    served = serve("--folder", tmp_path / "second")

    made = served.http.post("/session", headers={"x-opencode-directory": f"{tmp_path}%2Fsecond"})
    assert made.json()["directory"] == str(tmp_path / "second")
    assert served.get("/session") == []
    assert (
        served.http.get("/session", params={"directory": tmp_path / "private"}).status_code == 403
    )
    for route in ("", "/message", "/export", "/context"):
        assert served.http.get(f"/session/{private}{route}").status_code == 404


def test_malformed_and_oversized_requests_get_their_cause(serve):
    served = serve()
    path = f"{served.new_session()}/message"
    text = {"type": "text", "text": "x"}
    for body, cause in [
        ({"parts": [{"type": "txt"}]}, "parts.0"),
        ({"parts": [text], "tools": {"bash": False}}, "tools"),
        ({"parts": [{**text, "text": " "}]}, "empty"),
        (
            {"parts": [text], "model": {"providerID": "opnai", "modelID": "x"}},
            "Did you mean openai",
        ),
    ]:
        answer = served.http.post(path, json=body)
        assert answer.status_code == 400
        assert cause in answer.json()["data"]["message"]
    deep = b'{"metadata": {"a": ' + b"[" * 400 + b"]" * 400 + b"}}"
    as_json = {"Content-Type": "application/json"}
    for body in (b"{", b"\xff", b"[" * 100_000, b'{"metadata": {"a": NaN}}', deep):
        assert served.http.post("/session", content=body, headers=as_json).status_code == 400
    assert served.http.post(path, content=iter([bytes(1 << 20)] * 33)).status_code == 413

    # A stated length is refused before any of the body is sent.
    key = base64.b64encode(f":{served.password}".encode()).decode()
    head = f"POST /session HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {key}\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port)) as raw:
        raw.sendall(f"{head}Content-Length: 9999999999\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.timeout(400)
def test_schemathesis_finds_no_server_error(serve, server, tmp_path):
    server.script += ["ok"] * 500
    served = serve()
    session = served.new_session()
    served.say(session, "hello")
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\nsessionID = "{session[9:]}"\n')
    argv = [Path(sys.executable).with_name("schemathesis"), "run", f"{served.url}/openapi.json"]
    argv += ["--auth", f"x:{served.password}", "--checks", "not_a_server_error", "--seed", "1"]
    argv += ["--exclude-path", "/event", "--exclude-method", "DELETE", "--phases", "fuzzing"]
    argv += ["--max-examples", "8", "--suppress-health-check", "all"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_other_computers_need_a_name_and_get_tls_or_a_warning(serve, cli, tmp_path):
    refused = cli("serve", "--host", "0.0.0.0", "--port", 0)
    assert (refused.returncode, "--allow-host" in refused.stderr) == (2, True)

    cli.environ["PEGBOARD_SERVER_PASSWORD"] = "pässword"
    served = serve("--host", "0.0.0.0", "--allow-host", "desk.invalid")
    assert served.link.startswith("http://desk.invalid:")
    assert served.http.get("/global/health", headers={"Host": "desk.invalid"}).is_success
    assert "Without --tls-cert" in served.stop()

    make = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=test",
    ]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"]
    subprocess.run([need("openssl"), *make], cwd=cli.workspace, capture_output=True, check=True)
    served = serve("--tls-cert", "cert", "--tls-key", "key")
    trusting = httpx.create_ssl_context()
    trusting.load_verify_locations(cli.workspace / "cert")
    assert httpx.get(
        f"{served.url}/global/health", auth=("", "pässword"), verify=trusting
    ).is_success
    assert served.url.startswith("https:")


def test_the_websocket_carries_events_and_input(serve, cli, server):
    server.script += [WRITE, "Done."]
    served = serve("--approval", "always")
    address = f"{served.link.replace('http', 'ws', 1)}socket"
    for wrong in (
        {"uri": address, "origin": "http://other.invalid"},
        {"uri": f"ws{served.url[4:]}/socket"},
    ):
        with pytest.raises(InvalidStatus), connect(**wrong):
            pass
    id = served.post("/session")["id"]
    with connect(address) as websocket:
        events = map(json.loads, websocket)
        websocket.send("nonsense")
        assert until(events, "refused")[-1]["properties"]["status"] == 400
        parts = [{"type": "text", "text": "go"}]
        websocket.send(json.dumps({"type": "prompt", "sessionID": id, "parts": parts}))
        asked = until(events, "permission.asked")[-1]["properties"]
        websocket.send(json.dumps({"type": "answer", "requestID": asked["id"], "key": "y"}))
        until(events, "session.idle")
    assert (cli.workspace / "a.txt").exists()


def test_the_python_client_runs_sessions_side_by_side(serve, server):
    meeting = threading.Barrier(3)
    server.script += [[lambda: meeting.wait(60), "Met."]] * 3
    served = serve()

    async def use():
        async with Client(served.link) as client:
            with pytest.raises(ServerError, match="no session absent"):
                await client.messages("absent")
            ids = [(await client.create_session())["id"] for _ in range(3)]
            return await asyncio.gather(*(client.prompt(id, "go", [b"a file"]) for id in ids))

    assert texts(asyncio.run(use())) == ["Met."] * 3


def test_stopping_the_server_ends_its_commands(serve, cli, server):
    server.script.append(call("bash", command="echo $$ > pid; sleep 600"))
    served = serve("--sandbox", "danger-full-access")
    served.say(served.new_session(), "go", "prompt_async")
    pid = eventually(
        lambda: (cli.workspace / "pid").exists() and (cli.workspace / "pid").read_text()
    )
    served.stop()
    eventually(lambda: not is_running(int(pid)))


def test_attach_is_the_repl_on_a_servers_session_and_leaving_does_not_stop_it(serve, cli, server):
    server.script += ["Said **before**.", WRITE, "Written."]
    served = serve("--approval", "always")
    session = served.new_session()
    served.say(session, "earlier")
    with Terminal(cli, "attach", served.link, "--session", session[9:]) as terminal:
        terminal.wait_for("> earlier\n\nSaid before.")
        terminal.wait_for("openai-compatible/scripted")
        terminal.enter("write it")
        terminal.wait_for("+new")
        terminal.send("y")
        terminal.wait_for("• write a.txt")
        terminal.wait_for("Written.")
        terminal.enter("/diff")
        eventually(lambda: terminal.text.count("+new") == 2)

        held(server, "Never.")
        terminal.enter("stop this")
        eventually(lambda: len(server.requests) == 4)
        terminal.send("\x1b")
        terminal.wait_for("Interrupted.")

        release = held(server, "Finished alone.")
        terminal.enter("carry on")
        eventually(lambda: len(server.requests) == 5)
        terminal.send("\x04")
        assert terminal.wait_for_exit() == 0
        assert terminal.text.count("Written.") == 1
    release.set()
    eventually(lambda: texts(served.get(f"{session}/message"))[-1] == "Finished alone.")
    assert "password" in cli("attach", served.url).stderr


def test_a_plugins_routes_from_the_manual_stand_behind_the_password(serve, cli, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/server.md").read_text()
    (tmp_path / "hello.py").write_text(manual.rpartition("```python")[2].partition("```")[0])
    (tmp_path / "hello-1.dist-info").mkdir()
    (tmp_path / "hello-1.dist-info/METADATA").write_text("Name: hello\nVersion: 1\n")
    (tmp_path / "hello-1.dist-info/entry_points.txt").write_text("[pegboard]\nhello = hello\n")
    cli.environ["PYTHONPATH"] = str(tmp_path)
    served = serve()
    assert served.get("/hello") == {"folder": str(cli.workspace)}
    assert served.http.get("/hello", auth=None).status_code == 401


def test_agents_can_be_chosen_and_their_questions_answered(serve, cli, server):
    server.script += [call("question", text="Which?", choices=["left", "right"]), WRITE, "ok"]
    served = serve()
    assert {"build", "plan"} <= {agent["name"] for agent in served.get("/agent")}
    session = served.new_session()
    served.say(session, "go", "prompt_async", agent="plan")
    (asked,) = eventually(lambda: served.get("/question"))
    served.post(f"/question/{asked['id']}/reply", answers=[["right"]])
    eventually(lambda: not served.get("/session/status"))
    assert "right" in server.results[0]
    assert served.get(f"{session}/context")["agent"] == "plan"
    assert not (cli.workspace / "a.txt").exists()


def test_attach_shows_and_stops_a_turn_that_another_client_began(serve, cli, server):
    held(server, "Never.")
    served = serve()
    session = served.new_session()
    served.say(session, "go", "prompt_async")
    with Terminal(cli, "attach", f"{served.link}#{session.rpartition('/')[2]}") as terminal:
        terminal.wait_for("Attached")
        terminal.wait_for("openai-compatible/scripted")
        terminal.wait_for("Esc stops")
        terminal.send("\x1b")
        terminal.wait_for("Interrupted.")
        terminal.wait_until_idle()
