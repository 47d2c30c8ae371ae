"""The providers of docs/cookbook, and the wire format in docs/providers.md."""

import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from pegboard import ConfigError, Message, Text
from pegboard.testing import ProviderContract, Refusal, WireServer
from pegboard_llm import Endpoint

DOCS = Path(__file__).parents[2] / "docs"


def example(name):
    """The example as a plugin, which `rig` calls `gateway`."""
    hooks = runpy.run_path(str(DOCS / "cookbook" / f"{name}.py"), run_name="__main__")
    return SimpleNamespace(**hooks | {"__name__": "gateway"})


@pytest.mark.parametrize(("name", "lines"), [("compatible_provider", 20), ("oauth_provider", 49)])
def test_an_example_is_short(name, lines):
    assert len((DOCS / "cookbook" / f"{name}.py").read_text().splitlines()) <= lines


class TestCompatibleProvider(ProviderContract):
    plugin, model, key_variable = example("compatible_provider"), "acme/model", "ACME_API_KEY"


def test_the_oauth_provider_signs_in_and_renews_a_rejected_token(rig, wire_server):
    def expire(_):
        wire_server.pages["/token"] = {"access_token": "second"}
        return Refusal(401, "Expired")

    table = {"base_url": wire_server.url, "token_url": f"{wire_server.url}/token"}
    config = {"model": "gateway/model", "settings": {"gateway": table}}
    with pytest.raises(ConfigError, match=r"sign in\. For gateway, set GATEWAY_CLIENT_SECRET"):
        rig.start(example("oauth_provider"), **config)
    rig.environ["GATEWAY_CLIENT_SECRET"] = "secret"
    with pytest.raises(ConfigError, match=r"gave no token \(HTTP 404\)"):
        rig.start(example("oauth_provider"), **config)

    wire_server.pages["/token"] = {"access_token": "first"}
    rig.start(example("oauth_provider"), **config)
    wire_server.script += ["One.", expire, "Two."]
    assert [rig.run("Go").answer, rig.run("More").answer] == ["One.", "Two."]
    sent = [request.headers["authorization"] for request in wire_server.requests]
    assert sent == ["Bearer first", "Bearer first", "Bearer second"]


def test_the_manuals_wire_format_streams_and_calls_tools(rig):
    def read(body):
        return [Message(turn["from"], (Text(turn["text"]),)) for turn in body["turns"]]

    def lines(*texts):
        events = [{"text": text, "done": text is texts[-1]} for text in texts]
        return (json.dumps(event).encode() + b"\n" for event in events)

    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "providers.md").read_text(), re.DOTALL)
    exec(next(block for block in blocks if "(HttpProvider)" in block), manual := {})
    wire = SimpleNamespace(path="/generate", content_type="application/x-ndjson", read=read)
    with WireServer(wire) as server:
        endpoint = Endpoint(base_url=server.url)
        plugin = SimpleNamespace(
            pegboard_providers=lambda session: [manual["Acme"](session, "acme", endpoint)]
        )
        rig.write("a", "hello")
        rig.start(plugin, "files", model="acme/model")
        written = '{"name": "read", "arguments": {"path": "a"}}'
        server.script += [lines("<tool_call>", written, "</tool_call>"), lines("Do", "ne.")]
        assert rig.run("Go").answer == "Done."
        assert "1\thello" in server.requests[-1].messages[-1].text
