import json
from types import SimpleNamespace

import pytest

from pegboard import Compactor, Message
from pegboard.testing import call


def items(*statuses):
    return [{"text": f"Step {n}", "status": status} for n, status in enumerate(statuses, 1)]


def test_the_latest_list_outlives_compaction(rig):
    async def forget(job):
        return [Message.user("Gone.")]

    compactor = SimpleNamespace(pegboard_compactors=lambda: [Compactor("forget", forget)])
    session = rig.start("todo", compactor)
    first, second = items("pending", "pending"), items("completed", "in_progress")
    rig.run("Go", call("todo", items=first), call("todo", items=second), "Done.")
    assert rig.wait(session.compact())
    (_, kept) = session.messages
    assert "[x] Step 1\n[>] Step 2" in kept.text
    assert rig.command("/todo") in kept.text


@pytest.mark.parametrize("bad", [None, "text", [{"text": ""}], items([]), items("pending") * 101])
def test_a_bad_list_is_explained_and_leaves_the_old_one(rig, bad):
    rig.start("todo")
    rig.call("todo", items=items("pending"))
    result = rig.call("todo", items=bad)
    assert result.status == "error"
    assert "Error" not in result.text
    assert "[ ] Step 1" in rig.command("/todo")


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
