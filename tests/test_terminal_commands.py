"""The keys and commands that users of other agents expect."""

import asyncio
import base64
import json
import re
import shlex
import sys
import threading
from types import SimpleNamespace

import pytest

from pegboard import Effects, Stop, tool
from pegboard.testing import call
from support import eventually, need
from support.terminal import Terminal

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SERVE = """import socket, time
server = socket.create_server(("127.0.0.1", 0))
print("on", server.getsockname()[1], flush=True)
time.sleep(600)
"""


def test_ctrl_z_suspends_and_fg_comes_back_with_the_draft(cli, server):
    server.script.append("Back.")
    shell = SimpleNamespace(program=need("bash"), workspace=cli.workspace, environ=cli.environ)
    with Terminal(shell, "--norc", "-i") as terminal:
        terminal.send(f"{cli.program}\r")
        terminal.wait_for("scripted")
        terminal.send("a draft\x1a")
        terminal.wait_for("Stopped")
        terminal.send("echo $((6 * 7))th; fg\r")
        terminal.wait_for("42th")
        terminal.wait_for("> a draft")
        terminal.enter(", sent")
        terminal.wait_for("Back.")
    assert server.requests[0]["messages"][-1]["content"] == "a draft, sent"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a job's ports")
def test_ctrl_b_makes_a_job_that_the_user_can_list_show_and_stop_during_a_turn(repl, cli, server):
    cli.write("serve.py", SERVE)
    stopped = threading.Event()
    server.script += [
        call("bash", command="sleep 600", background=True),
        call("bash", command="python3 serve.py"),
        [lambda: stopped.wait(30), call("job_output", job=2)],
        "Over.",
    ]
    terminal = repl("go", columns=100)
    port = eventually(lambda: re.search(r"  on (\d+)\n", terminal.text))[1]
    terminal.send("\x02")
    terminal.wait_for(f"• bash python3 serve.py · job 2, in the background\n  on {port}\n")
    terminal.wait_for(f"server is open at localhost:{port} (python3 serve.py).")
    terminal.enter("/jobs")
    listed = rf"1  sleep 600 · running for \d+ s\n2  python3 serve.py · running .* · port {port}\n"
    eventually(lambda: re.search(listed, terminal.text))
    terminal.enter("/jobs 2")
    terminal.wait_for(f"port {port}\n\non {port}\n")
    terminal.enter("/jobs stop 7")
    terminal.wait_for("There is no job 7.")
    terminal.enter("/jobs stop 2")
    terminal.wait_for("2  python3 serve.py · stopped by the user")
    stopped.set()
    terminal.wait_for("Over.")
    assert f"on {port}\nThe user sent this command to the background" in server.results[1]
    assert server.results[2].startswith("[Stopped by the user")


def test_ctrl_b_leaves_a_command_whose_result_a_plugin_needs(rig):
    session = rig.start("bash", sandbox="danger-full-access")

    async def begin():
        command = "echo $((6 * 7)); until [ -e go ]; do sleep 0.05; done; exit 1"
        return asyncio.create_task(session.call("bash", {"command": command}))

    with rig.repl() as terminal:
        check = rig.wait(begin())
        while not any("42" in getattr(event, "text", "") for event in rig.events):
            rig.wait(asyncio.sleep(0.02))
        terminal.type("\x02")
        terminal.wait_for("so it stays in the foreground")
        rig.write("go", "")
        assert rig.wait(check).status == "error"


def test_an_image_is_pasted_from_the_clipboard_or_by_its_path(repl, cli, server, tmp_path):
    shot, clipboard, program = tmp_path / "a shot.png", tmp_path / "held", tmp_path / "bin/xclip"
    shot.write_bytes(PNG)
    clipboard.write_text("only text")
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\ncat {clipboard}\n")
    program.chmod(0o755)
    server.script.append("Seen.")
    terminal = repl(columns=600, DISPLAY=":0", PATH=f"{program.parent}:{cli.environ['PATH']}")
    terminal.send("\x16")
    terminal.wait_for("There is no image on the clipboard.")
    clipboard.write_bytes(PNG)
    terminal.send("see\x16")
    terminal.wait_for("> see [Image 1]")
    for spelt in (shlex.quote(str(shot)), str(shot).replace(" ", "\\ "), shot.as_uri(), "no.png"):
        terminal.send(f"\x1b[200~{spelt}\x1b[201~")
    terminal.wait_for("no.png")
    terminal.enter(" please")
    terminal.wait_for("Seen.")
    sent = server.requests[0]["messages"]
    assert json.dumps(sent).count("data:image/png;base64,") == 2
    assert json.dumps(sent).count(json.dumps(f'@"{shot}"')[1:-1]) == 3
    assert "@no.png" not in terminal.text


