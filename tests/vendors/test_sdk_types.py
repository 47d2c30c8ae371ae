"""Every request of a long session, held to the types in the vendors' own SDKs."""

import json
from importlib import import_module

import PIL.Image
import pytest

from pegboard import Reply, Text, Thinking, Usage
from pegboard.testing import call
from support.sdk_types import faults
from support.streams import anthropic_search, custom_call, openai_search, responses_stream

pytestmark = pytest.mark.preloaded

MESSAGES = "anthropic.types.message_create_params:MessageCreateParamsStreaming"
RESPONSES = "openai.types.responses.response_create_params:ResponseCreateParamsStreaming"
CHAT = "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming"
PATCH = "*** Begin Patch\n*** Add File: new.txt\n+Hi\n*** End Patch"


def sdk_type(name):
    module, _, member = name.partition(":")
    return getattr(import_module(module), member)


@pytest.mark.parametrize(
    ("api", "model", "other"),
    [
        (MESSAGES, "anthropic/claude-sonnet-5-6", "anthropic/claude-haiku-4-5"),
        (RESPONSES, "openai/gpt-6.2-sol", "openai/gpt-4.1"),
        (CHAT, "openai/gpt-6.2-sol", "openai/gpt-4.1"),
    ],
    ids=["messages", "responses", "chat"],
)
def test_a_long_session_sends_only_what_the_sdk_would(cli, wire_server, api, model, other):
    thought = [] if api == CHAT else [Thinking("Hm.")]  # OpenAI's Chat Completions shows none.
    steps = [
        [*thought, "I will look.", call("read", path="shot.png"), call("read", path="none.txt")],
        [*thought, call("write", path="a.txt", content="é\n")],
        Reply((Text("Word. " * 9000),), Usage(fresh=900, output=9000), cut_off=True),
    ]
    if api == RESPONSES:
        steps.append(responses_stream(custom_call("apply_patch", PATCH)))
    if api != CHAT:
        steps.append([*thought, call("web_search", query="pegboard")])
    steps += ["One.", [*thought, call("ls")], "Two.", [*thought, call("ls")], "Three.", "Four."]
    asides = []

    def answer(request):
        tools = request.body.get("tools", ())
        if len(tools) > 1:
            return steps.pop(0)
        asides.append("search" if tools else "summary" if b"Word. " in request.raw else "title")
        return (anthropic_search if api == MESSAGES else openai_search)() if tools else "Some words"

    wire_server.script += [answer] * 30
    PIL.Image.new("RGB", (30, 20)).save(cli.workspace / "shot.png")
    cli.environ |= {"ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": "key"}
    cli.environ |= {"PEGBOARD_MODEL": model, "PEGBOARD_BASE_URL": wire_server.url}
    cli.environ["DDGS_PROXY"] = wire_server.url  # Should the vendor's search fail, nothing leaves.
    chat = 'plugins.openai.endpoints.openai.api = "chat"' if api == CHAT else ""
    (cli.home / "config.toml").write_text(f"temperature = 0.5\nyes = true\n{chat}")
    typed = ["See @shot.png", "/effort none", "Go", "/compact all", "/effort max", "Go"]
    done = cli(stdin="\n".join([*typed, f"/model {other}", "Go", ""]))

    assert "Four." in done.stdout, done.stdout + done.stderr
    assert {*asides} == {"title", "summary"} | (set() if api == CHAT else {"search"})
    assert any(b"image/png" in request.raw for request in wire_server.requests)
    assert (cli.workspace / "new.txt").exists() == (api == RESPONSES)
    assert wire_server.invalid == []
    for request in wire_server.requests:
        assert faults(request.body, sdk_type(api)) == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"text": "Hi"', '"text": "Hi", "id": 1', "request.messages[0].content[0].id is unknown"),
        ('"max_tokens": 9,', "", "request.max_tokens is missing"),
        ('"low"', '"none"', "request.output_config.effort is not"),
    ],
)
def test_each_kind_of_fault_is_noticed(old, new, fault):
    good = """{"model": "m", "stream": true, "max_tokens": 9, "output_config": {"effort": "low"},
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}"""
    assert faults(json.loads(good), sdk_type(MESSAGES)) == []
    (found,) = faults(json.loads(good.replace(old, new)), sdk_type(MESSAGES))
    assert found.startswith(fault)
