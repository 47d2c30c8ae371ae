"""The protocol's own Python client, against the real command."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from pegboard.testing import call

MCP_SERVER = """
import json, os, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "tiny", "version": "1"}},
    "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": os.environ["GREETING"]}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


class Editor:
    def __init__(self):
        self.updates, self.asked, self.answer = [], [], "y"

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=self.answer)
        return schema.RequestPermissionResponse(outcome=outcome)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@asynccontextmanager
async def connected(cli, *arguments):
    editor = Editor()
    argv = [str(cli.program), "acp", *arguments]
    async with acp.spawn_agent_process(editor, *argv, env=cli.environ, cwd=cli.home) as (agent, _):
        assert (await agent.initialize(protocol_version=1)).agent_capabilities.load_session
        yield agent, editor


def text(words):
    return [schema.TextContentBlock(text=words)]


def test_a_task_with_an_approval_a_diff_a_plan_and_usage_then_loaded_again(cli, server):
    path = cli.write("a b.py", "x = 1\n")
    todo = call("todo", items=[{"text": "Change x", "status": "in_progress"}])
    edit = call("edit", path="a b.py", old_string="1", new_string="2")
    server.script += [["On ", "it.", todo, edit], "Done."]
    options = ["--approval", "always", "--config", "context_window=50000"]

    async def use():
        async with connected(cli, *options) as (agent, editor):
            id = (await agent.new_session(cwd=str(cli.workspace), mcp_servers=[])).session_id
            link = schema.ResourceContentBlock(name="a b.py", uri=path.as_uri())
            answer = await agent.prompt(session_id=id, prompt=[*text("Change"), link])
            assert (answer.stop_reason, editor.text()) == ("end_turn", "On it.Done.")
            ((asked, choices),) = editor.asked
            assert "+x = 2" in asked.content[0].content.text
            assert [each.kind for each in choices][::3] == ["allow_once", "reject_once"]
            diff = editor.of("tool_call_update")[-1].content[0]
            assert (diff.path, diff.old_text, diff.new_text) == (str(path), "x = 1\n", "x = 2\n")
            assert editor.of("plan")[0].entries[0].status == "in_progress"
            assert editor.of("usage_update")[0].size == 50_000
            offered = editor.of("available_commands_update")[0].available_commands
            assert "undo" in [command.name for command in offered]
            await agent.prompt(session_id=id, prompt=text("/undo"))
            assert path.read_text() == "x = 1\n"

        async with connected(cli) as (agent, editor):
            (listed,) = (await agent.list_sessions(cwd=str(cli.workspace))).sessions
            await agent.load_session(cwd=listed.cwd, session_id=listed.session_id, mcp_servers=[])
            assert editor.text("user_message_chunk").startswith("Change")
            assert (editor.text(), len(editor.of("tool_call"))) == ("On it.Done.", 2)

    asyncio.run(use())


def test_modes_cancelling_errors_and_the_editors_own_mcp_server(cli, server):
    script = cli.write("tiny.py", MCP_SERVER)
    greeting = [schema.EnvVariable(name="GREETING", value="hello from the editor")]
    tiny = schema.McpServerStdio(
        name="tiny", command=sys.executable, args=[str(script)], env=greeting
    )
    server.script += [call("mcp__tiny__greet"), "ok", call("write", path="a", content=""), "ok"]
    server.script += [call("bash", command="sleep 600")]

    async def use():
        async with connected(cli, "--config", "plugins.mcp.wait=60") as (agent, editor):
            session = await agent.new_session(cwd=str(cli.workspace), mcp_servers=[tiny])
            id = session.session_id
            await agent.prompt(session_id=id, prompt=text("greet"))
            assert server.results[0] == "hello from the editor"

            assert session.modes.current_mode_id == "build"
            await agent.set_session_mode(session_id=id, mode_id="plan")
            await agent.prompt(session_id=id, prompt=text("write"))
            assert not (cli.workspace / "a").exists()
            with pytest.raises(acp.RequestError, match="plan"):
                await agent.set_session_mode(session_id=id, mode_id="plann")

            await agent.set_session_mode(session_id=id, mode_id="build")
            turn = asyncio.create_task(agent.prompt(session_id=id, prompt=text("wait")))
            while not any(each.kind == "execute" for each in editor.of("tool_call_update")):
                await asyncio.sleep(0.02)
            await agent.cancel(session_id=id)
            assert (await turn).stop_reason == "cancelled"
            with pytest.raises(acp.RequestError, match="400"):
                await agent.prompt(session_id=id, prompt=text("again"))

    asyncio.run(use())


def test_nothing_but_the_protocol_reaches_standard_output(cli, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "print('at import')\ndef pegboard_services(): print('later')"
    )
    (tmp_path / "noisy-1.dist-info").mkdir()
    (tmp_path / "noisy-1.dist-info/METADATA").write_text("Name: noisy\nVersion: 1\n")
    (tmp_path / "noisy-1.dist-info/entry_points.txt").write_text("[pegboard]\nnoisy = noisy\n")
    cli.environ["PYTHONPATH"] = str(tmp_path)
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    with cli.start("acp", stdin=subprocess.PIPE) as process:
        print(json.dumps(request), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["result"]["protocolVersion"] == 1
        rest, noise = process.communicate()
    assert (rest, noise.split(), process.returncode) == ("", ["at", "import", "later"], 0)
