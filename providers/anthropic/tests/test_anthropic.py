import os
import time

import pytest

from pegboard import Message, Reply, Text, Usage
from pegboard.testing import ProviderContract, Refusal
from pegboard_llm import provider_error
from support.streams import frames
from support.streams import messages_stream as stream


class TestMessages(ProviderContract):
    plugin, model, key_variable = "anthropic", "anthropic/model", "ANTHROPIC_API_KEY"


def start(rig, server, model="model", **config):
    rig.environ["ANTHROPIC_API_KEY"] = "key"
    url = server.url.removesuffix("/v1")
    return rig.start(
        "anthropic", "instructions", "files", model=f"anthropic/{model}", base_url=url, **config
    )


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


def test_an_aside_with_the_conversations_tools_is_sent_as_a_step_is(rig, wire_server):
    session = start(rig, wire_server)
    wire_server.script += ["Hi.", "Blue."]
    rig.run("Go")
    step = session.next_request()
    messages = [*step.messages, Message.user("Which colour?")]
    rig.wait(session.complete(messages, purpose="aside", system=step.system, tools=step.tools))
    turn, aside = (each.body for each in wire_server.requests)
    assert {"tools", "cache_control"} <= aside.keys()
    assert aside | {"messages": aside["messages"][:1]} == turn


ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}


@pytest.mark.parametrize(
    ("model", "config", "expected"),
    [
        ("claude-sonnet-5-6", {}, ADAPTIVE),
        ("claude-sonnet-5-6", {"effort": "none"}, ADAPTIVE | {"output_config": {"effort": "low"}}),
        (
            "claude-opus-4-6",
            {"effort": "none"},
            {"thinking": {"type": "disabled"}, "temperature": 0.5},
        ),
        ("claude-haiku-4-5", {}, {"thinking": {"type": "enabled", "budget_tokens": 8192}}),
        ("a-gateways-own", {}, {"temperature": 0.5}),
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
    said = {"type": "text", "text": "Sure"}
    why = {"type": "refusal", "category": "cyber", "explanation": "It could do harm."}
    wire_server.script.append(stream(said, stop="refusal", details=why))
    assert "declined to go on (cyber): It could do harm. Reword" in rig.run("Go").reason
    assert [message.role for message in rig.session.messages] == ["user"]


def test_a_wrong_model_gets_the_nearest_name(rig, wire_server):
    start(rig, wire_server, "claude-sonet-5")
    wire_server.pages["/models"] = {"data": [{"id": "claude-sonnet-5"}]}
    wire_server.script.append(Refusal(404, "model: claude-sonet-5"))
    assert rig.run("Go").reason.endswith("no model claude-sonet-5. Did you mean claude-sonnet-5?")


@pytest.mark.parametrize(
    ("line", "newest"),
    [("opus", "claude-opus-5-6"), ("sonnet", "claude-sonnet-5-6"), ("haiku", "claude-haiku-5-5")],
)
def test_the_name_of_a_line_stands_for_its_newest_model(rig, wire_server, line, newest):
    assert start(rig, wire_server, line).model.name == f"anthropic/{newest}"
    wire_server.script.append("Hi.")
    rig.run("Go")
    assert wire_server.requests[0].body["model"] == newest


def test_a_fallback_that_is_named_by_its_line_does_not_take_over_from_itself(rig, wire_server):
    start(rig, wire_server, "opus", fallback_model="anthropic/sonnet", retries=0)
    wire_server.script += [Refusal(529, "Overloaded")] * 4
    assert rig.run("Go").status == "failed"
    asked = [request.body["model"] for request in wire_server.requests]
    assert asked == ["claude-opus-5-6", "claude-sonnet-5-6"]


def test_pings_hold_off_the_stall_timer(rig, wire_server):
    def thinking_unseen():
        for _ in range(30):
            time.sleep(0.05)
            yield from frames({"type": "ping"})
        yield from stream({"type": "text", "text": "Hi."})

    start(rig, wire_server, stall_seconds=0.6, retries=0)
    wire_server.script.append(thinking_unseen())
    assert rig.run("Go").answer == "Hi."


def test_a_prompt_that_leaves_no_room_for_the_reply_is_an_overflow():
    said = "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000"
    assert provider_error({"error": {"message": said}}, 400).kind == "overflow"


@pytest.mark.parametrize(
    ("code", "requests"), [("enforced_spend_limit_reached", 1), ("ramp_limit_exceeded", 2)]
)
def test_a_spend_limit_is_not_retried_as_a_rate_limit_is(rig, wire_server, code, requests):
    start(rig, wire_server)
    error = {"type": "rate_limit_error", "message": "No more", "details": {"error_code": code}}
    wire_server.script += [Refusal(429, {"type": "error", "error": error}), "Hi."]
    rig.run("Go")
    assert len(wire_server.requests) == requests


def test_tool_input_is_eager_unless_a_gateway_refuses_that(rig, wire_server):
    start(rig, wire_server, "claude-sonnet-5-6")
    refusal = Refusal(400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted")
    wire_server.script += [refusal, "Hi."]
    assert rig.run("Go").answer == "Hi."
    first, second = wire_server.requests
    assert {tool["eager_input_streaming"] for tool in first.body["tools"]} == {True}
    assert b"eager_input_streaming" not in second.raw
    assert first.body["max_tokens"] == 128_000


def test_the_listing_comes_after_the_first_request_and_is_kept_for_a_day(rig, wire_server):
    def listing(window):
        yes = {"supported": True}
        can = {"thinking": {"types": {"adaptive": yes, "disabled": yes}}, "effort": {"high": yes}}
        entry = {"id": "claude-sonnet-9", "max_input_tokens": window, "max_tokens": 300_000}
        wire_server.pages["/models"] = {"data": [entry | {"capabilities": can}]}

    def window_at_the_start_of_a_run():
        window = start(rig, wire_server, "claude-sonnet-9").model.context_window
        wire_server.script.append("Hi.")
        assert rig.run("Go").answer == "Hi."
        rig.stop()
        return window

    listing(2_000_000)
    assert window_at_the_start_of_a_run() == 1_000_000  # as the newest Sonnet in the table
    assert rig.session.model.efforts == ("none", "high")
    listing(3_000_000)
    assert [window_at_the_start_of_a_run() for _ in range(2)] == [2_000_000] * 2
    limits = [request.body["max_tokens"] for request in wire_server.requests]
    assert limits == [128_000, 300_000, 300_000]

    (cached,) = rig.home.rglob("models-1/*")
    os.utime(cached, (0, 0))
    assert [window_at_the_start_of_a_run() for _ in range(2)] == [2_000_000, 3_000_000]
    for damaged in ("{", "[1]", '{"claude-sonnet-9": {"context_window": "x", "name": 1}}'):
        cached.write_text(damaged)
        assert window_at_the_start_of_a_run() == 1_000_000