def test_export_clear_resume_and_an_exit_in_mid_turn(repl, cli, server):
    server.script += ["About apples.", "Resumed.", call("bash", command="sleep 600")]
    terminal = repl("apples?")
    terminal.wait_for("── ")
    terminal.enter("/export")
    name, id = eventually(lambda: re.search(r"to (pegboard-(.+)\.md)", terminal.text)).groups()
    assert "About apples." in (cli.workspace / name).read_text()
    cli.write("mine.html", "mine")
    terminal.enter("/export mine.html")
    terminal.wait_for("File exists")
    assert (cli.workspace / "mine.html").read_text() == "mine"

    terminal.enter("/clear")
    eventually(lambda: terminal.text.count("Pegboard 0.") == 2)
    assert "apples" not in "".join(terminal.screen.display)
    assert "About apples." in terminal.text
    terminal.enter(f"/resume {id[:5]}")
    eventually(lambda: terminal.text.count("About apples.") == 2)
    terminal.enter("/clear")
    eventually(lambda: terminal.text.count("Pegboard 0.") == 4)
    terminal.enter("/resume")
    terminal.wait_for("│ About apples.")
    terminal.send("\r")
    eventually(lambda: terminal.text and terminal.raw.count(b"Pegboard 0.") == 5)
    terminal.enter("more")
    terminal.wait_for("Resumed.")
    assert "apples?" in json.dumps(server.requests[-1])

    terminal.wait_until_idle()
    terminal.enter("wait")
    terminal.wait_for("• bash sleep 600")
    terminal.enter("/exit")
    assert terminal.wait_for_exit() == 0


def test_plan_takes_a_task_and_changes_nothing(rig):
    rig.start("agents", "files")
    rig.model.script += [call("write", path="a", content="x"), "Thought."]
    with rig.repl() as terminal:
        terminal.enter("/plan add a file")
        terminal.wait_for("Thought.")
        assert "• write a · refused" in terminal.text
        terminal.enter("/plan")
        terminal.wait_for("There is no plan yet.")
    assert rig.session.messages[0].text == "add a file"
    assert not (rig.workspace / "a").exists()


class Guard:
    def pegboard_rewrite_message(self, message):
        return Stop("It holds a key.") if "hunter2" in message.text else None


def test_a_side_question_shares_the_prefix_and_leaves_no_trace(rig):
    rig.start("sessions", "files", Guard())
    answered = asyncio.Event()

    async def slowly(request):
        await answered.wait()
        return call("read", path="a")

    rig.model.script += [slowly, "Over."]
    rig.model.asides["side question"] = "It is blue."
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.enter("/btw is hunter2 right?")
        terminal.wait_for("It holds a key.")
        terminal.enter("/btw which colour?")
        terminal.wait_for("> /btw which colour?\n\nIt is blue.")
        answered.set()
        terminal.wait_for("Over.")
    first, aside, last = (each for each in rig.model.requests if each.is_conversation)
    assert (aside.system, aside.tools) == (first.system, first.tools)
    assert aside.messages[: len(first.messages)] == first.messages
    assert aside.messages[-1].text == "which colour?"
    assert not re.search("colour|blue", repr(last.messages) + repr(rig.session.log.entries))


def test_a_dismissed_summary_leaves_the_history(rig):
    session = rig.start("compaction")
    for number in range(6):
        rig.run(f"Step {number}.", "word " * 500)
    before = session.messages
    rig.model.asides["summarizer"] = "The port is 80.\nTests pass."
    with rig.repl() as terminal:
        terminal.enter("/compact")
        terminal.wait_for("The history stays as it was.")
    assert rig.questions[0].draft == "The port is 80.\nTests pass."
    assert session.messages == before


def test_compact_uses_the_summary_as_it_was_edited(repl, server):
    server.script += [*["word " * 400 + f"End {n}." for n in range(3)], "Over."]
    server.aside = "The port is 80.\nTests pass."
    terminal = repl()
    for number in range(3):
        terminal.enter(f"step {number}")
        eventually(lambda wanted=number + 1: terminal.text.count("── ") == wanted)
    terminal.enter("/compact")
    terminal.wait_for("┃ The port is 80.\n┃ Tests pass.")
    terminal.send("\x05\x7f80.\nKeep this.\r")
    terminal.wait_for("Compacted from")
    terminal.enter("go on")
    terminal.wait_for("Over.")
    assert r"The port is 8080.\nKeep this.\nTests pass." in json.dumps(server.requests[-1])


