"""The many ways in which servers bend Chat Completions."""

import gc
import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from pegboard import (
    Effects,
    Message,
    ProviderError,
    Reply,
    Text,
    TextDelta,
    ThinkingDelta,
    Usage,
    tool,
)
from pegboard.testing import Refusal, call
from pegboard_llm import provider_error
from pegboard_llm._framing import ServerEvents

pytestmark = pytest.mark.preloaded


@tool(effects=Effects())
def echo(text: str = "nothing") -> str:
    """Say it back."""
    return text


ECHO = SimpleNamespace(pegboard_tools=lambda: [echo])


def stream(*deltas, finish="stop", **last):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    events.append({"choices": [{"delta": {}, "finish_reason": finish}], **last})
    frames = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
    return iter([*frames, b"data: [DONE]\n\n"])


def part(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.fixture
def talk(rig, wire_server):
    """Runs a turn against a preset, and gives the messages of the last request."""

    def talk(*script, provider="openai-compatible", endpoint=None, **config):
        rig.environ[f"{provider.upper()}_API_KEY"] = "key"
        tables = {"openai": {"endpoints": {provider: endpoint} if endpoint else {}}}
        rig.start(
            *tables,
            ECHO,
            model=provider if "/" in provider else f"{provider}/model",
            base_url=wire_server.url,
            settings=tables,
            **config,
        )
        wire_server.script += [*script, "Done."]
        ended = rig.run("Go")
        assert (ended.answer, wire_server.invalid) == ("Done.", []), ended
        return wire_server.requests[-1].body["messages"]

    return talk


A, B = '{"text": "a"}', '{"text": "b"}'


@pytest.mark.parametrize(
    "parts",
    [
        [part(A[:5], "echo", id="1"), part(A[5:]), part(B[:5], "echo", id="2"), part(B[5:])],
        [part("", "echo", index=0), part("", "echo", index=1), part(A, index=0), part(B, index=1)],
        [part(A, "echo", index=0, id="1"), part(B, "echo", index=0, id="2")],
        [part(A, "echo", index=0, id="same"), part(B, "echo", index=1, id="same")],
        [part(A, "echo", index=0), part(B, "echo", index=0)],
        [part(A, "echo"), part(B, "echo")],
        [part("", "echo", id="1"), part("", "echo", id="2"), part(A, id="1"), part(B, id="2")],
        [part(A[:5], "echo", index=0), part(A[5:], "echo", index=0), part(B, "echo", index=1)],
        [
            part(A[:5], "echo", index=0, id="1"),
            part(A[5:], index=0, id="x"),
            part(B, "echo", id="2"),
        ],
        [part(json.loads(A), "echo", index=0), part(json.loads(B), "echo", index=1)],
    ],
)
def test_calls_are_told_apart_without_reliable_ids_or_indexes(rig, talk, parts):
    talk(stream(*parts))  # which also ends with "stop", not "tool_calls"
    assert [result.text for result in rig.results] == ["a", "b"]


def test_a_turn_of_careless_calls_loses_nothing_and_every_request_is_valid(cli, wire_server):
    kept = cli.write("kept", "mine")
    wire_server.script += [
        stream(part("", "ls")),  # no id, no index, no arguments, and it ends with "stop"
        stream(part('{"path": "new", "content": "lo', "write", id="1"), finish="length"),
        call("write", path="kept", content="unread"),
        '<tool_call>{"name": "read", "arguments": {"file_path": "kept"}}</tool_call>',
        stream({"content": "Done."}, finish="tool_calls"),
    ]
    done = cli("exec", "--no-plugin", "sessions", "--base-url", wire_server.url, "Go")
    assert (done.stdout, len(wire_server.requests), wire_server.invalid) == ("Done.\n", 5, [])
    sent = wire_server.requests[-1].body["messages"]
    assert [each["tool_calls"][0]["function"]["arguments"] for each in sent[2:5:2]] == ["{}"] * 2
    listed, cut, unread, read = (each["content"] for each in sent if each["role"] == "tool")
    assert ("kept" in listed, "output limit" in cut, read) == (True, True, "1\tmine")
    assert "read" in unread.lower()
    assert (kept.read_text(), kept.with_name("new").exists()) == ("mine", False)


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ('{"text": "a", "text": "a"}', "a"),
        ('{"Text": "a"}', "a"),
        ('{"input_text": "a"}', "there is no key input_text"),
        ('{"text": "a", "text": "b"}', "'text' is given twice"),
        ('{"text": "a", "volume": 11}', "Call it as echo([text])."),
    ],
)
def test_odd_arguments_run_only_when_their_meaning_is_clear(rig, talk, arguments, answer):
    talk(stream(part(arguments, "echo")))
    assert answer in rig.results[0].text
    assert (rig.results[0].status == "ok") == (answer == "a")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"error": {"message": "Flagged", "code": "invalid_prompt"}}, "Flagged."),
        ({"hello": "world"}, "The server sent application/json, not a stream. Check the base URL."),
    ],
)
def test_a_200_that_is_no_stream_says_what_it_is(rig, talk, wire_server, body, reason):
    talk()
    wire_server.script.append(Refusal(200, body))
    assert rig.run("More").reason == reason


