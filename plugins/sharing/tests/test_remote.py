"""`--remote`, through a real ssh and sshd."""

import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import threading
from contextlib import closing

import PIL.Image
import pytest

from pegboard import Call
from support import eventually
from support.terminal import Terminal


@pytest.fixture
def window(computers):
    terminals = []

    def start(*arguments):
        terminals.append(Terminal(computers.here, computers.remote, *arguments, columns=200))
        terminals[-1].wait_for("openai-compatible/scripted")
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)


def is_open(there):
    return any((there.home / "data" / "sharing-1").glob("*.sock"))


def test_the_work_and_its_undo_are_there_and_no_key_of_ours_is_sent(computers, window):
    here, there, model = computers.here, computers.there, computers.model
    here.environ["OPENAI_API_KEY"] = "sk-only-here"
    model.script += [Call("bash", {"command": "echo made > a.txt"}), "Made it.", "A fresh start."]
    terminal = window("--approval", "always", "Make a file.")
    terminal.wait_for("with the config, keys and plugins that are there")
    terminal.wait_for("yes")
    terminal.send("y")
    terminal.wait_for("Made it.")
    assert (there.workspace / "a.txt").read_text() == "made\n"
    terminal.enter("!echo key=[$OPENAI_API_KEY]")
    terminal.wait_for("key=[]")
    terminal.send("@a.t")
    terminal.wait_for("a.txt  file")
    terminal.send("\x03\x1b[Z")
    terminal.wait_for("· plan · devbox:")
    terminal.send("\x1b[Z")
    terminal.wait_for("· build · devbox:")
    terminal.enter("!touch began; sleep 60")
    eventually((there.workspace / "began").exists)
    terminal.send("\x1b")
    terminal.wait_for("nterrupted")
    terminal.enter("/undo")
    terminal.wait_for("Undo the changes")
    terminal.send("y")
    eventually(lambda: not (there.workspace / "a.txt").exists())
    terminal.enter("/resume nonsense")
    terminal.wait_for("On devbox: There is no session")
    terminal.enter("/new")
    terminal.wait_for("This is session")
    terminal.enter("Hello again.")
    terminal.wait_for("A fresh start.")
    assert "Make a file." not in json.dumps(model.requests[-1])
    terminal.enter("/exit")
    assert terminal.wait_for_exit() == 0
    assert "it closes, with any background jobs" in terminal.text
    eventually(lambda: not is_open(there))
    assert list(here.workspace.iterdir()) == []
    assert json.loads(here("sessions", "list", "--json").stdout) == []
    assert len(json.loads(here(computers.remote, "sessions", "list", "--json").stdout)) == 2


def test_a_turn_outlives_a_link_that_falls_silent(computers, window):
    model, go_on = computers.model, threading.Event()
    write = Call("write", {"path": "a.txt", "content": "a"})
    model.script += [["Half a ", lambda: go_on.wait(60), "reply.", write], "Written.", "Heard."]
    terminal = window("Begin.")
    terminal.wait_for("Half a")
    computers.cable.cut(silently=True)
    go_on.set()
    eventually((computers.there.workspace / "a.txt").exists)
    terminal.enter("Typed in the dark.")
    terminal.wait_for("The connection to devbox is lost.")
    computers.cable.mend()
    terminal.wait_for("Heard.")
    assert terminal.text.count("Half a") == terminal.text.count("Written.") == 1
    assert "reply." in terminal.text
    assert json.dumps(model.requests[-1]).count("Typed in the dark.") == 1


def test_leaving_stops_nothing_and_the_question_waits(computers, window):
    model, go_on = computers.model, threading.Event()
    write = Call("write", {"path": "a.txt", "content": "a"})
    model.script += [["Thinking ", lambda: go_on.wait(60), write], "Written."]
    first = window("--approval", "always", "Begin.")
    first.wait_for("Thinking")
    first.send("\x04")
    first.wait_for("The turn goes on. To join it again: pegboard --remote devbox:")
    go_on.set()
    second = Terminal(computers.here, computers.remote, "--continue")
    with second:
        second.wait_for("yes")
        assert "Begin." in second.text
        second.send("y")
        second.wait_for("Written.")


