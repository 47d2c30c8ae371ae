import pytest

from pegboard import Call, Message, Reply, Result, Text, Thinking
from pegboard.testing import Refusal, call
from support.streams import custom_call, output_message
from support.streams import responses_stream as completed

PATCH = '*** Begin Patch\n*** Add File: a.txt\n+"é"\n*** End Patch'


def start(rig, server, model="gpt-5", **config):
    rig.environ["OPENAI_API_KEY"] = "key"
    return rig.start("openai", "files", model=f"openai/{model}", base_url=server.url, **config)


def test_reasoning_is_carried_encrypted_and_nothing_is_stored(rig, wire_server):
    session = start(rig, wire_server, effort="high", max_output_tokens=500)
    wire_server.script += [Reply((Thinking("Hm."), call("read", path="a"))), "Done."]
    assert rig.run("Go").answer == "Done."
    body = wire_server.requests[1].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["reasoning"]["effort"], body["max_output_tokens"]) == ("high", 500)
    assert body["prompt_cache_key"] == session.id
    assert {tool["strict"] for tool in body["tools"] if tool["type"] == "function"} == {False}
    kinds = [item["type"] for item in body["input"]]
    assert kinds == ["message", "reasoning", "function_call", "function_call_output"]


def test_the_phase_goes_back_and_reasoning_without_content_does_not(rig, wire_server):
    start(rig, wire_server)
    text = output_message("One.", phase="final_answer")
    wire_server.script += [
        completed({"type": "reasoning", "id": "rs", "summary": []}, text),
        "Two.",
    ]
    assert [rig.run("Go").answer, rig.run("More").answer] == ["One.", "Two."]
    items = wire_server.requests[1].body["input"]
    assert [item.get("phase") for item in items] == [None, "final_answer", None]
    assert "id" not in items[1]  # It would tie the message to the reasoning that is left out.


def test_a_model_without_reasoning_is_not_asked_for_any(rig, wire_server):
    session = start(rig, wire_server, "gpt-4.1")
    wire_server.script.append("Hi.")
    rig.wait(session.complete([Message.user("Hi")], purpose="title"))
    assert not {"include", "reasoning", "tools"} & wire_server.requests[0].body.keys()


def reasoning(server):
    signed = next(wire for wire in server._wires if wire.path == "/responses").signature("Hm.")
    item = {"type": "reasoning", "id": "rs_1", "status": "completed", "encrypted_content": signed}
    return item | {"summary": [{"type": "summary_text", "text": "Hm."}]}


def function_call(arguments, call_id="c2"):
    item = {"type": "function_call", "id": "fc_1", "status": "completed", "call_id": call_id}
    return item | {"name": "read", "arguments": arguments}


def test_items_go_back_as_they_came_until_their_reasoning_is_left_out(rig, wire_server):
    start(rig, wire_server, "gpt-6.2-sol")
    items = [
        reasoning(wire_server),
        output_message("First this.", phase="commentary"),
        custom_call("apply_patch", PATCH),
        function_call('{ "path":"\\u0061.txt" }'),
    ]
    refusal = Refusal(400, "Item 'fc_1' was provided without its required 'reasoning' item.")
    wire_server.script += [completed(*items), refusal, "Done."]
    assert rig.run("Go").answer == "Done."
    assert (rig.workspace / "a.txt").read_text() == '"é"\n'

    _, replayed, rebuilt = (request.body for request in wire_server.requests)
    assert replayed["input"][1:5] == items
    (patch,) = (tool for tool in replayed["tools"] if tool["name"] == "apply_patch")
    assert (patch["type"], "parameters" in patch) == ("custom", False)
    assert not any("id" in item for item in rebuilt["input"])
    said = {"type": "message", "role": "assistant", "content": "First this.", "phase": "commentary"}
    assert (rebuilt["input"][1], rebuilt["input"][2]["input"]) == (said, PATCH)


@pytest.mark.parametrize(
    "item", [function_call('{"path": "a'), custom_call("apply_patch", PATCH)], ids=["json", "text"]
)
def test_a_call_that_is_cut_off_is_neither_run_nor_replayed(rig, wire_server, item):
    start(rig, wire_server, "gpt-6.2-sol")
    wire_server.script += [
        completed(item, incomplete_details={"reason": "max_output_tokens"}),
        "Oh.",
    ]
    assert rig.run("Go").answer == "Oh."
    assert "output limit" in rig.results[0].text
    assert wire_server.requests[1].body["input"][1]["arguments"] == "{}"
    assert not (rig.workspace / "a.txt").exists()


def test_what_the_first_release_stored_is_replayed(rig, wire_server):
    session = start(rig, wire_server, "gpt-6.2-sol")
    session.next_request()
    thought = {key: value for key, value in reasoning(wire_server).items() if key != "status"}
    patch = Call("apply_patch", {"patch": PATCH}, "c1")
    blocks = (Thinking("Hm.", thought), Text("So.", {"phase": "commentary"}), patch)
    session.log.append(Message.user("Go"))
    session.log.append(Message("assistant", blocks, session.model.name))
    session.log.append(Result("Created a.txt.", call_id="c1"))
    wire_server.script.append("Done.")
    assert rig.run("More").answer == "Done."
    assert wire_server.requests[0].body["input"][1:5] == [
        thought,
        {"type": "message", "role": "assistant", "content": "So.", "phase": "commentary"},
        {"type": "custom_tool_call", "call_id": "c1", "name": "apply_patch", "input": PATCH},
        {"type": "custom_tool_call_output", "call_id": "c1", "output": "Created a.txt."},
    ]


def test_reasoning_that_the_server_withholds_is_reported_once(rig, wire_server):
    start(rig, wire_server)
    removed = [{"id": "rs", "type": "reasoning", "action": "removed", "reason": "prefix_mismatch"}]
    for _ in range(2):
        wire_server.script.append(completed(output_message("Hi."), input_transformations=removed))
        rig.run("Go")
    (notice,) = rig.notices
    assert "earlier reasoning (prefix_mismatch)" in notice
