"""Commands, on the real supervisor. They run unconfined, so that process ids are the host's."""

import asyncio
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

from pegboard import CallOutput
from pegboard.testing import call
from support import eventually, is_running, need


@pytest.fixture(autouse=True)
def started(rig):
    rig.environ |= {"EDITOR": "vi", "GIT_EDITOR": "vi", "PAGER": "less", "GIT_PAGER": "less"}
    rig.start("bash", sandbox="danger-full-access")


def run(rig, command, **more):
    return rig.call("bash", command=command, **more)


def test_output_errors_and_status_come_back_in_order(rig):
    result = run(rig, "echo out; echo err >&2; echo more > /dev/stdout; exit 3")
    assert (result.text, result.status) == ("out\nerr\nmore\n[Exit status 3]", "error")
    assert result.details == {"exit_code": 3}


def test_it_states_its_limit_and_takes_the_names_of_other_agents(rig):
    assert "stopped after 120 s" in rig.session.tools["bash"].description
    assert run(rig, "echo hi", description="Greet").text == "hi\n"
    assert run(rig, "sleep 9", timeout_ms=50).text.startswith("[Stopped after 0.05 s]")
    assert run(rig, "true", run_in_background=True).text.startswith("Started job 1.")


def test_each_command_starts_afresh_in_the_workspace(rig):
    run(rig, "cd /; export LEFT=over")
    assert run(rig, "echo $PWD ${LEFT:-clean}").text == f"{rig.workspace} clean\n"


def test_a_command_ends_with_its_shell_and_what_it_left_runs_until_the_session_ends(rig):
    pid = int(run(rig, "sleep 600 & echo $!").text)
    assert is_running(pid)
    rig.stop()
    assert not is_running(pid)


def test_a_daemon_dies_with_the_session(rig):
    script = 'trap "" TERM; echo $$ > pid; exec sleep 600'
    pid = int(
        run(rig, f"(setsid sh -c '{script}' &); until cat pid 2>&- | grep .; do :; done").text
    )
    rig.stop()
    assert not is_running(pid)


def test_a_timeout_ends_the_whole_pipeline_and_keeps_its_output(rig):
    stubborn = "sh -c 'trap \"\" TERM; echo $$ > pid; cat; sleep 600'"
    result = run(rig, f"(echo early; sleep 600) | {stubborn}", timeout=2)
    assert result.text.startswith("early\n[Stopped after 2 s]")
    pid = int((rig.workspace / "pid").read_text())
    eventually(lambda: not is_running(pid))


def test_cancelling_stops_the_command_and_keeps_its_output(rig):
    session = rig.session
    session.subscribe(lambda event: isinstance(event, CallOutput) and session.cancel())
    assert rig.run("go", call("bash", command="echo $$; sleep 600")).status == "interrupted"
    (result,) = rig.results
    assert result.status == "interrupted"
    eventually(lambda: not is_running(int(result.text.split()[0])))


def test_no_editor_or_pager_opens_whatever_the_user_has_set(rig):
    need("git")
    git = "git -c user.name=Test -c user.email=test@example.invalid"
    commit = f"{git} commit -q --allow-empty"
    result = run(rig, f"git init -q; {commit} -m first; {commit} --amend; git -p log --format=%s")
    assert (result.status, result.text.splitlines()[-1]) == ("ok", "first")


def test_there_is_no_input_and_no_terminal(rig):
    assert run(rig, "cat; echo done").text == "done\n"
    assert "No such device" in run(rig, "read answer < /dev/tty").text
    assert run(rig, "[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ]").status == "ok"


def test_a_command_inherits_no_descriptor_and_no_ignored_sigpipe(rig):
    assert run(rig, "ls /proc/$$/fd; :").text.split() == ["0", "1", "2"]
    assert run(rig, "yes | head -1").text == "y\n"


def test_long_output_keeps_both_ends_and_the_whole_in_a_file(rig):
    text = run(rig, "seq 100000").text
    assert text.startswith("1\n2\n")
    assert text.endswith("99999\n100000\n")
    assert len(text) <= rig.session.output_limit
    saved = Path(re.search(r"The whole output is in (\S+)\]", text)[1])
    assert saved.read_text().split() == [str(n) for n in range(1, 100_001)]
    assert not saved.is_relative_to(rig.workspace)