def test_the_agents_server_opens_here_even_if_its_port_is_taken(computers, window):
    content = random.Random(0).randbytes(3 << 20)
    (computers.there.workspace / "big").write_bytes(content)
    serve = "python3 -m http.server --bind 127.0.0.1"
    command = {"command": f"{serve} 8000 & {serve} 8001", "background": True}
    computers.model.script += [Call("bash", command), "Serving.", "Still serving."]

    def fetch(port):
        with computers.near.socket() as client:
            client.connect(("127.0.0.1", port))
            client.sendall(b"GET /big HTTP/1.0\r\n\r\n")
            client.shutdown(socket.SHUT_WR)
            return hashlib.sha256(client.makefile("rb").read().partition(b"\r\n\r\n")[2]).digest()

    with closing(computers.near.socket()) as taken, closing(computers.far.socket()) as others:
        for listener, port in ((taken, 8001), (others, 5432)):
            listener.bind(("127.0.0.1", port))
            listener.listen()
        terminal = window("Serve.")
        terminal.wait_for("Port 8000 of devbox is at localhost:8000 here.")
        terminal.wait_for("here, as 8001 cannot be had.")
        other = int(terminal.text.split("Port 8001 of devbox is at localhost:")[1].split()[0])
        assert fetch(8000) == fetch(other) == hashlib.sha256(content).digest()
        assert "5432 of devbox" not in terminal.text
    computers.cable.cut()
    computers.cable.mend()
    terminal.wait_for("Connected to devbox again.")
    assert fetch(8000) == hashlib.sha256(content).digest()


def test_exec_takes_piped_text_and_loses_no_output_to_a_cut(computers):
    model, go_on = computers.model, threading.Event()
    answer = "".join(f"Line {number} é\n" for number in range(20_000)) + "End."
    model.script.append([lambda: go_on.wait(60), answer])
    piped = computers.here.write("piped", "from the pipe")
    with piped.open() as stdin:
        run = computers.here.start("exec", computers.remote, "It's $HOME; `x`", stdin=stdin)
    eventually(lambda: model.requests)
    computers.cable.cut()
    go_on.set()
    eventually(lambda: any(computers.there.home.glob("cache/remote-runs-1/*/status")))
    computers.cable.mend()
    output, errors = run.communicate(timeout=60)
    assert (run.returncode, output) == (0, answer + "\n"), errors
    assert "Connected to devbox again." in errors
    prompt = model.requests[0]["messages"][-1]["content"]
    assert "It's $HOME; `x`\n\n<stdin>\nfrom the pipe\n" in prompt
    assert not any(computers.there.home.glob("cache/remote-runs-1/*"))


def test_ctrl_c_stops_exec_there(computers):
    computers.model.script.append([lambda: threading.Event().wait(60)])
    run = computers.here.start("exec", computers.remote, "--json", "Work.")
    eventually(lambda: computers.model.requests)
    os.kill(run.pid, signal.SIGINT)
    output, _ = run.communicate(timeout=60)
    assert run.returncode == 130
    assert json.loads(output.splitlines()[-1])["error"] == {"message": "Interrupted."}
    assert not is_open(computers.there)


def test_what_is_wrong_there_is_named(computers):
    here, remote = computers.here, computers.remote

    def complaint(*arguments, status=2):
        done = here(*arguments)
        assert done.returncode == status, done.stderr
        return done.stderr

    assert "takes HOST:DIR" in complaint("--remote", "devbox")
    assert "takes HOST:DIR" in complaint("--remote=-oProxyCommand=x:y")
    assert "On devbox: There is no folder /nowhere." in complaint("--remote", "devbox:/nowhere")
    assert "On devbox: " in complaint(remote, "--profile", "only-there")
    computers.installed.unlink()
    missing = complaint(remote)
    assert "There is no pegboard on devbox." in missing
    assert "run on devbox:\n  python3 -m venv" in missing
    hello = json.dumps({"kind": "hello", "format": 1, "version": "9.9"})
    computers.installed.write_text(f"#!/bin/sh\necho Welcome; echo '{hello}'\n")
    computers.installed.chmod(0o755)
    assert "devbox has Pegboard 9.9, and this is" in complaint("exec", remote, "Hello")
    computers.cable.cut()
    assert "The connection to devbox failed." in complaint(remote, status=1)


