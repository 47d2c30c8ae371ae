import base64
import hashlib
import json
import re
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from pegboard import ConfigError
from pegboard.testing import Refusal, call
from pegboard_login._repl import first_run
from support import eventually, need
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

KEY = "a-stored-key-0123456789"
BUS = """<busconfig><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@pytest.fixture
def cli(cli, wire_server):
    """A newcomer, for whom `wire_server` is at Anthropic's and OpenAI's addresses."""
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    cli.environ |= dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"), wire_server.url)
    cli.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # never the developer's
    (cli.home / "config.toml").write_text("plugins.sessions.titles = false\n")
    return cli


@pytest.fixture
def keyring(cli, tmp_path_factory):
    """GNOME's, on a bus of its own. Gives the daemon."""
    folder = tmp_path_factory.mktemp("bus")
    (folder / "config").write_text(BUS.format(folder / "socket"))
    del cli.environ["PYTHON_KEYRING_BACKEND"]
    cli.environ["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/socket"
    with ExitStack() as stack:

        def start(program, *arguments):
            pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
            environ = {**cli.environ, "XDG_RUNTIME_DIR": str(folder)}
            process = subprocess.Popen([need(program), *arguments], env=environ, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("dbus-daemon", f"--config-file={folder}/config", "--print-address").stdout.readline()
        daemon = start("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
        daemon.stdin.write(b"password")
        daemon.stdin.close()
        eventually(lambda: secrets(cli) == [])
        yield daemon


def secrets(cli):
    """What any program of the user's can get from the keyring. None until that answers."""
    items = "s.get_default_collection(s.dbus_init()).get_all_items()"
    script = f"import secretstorage as s; print(*(each.get_secret() for each in {items}))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=cli.environ, capture_output=True, check=False
    )
    return done.stdout.decode().split() if done.returncode == 0 else None


def keys_by_doctor(cli):
    rows = json.loads(cli("doctor", "--json").stdout)
    return [(row["name"], row["ok"], row["detail"]) for row in rows if row["section"] == "Keys"]


def test_a_key_in_a_file_is_used_and_is_hidden_from_the_agent(cli, wire_server):
    done = cli("login", "anthropic", stdin=f'\ufeffexport ANTHROPIC_API_KEY="{KEY}"\r\n')
    path = cli.home / "data/keys.json"
    assert f"is in {path}, as no system keyring is running here." in done.stdout
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for wrong in ("", "two words", "kéy", "k" * 9000):
        assert cli("login", "anthropic", stdin=wrong).returncode == 2

    looking = [call("read", path=str(path)), call("grep", pattern="stored-key", path=str(cli.home))]
    looking.append(call("bash", command=f"cat {path}; env"))
    wire_server.script += [looking, Refusal(401, f"{KEY} is revoked")]
    done = cli("exec", "--yes", "Go")
    assert "Requests to anthropic go to 127.0.0.1, as ANTHROPIC_BASE_URL says." in done.stderr
    assert "Run `pegboard login anthropic`" in done.stderr
    assert wire_server.requests[0].headers["x-api-key"] == KEY
    assert b"PATH=" in wire_server.requests[1].raw
    assert KEY not in done.stderr + wire_server.requests[1].raw.decode()

    assert "is removed" in cli("logout", "anthropic").stdout
    assert KEY not in path.read_text()
    assert cli("logout", "anthropic").stderr.endswith("so there is none to remove.\n")
    assert "pegboard login anthropic" in cli("exec", "Go").stderr


def test_a_key_goes_only_to_the_address_that_it_was_stored_for(cli, wire_server):
    elsewhere = f"{wire_server.url}/another-account"
    cli.write(".pegboard/config.toml", f'plugins.anthropic.base_url = "{elsewhere}"')
    assert f"for {wire_server.url} is" in cli("login", "anthropic", "--file", stdin=KEY).stdout
    wire_server.script.append("Hi.")
    assert cli("exec", "Go").stdout == "Hi.\n"
    done = cli("exec", "--trust", "Go")
    assert f"only for {wire_server.url}, and not for {elsewhere}" in done.stderr
    assert [request.path.count("another") for request in wire_server.requests] == [0]


def test_a_real_keyring_holds_half_a_key_and_is_not_asked_when_a_variable_will_do(
    cli, wire_server, keyring
):
    for key in ("replaced", KEY):
        assert "is in the system keyring." in cli("login", "anthropic", stdin=key).stdout
    (held,) = secrets(cli)
    for text in (held, (cli.home / "data/keys.json").read_text()):
        assert KEY not in text
        assert KEY.encode().hex() not in text
    wire_server.script += ["Stored.", "Variable."]
    assert cli("exec", "Go").stdout == "Stored.\n"
    assert wire_server.requests[0].headers["x-api-key"] == KEY
    cli("login", "groq", stdin="another")
    cli("logout", "groq")
    assert secrets(cli) == [held]

    keyring.kill()
    cli.environ["OPENAI_API_KEY"] = "from-the-shell"
    done = cli("exec", "Go")
    assert done.stdout == "Variable.\n", done.stderr
    assert keys_by_doctor(cli) == [
        ("openai", True, f"from OPENAI_API_KEY, for {wire_server.url}"),
        ("anthropic", False, f"from the system keyring, for {wire_server.url}"),
    ]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 1, "logins": [{"key": 1}]}', '{"format": 2, "logins": []}']
)
def test_a_file_that_cannot_be_read_is_named_and_kept(rig, text):
    from pegboard_login._store import Keys

    keys = Keys(rig.start("login").board)
    keys.path.parent.mkdir(exist_ok=True)
    keys.path.write_text(text)
    with pytest.raises(ConfigError, match=r"keys\.json is (damaged|in a format)"):
        rig.wait(keys.save("acme", "https://acme.test", KEY, in_file=True))
    assert keys.path.read_text() == text


