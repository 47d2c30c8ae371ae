import asyncio
import itertools
from types import SimpleNamespace

import pytest

from pegboard import Answer, Effects, tool
from pegboard.testing import call
from pegboard_bash._jobs import Jobs


@pytest.fixture
def tools():
    numbers = itertools.count()

    @tool(effects=Effects())
    def echo(text: str) -> str:
        """Say it back, or count."""
        return text or str(next(numbers))

    return SimpleNamespace(pegboard_tools=lambda: [echo])


def echoes(texts):
    return [call("echo", text=text.strip()) for text in texts]


@pytest.mark.parametrize(
    ("texts", "loops"),
    [("aaa", True), ("xababab", True), ("abc" * 3, True), ("aabaa", False), ("      ", False)],
)
def test_the_user_is_asked_about_a_repeated_call_or_cycle(rig, tools, texts, loops):
    rig.start("loops", tools)
    ended = rig.run("Go", *echoes(texts), "Done.")
    assert (ended.status, len(rig.questions)) == (("stopped", 1) if loops else ("done", 0))
    assert len(rig.results) == len(texts)


def test_the_user_may_let_it_go_on_or_redirect_it(rig, tools):
    session = rig.start("loops", tools)
    rig.answers += ["y", Answer("n", "Try b")]
    assert rig.run("Go", *echoes("a" * 8), "Done.").status == "done"
    assert len(rig.questions) == 2
    assert any("Try b" in message.text for message in session.messages)
    assert rig.run("Again", *echoes("aa"), "Done.").status == "done"


def test_headless_the_model_is_warned_once_and_then_the_run_fails(cli, server):
    server.script += [call("read", path="missing")] * 9
    done = cli("exec", "Go")
    assert (done.returncode, len(server.requests)) == (1, 4)
    assert "Try another way" in server.requests[3]["messages"][-1]["content"]
    assert "Stopped in a loop" in done.stderr


def test_a_model_that_heeds_the_warning_finishes(rig, tools):
    rig.start("loops", tools, interactive=False)
    assert rig.run("Go", *echoes("aaab"), "Done.").status == "done"


def test_waiting_for_a_job_is_no_loop_and_its_end_is_told_once(rig):
    async def answer_as_it_ends(request):
        rig.write("stop", "")
        while rig.session.state(Jobs).running:
            await asyncio.sleep(0.01)
        return "It still runs."

    rig.start("loops", "bash", sandbox="danger-full-access")
    job = call("bash", command="until test -e stop; do sleep 0.02; done; exit 3", background=True)
    waits = [call("job_output", job=1)] * 4 + [call("bash", command="sleep 0")] * 4
    ended = rig.run("Go", job, *waits, answer_as_it_ends, lambda sent: sent.messages[-1].text)
    assert "has ended: Exit status 3" in ended.answer
    assert not rig.questions
