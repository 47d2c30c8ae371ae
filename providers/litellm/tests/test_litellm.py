"""The real LiteLLM, against loopback servers."""

import json
import struct
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pegboard import ConfigError
from pegboard.testing import ProviderContract, WireServer, call
from support import need, progress

pytestmark = pytest.mark.filterwarnings(r"ignore:::(litellm|pydantic)\..*")


class TestChatRoute(ProviderContract):
    plugin, model, key_variable = "litellm", "litellm/hosted_vllm/model", "TEST_KEY"

    def config(self, url):
        return {"base_url": url, "settings": {"litellm": {"key_variable": "TEST_KEY"}}}


class TestMessagesRoute(TestChatRoute):
    model = "litellm/anthropic/claude-sonnet-4-6"

    def config(self, url):
        return super().config(url.removesuffix("/v1"))


def test_claude_gets_cache_breakpoints(rig):
    with WireServer() as server:
        server.script.append("Hi.")
        settings = {"litellm": {"body": {"api_key": "unused"}}}
        url = server.url.removesuffix("/v1")
        rig.start(
            "litellm",
            "instructions",
            model=TestMessagesRoute.model,
            base_url=url,
            settings=settings,
        )
        assert rig.run("Go").answer == "Hi."
    body = server.requests[0].body
    assert body["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert body["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    "model", ["azure/gpt-4o", "vertex_ai/gemini-2.5-pro", "github_copilot/gpt-4o"]
)
def test_the_big_clouds_are_known_without_asking_them(rig, model):
    assert rig.start("litellm", model=f"litellm/{model}").model.context_window >= 64_000


def test_a_misspelt_route_gets_the_nearest(rig):
    with pytest.raises(ConfigError, match=r"no route bedrok\. Did you mean bedrock\?"):
        rig.start("litellm", model="litellm/bedrok/claude")


WATCH = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "litellm._logging":
        print("It is imported.", file=sys.stderr)
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        place = arguments[1] if event == "socket.connect" else arguments
        if isinstance(place, tuple) and place[:2] != ("127.0.0.1", int(os.environ["OUR_PORT"])):
            print("It reached for", place, file=sys.stderr)
            raise OSError("no network in this test")

sys.addaudithook(watch)
"""


def confine(cli, server):
    """The command can reach no other server, and says so if it tries."""
    (cli.home / "sitecustomize.py").write_text(WATCH)
    cli.environ |= {"PYTHONPATH": str(cli.home), "OUR_PORT": str(server.server_port)}
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]


def test_it_is_imported_only_when_used_and_reads_no_network_or_dotenv(cli, wire_server):
    confine(cli, wire_server)
    assert cli("models").stderr == ""

    cli.write(".env", "AZURE_API_VERSION=from-dotenv\n")
    cli.environ |= {"AZURE_API_KEY": "azure-key", "AZURE_API_BASE": wire_server.url}
    wire_server.script += [call("ls"), "Hi."]
    done = cli("exec", "--no-plugin", "sessions", "--model", "litellm/azure/mine", "Go")
    assert (done.stdout, progress(done.stderr)) == ("Hi.\n", "It is imported.\n> ls\n")
    request = wire_server.requests[-1]
    assert (request.headers["api-key"], "/deployments/mine/" in request.path) == ("azure-key", True)
    assert "from-dotenv" not in request.path


class Cloud(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers["Authorization"], body.decode()))
        answer = self.server.answers.pop(0)
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cloud(cli):
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as cloud:
        cloud.url, cloud.requests = f"http://127.0.0.1:{cloud.server_port}", []
        threading.Thread(target=cloud.serve_forever, args=(0.01,), daemon=True).start()
        confine(cli, cloud)
        yield cloud
        cloud.shutdown()


def lists_the_folder(cli, cloud, model):
    """Returns the path and the authorization of the request that carried the call's result."""
    cli.write("marker.txt", "")
    done = cli("exec", "--no-plugin", "sessions", "--model", model, "--base-url", cloud.url, "Go")
    assert (done.stdout, progress(done.stderr)) == ("Hi.\n", "It is imported.\n> ls\n")
    path, authorization, body = cloud.requests[-1]
    assert "marker.txt" in body
    return path, authorization


def aws_events(**events):
    stream = b""
    for kind, data in events.items():
        name, payload = b":event-type", json.dumps(data).encode()
        header = b"%c%s\x07%s%s" % (len(name), name, struct.pack(">H", len(kind)), kind.encode())
        frame = struct.pack(">II", 16 + len(header) + len(payload), len(header))
        frame += struct.pack(">I", zlib.crc32(frame)) + header + payload
        stream += frame + struct.pack(">I", zlib.crc32(frame))
    return stream


def test_bedrock_gets_signed_requests(cli, cloud):
    cli.environ |= {"AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "unused-secret"}
    cli.environ["AWS_REGION_NAME"] = "eu-west-1"
    first = {"contentBlockIndex": 0}
    cloud.answers = [
        aws_events(
            contentBlockStart=first | {"start": {"toolUse": {"toolUseId": "1", "name": "ls"}}},
            contentBlockDelta=first | {"delta": {"toolUse": {"input": "{}"}}},
            contentBlockStop=first,
            messageStop={"stopReason": "tool_use"},
        ),
        aws_events(
            contentBlockDelta=first | {"delta": {"text": "Hi."}},
            messageStop={"stopReason": "end_turn"},
        ),
    ]
    path, authorization = lists_the_folder(cli, cloud, "litellm/bedrock/amazon.nova-pro-v1:0")
    assert path.endswith("/converse-stream")
    assert authorization.startswith("AWS4-HMAC-SHA256 Credential=ID/")


def test_vertex_ai_signs_in_with_a_service_account(cli, cloud):
    def gemini(part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return f"data: {json.dumps({'candidates': [candidate]})}\n\n".encode()

    key = subprocess.check_output([need("openssl"), "genrsa", "2048"], text=True)
    account = {"type": "service_account", "project_id": "ours", "private_key": key}
    account |= {"client_email": "test@example.invalid", "token_uri": f"{cloud.url}/token"}
    cli.environ["VERTEXAI_CREDENTIALS"] = json.dumps(account)
    cloud.answers = [
        b'{"access_token": "granted", "expires_in": 3600}',
        gemini({"functionCall": {"name": "ls", "args": {}}}),
        gemini({"text": "Hi."}),
    ]
    path, authorization = lists_the_folder(cli, cloud, "litellm/vertex_ai/gemini-2.5-pro")
    assert (":streamGenerateContent" in path, authorization) == (True, "Bearer granted")
