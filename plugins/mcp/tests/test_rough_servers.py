"""Servers that misbehave, and the files that name them."""

import asyncio
import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pegboard
from pegboard.testing import call
from pegboard_mcp._tools import alias
from support import eventually, is_running, need


def rough(*tools, gate=".", **config):
    plain = {"description": "Does a thing. " * 5, "inputSchema": {"type": "object"}}
    listed = [{**plain, **({"name": each} if isinstance(each, str) else each)} for each in tools]
    script = str(Path(__file__).with_name("rough_server.py"))
    options = json.dumps({"tools": listed, "gate": gate}, ensure_ascii=False)
    return {"command": sys.executable, "args": [script, options], **config}


def start(rig, servers, *plugins, wait=120, settings=(), **config):
    table = {"mcp": {"servers": servers, "wait": wait}, **dict(settings)}
    rig.start("mcp", *plugins, settings=table, **config)
    rig.run("hello", "hi")
    return {each.name: each for each in rig.model.requests[-1].tools}


def until(rig, text):
    eventually(lambda: rig.wait(asyncio.sleep(0.02)) or text in rig.command("/mcp"), 120)


def test_with_no_server_the_model_sees_nothing(rig):
    assert start(rig, {}) == {}
    assert "no MCP servers" in rig.command("/mcp")


def test_odd_names_get_safe_aliases_that_reach_the_right_tool(rig):
    names = ["a.b", "a_b", "a/b", "x" * 80, "x" * 81, "検索"]
    offered = start(rig, {"s": rough(*names)})
    reached = [json.loads(rig.call(name).text)[0] for name in offered if name.startswith("mcp__")]
    assert sorted(reached) == sorted(names)
    assert ("mcp__s__a_b" in offered, rig.notices) == (True, [])


