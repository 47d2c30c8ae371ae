"""Servers that misbehave, and the files that name them."""

import json
import re
import sys
import time
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

import pegboard
from pegboard.testing import call
from pegboard_mcp._tools import alias
from support import eventually, is_running, need
from support.packs import pack_plugin

pytestmark = pytest.mark.preloaded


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


def configure(cli, servers, settings="plugins.mcp.wait = 120"):
    cli.write(".mcp.json", json.dumps({"mcpServers": servers}))
    (cli.home / "config.toml").write_text(settings)


def offered(request):
    tools = (each["function"] for each in request["tools"])
    return {each["name"]: each for each in tools if each["name"].startswith("mcp")}


def test_with_no_server_the_model_sees_nothing(rig):
    assert start(rig, {}) == {}
    assert "no MCP servers" in rig.command("/mcp")


@given(st.lists(st.tuples(st.text("a_.", max_size=4), st.text("a_.é", max_size=70)), unique=True))
def test_aliases_are_safe_and_never_clash(pairs):
    names = {alias(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_odd_names_and_unions_are_mended_and_only_a_bad_tool_or_server_is_left_out(cli, server):
    names = ["a.b", "a_b", "a/b", "x" * 80, "x" * 81, "検索"]
    union = {"anyOf": [{"properties": {name: {"type": "string"}}} for name in "ab"]}
    schemas = {"union": union, "bad": {"properties": {"a": {"type": "txt"}}}, "worse": 3}
    shaped = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    broken = {"gone": {"command": "no-such-program"}, "unset": {"url": "${UNSET}"}}
    configure(cli, {"s": rough(*names, *shaped), **broken})
    server.script += [lambda request: [call(n) for n in offered(request) if "__" in n], "ok"]
    told = cli("exec", "--trust", "--yes", "go").stderr

    tools = offered(server.requests[0])
    assert sorted(json.loads(each)[0] for each in server.results) == sorted([*names, "union"])
    assert "mcp__s__a_b" in tools
    assert tools["mcp__s__union"]["parameters"] == {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
    }
    assert re.findall(r"The tool (\w+) of s is left out", told) == ["bad", "worse"]
    assert re.search(r"(?s)server gone failed.*no-such-program", told)
    assert "server unset failed: the variable UNSET is not set" in told


def test_a_late_server_holds_nothing_up_and_leaves_the_prefix_alone(cli, server):
    servers = {"late": rough("echo", gate="open"), "mute": rough(gate="never", connect_timeout=0.1)}
    configure(cli, servers, "plugins.mcp.wait = 0.01\nplugins.loops.enabled = false")

    def search_until_it_is_there(request):
        (cli.workspace / "open").touch()
        if "mcp__late__echo: Does" in (found := server.results[-1]) and "mute: failed" in found:
            return call("mcp_call", name="mcp__late__echo", arguments={"a": 1})
        server.script.appendleft(search_until_it_is_there)
        time.sleep(0.2)
        return call("mcp_search", query="echo")

    server.script += [call("mcp_search"), search_until_it_is_there, "Done."]
    done = cli("exec", "--trust", "--yes", "go")
    assert "Server late: connecting" in server.results[0]
    assert json.loads(server.results[-1])[:2] == ["echo", {"a": 1}]
    assert "mute failed: it did not answer in 0.1 s" in done.stderr
    assert offered(server.requests[0]).keys() == {"mcp_search", "mcp_call"}
    assert server.requests[-1]["tools"] == server.requests[0]["tools"]


def test_200_tools_add_under_2_kb_and_policies_judge_each_by_its_name(cli, server):
    rules = "allow.tools = ['mcp__big__tool1*']\ndeny.tools = ['mcp__big__tool13']"
    servers = {"big": rough(*(f"tool{number}" for number in range(200)))}
    configure(cli, servers, f"plugins.mcp.wait = 120\n[plugins.permissions]\n{rules}")
    calls = [call("mcp_call", name=f"mcp__big__tool{number}") for number in (199, 13, 2)]
    server.script += [[call("mcp_search", query="tool199"), *calls], "ok"]
    cli("exec", "--trust", "go")
    assert len(json.dumps(offered(server.requests[0]))) < 2000
    found, _, denied, unasked = server.results
    assert found.startswith("mcp__big__tool199:")
    assert ("deny.tools" in denied, unasked.startswith("Refused")) == (True, True)
    assert (cli.workspace / "calls").read_text() == "tool199\n"


def test_a_call_that_crashes_or_hangs_is_not_repeated_and_the_next_reconnects(cli, server):
    configure(cli, {"s": rough("crash", "echo"), "slow": rough("hang", call_timeout=0.05)})
    echo = call("mcp__s__echo")
    server.script += [
        [call("mcp__s__crash"), echo, echo],
        "One.",
        [echo, call("mcp__slow__hang")],
        "Two.",
    ]
    shown = cli("--trust", "--yes", stdin="go\n/mcp s\nmore\n").stdout
    crashed, first, second, third, hung = server.results
    assert "may or may not" in crashed
    assert crashed.endswith("Out of cheese")
    assert len(crashed) < 1400
    assert first == second != third  # Each names its process.
    assert "s: connected, 2 tools" in shown
    assert "did not answer in 0.05 s" in hung
    assert (cli.workspace / "calls").read_text().split()[:4] == ["crash", "echo", "echo", "echo"]


def test_a_command_that_runs_no_turn_starts_no_server(cli):
    configure(cli, {"s": {"command": "touch", "args": ["started"]}})
    assert cli("sandbox", "--trust", "--", "sleep", "2").returncode == 0
    assert not (cli.workspace / "started").exists()
    cli("mcp", "list", "--trust")
    assert (cli.workspace / "started").exists()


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_mcp_json_as_people_save_it_is_used_once_trusted(cli, encoding):
    entry = rough("écho", type="stdio", autoApprove=[], command="${UNSET:-" + sys.executable + "}")
    servers = {"off": {"command": "x", "disabled": True}, "誤": {"url": 3}, "s": entry}
    text = json.dumps({"mcpServers": servers}, indent="\t", ensure_ascii=False)
    (path := cli.workspace / ".mcp.json").write_bytes(text.replace("\n", " \r\n").encode(encoding))
    untrusted = cli("mcp", "list", "--json")
    assert (untrusted.stdout, "is not trusted" in untrusted.stderr) == ("[]\n", True)
    trusted = cli("mcp", "list", "--json", "--trust")
    assert [row["tools"] for row in json.loads(trusted.stdout)] == [[alias("s", "écho")]]
    assert trusted.stderr.startswith(f"{path}: the server 誤 is skipped: line 8: url: ")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b'{\n"mcpServers": {\n# none\n}}', "line 3 is not valid JSON"),
        (b'{\n"mcpServers": {"\xe9": {}}}', "line 2 is not UTF-8"),
        (b'{"mcpServers": {"a": {"url": "x", "call_timeout": NaN}}}', "time limit is over 0"),
        (b'{\n"mcpServers": []}', 'line 2: its form must be {"mcpServers"'),
        (b'{"mcpServers": {"a": {"url": "x"},\n"a": {}}}', "line 2: a is given twice"),
        (
            b'{"x": [{"args": "}\\""}],\r\n"mcpServers": {"a": {\r\n"args"\r\n: "-y"}}}',
            "line 3: args",
        ),
        (b'{"mcpServers": {"a": {"args": [\n1]}}}', "line 1: args.0"),
        (b'{"mcpServers": {\n"a": {}}}', "line 2: A server has either a command or a url"),
    ],
)
def test_a_broken_mcp_json_is_named_with_the_cause(rig, text, reason):
    path = rig.write(".mcp.json", text)
    start(rig, {}, trust=True)
    assert str(path) in rig.notices[0]
    assert reason in rig.notices[0]