def test_diff_lists_files_folds_what_git_ignores_and_pages(repl, cli, server):
    cli.write(".gitignore", "site/\n*.mo\n")
    cli.write("a.py", "x = 1\n")
    build = "mkdir site; for n in 1 2 3; do seq 9000 9999 > site/$n.html; done; seq 100 160 > b.txt"
    build += "; touch {1..30}.mo"
    edit = call("edit", path="a.py", old_string="1", new_string="2")
    server.script += [edit, "Edited.", call("bash", command=build), "Built."]
    terminal = repl("go")
    terminal.wait_for("── Changed a.py")
    terminal.enter("/diff")
    terminal.wait_for("changed  a.py  +1 -1\n\na.py\n1 -x = 1\n1 +x = 2\n")
    terminal.enter("build")
    terminal.wait_for("── Changed b.txt ·")
    terminal.enter("/diff")
    terminal.wait_for("┃ › 1  changed  a.py  +1 -1\n┃   2  new      b.txt  +61\n")
    assert "ignored  site  3 files" in terminal.text
    assert "ignored  28 more, in other places" in terminal.text
    terminal.send("\r")
    terminal.wait_for("File 1 of 2")
    terminal.send("n")
    terminal.wait_for("1 +100")
    assert "+160" not in terminal.text
    terminal.send(" " * 6)
    terminal.wait_for("61 +160")
    terminal.send("q")
    eventually(lambda: "┃" not in terminal.text)
    assert "+9000" not in terminal.text
    terminal.enter("/diff site/2.html")
    terminal.wait_for("1 +9000")


@tool(effects=Effects(), name="mcp__docs__lookup")
def lookup() -> str:
    """Look it up."""
    return "page " * 4000


def test_context_and_cost_have_bars_by_tool_skill_server_and_sub_agent(rig):
    rig.write(".pegboard/skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\n" + "Rule. " * 500)
    rig.write("a", "text\n" * 500)
    prices = {"scripted/*": {"input": 100, "output": 100}}
    server = SimpleNamespace(pegboard_tools=lambda: [lookup])
    plugins = ("agents", "compaction", "costs", "files", "skills", server)
    rig.start(*plugins, settings={"costs": {"prices": prices}})
    task = call("task", agent="explore", prompt="Look. " * 300)
    steps = [call("mcp__docs__lookup"), call("skill", name="pdf"), call("read", path="a"), task]
    rig.run("go", *steps, "Found. " * 300, "Over.")
    with rig.repl() as terminal:
        terminal.enter("/context")
        terminal.enter("/cost")
        terminal.wait_for("Where the money went")
        context, _, cost = terminal.text.partition("> /cost")
    for chart in (context, cost):
        rows = re.findall(r"(?m)^([█-▏]+) +(\d+)% +\$?([\d,.]+)  (.+)", chart)
        assert rows[0][3] == "MCP server docs"
        assert {"skill pdf", "output of read", "sub-agent explore"} <= {row[3] for row in rows}
        assert all(abs(len(bar) - int(share) / 5) <= 1.1 for bar, share, _, _ in rows)
    total = float(re.search(r"total .*\$([\d.]+)", cost)[1])
    assert sum(float(row[2]) for row in rows) == pytest.approx(total, abs=0.05)


def test_a_commands_turn_is_known_by_what_was_typed(repl, cli, server):
    cli.write(".pegboard/commands/go.md", "Begin with $ARGUMENTS\n" + "A rule.\n" * 9)
    server.script += [call("write", path="a", content="x"), "Followed."]
    terminal = repl("--trust")
    terminal.enter("/go fast")
    terminal.wait_for("── ")
    terminal.enter("/exit")
    terminal.wait_for_exit()
    terminal = repl("--continue", "--trust")
    terminal.wait_for("> /go fast\n  Begin with fast … (10 lines)")
    terminal.enter("/undo")
    terminal.wait_for('Undo the changes of "/go fast"?')


def test_trust_is_named_where_it_is_why_something_is_missing(cli):
    cli.write(".pegboard/commands/old.md", "Old.")
    assert cli("trust", "--yes").returncode == 0
    cli.write(".pegboard/commands/ship.md", "Ship.")
    with Terminal(cli, columns=200) as terminal:
        terminal.wait_for("Trust them?")
        terminal.send("n")
        terminal.wait_for("scripted")
        terminal.enter("/status")
        terminal.wait_for("(trusted in part: .pegboard/commands/old.md)")
        terminal.enter("/ship")
        terminal.wait_for("commands/ship.md is ignored, as it is not trusted.")
        terminal.enter("/nothing")
        terminal.wait_for("There is no command /nothing.")
        assert terminal.text.count("as it is not trusted") == 1


def test_escape_stops_a_side_question_and_not_the_turn(rig):
    rig.start("sessions")
    may_end = asyncio.Event()

    async def slowly(request):
        await may_end.wait()
        return "Over."

    async def never(request):
        await asyncio.Future()

    rig.model.script.append(slowly)
    rig.model.asides["side question"] = never
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.enter("/btw which colour?")
        terminal.wait_for("Answering the side question")
        terminal.type("\x1b")
        terminal.wait_for("Working")
        may_end.set()
        terminal.wait_for("Over.")