@pytest.fixture
def run(cli, wire_server):
    """Runs the real command against a preset, and gives the messages of the last request."""

    def run(provider, *words):
        cli.environ[f"{provider.upper()}_API_KEY"] = "key"
        options = ["--model", f"{provider}/model", "--base-url", wire_server.url]
        done = cli("exec", *options, "--config", "plugins.sessions.titles=false", *words)
        assert (done.stdout, wire_server.invalid) == ("Done.\n", []), done.stderr
        return wire_server.requests[-1].body["messages"]

    return run


def test_reading_stops_at_the_end_marker_though_the_socket_stays_open(run, wire_server):
    release = threading.Event()

    def never_closed():
        yield from stream({"content": "Done."})
        release.wait(170)

    wire_server.script.append(never_closed())
    run("groq", "--config", "retries=0", "--config", "stall_seconds=20", "Go")
    release.set()


def test_deepseek_gets_its_reasoning_back_and_a_stand_in_where_there_was_none(run, wire_server):
    thinking = stream({"reasoning_content": "Hm"}, {"reasoning_content": "m."}, part("", "ls"))
    wire_server.script += [thinking, call("ls"), "Done."]
    sent = run("deepseek", "Go")
    assert [sent[2]["reasoning_content"], sent[4]["reasoning_content"]] == ["Hmm.", " "]


def test_gemini_gets_its_signature_back_and_again_after_a_resume(cli, run, wire_server):
    signed = {"google": {"thought_signature": "c2ln"}}
    wire_server.script += [stream(part("", "ls", extra_content=signed)), call("ls"), *["Done."] * 2]
    sent = run("gemini", "Go")
    first, second = (sent[index]["tool_calls"][0]["extra_content"] for index in (2, 4))
    assert first == signed
    assert second == {"google": {"thought_signature": "skip_thought_signature_validator"}}

    (stored,) = json.loads(cli("sessions", "list", "--json").stdout)
    assert run("gemini", "resume", stored["id"], "More")[: len(sent)] == sent


def test_openrouter_gets_its_signed_reasoning_back_in_one_piece(rig, talk, wire_server):
    def detail(**fields):
        piece = {"type": "reasoning.text", "index": 0, **fields}
        return {"reasoning": fields.get("text"), "reasoning_details": [piece]}

    rig.environ["OPENROUTER_API_KEY"] = "key"
    thinking = stream(detail(text="Hm"), detail(text="m."), detail(signature="s"), part(A, "echo"))
    sent = talk(thinking, provider="openrouter/anthropic/claude", effort="high")
    whole = {"type": "reasoning.text", "index": 0, "text": "Hmm.", "signature": "s"}
    assert sent[1]["reasoning_details"] == [whole]
    body = wire_server.requests[0].body
    assert (body["reasoning"], body["cache_control"]) == ({"effort": "high"}, {"type": "ephemeral"})
    assert body["session_id"] == rig.session.id


def test_openrouters_listing_says_what_a_model_takes(rig, talk, wire_server):
    entry = {
        "id": "acme/new",
        "context_length": 64_000,
        "top_provider": {"max_completion_tokens": 8000},
        "architecture": {"input_modalities": ["text"]},
        "supported_parameters": ["tools"],
        "reasoning": {"mandatory": False, "supported_efforts": ["high", None, "low"]},
    }
    wire_server.pages["/models"] = {"data": [entry]}
    rig.environ["OPENROUTER_API_KEY"] = "key"
    talk(provider="openrouter")
    (model,) = (m for m in rig.wait(rig.session.list_models()) if m.name == "openrouter/acme/new")
    assert (model.context_window, model.max_output_tokens, model.images) == (64_000, 8000, False)
    assert (model.efforts, model.temperature) == (("none", "low", "high"), "never")


