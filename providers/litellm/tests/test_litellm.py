"""The real LiteLLM, on three of its routes, against a loopback server."""

import pytest

from pegboard import ConfigError
from pegboard.testing import ProviderContract, WireServer, call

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


def test_it_is_imported_only_when_used_and_reads_no_network_or_dotenv(cli, wire_server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    cli.environ |= {"PYTHONPATH": str(tmp_path), "OUR_PORT": str(wire_server.server_port)}
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    assert cli("models").stderr == ""

    cli.write(".env", "AZURE_API_VERSION=from-dotenv\n")
    cli.environ |= {"AZURE_API_KEY": "azure-key", "AZURE_API_BASE": wire_server.url}
    wire_server.script += [call("ls"), "Hi."]
    done = cli("exec", "--no-plugin", "sessions", "--model", "litellm/azure/mine", "Go")
    assert (done.stdout, done.stderr) == ("Hi.\n", "It is imported.\n> ls\n")
    request = wire_server.requests[-1]
    assert (request.headers["api-key"], "/deployments/mine/" in request.path) == ("azure-key", True)
    assert "from-dotenv" not in request.path
