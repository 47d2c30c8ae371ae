import json
import os
import select
import signal
import socket
import subprocess
import sys

import pytest

from pegboard.testing import call
from support import eventually, is_running, progress

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_failing_test_is_run_read_fixed_and_run_again(cli, server):
    source = cli.write("total.py", "def total(n):\n    return sum(range(n))\n")
    cli.write(
        "test_total.py", "from total import total\ndef test_it():\n    assert total(3) == 6\n"
    )
    run_tests = call("bash", command=f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST}")
    fix = call("edit", path="total.py", old_string="range(n)", new_string="range(n + 1)")
    server.script += [run_tests, call("read", path="total.py"), fix, run_tests, "Fixed."]

    done = cli("exec", "Fix the failing test.")

    assert (done.returncode, done.stdout) == (0, "Fixed.\n")
    assert "> edit total.py" in done.stderr
    failing, read, _, passing = server.results
    assert "assert 3 == 6" in failing
    assert "2\t    return sum(range(n))" in read
    assert "1 passed" in passing
    assert "range(n + 1)" in source.read_text()


def test_commands_are_sandboxed_by_default(cli, server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as users:
        # Reading keeps the command there until Pegboard has decided on its connection.
        connect = f"cat < /dev/tcp/127.0.0.1/{users.getsockname()[1]}; echo tried"
        commands = ["touch inside", f"touch {tmp_path}/outside", connect]
        server.script += [[call("bash", command=each, timeout=20) for each in commands], "ok"]
        cli("exec", "--yes", "go")
        # The kernel would keep a connection waiting here, even one that was closed at once.
        assert select.select([users], [], [], 0)[0] == []
    assert (cli.workspace / "inside").exists()
    assert not (tmp_path / "outside").exists()
    assert "tried" in server.results[2].split()


def test_json_is_the_event_stream_of_codex(cli, server):
    server.script += [
        [
            call("bash", command="echo hi"),
            call("write", path="a", content=""),
            call("glob", pattern="*"),
        ],
        call("bash", command="echo out", escalate=True),
        "Done.",
    ]
    stream = events(cli("exec", "--json", "go"))
    kinds = [event["type"] for event in stream]
    assert kinds[:3] == ["thread.started", "turn.started", "item.started"]
    assert kinds[-1] == "turn.completed"
    assert stream[-1]["usage"]["input_tokens"] >= 300
    command, change, other, declined, answer = (
        event["item"] for event in stream if event["type"] == "item.completed"
    )
    assert command == {
        "id": "item_0",
        "type": "command_execution",
        "command": "echo hi",
        "aggregated_output": "hi\n",
        "exit_code": 0,
        "status": "completed",
    }
    assert change["changes"] == [{"path": str(cli.workspace / "a"), "kind": "add"}]
    assert (other["type"], other["result"]["content"][0]["text"]) == ("mcp_tool_call", "a")
    assert declined["status"] == "declined"
    assert (answer["type"], answer["text"]) == ("agent_message", "Done.")


def test_piped_text_joins_the_prompt_and_a_silent_pipe_is_not_waited_for(cli, server):
    server.script += ["ok", "ok"]
    cli("exec", "Explain", stdin="a log\n")
    with cli.start("exec", "Alone", stdin=subprocess.PIPE) as process:
        assert process.wait() == 0
        assert "Standard input was silent" in process.stderr.read()
    said = [request["messages"][1]["content"] for request in server.requests]
    assert said == ["Explain\n\n<stdin>\na log\n</stdin>", "Alone"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_pipeline_is_waited_for_however_long_it_is_silent(cli, server):
    server.script.append("ok")
    slow = "(until [ -s said ]; do sleep 0.1; done; echo FAILED test_x)"
    pipeline = ["sh", "-c", f"{slow} | cat | pegboard exec Explain 2> said"]
    subprocess.run(pipeline, cwd=cli.workspace, env=cli.environ, check=True)
    assert "FAILED test_x" in server.requests[0]["messages"][1]["content"]
    assert (cli.workspace / "said").read_text().splitlines()[:2] == [
        "Waiting for the end of standard input.",
        "14 bytes of standard input follow the prompt.",
    ]


def test_a_dash_after_the_prompt_waits_for_a_caller_too(cli, server):
    server.script += ["ok", "ok"]
    with cli.start("exec", "Explain", "-", stdin=subprocess.PIPE) as patient:
        # The other process inherits the pipe's open end, which does not make it a pipeline.
        reading, writing = os.pipe()
        other = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[writing])
        with other, cli.start("exec", "Alone", stdin=reading) as hasty:
            assert 'pegboard exec "PROMPT" -' in hasty.communicate(timeout=60)[1]
        os.close(reading)
        os.close(writing)
        patient.communicate("late")
    assert server.requests[1]["messages"][1]["content"] == "Explain\n\n<stdin>\nlate\n</stdin>"


def test_an_error_names_its_call_unless_it_is_right_under_it(cli, server):
    cli.write("here", "text")
    both = [call("read", path="gone"), call("read", path="here")]
    server.script += [both, call("read", path="lost"), "ok"]
    lines = progress(cli("exec", "go").stderr).splitlines()[-5:]
    assert [line.split(":")[0] for line in lines] == [
        "> read gone",
        "> read here",
        "  error in read gone",
        "> read lost",
        "  error",
    ]


def test_a_loop_over_the_lines_of_a_file_keeps_its_input(cli, server):
    server.script += ["1", "2"]
    cli.write("tasks", "one\ntwo\n")
    loop = ["sh", "-c", 'while read -r task; do pegboard exec "$task"; done < tasks']
    assert subprocess.check_output(loop, cwd=cli.workspace, env=cli.environ) == b"1\n2\n"


def test_the_prompt_may_come_on_stdin_and_the_answer_is_verbatim(cli, server):
    server.script.append("\x1b[1m*as is*\n")
    assert cli("exec", stdin="from a pipe é").stdout == "\x1b[1m*as is*\n"
    assert server.requests[0]["messages"][-1]["content"] == "from a pipe é"


def test_options_may_stand_anywhere(cli, server, tmp_path):
    (tmp_path / "other").mkdir()
    server.script += [call("write", path="a", content=""), "ok"]
    assert cli("--cd", tmp_path / "other", "exec", "--yes", "--", "--go").returncode == 0
    assert (tmp_path / "other/a").exists()


def test_a_limit_or_a_failure_is_status_1(cli, server):
    server.script += [call("ls")]
    stopped = cli("exec", "--json", "--max-steps", 1, "go")
    assert (stopped.returncode, events(stopped)[-1]["type"]) == (1, "turn.failed")
    failed = cli("exec", "go")
    assert (failed.returncode, failed.stdout) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exec", "--jsno", "go"], "Did you mean --json?"),
        (["--modle", "x"], "Did you mean --model?"),
        (["exce", "go"], "Did you mean exec?"),
        (["exec"], "There is no prompt"),
        (["exec", "--approval", "nevre", "go"], "Did you mean never?"),
        (["exec", "--config", "sandbx=read-only", "go"], "Did you mean sandbox?"),
        (["exec", "--no-plugin", "bsah", "go"], "Did you mean bash?"),
        (["exec", "--model", "openai-compatibel/x", "go"], "Did you mean openai-compatible?"),
        (["exec", "--cd", "nowhere", "go"], "nowhere is not a folder"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, arguments, message):
    done = cli(*arguments)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.returncode == 2


def test_a_locale_that_lacks_a_character_gets_its_code(cli):
    cli.environ["PYTHONIOENCODING"] = "ascii"
    assert cli("config", "get", "model", "--model", "a/café").stdout == "a/caf\\xe9\n"


def test_a_traceback_needs_debug(cli):
    assert "Traceback" in cli("exec", "--debug").stderr


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_commands_die_with_pegboard(cli, server, number, status):
    server.script.append(
        call("bash", command="(trap '' TERM; sleep 600) & echo $! $$ > pids; wait")
    )
    pids = cli.workspace / "pids"
    with cli.start("exec", "--sandbox", "danger-full-access", "go") as process:
        started = eventually(lambda: pids.exists() and pids.read_text().split())
        process.send_signal(number)
        assert process.wait() == status
    eventually(lambda: not any(map(is_running, started)))


def test_a_skill_or_command_can_be_the_prompt_but_piped_text_is_only_text(cli, server):
    cli.write(".agents/skills/greet/SKILL.md", "---\ndescription: Greets\n---\nGreet $ARGUMENTS.")
    server.script += ["Hello.", "As text."]
    assert cli("exec", "/greet the team").stdout == "Hello.\n"
    assert "Greet the team." in json.dumps(server.requests[0])
    assert "tokens" in cli("exec", "/context").stdout
    assert cli("exec", stdin="/context").stdout == "As text.\n"
