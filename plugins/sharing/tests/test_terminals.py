"""Several real `pegboard` processes on one session."""

import base64
import json
import signal
import socket
import threading
from contextlib import chdir

import pytest

from pegboard import Call
from support import eventually

pytestmark = pytest.mark.preloaded

JOINED = "Another window has this session."


def said(server):
    return [each["content"] for each in server.requests[-1]["messages"] if each["role"] != "system"]


def only_session(cli):
    [session] = json.loads(cli("sessions", "list", "--json").stdout)
    return session["id"]


def answered(repl, server):
    server.script.append("First answer.")
    terminal = repl("First question.")
    terminal.wait_for("First answer.")
    terminal.wait_until_idle()
    return terminal


def test_an_idle_session_goes_to_whichever_terminal_speaks_next(cli, server, repl):
    first = answered(repl, server)
    server.script += ["Second answer.", "Third answer."]
    second = repl("--continue", "Second question.")
    first.wait_for("Second answer.")
    first.wait_until_idle()
    first.enter("Third question.")
    second.wait_for("Third answer.")
    first.wait_for("Third answer.")
    for terminal in (first, second):
        for order in ("First", "Second", "Third"):
            assert terminal.text.count(f"{order} question.") == 1, terminal.text
            assert terminal.text.count(f"{order} answer.") == 1, terminal.text
    assert "Second answer." in said(server)
    only_session(cli)


def test_a_running_turn_is_joined_in_mid_reply_and_steered(server, repl):
    go_on = threading.Event()
    server.script += [["Half a ", lambda: go_on.wait(30), "reply."], "Steered."]
    first = repl("Begin.")
    first.wait_for("Half a")
    second = repl("--continue")
    second.wait_for("Half a")
    second.enter("Use tabs.")
    first.wait_for("↳ Use tabs.")
    go_on.set()
    second.wait_for("Steered.")
    assert second.text.count("Half a reply.") == 1
    assert said(server)[-1] == "Use tabs."


def test_either_terminal_answers_a_question_and_leaving_answers_none(cli, server, repl):
    server.script += [Call("write", {"path": "a.txt", "content": "a"}), "Written."]
    first = repl("--approval", "always", "Write it.")
    first.wait_for("a.txt")
    second = repl("--continue")
    second.wait_for("yes")
    second.child.kill(signal.SIGHUP)
    second.wait_for_exit()
    third = repl("--continue")
    third.wait_for("yes")
    assert not (cli.workspace / "a.txt").exists()
    third.send("y")
    first.wait_for("Written.")
    assert (cli.workspace / "a.txt").read_text() == "a"
    first.enter("/help")
    first.wait_for("list the commands")


def test_exec_is_followed_stopped_and_then_taken_over(cli, server, repl):
    server.script += [["Going ", lambda: threading.Event().wait(30)], "Here again."]
    with cli.start("exec", "Work.") as headless:
        eventually(lambda: server.requests)
        terminal = repl("--continue")
        terminal.wait_for("Going")
        terminal.send("\x1b")
        assert headless.wait(30) == 130
    terminal.wait_for("Interrupted.")
    terminal.enter("Go on.")
    terminal.wait_for("Here again.")


def test_exec_takes_an_idle_session_from_a_terminal_that_shows_it(cli, server, repl):
    terminal = answered(repl, server)
    server.script += [Call("write", {"path": "a.txt", "content": "a"}), "From exec."]
    done = cli("exec", "resume", only_session(cli)[:6], "Write it.")
    assert done.stdout == "From exec.\n", done.stderr
    terminal.wait_for("From exec.")
    rewound = cli("exec", "--yes", "resume", only_session(cli), "/rewind 2 conversation")
    assert rewound.returncode == 0, rewound.stderr
    terminal.wait_for("taken back to an earlier point")


def test_a_session_with_a_job_stays_where_it_is_and_takes_messages(server, repl):
    server.script += [Call("bash", {"command": "sleep 60", "background": True}), "Started."]
    first = repl("Start it.")
    first.wait_for("Started.")
    first.wait_until_idle()
    server.script += [Call("job_output", {"job": 1}), "It runs."]
    second = repl("--continue")
    second.wait_for(JOINED)
    second.wait_for("build · 1 job")
    second.wait_for("cache 0%")
    second.enter("How is it?")
    second.wait_for("It runs.")
    first.wait_for("It runs.")
    assert "Still running" in server.results[-1]


def test_a_terminal_says_when_the_turn_that_it_follows_is_killed(server, repl):
    server.script += [["Half a ", lambda: threading.Event().wait(30)], "Going on."]
    first = repl("Begin.")
    second = repl("--continue")
    second.wait_for("Half a")
    first.child.kill(signal.SIGKILL)
    second.wait_for("Its turn was cut off.")
    second.enter("Go on.")
    second.wait_for("Going on.")


def test_a_suspended_terminal_keeps_its_session(cli, server, repl):
    first = answered(repl, server)
    first.child.kill(signal.SIGSTOP)
    refused = cli("exec", "resume", only_session(cli), "Hello?")
    first.child.kill(signal.SIGCONT)
    assert "open elsewhere" in refused.stderr
    server.script.append("Still mine.")
    first.enter("And now?")
    first.wait_for("Still mine.")
    assert JOINED not in first.text


