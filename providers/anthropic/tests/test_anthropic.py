import json

import pytest

from pegboard import Message, Reply, Text, Usage
from pegboard.testing import ProviderContract, Refusal


class TestMessages(ProviderContract):
    plugin, model, key_variable = "anthropic", "anthropic/model", "ANTHROPIC_API_KEY"


def start(rig, server, model="model", **config):
    rig.environ["ANTHROPIC_API_KEY"] = "key"
    url = server.url.removesuffix("/v1")
    return rig.start(
        "anthropic", "instructions", model=f"anthropic/{model}", base_url=url, **config
    )


def stream(*blocks, stop="end_turn"):
    events = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(blocks)
    ]
    events += [{"type": "message_delta", "delta": {"stop_reason": stop}}, {"type": "message_stop"}]
    return (f"data: {json.dumps(event)}\n\n".encode() for event in events)


def test_a_conversation_is_cached_and_an_aside_is_not(rig, wire_server):
    session = start(rig, wire_server)
    usage = Usage(fresh=9, cache_read=17_102, cache_write=40, output=5)
    wire_server.script += [Reply((Text("Hi."),), usage), "A title"]
    rig.run("Go")
    assert session.log.usage == usage
    rig.wait(session.complete([Message.user("Hi")], purpose="title", system="Name it."))
    turn, aside = wire_server.requests
    assert (turn.path, turn.headers["anthropic-version"]) == ("/v1/messages", "2023-06-01")
    assert (
        turn.body["cache_control"]
        == turn.body["system"][0]["cache_control"]
        == {"type": "ephemeral"}
    )
    assert b"cache_control" not in aside.raw


ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}


@pytest.mark.parametrize(
    ("model", "config", "expected"),
    [
        ("claude-sonnet-5-5", {}, {"temperature": 0.5}),
        ("claude-opus-4-6", {"effort": "max"}, ADAPTIVE | {"output_config": {"effort": "max"}}),
        ("claude-opus-5", {"effort": "minimal"}, ADAPTIVE | {"output_config": {"effort": "low"}}),
        (
            "claude-haiku-4-5-20251001",
            {"effort": "high", "max_output_tokens": 8000},
            {"thinking": {"type": "enabled", "budget_tokens": 7000}},
        ),
        ("claude-haiku-4-5", {"effort": "high", "max_output_tokens": 500}, {}),
    ],
)
def test_effort_takes_the_form_that_the_model_accepts(rig, wire_server, model, config, expected):
    start(rig, wire_server, model, temperature=0.5, **config)
    wire_server.script.append("Hi.")
    assert rig.run("Go").answer == "Hi."
    body = wire_server.requests[0].body
    keys = body.keys() & {"thinking", "output_config", "temperature", "tool_choice"}
    assert {key: body[key] for key in keys} == expected


def test_unsigned_thinking_and_blank_text_stay_out_and_redacted_thinking_goes_back(
    rig, wire_server
):
    start(rig, wire_server)
    redacted, said = {"type": "redacted_thinking", "data": "xyz"}, {"type": "text", "text": "One."}
    unsigned = {"type": "thinking", "thinking": "Cut o", "signature": ""}
    blank = {"type": "text", "text": "\n"}
    wire_server.script += [stream(redacted, blank, said, unsigned, stop="max_tokens"), " Two."]
    assert rig.run("Go").answer == "\nOne. Two."
    assert wire_server.requests[1].body["messages"][1]["content"] == [redacted, said]


def test_a_refusal_ends_the_turn_and_stays_out_of_the_history(rig, wire_server):
    start(rig, wire_server)
    wire_server.script.append(stream({"type": "text", "text": "Sure"}, stop="refusal"))
    assert "declined" in rig.run("Go").reason
    assert [message.role for message in rig.session.messages] == ["user"]


def test_a_wrong_model_gets_the_nearest_name(rig, wire_server):
    start(rig, wire_server, "claude-sonet-5")
    wire_server.pages["/models"] = {"data": [{"id": "claude-sonnet-5"}]}
    wire_server.script.append(Refusal(404, "model: claude-sonet-5"))
    assert rig.run("Go").reason.endswith("no model claude-sonet-5. Did you mean claude-sonnet-5?")