def test_mistral_gets_short_ids_and_no_user_message_straight_after_a_result(rig, talk, wire_server):
    typed = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "s"}]

    def steered(_):
        rig.session.inbox.append(Message.user("Also this"))
        return stream({"content": typed}, part(A, "echo", id="call_from_elsewhere"))

    sent = talk(steered, provider="mistral")
    assert [each["role"] for each in sent] == ["user", "assistant", "tool", "assistant", "user"]
    assert len(sent[2]["tool_call_id"]) == 9
    assert sent[1]["content"] == typed
    assert wire_server.requests[0].body["prompt_cache_key"] == rig.session.id
    assert "stream_options" not in wire_server.requests[0].body


PLAIN = {"prompt_tokens": 100, "completion_tokens": 10}


@pytest.mark.parametrize(
    ("last", "usage"),
    [
        ({"usage": PLAIN | {"prompt_cache_hit_tokens": 64}}, Usage(36, 64, 0, 10)),
        ({"x_groq": {"usage": PLAIN}}, Usage(100, 0, 0, 10)),
        ({"usage": PLAIN | {"total_tokens": 140}}, Usage(100, 0, 0, 40, 30)),
        (
            {
                "usage": PLAIN
                | {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}
            },
            Usage(10, 60, 30, 10),
        ),
    ],
)
def test_every_vendors_counts_come_out_disjoint(rig, talk, last, usage):
    talk(stream({"content": "Done."}, **last))
    assert rig.session.log.usage == usage


def test_settings_reach_the_request(talk, wire_server):
    endpoint = {"body": {"top_k": 5}, "headers": {"X-Team": "blue"}}
    talk(effort="low", temperature=0, max_output_tokens=50, endpoint=endpoint)
    (request,) = wire_server.requests
    wanted = {"reasoning_effort": "low", "temperature": 0, "max_tokens": 50, "top_k": 5}
    assert wanted.items() <= request.body.items()
    assert request.headers["x-team"] == "blue"
    assert "authorization" not in request.headers


def test_a_server_that_silently_cuts_the_prompt_is_reported_once(cli, wire_server):
    wire_server.script += [Reply((Text("Eh?"),), Usage(fresh=4096))] * 2
    options = ["--no-plugin", "sessions", "--base-url", wire_server.url]
    shown = cli(*options, stdin="word " * 10_000 + "\nMore\n").stdout
    assert (shown.count("Eh?"), shown.count("read 4,096 tokens of about 1")) == (2, 1)


WRITTEN = json.dumps({"name": "echo", "arguments": {"text": "a"}})


@pytest.mark.parametrize(
    "text", [f"<tool_call>{WRITTEN}</tool_call>", f"<tools>{WRITTEN}</tools>", f"[{WRITTEN}]"]
)
def test_a_local_model_may_write_its_call_as_text(rig, talk, text):
    talk(text)
    assert [result.text for result in rig.results] == ["a"]


def test_a_call_in_a_result_or_a_code_block_is_only_text(rig, talk, wire_server):
    talk(call("echo", text=f"<tool_call>{WRITTEN}</tool_call>"))
    wire_server.script.append(f"Like so:\n```\n<tool_call>{WRITTEN}</tool_call>\n```")
    assert rig.run("Show me").answer.startswith("Like so")
    assert len(rig.results) == 1


def test_a_model_without_native_calls_gets_its_tools_and_results_as_text(talk, wire_server):
    sent = talk(f"<tool_call>{WRITTEN}</tool_call>", endpoint={"native_calls": False})
    assert "tools" not in wire_server.requests[0].body
    assert '"name": "echo"' in sent[0]["content"]
    assert sent[2] == {"role": "assistant", "content": f"<tool_call>\n{WRITTEN}\n</tool_call>"}
    assert sent[3] == {"role": "user", "content": "<tool_response>\na\n</tool_response>"}


def test_a_wrong_model_gets_one_line_with_the_nearest_name(cli, wire_server):
    wire_server.pages["/models"] = {"data": [{"id": "qwen3-coder"}, {"id": "llama"}]}
    wire_server.script.append(Refusal(404, "The model `qwen-coder` does not exist."))
    done = cli(
        "exec",
        "--no-plugin",
        "sessions",
        "--model",
        "openai-compatible/qwen-coder",
        "--base-url",
        wire_server.url,
        "Hi",
    )
    assert done.returncode == 1
    assert done.stderr == (
        "pegboard: openai-compatible has no model qwen-coder. Did you mean qwen3-coder?\n"
    )


