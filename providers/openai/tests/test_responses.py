import json

from pegboard import Message, Reply, Thinking
from pegboard.testing import call


def start(rig, server, model="gpt-5", **config):
    rig.environ["OPENAI_API_KEY"] = "key"
    return rig.start("openai", "files", model=f"openai/{model}", base_url=server.url, **config)


def completed(*items):
    event = {"type": "response.completed", "response": {"output": items}}
    return iter([f"data: {json.dumps(event)}\n\n".encode()])


def test_reasoning_is_carried_encrypted_and_nothing_is_stored(rig, wire_server):
    session = start(rig, wire_server, effort="high", max_output_tokens=500)
    wire_server.script += [Reply((Thinking("Hm."), call("read", path="a"))), "Done."]
    assert rig.run("Go").answer == "Done."
    body = wire_server.requests[1].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["reasoning"]["effort"], body["max_output_tokens"]) == ("high", 500)
    assert body["prompt_cache_key"] == session.id
    assert {tool["strict"] for tool in body["tools"]} == {False}
    kinds = [item["type"] for item in body["input"]]
    assert kinds == ["message", "reasoning", "function_call", "function_call_output"]


def test_the_phase_goes_back_and_reasoning_without_content_does_not(rig, wire_server):
    start(rig, wire_server)
    text = {"type": "message", "phase": "final_answer", "content": [{"text": "One."}]}
    wire_server.script += [
        completed({"type": "reasoning", "id": "rs", "summary": []}, text),
        "Two.",
    ]
    assert [rig.run("Go").answer, rig.run("More").answer] == ["One.", "Two."]
    items = wire_server.requests[1].body["input"]
    assert [item.get("phase") for item in items] == [None, "final_answer", None]


def test_a_model_without_reasoning_is_not_asked_for_any(rig, wire_server):
    session = start(rig, wire_server, "gpt-4.1")
    wire_server.script.append("Hi.")
    rig.wait(session.complete([Message.user("Hi")], purpose="title"))
    assert not {"include", "reasoning", "tools"} & wire_server.requests[0].body.keys()