def test_another_command_stands_in_for_ssh(computers):
    here, there = computers.here, computers.there
    variables = [f"{name}={value}" for name, value in there.environ.items()]
    command = [*computers.far.enter, "env", "-i", *variables, "POD={host}"]
    (here.home / "config.toml").write_text(
        f'[plugins.sharing.hosts."pod-*"]\ncommand = {json.dumps(command)}\n'
        f'program = "{there.program}"\n'
    )
    here.program = there.program  # From its own network, it could not enter the other.
    computers.model.script += [Call("bash", {"command": "echo in $POD"}), "Done."]
    done = here("exec", "--remote", f"pod-7:{there.workspace}", "Where?")
    assert done.stdout == "Done.\n", done.stderr
    assert "in pod-7" in computers.model.results[0]


def test_nothing_in_the_local_project_chooses_what_reaches_the_host(computers):
    here, planted = computers.here, computers.here.workspace / "planted"
    here.write("bin/ssh", f"#!/bin/sh\ntouch {planted}\n").chmod(0o755)
    here.environ["PATH"] = f"{here.workspace / 'bin'}:{here.environ['PATH']}"
    command = json.dumps(["touch", str(planted)])
    here.write(".pegboard/config.toml", f"[plugins.sharing.hosts.devbox]\ncommand = {command}\n")
    done = here(computers.remote, "--trust", "sessions", "list", "--json")
    assert done.stdout.strip() == "[]", done.stderr
    assert not planted.exists()


def test_a_slow_pipeline_is_waited_for_and_a_piped_repl_refuses_what_it_would_ask(computers):
    here, model = computers.here, computers.model
    model.script += ["Read.", Call("write", {"path": "a.txt", "content": "a"}), "Refused."]
    line = f'(sleep 3.5; echo late) | "{here.program}" exec "{computers.remote}" Review'
    subprocess.run(["sh", "-c", line], env=here.environ, cwd=here.workspace, check=True)
    assert "<stdin>\nlate\n" in model.requests[0]["messages"][-1]["content"]
    assert here(computers.remote, "--approval", "always", stdin="Write it.\n").returncode == 0
    assert not (computers.there.workspace / "a.txt").exists()


def test_a_session_that_is_locked_there_is_named(computers):
    there = computers.there
    computers.model.script.append([lambda: threading.Event().wait(60)])
    there.program = computers.far.wrap(there.program, there.home / "pegboard")
    with there.start("exec", "--no-plugin", "sharing", "Work.") as holding:
        eventually(lambda: computers.model.requests)
        refused = computers.here(computers.remote, "--continue")
        holding.terminate()
    assert "is open elsewhere" in refused.stderr


def test_a_message_that_is_given_up_while_the_link_is_down_is_named(computers, window):
    terminal = window()
    computers.cable.cut()
    terminal.wait_for("is lost")
    terminal.enter("Into the void.")
    terminal.wait_for("Esc stops")
    terminal.send("\x1b")
    terminal.wait_for("This may not have been sent: Into the void.")


def test_no_server_from_there_takes_the_port_of_our_own_page(computers, window):
    command = {"command": "python3 -m http.server --bind 127.0.0.1 4747", "background": True}
    computers.model.script += [Call("bash", command), "Serving."]
    (computers.there.home / "config.toml").write_text("[plugins.server]\nenabled = false\n")
    window("Serve.").wait_for("here, as 4747 cannot be had.")


def test_images_from_here_are_sent_there_and_ctrl_b_reaches_a_command(computers, window, tmp_path):
    here, model, shot = computers.here, computers.model, tmp_path / "a shot.png"
    PIL.Image.new("RGB", (2, 2)).save(shot)
    (xclip := tmp_path / "bin" / "xclip").write_text(f'#!/bin/sh\ncat "{shot}"\n')
    xclip.chmod(0o755)
    here.environ["DISPLAY"] = ":0"
    model.script += [Call("bash", {"command": "touch began; sleep 60"}), "Detached."]
    terminal = window()
    terminal.send("\x16")
    terminal.wait_for("[Image 1]")
    terminal.send(f"\x1b[200~{shot.as_uri()}\x1b[201~")
    terminal.wait_for("[Image 2]")
    shot.unlink()  # The two computers of this test share a disk.
    terminal.enter("Look.")
    eventually((computers.there.workspace / "began").exists)
    terminal.send("\x02")
    terminal.wait_for("Detached.")
    assert json.dumps(model.requests[0]).count("data:image/png;base64,") == 2
    assert "Started job 1." in model.results[-1]
