import asyncio
import json

import pytest

from pegboard.testing import call
from support.served import Served

pytestmark = pytest.mark.preloaded


def items(*statuses):
    return [{"text": f"Step {n}", "status": status} for n, status in enumerate(statuses, 1)]


def test_the_latest_list_outlives_compaction_and_bad_lists(cli, server):
    lists = [items("pending", "pending"), items("completed", "in_progress")]
    bad = [None, "text", [{"text": ""}], items([]), items("pending") * 101]
    server.script += [call("todo", items=each) for each in (*lists, *bad)] + ["Done.", "Again."]
    assert "[x] Step 1\n[>] Step 2" in cli("exec", "Go").stderr
    assert all(result.startswith(("Call it as", "An item has")) for result in server.results[2:])

    resume = ("exec", "resume", json.loads(cli("sessions", "list", "--json").stdout)[0]["id"])
    cli(*resume, "/compact")
    cli(*resume, "Go on")
    sent = "\n".join(message["content"] or "" for message in server.requests[-1]["messages"])
    assert "[ ] Step 1" not in sent
    assert (shown := cli(*resume, "/todo").stdout) == "The task list:\n[x] Step 1\n[>] Step 2\n"
    assert shown.strip() in sent


def test_the_server_gives_the_list_to_be_shown_whole(cli, server):
    server.script += [call("todo", items=items("in_progress")), "Done."]
    served = Served(cli)
    try:
        served.say(session := served.new_session(), "Go")
        parts = [part for message in served.get(f"{session}/message") for part in message["parts"]]
    finally:
        served.stop()
    (state,) = (part["state"] for part in parts if part["type"] == "tool")
    assert (state["output"], state["metadata"]["show_all"]) == ("[>] Step 1", True)


def test_exec_shows_the_list_as_one_item(cli, server):
    server.script += [call("todo", items=items(s)) for s in ("pending", "completed")] + ["Done."]
    events = [json.loads(line) for line in cli("exec", "--json", "Go").stdout.splitlines()]
    lists = [event for event in events if event.get("item", {}).get("type") == "todo_list"]
    assert [(event["type"], event["item"]["items"]) for event in lists] == [
        ("item.started", [{"text": "Step 1", "completed": False}]),
        ("item.updated", [{"text": "Step 1", "completed": True}]),
        ("item.completed", [{"text": "Step 1", "completed": True}]),
    ]
    assert len({event["item"]["id"] for event in lists}) == 1


def test_the_repl_shows_a_long_list_whole(repl, server):
    server.script += [call("todo", items=items(*["pending"] * 15)), "Listed."]
    terminal = repl("Go")
    terminal.wait_for("Listed.")
    assert all(f"[ ] Step {number}\n" in terminal.text for number in range(1, 16))


def test_the_task_at_hand_stands_above_the_prompt_while_the_turn_runs(rig):
    async def think(request):
        await seen.wait()
        return "Done."

    seen = asyncio.Event()
    items = [{"text": "Read", "status": "completed"}, {"text": "Mend", "status": "in_progress"}]
    rig.start("todo")
    rig.model.script += [call("todo", items=items), think]
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.wait_for("[>] Mend · 1 of 2 done")
        seen.set()
        terminal.wait_for("Done.")
        terminal.enter("/todo")
        terminal.wait_for("The task list:")
        assert "1 of 2 done" not in terminal.text