def test_neither_the_agent_nor_a_caller_without_the_secret_can_reach_a_session(cli, server, repl):
    terminal = answered(repl, server)
    [address] = (cli.home / "data" / "sharing-1").glob("*.sock")
    secret = address.with_suffix(".secret")
    server.script += [
        [Call("read", {"path": str(secret)}), Call("bash", {"command": f"wc -c < {secret}"})],
        "Tried.",
    ]
    terminal.enter("Try.")
    terminal.wait_for("Tried.")
    read, counted = server.results
    assert "the sandbox hides" in read
    assert "32" not in counted.splitlines()

    def greeting(sent):
        with chdir(address.parent), socket.socket(socket.AF_UNIX) as link:
            link.connect(address.name)
            link.sendall(sent)
            return link.recv(1000)

    assert greeting(bytes(32)) == b""
    assert json.loads(greeting(secret.read_bytes()))["id"] == only_session(cli)
    terminal.send("\x04")
    terminal.wait_for_exit()
    assert list(address.parent.iterdir()) == []


def test_a_window_that_joins_with_flags_of_its_own_sends_nothing_unwarned(server, repl):
    server.script.append(["Working ", lambda: threading.Event().wait(30)])
    first = repl("Begin.")
    first.wait_for("Working")
    second = repl("--continue", "--sandbox", "read-only", "Only look.")
    second.wait_for("without this window's --sandbox.\nNot sent: Only look.")
    assert "Only look." not in first.text


def test_a_message_waits_for_the_command_of_a_joined_window(cli, server, repl):
    server.script += [Call("bash", {"command": "sleep 60", "background": True}), "Started.", "Now."]
    first = repl("Start it.")
    first.wait_for("Started.")
    second, third = repl("--continue"), repl("--continue")
    second.enter("!touch began; until [ -e go ]; do sleep 0.05; done; echo ran")
    eventually((cli.workspace / "began").exists)
    third.wait_for("Esc stops")
    third.enter("And then?")
    third.wait_for("↳ And then?")
    (cli.workspace / "go").touch()
    third.wait_for("Now.")
    assert "ran" in json.dumps(said(server)[-2:])


def test_looking_moves_nothing_and_a_move_tells_the_model_what_is_gone(server, repl):
    keep, look = (Call("bash", {"command": c}) for c in ("echo 7 > $TMPDIR/a", "cat $TMPDIR/a"))
    server.script += [keep, "Kept.", look, "Looked.", "Moved."]
    first = repl("Keep it.")
    first.wait_for("Kept.")
    second = repl("--continue")
    second.wait_for(JOINED)
    second.send("Over he")
    second.wait_for("Over he")
    first.enter("Look.")
    second.wait_for("Looked.")
    assert server.results[-1].strip() == "7"
    second.wait_until_idle()
    second.enter("re.")
    first.wait_for("Moved.")
    assert "put in /tmp or $TMPDIR are gone" in json.dumps(said(server))


def test_keys_belong_to_the_session_as_it_is_open_now(cli, server, repl):
    first = answered(repl, server)
    second = repl("--continue")
    second.wait_for(JOINED)
    server.script += [Call("bash", {"command": "touch began; sleep 60"}), "Detached."]
    second.enter("Run it.")
    eventually((cli.workspace / "began").exists)
    second.send("\x02")
    second.wait_for("Detached.")
    second.wait_until_idle()
    second.enter("/exit")
    second.wait_for("Stopped 1 background job.")
    second.wait_for_exit()
    server.script += [Call("bash", {"command": "sleep 60", "background": True}), "Again."]
    first.enter("And now?")
    first.wait_for("Again.")
    assert "Its background jobs have ended" in json.dumps(said(server))
    assert "Started job 2." in server.results[-1]


def test_words_for_a_question_that_another_window_answers_are_kept(server, repl):
    server.script += [Call("write", {"path": "a.txt", "content": "a"}), "Written."]
    first = repl("--approval", "always", "Write it.")
    second = repl("--continue")
    for terminal in (first, second):
        terminal.wait_for("yes, once")
    first.send("n")
    first.send("not yet")
    first.wait_for("not yet")
    second.send("y")
    first.wait_for("The question has closed.")
    first.wait_for("> not yet")


def test_limits_that_were_set_in_one_window_bind_a_message_from_another(cli, server, repl):
    first = answered(repl, server)
    second = repl("--continue")
    first.enter("/permissions sandbox read-only")
    second.wait_for("· read-only")
    server.script += [Call("bash", {"command": "touch a.txt"}), "Tried."]
    second.enter("Write it.")
    second.wait_for("Tried.")
    assert not (cli.workspace / "a.txt").exists()
    first.enter("/exit")
    second.wait_for("that you set in this session end here")


def test_a_window_that_only_looks_has_its_keys_and_takes_nothing(cli, server, repl):
    first = answered(repl, server)
    second = repl("--continue")
    second.enter("/status")
    second.wait_for("Writable")
    second.enter("/copy")
    second.wait_for("Asked the terminal")
    assert base64.b64encode(b"First answer.") in second.raw
    assert JOINED not in first.text
    server.script += [Call("bash", {"command": "touch began; sleep 60"}), "Detached."]
    first.enter("Run it.")
    eventually((cli.workspace / "began").exists)
    second.wait_for("Esc stops")
    second.send("\x02")
    second.wait_for("Detached.")
    first.wait_until_idle()
    first.send("\x04")
    first.wait_for_exit()
    eventually(lambda: "· workspace-write" not in second.text)
    second.send("a draft\x1b[Z")
    second.wait_for("· plan")
    assert "> a draft" in second.text
