"""Finding an endpoint and getting in: presets, keys, proxies and certificates."""

import json
import re
import socket
import ssl
import subprocess
import sys
from dataclasses import replace

import pytest

from pegboard import ConfigError
from pegboard.testing import Refusal, WireServer, call
from pegboard_openai._presets import PRESETS
from support import need, progress

pytestmark = pytest.mark.preloaded

HOSTED = ["openai", "gemini", "openrouter", "xai", "deepseek", "mistral", "groq"]
LOCAL = ["lmstudio", "llamacpp", "vllm"]


@pytest.fixture(autouse=True)
def no_keys_or_proxies(rig):
    for name in [name for name in rig.environ if re.search("(?i)_key$|_proxy$|_cert_|_ca_", name)]:
        del rig.environ[name]


@pytest.fixture
def configure(cli):
    """Leaves the command with no model, and with these lines as its config."""
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]

    def configure(*lines):
        text = "\n".join(["plugins.sessions.titles = false", *lines])
        (cli.home / "config.toml").write_text(text)

    return configure


def endpoints(**tables):
    return {"openai": {"endpoints": tables}}


@pytest.mark.parametrize("name", [*HOSTED, "anthropic"])
def test_a_key_alone_chooses_its_preset_and_says_so(cli, configure, wire_server, name):
    cli.environ[f"{name.upper()}_API_KEY"] = "the-key\n"
    tables = ["anthropic", *(f"openai.endpoints.{each}" for each in HOSTED)]
    configure(*(f'plugins.{table}.base_url = "{wire_server.url}"' for table in tables))
    wire_server.script += [call("ls"), "Hi."]
    done = cli("exec", "Go")
    request = wire_server.requests[0]
    assert done.stdout == "Hi.\n"
    assert done.stderr.startswith(f"Using {name}/{request.body['model']}.\n")
    assert {"Bearer the-key", "the-key"} & set(request.headers.values())


@pytest.mark.parametrize("name", [*LOCAL, "ollama"])
def test_with_no_key_a_running_server_is_taken_and_named(cli, configure, wire_server, name):
    table = name if name == "ollama" else f"openai.endpoints.{name}"
    configure(f'plugins.{table}.base_url = "{wire_server.url}"')
    wire_server.script.append("Hi.")
    done = cli("exec", "--no-plugin", "local", "Go")
    assert (done.stdout, progress(done.stderr)) == ("Hi.\n", f"Using {name}/model.\n")


@pytest.mark.parametrize("name", LOCAL)
def test_a_running_local_server_is_found_with_its_window(rig, monkeypatch, name):
    with WireServer() as running, WireServer() as other:
        meta = {"n_ctx": 4096, "n_params": 3e9}
        running.pages["/models"] = {"data": [{"id": "an-embedder"}, {"id": "smol", "meta": meta}]}
        other.pages["/models"] = {"something": "else"}
        for each in LOCAL:
            kind, preset = PRESETS[each]
            url = (running if each == name else other).url
            monkeypatch.setitem(PRESETS, each, (kind, replace(preset, base_url=url)))
        model = rig.start("openai", model=None, find_servers=True).model
        assert (model.name, model.context_window, model.small) == (f"{name}/smol", 4096, True)

        with pytest.raises(ConfigError, match="For openai, set OPENAI_API_KEY"):
            rig.start("openai", model=None, find_servers=False)


def test_a_local_base_url_tells_its_only_models_window_and_size(rig, wire_server):
    meta = {"n_ctx": 4096, "n_params": 3e9}
    wire_server.pages["/models"] = {"data": [{"id": "model.gguf", "meta": meta}]}
    model = rig.start("openai", model="openai-compatible/any", base_url=wire_server.url).model
    assert (model.name, model.context_window, model.small) == ("openai-compatible/any", 4096, True)


def test_a_base_url_alone_takes_that_servers_model(rig, wire_server):
    rig.environ["OPENAI_API_KEY"] = "key"
    session = rig.start("openai", model=None, base_url=wire_server.url)
    assert session.model.name == "openai-compatible/model"
    wire_server.pages.clear()
    with pytest.raises(ConfigError, match="lists no models"):
        rig.start("openai", model=None, base_url=wire_server.url)


