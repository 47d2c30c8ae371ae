"""What `exec` says, on standard error, of what a run changed, ran and was refused."""

import json
import signal

import pytest

from pegboard.testing import call
from support import eventually

pytestmark = pytest.mark.preloaded


def test_it_ends_with_the_work_of_tools_commands_and_sub_agents_in_this_run_only(cli, server):
    cli.write(".gitignore", "out/\n")
    server.script += [call("bash", command="touch first kept moved gone"), "Made."]
    session = json.loads(cli("exec", "--json", "go").stdout.splitlines()[0])["thread_id"]
    server.script += [
        call("write", path="written", content=""),
        call("bash", command="echo 1 > first; mv moved there; touch brief; rm brief\nexit 3"),
        call("task", agent="build", prompt="Go"),
        call("bash", command="rm gone; mkdir out; touch out/a"),
        "The child is done.",
        call("bash", command="touch refused", escalate=True),
        "I changed nothing.",
    ]
    done = cli("exec", "resume", session, "more")
    assert done.stdout == "I changed nothing.\n"
    assert done.stderr[done.stderr.index("Changed") :].splitlines() == [
        "Changed 5 files:",
        "  updated first",
        "  deleted gone",
        "  deleted moved",
        "  added there",
        "  added written",
        "Changed among what git leaves out:",
        "  out",
        "Ran 2 commands:",
        "  echo 1 > first; mv moved there; touch brief; rm brief… (exit status 3)",
        "  rm gone; mkdir out; touch out/a (exit status 0)",
    ]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_claim_with_nothing_behind_it_is_shown_up(cli, server, options):
    server.script.append("I fixed it.")
    assert cli("exec", *options, "go").stderr == "No file changed.\nNo command ran.\n"


def test_without_undo_it_says_what_it_cannot_know(cli, server):
    server.script += [[call("write", path="a", content=""), call("bash", command="touch b")]]
    done = cli("exec", "--json", "--no-plugin", "undo", "--max-steps", 1, "go")
    assert done.stderr.splitlines() == [
        "Changed 1 file:",
        "  added a",
        "Not on record:",
        "  What commands changed, as no plugin such as undo records it.",
        "Ran 1 command:",
        "  touch b (exit status 0)",
        "pegboard: Stopped at the limit of 1 steps.",
    ]


def test_an_interrupted_run_says_how_far_it_got(cli, server):
    server.script.append(call("bash", command="touch a; sleep 600"))
    with cli.start("exec", "go") as process:
        eventually((cli.workspace / "a").exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].splitlines()[-5:] == [
            "Changed 1 file:",
            "  added a",
            "Ran 1 command:",
            "  touch a; sleep 600 (interrupted)",
            "pegboard: Interrupted.",
        ]


def test_a_refusal_is_shown_whole_and_an_error_by_both_its_ends(cli, server, install):
    install("strict", STRICT)
    server.script += [call("ls"), call("bash", command="seq 100; false"), "ok"]
    told = cli("exec", "go").stderr
    assert "  denied: Refused: " in told
    assert "".join(f"reason {number}\n    " for number in range(12)).rstrip() in told
    assert "  error: 1\n    2\n    3\n    … 93 more lines\n    97\n" in told


STRICT = """
from pegboard import Policy, Verdict, hookimpl

def judge(action):
    if action.call.name == "ls":
        return Verdict("deny", "\\n".join(f"reason {number}" for number in range(12)))

@hookimpl
def pegboard_policies():
    return [Policy("strict", judge)]
"""
