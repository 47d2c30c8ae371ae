"""The real LiteLLM, on two of its routes, against a loopback server."""

import subprocess
import sys

import pytest

from pegboard import ConfigError
from pegboard.testing import ProviderContract, WireServer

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


IMPORT_WATCHED = """
import asyncio, os, sys, pegboard

tried = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        tried.append(arguments)
        raise OSError("no network in this test")
sys.addaudithook(refuse)

async def main():
    async with pegboard.open_session(pegboard.Board(only=["litellm"])) as session:
        await session.list_models()
        assert "litellm" not in sys.modules
        await session.use_model("litellm/bedrock/anthropic.claude-sonnet-4-6")
        assert "litellm" in sys.modules
asyncio.run(main())
assert not tried, tried
assert "FROM_DOTENV" not in os.environ
"""


def test_it_is_imported_only_when_used_and_then_reads_no_network_or_dotenv(cli):
    cli.write(".env", "FROM_DOTENV=1\n")
    argv = [sys.executable, "-c", IMPORT_WATCHED]
    subprocess.run(argv, cwd=cli.workspace, env=cli.environ, check=True)