def test_a_base_url_in_the_config_stays_with_the_model_beside_it(rig, wire_server):
    rig.environ["GROQ_API_KEY"] = "key"
    config = f'model = "openai-compatible/m"\nbase_url = "{wire_server.url}"'
    (rig.home / "config.toml").write_text(config)
    with WireServer() as groq:
        groq.script.append("Hi.")
        rig.start("openai", model="groq/m", settings=endpoints(groq={"base_url": groq.url}))
        assert (rig.run("Go").answer, wire_server.requests) == ("Hi.", [])


def test_the_base_url_gets_no_other_providers_key(rig, wire_server):
    rig.environ["GROQ_API_KEY"] = "key"
    with WireServer() as groq:
        groq.script.append("Hi.")
        tables = endpoints(groq={"base_url": groq.url})
        rig.start("openai", model="openai-compatible/m", base_url=wire_server.url, settings=tables)
        rig.wait(rig.session.use_model("groq/model"))
        assert (rig.run("Go").answer, wire_server.requests) == ("Hi.", [])


@pytest.mark.parametrize(
    ("model", "key", "message"),
    [
        ("groq/m", " ", "groq needs a key. Set GROQ_API_KEY"),
        ("groq/m", "“key”", "GROQ_API_KEY does not give a key"),
        ("openai-compatible/m", "", "Pass --base-url URL"),
        ("grok/m", "", "Did you mean groq?"),
    ],
)
def test_what_is_missing_is_named_before_any_request(rig, model, key, message):
    rig.environ["GROQ_API_KEY"] = key
    with pytest.raises(ConfigError, match=re.escape(message)):
        rig.start("openai", model=model)


def test_a_users_endpoint_gets_its_key_from_a_command_and_it_is_never_kept(
    cli, configure, wire_server
):
    command = "echo x >> runs; echo hunter-number-$(wc -l < runs | tr -d ' '); echo noise >&2"
    table = f'base_url = "{wire_server.url}/?version=2"\nkey_command = "{command}"'
    configure("[plugins.openai.endpoints.work]", table)
    wire_server.script += ["Hi.", Refusal(401, "hunter-number-1 has expired"), "Again."]
    shown = " ".join(cli("--model", "work/model", stdin="Go\nMore\nMore\n").stdout.split())
    assert "work wants a valid key. Check its key_command. HTTP 401: [key] has expired." in shown
    assert [each.headers["authorization"][-1] for each in wire_server.requests] == ["1", "1", "2"]
    assert wire_server.requests[0].path == "/v1/chat/completions?version=2"
    assert not (cli.workspace / "runs").exists()

    (session,) = json.loads(cli("sessions", "list", "--json").stdout)
    exported = cli("sessions", "export", session["id"], "--format", "jsonl").stdout
    assert ("has expired" in exported, "hunter-" in exported) == (True, False)
    stored = (path.read_bytes() for path in (cli.home / "data").rglob("*") if path.is_file())
    assert b"hunter-" not in b"".join(stored)


@pytest.mark.parametrize(
    ("tables", "message"),
    [({"a/b": {}}, "has a slash"), ({"groq": {"context_window": 0}}, "at least 1")],
)
def test_a_wrong_endpoint_is_a_mistake_in_the_config(rig, tables, message):
    with pytest.raises(ConfigError, match=message):
        rig.start("openai", settings=endpoints(**tables))


def test_a_failing_key_command_shows_nothing_that_it_printed(rig, wire_server):
    table = {"base_url": wire_server.url, "key_command": "echo hunter2; exit 3"}
    with pytest.raises(ConfigError, match="key_command of work failed with status 3") as caught:
        rig.start("openai", model="work/model", settings=endpoints(work=table))
    assert "hunter2" not in str(caught.value)


def test_debug_output_holds_no_key(cli, wire_server):
    cli.environ["GROQ_API_KEY"] = key = "gsk_0123456789abcdef"
    wire_server.script.append(Refusal(400, f"{'x' * 580} {key}"))
    done = cli(
        "exec",
        "--no-plugin",
        "sessions",
        "--debug",
        "--json",
        "--model",
        "groq/m",
        "--base-url",
        wire_server.url,
        "Hi",
    )
    assert "Traceback" in done.stderr
    assert key[:8] not in done.stdout + done.stderr


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://h/v1", "http://h:port", "http://h:99999"])
def test_a_malformed_base_url_is_named(rig, url):
    with pytest.raises(ConfigError, match="base URL"):
        rig.start("openai", model="openai-compatible/m", base_url=url)


