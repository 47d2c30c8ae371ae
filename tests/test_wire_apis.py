"""What spans the providers: recorded streams, switching among APIs, and a long, rough run."""

import os
import random
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard import (
    Call,
    Effects,
    Message,
    ProviderError,
    Reply,
    Retrying,
    Text,
    Thinking,
    Usage,
    tool,
)
from pegboard._agent import requests
from pegboard.testing import Broken, Refusal, Rig, WireServer, call
from pegboard.testing._wires import WIRES

STREAMS = Path(__file__).with_name("streams")  # captured from llama.cpp's server
MODELS = {
    "chat": "chat/model",
    "responses": "responses/model",
    "messages": "anthropic/model",
    "ollama": "ollama/model",
}


def start(rig, url, *plugins, api="chat", **config):
    endpoints = {name: {"base_url": url, "api": name} for name in ("chat", "responses")}
    tables = {
        "openai": {"endpoints": endpoints},
        "anthropic": {"base_url": url, "key_variable": ""},
        "ollama": {"base_url": url},
    }
    return rig.start(*tables, *plugins, model=MODELS[api], settings=tables, **config)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Serves chunks of bytes over HTTP, and gives the reply that a provider makes of them."""
    with WireServer() as server, closing(Rig(tmp_path_factory.mktemp("play"))) as rig:
        session = start(rig, server.url, retries=0)

        def play(api, chunks):
            server.script.append(iter(chunks))
            asking = session.complete([Message.user("Hi")], purpose="test", model=MODELS[api])
            reply = rig.wait(asking)
            blocks = (replace(b, id="") if isinstance(b, Call) else b for b in reply.blocks)
            return replace(reply, blocks=tuple(blocks))

        yield play


READ = (call("read", path="a.txt"),)
RICH = Reply(
    (
        Thinking("Hm… 思考"),
        Text("Grüße 🌍\r\n"),
        Call("a", {"x": "é\u2028"}, "1"),
        Call("b", {}, "2"),
    ),
    Usage(fresh=5, cache_read=7, output=3),
)
RECORDINGS = [
    *((api, (STREAMS / f"{api}-toolcall.sse").read_bytes()) for api in list(MODELS)[:3]),
    *((api, b"".join(WIRES[api].frames(RICH))) for api in MODELS),
]
recordings = st.sampled_from(RECORDINGS)


@pytest.mark.parametrize(("api", "fresh"), [("chat", 159), ("responses", 1), ("messages", 1)])
def test_a_captured_stream_parses(play, api, fresh):
    reply = play(api, [(STREAMS / f"{api}-toolcall.sse").read_bytes()])
    assert reply == Reply(READ, Usage(fresh=fresh, cache_read=191 - fresh, output=20))


@settings(max_examples=100)
@given(recordings, st.lists(st.integers(0, 4000), max_size=60), st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_split_at_any_bytes_gives_the_same_reply(play, recording, places, newline):
    api, data = recording
    sent = data.replace(b"\n", newline)
    cuts = sorted({0, len(sent), *(place % len(sent) for place in places)})
    chunks = [sent[start:end] for start, end in pairwise(cuts)]
    assert play(api, chunks) == play(api, [data])


@pytest.mark.parametrize(("api", "data"), RECORDINGS, ids=[api for api, _ in RECORDINGS])
def test_a_stream_that_comes_byte_by_byte_gives_the_same_reply(play, api, data):
    assert play(api, [bytes([byte]) for byte in data]) == play(api, [data])


@settings(max_examples=150)
@given(recordings, st.integers(1, 4000))
def test_a_stream_cut_short_gives_the_same_message_or_a_clean_failure(play, recording, lost):
    api, data = recording
    try:
        outcome = play(api, [data[: -lost % len(data)]]).blocks
    except ProviderError as error:
        outcome = error.kind
    assert outcome in ("transient", play(api, [data]).blocks)


def counter():
    ran = []

    @tool(effects=Effects(unknown=True))
    def count(number: int) -> str:
        """Count."""
        ran.append(number)
        return f"counted {number}"

    return SimpleNamespace(pegboard_tools=lambda: [count]), ran


def test_one_session_moves_through_every_api_and_every_request_is_valid(rig, wire_server):
    plugin, ran = counter()
    start(rig, wire_server.url, plugin, "models")
    route = ["chat", "messages", "responses", "ollama", "messages", "chat", "responses"]
    for number, api in enumerate(route):
        assert rig.command(f"/model {MODELS[api]}") == f"Using {MODELS[api]}."
        odd_id = Call("count", {"number": number}, f"functions.count:{number}" + "x" * 60)
        wire_server.script += [[Thinking(f"Thought {number}."), "Now.", odd_id], "Counted."]
        assert rig.run("Count").answer == "Counted."
        last = wire_server.requests[-1]
        assert last.path.endswith(WIRES[api].path)
        results = [result.text for message in last.messages for result in message.results]
        assert results == [f"counted {each}" for each in range(number + 1)]
        thoughts = [b.text for m in last.messages for b in m.blocks if isinstance(b, Thinking)]
        assert thoughts == [f"Thought {number}."]
    assert (ran, wire_server.invalid) == (list(range(len(route))), [])


@pytest.mark.parametrize("api", MODELS)
def test_requests_only_grow_and_share_one_connection(rig, wire_server, api):
    start(rig, wire_server.url, counter()[0], "instructions", api=api)
    wire_server.script += [[Thinking("Hm."), call("count", number=1)], "One.", "Two."]
    assert [rig.run("Go").answer, rig.run("More").answer] == ["One.", "Two."]
    first, second, third = wire_server.requests
    assert second.raw.startswith(first.raw.removesuffix(b"]}"))
    assert third.raw.startswith(second.raw.removesuffix(b"]}"))
    assert first.port == second.port == third.port


@pytest.mark.parametrize("api", list(MODELS)[:3])
def test_200_steps_with_a_fifth_of_requests_failing_lose_and_repeat_no_call(
    rig, wire_server, monkeypatch, api
):
    monkeypatch.setattr(requests, "FIRST_WAIT_SECONDS", 0.001)
    plugin, ran = counter()
    start(rig, wire_server.url, plugin, api=api, retries=8, stall_seconds=1)
    chance = random.Random(api)

    def failure(reply):
        whole = list(WIRES[api].frames(reply))
        return chance.choice(
            [
                Refusal(429, headers={"Retry-After": "0"}),
                Refusal(chance.choice([408, 500, 502, 503, 529])),
                *(Broken(how, reply) for how in ("ends", "drops", "errs")),
                iter(whole[: -3 if api == "chat" else -2]),  # The call is whole; the reply is not.
                iter([*whole[:2], b"data: {not json\n\n"]),
                iter([]),
            ]
        )

    failing = chance.choices(range(200), k=49)
    for number in range(200):
        reply = Reply((Text("Next."), Call("count", {"number": number}, f"id{number}")))
        wire_server.script += [failure(reply) for _ in range(failing.count(number))]
        wire_server.script += [Broken("stalls", reply), reply] if number == 100 else [reply]
    wire_server.script.append("Finished.")

    assert rig.run("Count").answer == "Finished."
    assert ran == list(range(200))
    assert [result.text for result in rig.results] == [f"counted {number}" for number in ran]
    assert sum(isinstance(event, Retrying) for event in rig.events) >= 50
    assert (len(wire_server.requests), wire_server.invalid) == (251, [])


def test_exec_fails_when_every_stream_ends_without_finishing(cli, wire_server):
    wire_server.script += [Broken("ends", Reply((Text("Half an answer"),)))] * 2
    done = cli(
        "exec",
        "--no-plugin",
        "sessions",
        "--base-url",
        wire_server.url,
        "--config",
        "retries=1",
        "Hi",
    )
    assert (done.returncode, done.stdout, len(wire_server.requests)) == (1, "", 2)
    assert done.stderr.endswith("pegboard: The connection ended before the reply did.\n")


@pytest.mark.opt_in("PEGBOARD_TEST_LLAMACPP")
@pytest.mark.timeout(900)
def test_a_real_llama_cpp_server_over_all_three_apis(rig):
    """Set the variable to the base URL of a server that you started, ending in /v1."""
    plugin, ran = counter()
    url = os.environ["PEGBOARD_TEST_LLAMACPP"]
    session = start(rig, url, plugin, temperature=0, max_output_tokens=40, max_steps=2)
    for number, api in enumerate(list(MODELS)[:3], 1):
        rig.wait(session.use_model(MODELS[api]))
        before = session.log.usage.output
        ended = rig.run(f"Call the count tool with number {number}.")
        assert ended.status != "failed", ended.reason
        assert number in ran
        assert session.log.usage.output > before
    assert not [event for event in rig.events if isinstance(event, Retrying)]
    assert session.log.usage.cache_read