def said(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, (Path(__file__).parents[3] / "tests/streams/overflow.json").read_text(), "overflow"),
        (400, said("Too big", code="context_length_exceeded"), "overflow"),
        (400, {"object": "error", "message": "maximum context length is 4096 tokens"}, "overflow"),
        (400, [said("The input token count (9) exceeds the maximum allowed (8)")], "overflow"),
        (413, "<html><title>413 Request Entity Too Large</title></html>", "overflow"),
        (400, [said("API key not valid. Please pass a valid API key.")], "auth"),
        (400, {"code": "invalid argument", "error": "Incorrect API key provided"}, "auth"),
        (429, said("You exceeded your quota", code="insufficient_quota"), "quota"),
        (429, said("Rate limit for gpt-image-1: reduce the length or wait"), "transient"),
        (402, said("Insufficient Balance"), "quota"),
        (400, said("Model Not Exist"), "model"),
        (400, said("llama-vision is not a valid model ID"), "model"),
        (404, said("No endpoints found that support image input"), "image"),
        (500, said("image input is not supported - hint: provide the mmproj"), "image"),
        (400, said("unknown variant `image_url`, expected `text`"), "image"),
        (400, said("messages.1.content.0: Invalid `signature` in `thinking` block"), "thinking"),
        (400, said("Could not be verified", code="invalid_encrypted_content"), "thinking"),
        (400, said("Provider returned error", metadata={"raw": "prompt is too long"}), "overflow"),
        (400, said("temperature is not provisioned"), "request"),
        (403, said("Your region is not supported"), "request"),
        (502, "", "transient"),
        (0, said("Overloaded", type="overloaded_error"), "transient"),
        (0, said("Flagged", code="invalid_prompt"), "request"),
    ],
)
def test_complaints_are_typed(status, body, kind):
    assert provider_error(body, status).kind == kind


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert provider_error("", 429, headers).retry_after == seconds


def test_a_small_model_is_held_to_one_call_and_answers_with_one(rig, wire_server):
    wire_server.pages["/models"] = {"data": [{"id": "smol", "meta": {"n_params": 3e9}}]}
    answer = '{"name": "final_answer", "arguments": {"text": "Done."}}'
    wire_server.script += [WRITTEN, WRITTEN, answer]
    rig.start("openai", ECHO, model="openai-compatible/smol", base_url=wire_server.url)
    assert rig.run("Go").answer == "Done."
    assert [result.text for result in rig.results] == ["a", "a"]
    assert [event.text for event in rig.events if isinstance(event, TextDelta)] == ["Done."]

    def allowed(request):
        calls = request.body["response_format"]["json_schema"]["schema"]["anyOf"]
        return [each["properties"]["name"]["const"] for each in calls]

    first, _, after_a_repeat = wire_server.requests
    assert "tools" not in first.body
    assert allowed(first) == ["echo", "final_answer"]
    assert allowed(after_a_repeat) == ["final_answer"]


@pytest.mark.parametrize("refused", [True, False])
def test_a_small_model_makes_native_calls_if_it_must_or_is_told_to(talk, wire_server, refused):
    wire_server.script += [Refusal(400, "response_format is not supported")] * refused
    told = {} if refused else {"native_calls": True}
    talk(call("echo", text="a"), endpoint={"small": True, **told})
    assert wire_server.requests[-1].body["tools"]
    assert "response_format" not in wire_server.requests[-1].body


def test_a_small_model_may_use_an_optional_argument_once_a_result_names_it(rig, wire_server):
    rig.write("a.txt", "x x")
    editing = {"path": "a.txt", "old_string": "x", "new_string": "y"}
    wire_server.pages["/models"] = {"data": [{"id": "smol", "meta": {"n_params": 3e9}}]}
    wire_server.script += [json.dumps({"name": "edit", "arguments": editing}), "No.", "No."]
    rig.start("openai", "files", "small", model="openai-compatible/smol", base_url=wire_server.url)
    rig.run("Change a.txt")
    formats = [json.dumps(each.body["response_format"]) for each in wire_server.requests]
    assert ["replace_all" in each for each in formats] == [False, True, True]  # It is urged once.


def test_an_event_that_never_ends_is_refused():
    events, line = ServerEvents(), b"data: %s\n" % bytes(1 << 20)
    with pytest.raises(ProviderError, match="over 32 MiB"):
        list(map(events.feed, [line] * 33))


DANGER = '<tool_call>{"name": "echo", "arguments": {"text": "ran"}}</tool_call>'