def test_one_enormous_line_costs_little_memory_and_disk(rig):
    rig.session._events._front_end = None  # The rig itself keeps every event.
    tracemalloc.start()
    text = run(rig, "echo first; head -c 157000000 /dev/zero | tr '\\0' x; echo; echo last").text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20
    assert (text.split()[0], text.split()[-1]) == ("first", "last")
    assert max(map(len, text.splitlines())) < 2100
    assert Path(re.search(r"32 MiB are in (\S+)\]", text)[1]).stat().st_size == 32 << 20


def test_saved_outputs_are_limited_in_number_and_go_with_the_session(rig):
    for _ in range(20):
        text = run(rig, "seq 20000").text
    folder = Path(re.search(r"is in (\S+)\]", text)[1]).parent
    assert len(list(folder.iterdir())) == 16
    rig.stop()
    assert not folder.exists()


def test_a_background_job_can_be_read_and_stopped(rig):
    script = "echo $$; until [ -e go ]; do sleep 0.01; done; echo second; sleep 600"
    assert "job 1" in run(rig, script, background=True).text

    def news():
        return re.findall(r"^\w+", rig.call("job_output", job=1, wait=0.05).text)

    (pid,) = eventually(news)
    rig.write("go", "")
    assert eventually(news) == ["second"]
    assert "signal 15" in rig.call("job_stop", job=1).text
    assert not is_running(int(pid))


def test_waiting_for_a_job_gives_its_status(rig):
    run(rig, "echo done; exit 4", background=True)
    assert rig.call("job_output", job=1, wait=60).text == "done\n[Exit status 4]"
    assert rig.call("job_output", job=7).text == "There is no job 7. Jobs: 1: echo done; exit 4."


def test_a_command_that_kills_the_spawner_costs_only_itself(rig):
    assert run(rig, "kill -9 $PPID").status == "error"
    rig.wait(asyncio.sleep(0.05))
    assert run(rig, "echo again").text == "again\n"


def test_bytes_that_are_not_text_do_no_harm(rig):
    assert run(rig, r"printf 'a\377\0b'").text.startswith("a\ufffd")
    rig.run("go", call("bash", command=r"printf 'a\0b'"), "ok")
    assert rig.results[0].text == "a\ufffdb"


@pytest.mark.parametrize("arguments", [{"command": " "}, {"command": "ls", "timeout": -1}])
def test_senseless_arguments_are_errors(rig, arguments):
    assert rig.call("bash", **arguments).status == "error"


def test_a_missing_shell_or_an_oversized_command_is_an_error(rig):
    assert "too long" in run(rig, ": " + "x" * 3_000_000).text
    rig.start(
        "bash", sandbox="danger-full-access", settings={"bash": {"shell": sys.prefix + "/no"}}
    )
    assert "No such file" in run(rig, "ls").text


@pytest.mark.parametrize("options", [(), ("--sandbox", "danger-full-access")])
def test_a_command_longer_than_one_argument_may_be_runs_as_it_is(cli, server, options):
    text = "".join(f'{number:06} é🙂 "$HOME" `id` \\n $1 \'\n' for number in range(8000))
    command = f"cat > big.txt <<'EOF'\n{text}EOF\necho $# arguments; exit 3"
    assert len(command.encode()) > 260_000
    server.script += [call("bash", command=command), "Done."]
    cli("exec", *options, "Go.")
    assert server.results == ["0 arguments\n[Exit status 3]"]
    assert (cli.workspace / "big.txt").read_text() == text


def test_the_model_is_reminded_of_a_job_whose_start_was_rewound(rig):
    session = rig.start("bash", sandbox="danger-full-access")
    rig.run("Hello", "Hi.")
    before = session.log.entries[-1].id
    rig.run("Serve", call("bash", command="sleep 600", background=True), "Started.")
    session.log.rewind(before)
    rig.run("And now?", "Fine.")
    rig.run("And now?", "Fine.")
    assert str(session.messages).count("Job 1 (sleep 600) is still running.") == 1