@pytest.mark.parametrize("form", ['{"mcpServers": %s,}', '// ours\n{"servers": %s}', "%s"])
def test_mcp_json_has_several_forms_and_its_paths_start_at_the_root(cli, server, form):
    (cli.workspace / ".git").mkdir()
    cli.write("tools/run.py", Path(__file__).with_name("rough_server.py").read_text())
    entry = rough("a", cwd="tools")
    entry["args"][0] = "./run.py"
    configure(cli, {})
    cli.write(".mcp.json", form % json.dumps({"s": entry}))
    server.script += [call("mcp__s__a"), "Done."]
    cli("exec", "--trust", "--yes", "--cd", cli.write("deep/file", "").parent, "Go")
    assert (cli.workspace / "tools/calls").read_text() == "a\n"


def test_servers_come_from_packs_and_from_codexs_config(rig):
    theirs = rough("a", "b")
    entry = {**theirs, "args": ["${CLAUDE_PLUGIN_ROOT}/run.py", theirs["args"][1]]}
    files = {".mcp.json": {"s": entry}, "run.py": Path(theirs["args"][0]).read_text()}
    table = {**theirs, "disabled_tools": ["b"], "required": True}
    rig.write(".codex/config.toml", tomli_w.dumps({"mcp_servers": {"c": table}}))
    tools = start(rig, {}, pack_plugin(rig, files), trust=True)
    wanted = {"mcp__plugin_kit_s__a", "mcp__plugin_kit_s__b", "mcp__c__a"}
    assert {name for name in tools if name.startswith("mcp__")} == wanted
    assert "mcp_servers.c.required in .codex/config.toml is not used" in rig.notices[0]


def test_the_tools_before_a_fault_in_the_listing_are_used(rig):
    tools = start(rig, {"s": rough(*(f"t{number}" for number in range(50)), {"name": "bad page"})})
    assert "mcp_search" in tools
    assert "s listed 50 tools, and then failed" in rig.notices[0]
    assert rig.call("mcp_call", name="mcp__s__t49").status == "ok"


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
