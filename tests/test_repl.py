import signal
import termios
import threading

import pytest

from pegboard.testing import call
from support import eventually
from support.terminal import Terminal


def test_markdown_is_rendered_as_it_streams_and_printed_once(repl, server):
    seen = threading.Event()
    items = "".join(f"- item {n}.\n" for n in range(60))
    server.script.append(["A **bold** List<Item>", lambda: seen.wait(30), f"\n\n{items}\nThe end."])
    terminal = repl()
    terminal.enter("hello there")
    terminal.wait_for("A bold List<Item>")
    seen.set()
    terminal.wait_for("The end.")
    terminal.wait_until_idle()
    for text in ["> hello there", "A bold List<Item>", *(f"item {n}." for n in range(60))]:
        assert terminal.text.count(text) == 1


def test_calls_and_diffs_are_shown(repl, cli, server):
    cli.write("a.py", "x = 1\n")
    edit = call("edit", path="a.py", old_string="1", new_string="2")
    server.script += [call("read", path="a.py"), edit, "Changed."]
    terminal = repl("change it")
    terminal.wait_for("Changed.")
    assert "• read a.py" in terminal.text
    assert "• edit a.py · +1 -1\n  1 -x = 1\n  1 +x = 2" in terminal.text


def test_an_approval_shows_the_change_takes_one_key_and_keeps_the_draft(repl, cli, server):
    typed = threading.Event()
    server.script += [
        [lambda: typed.wait(30), call("write", path="a", content="new\n")],
        "Written.",
    ]
    terminal = repl("--approval", "always", "write it")
    terminal.send("yes, a draft")
    terminal.wait_for("yes, a draft")
    typed.set()
    terminal.wait_for("+new")
    assert not (cli.workspace / "a").exists()
    terminal.send("y")
    terminal.wait_for("Written.")
    assert (cli.workspace / "a").read_text() == "new\n"
    terminal.wait_for("> yes, a draft")


def test_a_message_typed_during_a_turn_steers_it(repl, server):
    typed = threading.Event()
    server.script += [[lambda: typed.wait(30), call("ls")], "Noted."]
    terminal = repl("start")
    eventually(lambda: server.requests)
    terminal.enter("also this")
    terminal.wait_for("↳ also this")
    typed.set()
    terminal.wait_for("Noted.")
    assert server.requests[-1]["messages"][-1]["content"] == "also this"


def test_escape_stops_a_command_and_the_session_goes_on(repl, server):
    command = "touch made; echo $((6 * 7)); sleep 600"
    server.script += [call("bash", command=command), "Still here."]
    terminal = repl("wait")
    terminal.wait_for("  42")
    terminal.send("\x1b")
    terminal.wait_for("Interrupted.")
    terminal.wait_for("── Changed made ·")
    terminal.enter("and now?")
    terminal.wait_for("Still here.")
    assert server.results[0].startswith("42\nInterrupted")


def test_escape_sequences_from_a_model_or_a_tool_never_reach_the_terminal(repl, server):
    title = "\x1b]0;taken\x07\x1b[2J\x9b"
    server.script += [
        [title, call("bash", command=f"printf '{title}'")],
        f"```\n{title}\n```\nOver.",
    ]
    terminal = repl("go")
    terminal.wait_for("Over.")
    assert b"\x1b]0;taken" not in terminal.raw
    assert b"\x1b[2J" not in terminal.raw
    assert r"\x1b]0;taken" in terminal.text


def test_slash_commands(repl):
    terminal = repl()
    terminal.enter("/hlep")
    terminal.wait_for("There is no command /hlep. Did you mean /help?")
    terminal.enter("/help")
    terminal.wait_for("/exit")
    terminal.enter("/exit")
    assert terminal.wait_for_exit() == 0


def test_the_text_of_a_command_is_sent_and_not_shown(cli, repl, server):
    cli.write(".pegboard/commands/go.md", "Begin\n" + "A rule.\n" * 80)
    server.script += ["Followed."]
    terminal = repl("--trust")
    terminal.enter("/go")
    terminal.wait_for("Followed.")
    assert "Begin … (81 lines)" in terminal.text
    assert "A rule." not in terminal.text
    assert server.requests[0]["messages"][-1]["content"].count("A rule.") == 80


@pytest.mark.parametrize("way_out", ["\x04", "\x03\x03", signal.SIGTERM, signal.SIGHUP])
def test_every_way_out_restores_the_terminal(repl, way_out):
    terminal = repl()
    (terminal.send if isinstance(way_out, str) else terminal.child.kill)(way_out)
    terminal.wait_for_exit()
    assert termios.tcgetattr(terminal.child.child_fd)[3] & termios.ICANON
    assert terminal.raw.rfind(b"\x1b[?2004l") > terminal.raw.rfind(b"\x1b[?2004h")
    assert "Traceback" not in terminal.text


def test_a_pipe_gets_plain_text(cli, server):
    server.script += ["**One.**", "Two."]
    done = cli(stdin="first\n\nsecond\n")
    assert done.returncode == 0
    assert done.stdout.split() == [">", "first", "One.", ">", "second", "Two."]


def test_a_dumb_terminal_can_still_approve(cli, server):
    server.script += [call("write", path="a", content="new"), "Written."]
    with Terminal(cli, "--approval", "always", "go", TERM="dumb") as terminal:
        terminal.wait_for("\n?")
        terminal.send("y\r")
        terminal.wait_for("Written.")
        assert b"\x1b" not in terminal.raw
    assert (cli.workspace / "a").exists()


def test_a_job_that_ends_between_turns_is_named(repl, cli, server):
    command = "until [ -e go ]; do sleep 0.05; done; exit 3"
    server.script += [call("bash", command=command, background=True), "Started."]
    terminal = repl("Start it", columns=120)
    terminal.wait_for("Started.")
    terminal.wait_until_idle()
    cli.write("go", "")
    terminal.wait_for("has ended: Exit status 3. See /jobs 1.")
    eventually(lambda: "1 job" not in terminal.text)


def test_a_call_that_a_kill_cut_off_is_named_on_resuming(repl, server):
    server.script.append(call("bash", command="echo $((6 * 7)); sleep 600"))
    first = repl("wait")
    first.wait_for("  42")
    first.child.kill(signal.SIGKILL)
    repl("--continue").wait_for("Cut off, and perhaps done in part: bash echo")


def test_a_sub_agent_that_is_stopped_leaves_word_of_what_it_did(repl, server):
    server.script += [call("task", agent="build", prompt="Go"), call("write", path="a", content="")]
    server.script += [call("bash", command="sleep 600"), "Seen."]
    terminal = repl("Hand it over")
    terminal.wait_for("[build] bash sleep 600")
    terminal.send("\x1b")
    terminal.wait_for("── Changed a ·")
    terminal.enter("and now?")
    terminal.wait_for("Seen.")
    assert "[build] write a" in server.results[-1]


def test_what_is_said_on_resuming_follows_the_replay(repl, cli, server, second_server):
    second_server.script.append("Said there.")
    cli("exec", "--model", "openai-compatible/far", "--base-url", second_server.url, "Go")
    terminal = repl("--continue")
    terminal.wait_for("tokens\n\nTo go on with this session's model")
