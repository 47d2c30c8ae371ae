"""The reference server from npm, on both transports, and a server on the Python SDK."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx2
import pytest

from pegboard.testing import call
from support import eventually, lacking, need
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

HERE = Path(__file__).parent
SDK_SERVER = [sys.executable, str(HERE / "sdk_server.py")]


def configure(cli, **entry):
    cli.write(".mcp.json", json.dumps({"mcpServers": {"s": {"connect_timeout": 120, **entry}}}))
    (cli.home / "config.toml").write_text("plugins.mcp.wait = 120\nplugins.loops.enabled = false")


def once_there(server, tool, **arguments):
    """A step that calls a tool which the server adds late, as soon as the search finds it."""

    def step(request):
        if server.results and server.results[-1].startswith(f"{tool}:"):
            return call("mcp_call", name=tool, arguments=arguments)
        server.script.appendleft(step)
        time.sleep(0.05)
        return call("mcp_search", query=tool)

    return step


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


USES = [
    call("mcp__s__echo", message="héllo"),
    call("mcp__s__get-sum", a="x"),
    call("mcp__s__get-tiny-image"),
    call("mcp__s__list_resources"),
    call("mcp__s__read_resource", uri="demo://resource/dynamic/text/7"),
    call("mcp__s__read_resource", uri="demo://resource/dynamic/blob/7"),
]
ELICIT = "mcp__s__trigger-elicitation-request"


def assert_used(server):
    echoed, refused, _, listed, text, blob = server.results[: len(USES)]
    assert (echoed, "expected number" in refused) == ("Echo: héllo", True)
    assert "data:image/png;base64," in str(server.requests[-1])
    assert "demo://resource/static/document/architecture.md" in listed
    assert "demo://resource/dynamic/text/{resourceId}" in listed
    assert text[:10] == blob[:10] == "Resource 7"


def test_the_reference_server_over_stdio(cli, server, everything):
    configure(cli, command=everything[0], args=everything[1:])
    server.script += [USES, once_there(server, ELICIT), "Done.", "Sunny."]
    cli("--trust", "--yes", "--approval", "never", stdin='go\n/s:args-prompt "New York" NY\n')
    assert_used(server)
    assert "declined" in server.results[-1]
    assert "New York, NY" in server.requests[-1]["messages"][-1]["content"]


def test_the_reference_server_over_http_and_across_a_restart(cli, server, everything, tmp_path):
    with ExitStack() as stack:
        port = stack.enter_context(serving(everything, tmp_path))
        configure(cli, type="http", url=f"http://127.0.0.1:{port}/mcp")

        def restart(status, request):
            stack.close()
            stack.enter_context(serving(everything, tmp_path, port, status))
            return [call("mcp__s__echo", message=each) for each in ("It is gone.", status)]

        server.script += [USES, partial(restart, "400"), partial(restart, "404"), "Done."]
        assert cli("exec", "--trust", "--yes", "go").stdout == "Done.\n"
    assert_used(server)
    assert server.results[len(USES) + 1 :: 2] == ["Echo: 400", "Echo: 404"]


def test_a_servers_questions_come_as_approvals_do(cli, server, everything):
    configure(cli, command=everything[0], args=everything[1:])
    server.script += [once_there(server, ELICIT), "All answered."]
    with Terminal(cli, "--trust", "go", TERM="dumb") as terminal:
        answers = iter(["y", "y", "Ada", "y", "", "", "", "", "lots", "7"])
        given = []

        def answer_until_done():
            if terminal.raw.count(b"\n? ") > len(given):
                given.append(next(answers, ""))
                terminal.send(f"{given[-1]}\n")
            return "All answered." in terminal.text

        eventually(answer_until_done, 120)
        assert "The MCP server s asks" in terminal.text
    assert '"name": "Ada"' in server.results[-1]
    assert '"integer": 7' in server.results[-1]


def test_a_server_on_the_python_sdk(cli, server, repl):
    cli.environ["SOURCE"] = "passed on"
    configure(cli, command=SDK_SERVER[0], args=SDK_SERVER[1:], env={"GIVEN": "${SOURCE}"})
    server.script.append(
        [
            call("mcp__s__grow"),
            call("mcp__s__add", a=2, b=3),
            call("mcp__s__variable", name="GIVEN"),
            call("mcp__s__read_resource", uri="notes://tea"),
            call("mcp_call", name="mcp__s__add", arguments="{a"),
            call("mcp_call", name=["add"]),
        ]
    )
    server.script += [once_there(server, "mcp__s__sprout"), "Grown.", "Fine."]
    terminal = repl("--trust", "--yes", "go")
    terminal.wait_for("Grown.", 120)
    assert server.results[1:4] == ["5", "passed on", "All about tea"]
    assert "as an object" in server.results[4]
    assert "There is no MCP tool" in server.results[5]
    assert server.results[-1] == "new"

    terminal.enter("/s:review a.py")
    terminal.wait_for("focus?")
    terminal.enter("speed")
    terminal.wait_for("Fine.")
    assert server.requests[-1]["messages"][-1]["content"] == "Review a.py for speed."


def test_a_header_or_a_login_lets_one_in_and_a_token_is_renewed_once(cli, wire_server):
    cli.environ["HTTP_PROXY"] = wire_server.url  # It answers 404, and is not for loopback.
    with running([*SDK_SERVER, "oauth"]) as process:
        base = process.stdout.readline().strip()
        cli("mcp", "add", "s", f"{base}/mcp")
        cli("mcp", "add", "fixed", f"{base}/mcp", "--header", "Authorization: Bearer fixed")
        listed = cli("mcp", "list").stdout
        assert "fixed: connected" in listed
        assert "s: failed: it wants a login. Run: pegboard mcp login s" in listed

        cli.environ["BROWSER"] = "true"
        with cli.start("mcp", "login", "s") as login:
            page = login.stdout.readline().removeprefix("Log in at: ").strip()
            assert page.startswith(base), login.stderr.read()
            httpx2.get(page, follow_redirects=True, timeout=60)
            assert login.communicate() == ("Logged in to s.\n", "")
        (tokens,) = (cli.home / "data/mcp").glob("*.json")
        assert tokens.stat().st_mode & 0o777 == 0o600

        assert httpx2.get(f"{base}/expire?together=2", timeout=60).json() == 1
        with cli.start("mcp", "list") as one, cli.start("mcp", "list") as other:
            assert ["s: connected" in each.communicate()[0] for each in (one, other)] == [True] * 2
        assert httpx2.get(f"{base}/expire?down=1", timeout=60).json() == 2
        assert "not renewed (HTTP 503)" in cli("mcp", "list").stdout
        assert json.loads(tokens.read_text())["refresh_token"] == "r2"


def test_a_prompt_of_a_server_on_the_older_transport_can_be_the_prompt_of_exec(cli, server):
    with running([*SDK_SERVER, "sse"]) as process:
        configure(cli, url=process.stdout.readline().strip())
        server.script += [call("mcp__s__add", a=2, b=3), "Done."]
        cli("exec", "--trust", "--yes", "/s:review app.py speed")
    assert server.requests[0]["messages"][-1]["content"] == "Review app.py for speed."
    assert server.results == ["5"]
