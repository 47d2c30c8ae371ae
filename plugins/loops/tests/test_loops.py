import json

import pytest

from pegboard.testing import call

pytestmark = pytest.mark.preloaded


def steps(letters):
    """A letter is a call whose result stays the same. The result of `+` differs each time."""
    counting = call("bash", command="echo >> count; wc -l count")
    return [counting if letter == "+" else call("read", path=letter) for letter in letters]


@pytest.mark.parametrize(
    ("letters", "warned_after"),
    [("aaab", [3]), ("xababab", [7]), ("abc" * 3, [9]), ("aabaa++++", [])],
)
def test_a_repeated_call_or_cycle_is_a_loop_which_the_model_may_leave(
    cli, server, letters, warned_after
):
    server.script += [*steps(letters), "Done."]
    assert cli("exec", "Go").stdout == "Done.\n"
    latest = [request["messages"][-1]["content"] for request in server.requests]
    assert [step for step, text in enumerate(latest) if "another way" in text] == warned_after


def test_the_user_is_asked_and_may_redirect_the_model(server, repl):
    server.script += [*steps("ababab" + "a"), "Redirected.", *steps("aa"), "Finished."]
    terminal = repl("Go", columns=120)
    terminal.wait_for("The same calls gave the same result 3 times running. Go on?")
    assert len(server.requests) == 6
    terminal.send("n")
    terminal.enter("Try c instead")
    terminal.wait_for("Redirected.")
    assert "The user says: Try c instead" in server.requests[6]["messages"][-1]["content"]
    terminal.wait_until_idle()
    terminal.enter("A new turn counts afresh")
    terminal.wait_for("Finished.")


def test_headless_the_model_is_warned_once_and_then_the_run_fails(cli, server):
    server.script += [call("read", path="missing")] * 9
    done = cli("exec", "Go")
    assert (done.returncode, len(server.requests)) == (1, 4)
    assert "Try another way" in server.requests[3]["messages"][-1]["content"]
    assert "Stopped in a loop" in done.stderr


def test_waiting_for_a_job_is_no_loop_and_its_end_is_told_once(cli, server):
    job = call("bash", command="until test -e stop; do sleep 0.02; done; exit 3", background=True)
    waits = [call("job_output", job=1)] * 4 + [call("bash", command="sleep 0")] * 4

    def wait_until_told(request):
        cli.write("stop", "")
        if "has ended: Exit status 3" in request["messages"][-1]["content"]:
            server.script.append("Done.")
            return call("ls")
        server.script.append(wait_until_told)
        return call("bash", command="sleep 0.05")

    server.script += [job, *waits, wait_until_told]
    assert cli("exec", "Go").stdout == "Done.\n"
    sent = json.dumps(server.requests[-1]["messages"])
    assert (sent.count("has ended"), sent.count("another way")) == (1, 0)
