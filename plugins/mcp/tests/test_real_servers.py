"""The reference server from npm, on both transports, and a server on the Python SDK."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from pegboard import Answer, PegboardError
from pegboard_mcp._tokens import StoredAuth, Tokens
from support import eventually, lacking, need

HERE = Path(__file__).parent
SDK_SERVER = [sys.executable, str(HERE / "sdk_server.py")]


def start(rig, server):
    servers = {"s": {"connect_timeout": 120, **server}}
    rig.start("mcp", settings={"mcp": {"servers": servers, "wait": 120}})
    rig.run("hello", "hi")


@contextmanager
def running(argv, **options):
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def everything():
    script = HERE / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
    if not script.exists():
        lacking(f"run npm install in {HERE}")
    return [need("node"), "--require", str(HERE / "loopback.cjs"), str(script)]


@contextmanager
def serving(everything, folder, port="0", lost="400"):
    told = folder / "port"
    told.unlink(missing_ok=True)
    with running([*everything, "streamableHttp"], cwd=folder, env={"PORT": port, "LOST": lost}):
        yield eventually(lambda: told.exists() and told.read_text(), 120)


def use_everything(rig):
    assert rig.call("mcp__s__echo", message="héllo").text == "Echo: héllo"
    assert rig.call("mcp__s__get-sum", a="x").status == "error"
    assert rig.call("mcp__s__get-tiny-image").images[0].media_type == "image/png"

    listed = rig.call("mcp__s__list_resources").text
    assert "demo://resource/static/document/architecture.md" in listed
    assert "demo://resource/dynamic/text/{resourceId}" in listed
    for kind in ("text", "blob"):
        read = rig.call("mcp__s__read_resource", uri=f"demo://resource/dynamic/{kind}/7")
        assert read.text.startswith("Resource 7")

    rig.model.script.append("Sunny.")
    rig.command('/s:args-prompt "New York" NY')
    assert "New York, NY" in rig.session.messages[-2].text

    blank = Answer(text="")
    rig.answers += ["y", Answer(text="Ada"), "y", *[blank] * 4]
    rig.answers += [Answer(text="lots"), Answer(text="7"), *[blank] * 20]
    eventually(lambda: "Arguments" in rig.call("mcp_search", query="elicitation").text)
    told = rig.call("mcp_call", name="mcp__s__trigger-elicitation-request").text
    assert "The MCP server s asks" in rig.questions[0].text
    assert '"name": "Ada"' in told
    assert '"integer": 7' in told
    assert rig.notices == []


def test_the_reference_server_over_stdio(rig, everything):
    start(rig, {"command": everything[0], "args": everything[1:]})
    use_everything(rig)
    rig.session.approval = "never"
    assert "declined" in rig.call("mcp_call", name="mcp__s__trigger-elicitation-request").text


def test_the_reference_server_over_http_and_across_a_restart(rig, everything, tmp_path):
    with serving(everything, tmp_path) as port:
        start(rig, {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"})
        use_everything(rig)
    for status in ("400", "404"):
        with serving(everything, tmp_path, port, status):
            rig.call("mcp__s__echo", message="This finds that the session is gone.")
            assert rig.call("mcp__s__echo", message="again").text == "Echo: again"


def test_a_server_on_the_python_sdk(rig):
    rig.environ["SOURCE"] = "passed on"
    start(rig, {"command": SDK_SERVER[0], "args": SDK_SERVER[1:], "env": {"GIVEN": "${SOURCE}"}})
    assert rig.call("mcp__s__add", a=2, b=3).text == "5"
    assert rig.call("mcp__s__variable", name="GIVEN").text == "passed on"
    assert rig.call("mcp__s__read_resource", uri="notes://tea").text == "All about tea"

    rig.model.script.append("Fine.")
    rig.answers.append(Answer(text="speed"))
    rig.command("/s:review a.py")
    assert rig.session.messages[-2].text == "Review a.py for speed."

    rig.call("mcp__s__grow")
    eventually(lambda: rig.call("mcp_call", name="mcp__s__sprout").text == "new")
    assert "as an object" in rig.call("mcp_call", name="mcp__s__add", arguments="{a").text
    assert "There is no MCP tool" in rig.call("mcp_call", name=["add"]).text


def test_a_header_or_a_login_lets_one_in_and_a_token_is_renewed_once(rig, cli):
    with running([*SDK_SERVER, "oauth"]) as process:
        base = process.stdout.readline().strip()
        url = f"{base}/mcp"
        start(rig, {"url": url, "headers": {"Authorization": "Bearer fixed"}})
        assert rig.call("mcp__s__add", a=1, b=1).text == "2"
        start(rig, {"url": url})
        assert "Run: pegboard mcp login s" in rig.notices[-1]

        cli.environ["BROWSER"] = "true"
        with cli.start("mcp", "login", "s", f"--config=plugins.mcp.servers.s.url={url}") as login:
            page = login.stdout.readline().removeprefix("Log in at: ").strip()
            assert page.startswith(base), login.stderr.read()
            httpx2.get(page, follow_redirects=True, timeout=60)
            assert login.communicate() == ("Logged in to s.\n", "")
        assert "s: connected" in rig.command("/mcp s")
        assert rig.call("mcp_call", name="mcp__s__add", arguments={"a": 1, "b": 2}).text == "3"
        tokens = Tokens(rig.session.board, url)
        assert tokens.path.stat().st_mode & 0o777 == 0o600
        rig.stop()

        async def as_another_process():
            async with httpx2.AsyncClient(auth=StoredAuth(tokens, "s"), timeout=60) as http:
                return (await http.post(url)).status_code

        async def all_at_once():
            return await asyncio.gather(*(as_another_process() for _ in range(4)))

        assert httpx2.get(f"{base}/expire", timeout=60).json() == 1
        assert 401 not in rig.wait(all_at_once())
        assert httpx2.get(f"{base}/expire?down=1", timeout=60).json() == 2
        with pytest.raises(PegboardError, match="HTTP 503"):
            rig.wait(as_another_process())
        assert json.loads(tokens.path.read_text())["refresh_token"] == "r2"