def test_the_first_run_takes_a_key_unseen_and_goes_on_with_the_prompt(cli, wire_server):
    wire_server.script.append("Welcome aboard.")
    with Terminal(cli, "Hello", columns=120) as terminal:
        terminal.wait_for("Which model will you use?")
        terminal.send("\r")
        terminal.wait_for(f"It goes only to {wire_server.url}.\nKey:")
        terminal.send(f"{KEY}\r")
        terminal.wait_for("Welcome aboard.")
        assert "Requests to anthropic go to 127.0.0.1" in terminal.text
    assert wire_server.requests[0].headers["x-api-key"] == KEY
    assert KEY.encode() not in terminal.raw
    holding = [
        p.name for p in cli.home.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()
    ]
    assert holding == ["keys.json"]


def test_leaving_the_offer_says_one_line_and_keeps_the_message(cli):
    told = "No model is chosen. /login stores a key, and /model PROVIDER/MODEL names a model."
    with Terminal(cli, columns=120) as terminal:
        terminal.wait_for("Arrows and Enter choose; type to filter:")
        terminal.send("\x1b")
        terminal.wait_for(told)
        terminal.enter("hello")
        terminal.wait_for("Which model will you use?")
        terminal.send("\x1b")
        terminal.wait_for(f"{told}\n\n{told}")
        terminal.wait_until_idle()
        terminal.wait_for("> hello")
        assert "API_KEY" not in terminal.text
        terminal.send("\r")
        terminal.wait_for("Which model will you use?")
        terminal.enter("something")
        terminal.wait_for("For anthropic, set ANTHROPIC_API_KEY")


def test_without_the_extras_the_way_to_the_local_model_is_told(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "pegboard_local", None)
    with pytest.raises(ConfigError, match="plugins add pegboard-local") as headless:
        rig.start("login", "anthropic", model=None)
    assert "memory" not in str(headless.value)
    rig.answers.append("local")
    stop = rig.wait(first_run(rig.start("login", "anthropic"), None))
    assert stop.reason.endswith("pegboard plugins add pegboard-local")
    assert rig.questions[-1].choices[-2].label.endswith("pegboard plugins add pegboard-local")


class OpenRouter(BaseHTTPRequestHandler):
    """Its code is the challenge itself, so only the right verifier gets the key."""

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.send_response(302)
        self.send_header("Location", f"{query['callback_url']}?code={query['code_challenge']}")
        self.end_headers()

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        digest = hashlib.sha256(sent["code_verifier"].encode()).digest()
        is_right = base64.urlsafe_b64encode(digest).decode() == f"{sent['code']}="
        self.send_response(200 if is_right and self.path == "/api/v1/auth/keys" else 403)
        self.end_headers()
        self.wfile.write(json.dumps({"key": KEY} if is_right else {}).encode())

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("way", ["browser", "code", "wrong code"])
def test_signing_in_to_openrouter(cli, way):
    desktop = {"DISPLAY": ":none", "BROWSER": f"{need('curl')} -sLo /dev/null %s"}
    environ = desktop if way == "browser" else {"SSH_CONNECTION": "from afar"}
    with HTTPServer(("127.0.0.1", 0), OpenRouter) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        url = f"plugins.openai.endpoints.openrouter.base_url=http://127.0.0.1:{site.server_port}"
        arguments = "login", "openrouter", "--config", f"{url}/api/v1"
        with Terminal(cli, *arguments, columns=300, **environ) as terminal:
            terminal.wait_for("Key:")
            terminal.send("\r")
            if way != "browser":
                terminal.wait_for("Code:")
                code = re.search(r"/auth\?code_challenge=([\w-]+)", terminal.text)[1]
                terminal.send(f"{code if way == 'code' else 'guess'}\r")
            terminal.wait_for("(HTTP 403)" if way == "wrong code" else "Run pegboard to start.")
        site.shutdown()
    stored = [path.read_text() for path in cli.home.glob("data/keys.json")]
    assert (KEY in str(stored)) == (way != "wrong code")