@given(st.lists(st.tuples(st.text("a_.", max_size=4), st.text("a_.é", max_size=70)), unique=True))
def test_aliases_are_safe_and_never_clash(pairs):
    names = {alias(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_a_union_at_the_top_is_flattened_and_only_a_bad_tool_is_left_out(rig):
    union = {"anyOf": [{"properties": {name: {"type": "string"}}} for name in "ab"]}
    bad = {"type": "object", "properties": {"a": {"type": "txt"}}}
    tools = [{"name": "union", "inputSchema": union}, {"name": "bad", "inputSchema": bad}]
    offered = start(rig, {"s": rough(*tools, {"name": "worse", "inputSchema": 3}, "good")})
    assert offered["mcp__s__union"].schema == {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
    }
    assert offered.keys() == {"mcp__s__union", "mcp__s__good", "mcp_search", "mcp_call"}
    assert sorted(notice.split()[2] for notice in rig.notices) == ["bad", "worse"]


def test_a_late_server_holds_nothing_up_and_leaves_the_prefix_alone(rig):
    servers = {"late": rough("echo", gate="open"), "mute": rough(gate="never", connect_timeout=0.1)}
    assert start(rig, servers, wait=0.01).keys() == {"mcp_search", "mcp_call"}
    assert "Server late: connecting" in rig.call("mcp_search").text
    rig.write("open", "")
    until(rig, "late: connected")
    until(rig, "mute: failed: it did not answer in 0.1 s")
    using = call("mcp_call", name="mcp__late__echo", arguments={"a": 1})
    rig.run("go", call("mcp_search", query="echo"), using, "Done.")
    assert rig.results[0].text.startswith("mcp__late__echo: Does a thing.")
    assert json.loads(rig.results[1].text)[:2] == ["echo", {"a": 1}]
    assert rig.model.requests[-1].tools == rig.model.requests[0].tools


def test_200_tools_add_under_2_kb_and_policies_judge_each_by_its_name(rig):
    servers = {"big": rough(*(f"tool{number}" for number in range(200)))}
    rules = {"allow": {"tools": ["mcp__big__tool1*"]}, "deny": {"tools": ["mcp__big__tool13"]}}
    offered = start(rig, servers, "permissions", settings={"permissions": rules}, allow_all=False)
    assert len(json.dumps([vars(each) for each in offered.values()])) < 2000
    assert rig.call("mcp_search", query="tool199").text.startswith("mcp__big__tool199:")
    assert rig.call("mcp_call", name="mcp__big__tool199").status == "ok"
    assert rig.call("mcp_call", name="mcp__big__tool13").status == "denied"
    assert rig.questions == []
    assert rig.call("mcp_call", name="mcp__big__tool2").status == "denied"
    assert "mcp__big__tool2" in str(rig.questions)
    assert (rig.workspace / "calls").read_text() == "tool199\n"


def test_a_crash_fails_the_call_which_is_not_repeated_and_the_next_reconnects(rig):
    start(rig, {"s": rough("crash", "echo")})
    assert "may or may not" in rig.call("mcp__s__crash").text
    assert rig.notices[-1].endswith("Out of cheese")
    assert len(rig.notices[-1]) < 1200
    rig.run("go", [call("mcp__s__echo"), call("mcp__s__echo")], "Done.")
    assert (rig.workspace / "calls").read_text() == "crash\necho\necho\n"
    before = json.loads(rig.results[0].text)[2]
    assert "s: connected" in rig.command("/mcp s")
    assert json.loads(rig.call("mcp__s__echo").text)[2] != before


def test_a_call_has_a_time_limit(rig):
    start(rig, {"s": rough("hang", call_timeout=0.05)})
    assert "did not answer in 0.05 s" in rig.call("mcp__s__hang").text


def test_a_server_that_cannot_start_is_named_and_costs_only_itself(rig):
    servers = {"a": {"command": "no-such-program"}, "b": {"url": "${UNSET}"}, "c": rough("echo")}
    assert "mcp__c__echo" in start(rig, servers)
    assert "no-such-program" in rig.command("/mcp")
    assert "b: failed: the variable UNSET is not set" in rig.command("/mcp")


def test_a_server_may_be_sandboxed(rig):
    need("bwrap")
    servers = {"free": rough("echo"), "held": rough("echo", sandbox=True)}
    start(rig, servers, "bubblewrap", "landlock", sandbox="read-only")
    assert "calls" in rig.call("mcp__held__echo").text
    assert not (rig.workspace / "calls").exists()
    assert rig.call("mcp__free__echo").status == "ok"


def test_a_sub_agent_shares_its_parents_server(rig):
    start(rig, {"s": rough("echo")})

    async def as_child():
        async with pegboard.open_session(rig.session.board, parent=rig.session) as child:
            return await child.call("mcp__s__echo", {})

    assert rig.wait(as_child()).text == rig.call("mcp__s__echo").text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_mcp_json_as_people_save_it_is_used_once_trusted(rig, encoding):
    entry = rough("écho", type="stdio", autoApprove=[], command="${UNSET:-" + sys.executable + "}")
    servers = {"s": entry, "off": {"command": "x", "disabled": True}}
    text = json.dumps({"mcpServers": servers}, indent="\t", ensure_ascii=False)
    rig.write(".mcp.json", text.replace("\n", " \r\n").encode(encoding))
    assert start(rig, {}) == {}
    assert "is not trusted" in rig.notices.pop()
    assert alias("s", "écho") in start(rig, {}, trust=True)
    assert len(rig.notices) == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b'{\n"mcpServers": {\n// none\n}}', "line 3 is not valid JSON"),
        (b'{\n"mcpServers": {"\xe9": {}}}', "line 2 is not UTF-8"),
        (b'{"mcpServers": {"a": {"url": "x", "call_timeout": NaN}}}', "time limit is over 0"),
        (b'{"servers": {}}', "mcpServers"),
        (b'{"mcpServers": {"a": {"url": "x"}, "a": {}}}', "a is given twice"),
        (b'{"mcpServers": {"a": {"command": "x", "args": "-y"}}}', "a is skipped: args"),
        (b'{"mcpServers": {"a": {}}}', "either a command or a url"),
    ],
)
def test_a_broken_mcp_json_is_named_with_the_cause(rig, text, reason):
    path = rig.write(".mcp.json", text)
    start(rig, {}, trust=True)
    assert str(path) in rig.notices[0]
    assert reason in rig.notices[0]


def test_a_file_that_changed_after_trust_was_checked_is_not_run(rig):
    rig.write(".mcp.json", "{}")
    board = rig.start("mcp", trust=True).board
    rig.write(".mcp.json", json.dumps({"mcpServers": {"s": rough("echo")}}))

    async def tools_of_another_session():
        async with pegboard.open_session(board) as session:
            return session.tools

    assert rig.wait(tools_of_another_session()) == {}


def test_an_added_server_works_dies_with_pegboard_and_can_be_removed(cli, server):
    entry = rough("echo")
    cli("mcp", "add", "s", "--env", "A=b", "--", entry["command"], *entry["args"])
    listed = cli("mcp", "list", "--json")
    assert listed.stderr == ""
    (row,) = json.loads(listed.stdout)
    assert (row["state"], row["tools"]) == ("connected", ["mcp__s__echo"])

    server.script += [call("mcp__s__echo"), call("bash", command="sleep 170")]
    with cli.start("exec", "--yes", "--config", "plugins.mcp.wait=120", "go") as running:
        try:
            pid = json.loads(eventually(lambda: server.requests and server.results, 120)[0])[2]
            assert is_running(pid)
        finally:
            running.kill()
    eventually(lambda: not is_running(pid))
    assert cli("mcp", "remove", "s").returncode == 0
    assert "echo" not in (cli.home / "config.toml").read_text()