@pytest.mark.parametrize("size", [1, 3, 100])
def test_think_tags_are_thinking_however_they_are_cut_and_no_call_in_them_runs(rig, talk, size):
    text = f"\n<think>a < b {DANGER} but no.</think>\n\nDone."
    talk(stream(*({"content": text[at : at + size]} for at in range(0, len(text), size))))
    shown = dict.fromkeys((TextDelta, ThinkingDelta), "")
    for event in rig.events:
        if type(event) in shown:
            shown[type(event)] += event.text
    assert shown == {ThinkingDelta: f"a < b {DANGER} but no.", TextDelta: "Done."}
    assert rig.results == []


def test_thinking_that_the_prompt_opened_is_no_answer_either(rig, talk):
    talk(stream({"content": f"Perhaps {DANGER}\n</think>\nDone."}))
    assert rig.results == []


def test_a_call_in_qwens_form_runs_with_its_values_typed(rig, wire_server):
    @tool(effects=Effects())
    def show(text: str, counts: list[int]) -> str:
        """Show."""
        return repr((text, counts))

    values = "<parameter=text>\n[1]\n two\n</parameter>\n<parameter=counts>\n[1, 2]\n"
    wire_server.script += [f"<tool_call>\n<function=show>\n{values}</function>\n</tool_call>", "ok"]
    tools = SimpleNamespace(pegboard_tools=lambda: [show])
    rig.start("openai", tools, model="openai-compatible/m", base_url=wire_server.url)
    assert (rig.run("Go").answer, rig.results[0].text) == ("ok", repr(("[1]\n two", [1, 2])))


def test_filler_between_events_is_passed_over(talk, wire_server):
    fillers = ["ping", "null", "[]", '""', "{}", '{"choices": [null]}', '{"x_groq": null}']
    frames = [f"data: {each}\n\n".encode() for each in fillers]
    talk(iter([*frames, *stream({"content": "Done."})]))
    assert len(wire_server.requests) == 1


def test_a_refused_field_is_dropped_and_any_can_be_omitted(rig, wire_server):
    wire_server.script += [Refusal(400, "Unrecognized request argument: stream_options"), "ok"]
    endpoints = {"own": {"base_url": wire_server.url, "omit": ["temperature"]}}
    rig.start("openai", model="own/m", temperature=1, settings={"openai": {"endpoints": endpoints}})
    assert rig.run("Go").answer == "ok"
    fields = [{"stream_options", "temperature"} & each.body.keys() for each in wire_server.requests]
    assert fields == [{"stream_options"}, set()]


@pytest.mark.parametrize(
    ("status", "text", "headers", "expected"),
    [
        (0, "Rate limit reached. Please try again in 21.6s.", {}, ("transient", 21.6, True)),
        (429, "Please try again in 1m30s. Visit", {}, ("transient", 90, True)),
        (429, "try again in 250ms", {}, ("transient", 0.25, True)),
        (429, "Please retry after 20 seconds.", {"retry-after": "3"}, ("transient", 3, True)),
        (529, "Overloaded", {}, ("transient", None, True)),
        (500, "Oops", {}, ("transient", None, False)),
        (500, "Oops", {"x-should-retry": "false"}, ("request", None, False)),
        (400, "Oops", {"x-should-retry": "true"}, ("transient", None, False)),
        (429, "Request too large for m on tokens per min", {}, ("overflow", None, False)),
        (429, "You have reached your monthly spend limit", {}, ("quota", None, False)),
    ],
)
def test_an_error_says_whether_and_how_long_to_wait(status, text, headers, expected):
    error = provider_error({"error": {"message": text}}, status, headers)
    assert (error.kind, error.retry_after, error.overloaded) == expected


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_a_vendors_usual_variable_names_a_gateway_and_the_user_is_told(rig, wire_server, vendor):
    variable = f"{vendor.upper()}_BASE_URL"
    rig.environ |= {variable: wire_server.url, f"{vendor.upper()}_API_KEY": "sk-0123456789"}
    wire_server.script.append("Through the gateway.")
    rig.start(vendor, model=f"{vendor}/m")
    # Before the request, so that a fault here sends nothing to the vendor.
    assert rig.notices == [f"Requests to {vendor} go to 127.0.0.1, as {variable} says."]
    assert rig.run("Go").answer == "Through the gateway."


def test_no_request_stays_in_memory_for_the_garbage_collector_to_find(talk):
    import httpx

    def requests():
        return [each for each in gc.get_objects() if type(each) is httpx.Request]

    gc.collect()
    gc.disable()
    try:
        others = requests()  # LiteLLM makes one as it is imported, by another test.
        talk(*[call("echo")] * 5)
        assert requests() == others
    finally:
        gc.enable()
