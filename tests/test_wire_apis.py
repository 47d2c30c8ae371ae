"""What spans the providers: recorded streams, switching among APIs, and a long, rough run."""

import base64
import io
import os
import random
import re
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard import (
    Call,
    Effects,
    Image,
    Message,
    ProviderError,
    Reply,
    Retrying,
    Text,
    Thinking,
    Usage,
    tool,
)
from pegboard.testing import Broken, Refusal, Rig, WireServer, call
from pegboard.testing._wires import WIRES
from support import eventually, progress
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded

STREAMS = Path(__file__).with_name("streams")  # captured from llama.cpp's server
MODELS = {
    "chat": "chat/model",
    "responses": "responses/model",
    "messages": "anthropic/model",
    "ollama": "ollama/model",
}
SETTINGS = {
    "chat": {"reasoning_effort": "high", "max_tokens": 5000},
    "responses": {"reasoning": {"effort": "high", "summary": "auto"}, "max_output_tokens": 5000},
    "messages": {
        "output_config": {"effort": "high"},
        "max_tokens": 5000,
        "cache_control": {"type": "ephemeral"},
    },
    "ollama": {"think": True, "options": {"num_ctx": 65536, "num_predict": 5000}},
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
    reply = replace(reply, blocks=tuple(replace(block, opaque=None) for block in reply.blocks))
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


@pytest.fixture
def configure(cli, wire_server):
    """Gives the command an endpoint for each API, all at `wire_server`."""

    def configure(api, more=""):
        del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
        cli.environ["ANTHROPIC_API_KEY"] = "key"
        (cli.home / "config.toml").write_text(
            f"""model = "{MODELS[api]}"
            {more}
            [plugins]
            sessions.titles = false
            openai.endpoints.chat.base_url = "{wire_server.url}"
            openai.endpoints.responses = {{ base_url = "{wire_server.url}", api = "responses" }}
            anthropic.base_url = "{wire_server.url}"
            ollama.base_url = "{wire_server.url}"
            """
        )

    return configure


def blocks(request, kind):
    return [block for said in request.messages for block in said.blocks if isinstance(block, kind)]


def test_one_session_moves_through_every_api_and_every_request_is_valid(
    cli, wire_server, configure
):
    configure("chat")
    route = ["chat", "messages", "responses", "ollama", "messages", "chat", "responses"]
    for number in range(len(route)):
        odd_id = Call("bash", {"command": f"echo {number}"}, f"functions.bash:{number}" + "x" * 60)
        wire_server.script += [[Thinking(f"Thought {number}."), "Now.", odd_id], "Counted."]
    shown = cli(stdin="".join(f"/model {MODELS[api]}\nCount\n" for api in route)).stdout
    assert re.findall(r"Using (\S+)\.", shown) == [MODELS[api] for api in route]
    assert (shown.count("Counted."), wire_server.invalid) == (len(route), [])
    for number, (api, last) in enumerate(zip(route, wire_server.requests[1::2], strict=True)):
        assert last.path.endswith(WIRES[api].path)
        results = [result.text for message in last.messages for result in message.results]
        assert list(map(int, results)) == list(range(number + 1))
        assert [each.text for each in blocks(last, Thinking)] == [f"Thought {number}."]


@pytest.mark.parametrize("api", MODELS)
def test_requests_only_grow_and_images_arrive_shrunk(cli, wire_server, configure, api):
    configure(api, "effort = 'high'\nmax_output_tokens = 5000\ncontext_window = 65536")
    for name, width in (("flag", 4000), ("mention", 30), ("read", 40)):
        PIL.Image.new("RGB", (width, 20)).save(cli.workspace / f"{name}.png")
    wire_server.script += [[Thinking("Hm."), call("read", path="read.png")], call("ls"), "Black."]
    assert cli("exec", "--image", "flag.png", "And @mention.png?").stdout == "Black.\n"
    first, second, third = wire_server.requests
    assert second.raw.startswith(first.raw.removesuffix(b"]}"))
    assert third.raw.startswith(second.raw.removesuffix(b"]}"))
    assert first.port == second.port == third.port

    results = (result for message in third.messages for result in message.results)
    images = [*blocks(third, Image), *(image for result in results for image in result.images)]
    opened = (PIL.Image.open(io.BytesIO(base64.b64decode(each.base64))) for each in images)
    assert sorted(picture.width for picture in opened) == [30, 40, 2000]
    assert SETTINGS[api].items() <= first.body.items()


def test_a_model_that_takes_only_text_gets_notes(cli, wire_server, configure):
    configure("ollama")
    wire_server.pages["/api/show"] = {"capabilities": ["tools"]}
    PIL.Image.new("RGB", (3, 2)).save(cli.workspace / "a.png")
    wire_server.script += [call("read", path="a.png"), "Blind."]
    assert cli("exec", "--image", "a.png", "Look").stdout == "Blind.\n"
    sent = wire_server.requests[-1].raw
    assert (sent.count(b"takes only text"), b'"images"' in sent) == (2, False)


@pytest.mark.parametrize("api", list(MODELS)[:3])
def test_200_steps_with_a_fifth_of_requests_failing_lose_and_repeat_no_call(
    cli, wire_server, configure, tmp_path, api
):
    configure(api, "retries = 8\nstall_seconds = 3")
    # The real waits would come to half a minute.
    hurry = "from pegboard._agent import requests; requests.FIRST_WAIT_SECONDS = 0.001"
    (tmp_path / "sitecustomize.py").write_text(hurry)
    cli.environ["PYTHONPATH"] = str(tmp_path)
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
        counting = Call("bash", {"command": f"echo {number} | tee -a ran"}, f"id{number}")
        reply = Reply((Text("Next."), counting))
        wire_server.script += [failure(reply) for _ in range(failing.count(number))]
        wire_server.script += [Broken("stalls", reply), reply] if number == 100 else [reply]
    wire_server.script.append("Finished.")

    done = cli("exec", "Count")
    assert (done.stdout, done.stderr.count("Trying again")) == ("Finished.\n", 50)
    assert "has stalled" in done.stderr
    results = [each.text for said in wire_server.requests[-1].messages for each in said.results]
    ran = (cli.workspace / "ran").read_text().split()
    assert list(map(int, ran)) == list(map(int, results)) == list(range(200))
    assert (len(wire_server.requests), wire_server.invalid) == (251, [])


def test_exec_fails_when_every_stream_ends_without_finishing(cli, wire_server, configure):
    configure("chat", "retries = 1")
    wire_server.script += [Broken("ends", Reply((Text("Half an answer"),)))] * 2
    done = cli("exec", "Hi")
    assert (done.returncode, done.stdout, len(wire_server.requests)) == (1, "", 2)
    assert done.stderr.endswith("pegboard: The connection ended before the reply did.\n")


def test_a_wait_counts_down_and_can_be_cancelled_and_a_long_one_is_not_begun(
    cli, wire_server, configure
):
    configure("messages")
    wire_server.script += [Refusal(429, "Slow", {"Retry-After": wait}) for wait in ("200", "10800")]
    with Terminal(cli, "Go") as terminal:
        figures = set()

        def has_counted_down():
            figures.update(re.findall(r"again in (\d+)", terminal.text))
            return len(figures) > 1

        eventually(has_counted_down)
        assert all(100 < int(figure) <= 200 for figure in figures)
        terminal.send("\x1b")
        terminal.wait_for("Interrupted.")
        terminal.enter("Again")
        terminal.wait_for("Try again at")
        assert re.search(r"Slow\. Try again at \d\d:\d\d on \d\d \w+\.", terminal.text)
    assert len(wire_server.requests) == 2


@pytest.mark.parametrize("status", [529, 402])
def test_the_fallback_model_takes_over_and_the_user_is_told(cli, wire_server, configure, status):
    configure("messages", "fallback_model = 'responses/spare'\nretries = 0")
    wire_server.script += [[Thinking("Hm."), call("ls")], Refusal(status), "Done."]
    done = cli("exec", "Go")
    assert (done.stdout, wire_server.requests[-1].body["model"]) == ("Done.\n", "spare")
    assert "anthropic/model is failing. Going on with responses/spare." in done.stderr


def test_a_request_over_the_rate_limit_is_compacted_and_exec_says_so(cli, wire_server, configure):
    configure("responses", "")
    (cli.workspace / "long.txt").write_text("Some words.\n" * 1500)
    refusal = Refusal(429, "Request too large for model on tokens per min (TPM)")
    wire_server.script += [call("read", path="long.txt"), call("ls"), refusal, "Done.", "Done."]
    done = cli("exec", "Go")
    assert done.stdout == "Done.\n"
    assert "The history was shortened." in done.stderr
    assert len(wire_server.requests[-1].raw) < len(wire_server.requests[2].raw)


def test_what_an_unfinished_reply_reported_is_counted(cli, wire_server, configure):
    configure("messages", "stall_seconds = 3")
    reply = Reply((Text("Void"),), Usage(fresh=1000, output=1))

    def filtered(api, cut):
        frames = WIRES[api].frames(replace(reply, cut_off=True))
        return (frame.replace(cut, b'"content_filter"') for frame in frames)

    wire_server.script += [Broken("errs", reply), Broken("stalls", reply), "Done."]
    wire_server.script += [
        filtered("chat", b'"length"'),
        filtered("responses", b'"max_output_tokens"'),
    ]
    shown = cli(stdin="Go\n/model chat/model\nGo\n/model responses/model\nGo\n/cost\n").stdout
    rows = re.findall(r"\n (turn|unfinished) +(\d) +(\S+)", shown)
    assert rows == [
        ("unfinished", "2", "2,000"),
        ("turn", "1", "100"),
        *[("unfinished", "1", "1,000")] * 2,
    ]


def test_a_slip_in_a_spare_models_name_is_told_at_the_start(cli, wire_server, configure):
    configure("chat", "fallback_model = 'antropic/spare'\nroles.title = 'haiku'")
    wire_server.script.append("Hi.")
    title, fallback = progress(cli("exec", "Go").stderr).splitlines()
    assert title.startswith("roles.title will not work. Name the model as PROVIDER/haiku.")
    assert fallback.startswith("fallback_model will not work. There is no provider antropic. Did")


def test_what_a_server_refuses_is_left_out_and_the_turn_goes_on(cli, wire_server, configure):
    configure("messages")
    PIL.Image.new("RGB", (3, 2)).save(cli.workspace / "a.png")
    wire_server.script += [
        Refusal(400, "image exceeds 5 MB maximum"),
        [Thinking("Hm."), call("ls")],
    ]
    wire_server.script += [Refusal(400, "Invalid `signature` in `thinking` block"), "Done."]
    assert cli("exec", "--image", "a.png", "Look").stdout == "Done.\n"
    counts = [(len(blocks(r, Image)), len(blocks(r, Thinking))) for r in wire_server.requests]
    assert counts == [(1, 0), (0, 0), (0, 1), (0, 0)]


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