def test_a_login_in_the_base_url_is_sent_and_never_shown(rig, wire_server):
    url = wire_server.url.replace("//", "//me:p%40ssword1@")
    rig.start("openai", model="openai-compatible/m", base_url=url)
    wire_server.script.append(Refusal(403, "p@ssword1 is wrong in Basic bWU6cEBzc3dvcmQx"))
    assert rig.run("Go").reason == "HTTP 403: [key] is wrong in Basic [key]."
    assert wire_server.requests[0].headers["authorization"] == "Basic bWU6cEBzc3dvcmQx"

    rig.environ["GROQ_API_KEY"] = "key"
    rig.start("openai", model="groq/m", base_url=url)
    assert "both a key and a login" in rig.run("Go").reason


def test_the_proxy_is_that_of_the_boards_environment(rig, wire_server):
    rig.environ["http_proxy"] = wire_server.url
    rig.start(
        "openai", model="openai-compatible/m", base_url="http://models.invalid/a%2Fb/?c=d%20e"
    )
    wire_server.script.append("Hi.")
    assert rig.run("Go").answer == "Hi."
    assert wire_server.requests[0].path == "http://models.invalid/a%2Fb/chat/completions?c=d%20e"


def test_geminis_models_are_listed_without_their_prefix(rig, wire_server):
    rig.environ["GEMINI_API_KEY"] = "key"
    wire_server.pages["/models"] = {"data": [{"id": "models/flash"}]}
    rig.start("openai", model="gemini/flesh", base_url=wire_server.url)
    wire_server.script.append(Refusal(404))
    assert rig.run("Go").reason == "gemini has no model flesh. Did you mean flash?"


def test_the_proxy_in_the_environment_carries_the_request(cli, configure, wire_server):
    cli.environ["HTTP_PROXY"] = f"http://me:p%40ss@127.0.0.1:{wire_server.server_port}"
    configure('model = "openai-compatible/m"', 'base_url = "http://mödels.invalid/v 1"')
    wire_server.script.append("Hi.")
    assert cli("exec", "Go").stdout == "Hi.\n"
    assert wire_server.requests[0].path == "http://xn--mdels-jua.invalid/v%201/chat/completions"
    assert wire_server.requests[0].headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.fixture
def secure(tmp_path):
    """A server whose own certificate signs for it. It is also a proxy that tunnels to itself."""
    certificate, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    making += " -addext subjectAltName=IP:127.0.0.1,DNS:models.invalid"
    argv = [need("openssl"), *making.split(), "-out", certificate, "-keyout", key]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Secure(WireServer):
        def get_request(self):
            connection, address = super().get_request()
            if connection.recv(1, socket.MSG_PEEK) == b"C":
                self.tunnel = connection.recv(4096).split(b"\r\n")[0]
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return context.wrap_socket(connection, server_side=True), address

    with Secure() as server:
        server.script.append("Hi.")
        server.certificate = str(certificate)
        yield server


def test_a_private_authority_is_trusted_only_when_named(cli, configure, secure):
    url = secure.url.replace("http", "https")
    configure('model = "openai-compatible/m"', f'base_url = "{url}"')
    assert "name its file in SSL_CERT_FILE" in cli("exec", "Go").stderr
    cli.environ["SSL_CERT_FILE"] = secure.certificate
    assert cli("exec", "Go").stdout == "Hi.\n"


def test_https_is_tunnelled_through_the_proxy(cli, configure, secure):
    cli.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{secure.server_port}"
    cli.environ["SSL_CERT_FILE"] = secure.certificate
    configure('model = "openai-compatible/m"', 'base_url = "https://models.invalid/v1"')
    assert cli("exec", "Go").stdout == "Hi.\n"
    assert secure.tunnel == b"CONNECT models.invalid:443 HTTP/1.1"


def test_a_plain_run_imports_nothing_that_it_does_not_need(cli, server):
    server.script.append("Hi.")
    code = (
        "import sys; from pegboard._cli.main import main; main(['exec', 'Hi']); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cli.workspace,
        env=cli.environ,
        capture_output=True,
        check=True,
    )
    words = set(done.stdout.decode().split())
    assert {"Hi.", "httpx"} <= words
    assert not words & {"rich", "click", "PIL", "genai_prices", "jsonschema", "litellm"}
    assert "pygments" not in words
