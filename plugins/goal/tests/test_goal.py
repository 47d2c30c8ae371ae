import json
import threading
import time

import pytest

from pegboard import Answer, Call, CallStarted, Compactor, PegboardError, Reply, Usage
from pegboard.testing import call
from pegboard_goal._goal import seconds_in
from support import plugin, progress

pytestmark = pytest.mark.preloaded

CHECK = "cat a && grep -q good a"
SPOIL, MEND = (call("bash", command=f"echo {word} > a") for word in ("bad", "good"))
PLUGINS = ("goal", "files", "bash", "permissions", "bubblewrap", "landlock", "seatbelt")


def told(request):
    """What followed the model's last reply."""
    messages = request["messages"]
    last = max((i for i, each in enumerate(messages) if each["role"] == "assistant"), default=0)
    return "\n".join(str(each["content"]) for each in messages[last + 1 :])


def sent(rig, index=-1):
    return "\n".join(message.text for message in rig.model.requests[index].messages)


def test_a_failure_goes_back_until_the_check_passes_and_the_ending_shows_it(cli, server):
    cli.environ["OUTSIDE"] = str(outside := cli.workspace.parent / "outside")
    server.script += [SPOIL, "Done.", MEND, "Mended."]
    (cli.home / "config.toml").write_text('plugins.costs.prices."*" = {input = 1000, output = 0}')
    limits = ["--max-steps", 9, "--max-time", "1h", "--max-cost", 5]
    done = cli("exec", "--until", f"touch $OUTSIDE 2>&-; {CHECK}", *limits, "Go")
    assert (done.returncode, done.stdout) == (0, "Mended.\n")
    assert "The goal is met, after 4 steps" in done.stderr
    assert progress(done.stderr).endswith(f"{CHECK}` passes:\n  good\n")
    assert CHECK in told(server.requests[0])
    assert "stopped: 9 steps, 60 min, $5.00." in told(server.requests[0])
    assert "say what stops you.\nbad\n" in told(server.requests[2])
    assert "stopped: 7 steps, 60 min, $4." in told(server.requests[2])
    assert "check_goal" not in json.dumps(server.requests)
    assert not outside.exists()


def test_a_limit_fails_the_run_with_evidence_and_a_resumed_one_goes_on_until_it_is_met(cli, server):
    server.script += [SPOIL]
    done = cli("exec", "--json", "--until", CHECK, "--max-steps", 1, "Go")
    first, *_, check, failed = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, failed["type"]) == (1, "turn.failed")
    assert failed["error"]["message"].startswith("Stopped at the limit of 1 step")
    assert f"`{CHECK}` fails:\n  bad" in failed["error"]["message"]
    assert (check["item"]["command"], check["item"]["exit_code"]) == (CHECK, 1)

    resume = "exec", "resume", first["thread_id"]
    server.script += ["No.", "No!", "Never."]
    done = cli(*resume, "Go on")
    assert (done.returncode, done.stdout) == (1, "Never.\n")
    assert "stopped 3 times running without doing more. The goal is not met" in done.stderr

    server.script += ["Done.", MEND, SPOIL, "Unchecked."]
    assert cli(*resume, "--max-steps", 2, "Go on").returncode == 0  # Its last step mended it.
    assert cli(*resume, "Something else").stdout == "Unchecked.\n"


def test_what_could_pass_for_success_does_not(cli, server):
    for flags in (["--until", " "], ["--max-time", "soon"]):
        assert cli("exec", *flags, "Go").returncode == 2
    server.script += [call("ls"), "Refused.", "A plan."]
    cut_short = cli("exec", "--until", "true", "--max-steps", 1, "Refactor")
    denying = "--config", "plugins.permissions.deny.execute=['ls']"
    refused = cli("exec", "--until", "ls", *denying, "Go")
    planned = cli("exec", "--until", "false", "--agent", "plan", "Go")
    assert [each.returncode for each in (cut_short, refused, planned)] == [1, 1, 1]
    assert "`true` passes" in cut_short.stderr
    assert "`ls` was not run" in refused.stderr
    assert planned.stdout == "A plan.\n"


def test_a_goal_in_words_is_audited_and_outlives_compaction(rig):
    async def forget(job):
        return job.messages[:1]

    rig.start("goal", plugin("forget", compactors=lambda: [Compactor("forget", forget)]))
    words = "The {docs} don't lie"
    rig.run("Hello", "Hi.")
    rig.model.script += ["Goal met", "Surely.", call("x"), "Goal blocked: which docs?"]
    rig.command(f"/goal {words}")
    assert "Take it part by part" in sent(rig, 2)  # A claim before the audit counts for nothing.
    assert "The model is blocked" in rig.session.log.entries[-1].data.reason

    assert rig.wait(rig.session.compact())
    ended = rig.run("The manual", "Done.", "Goal met, nearly", "Each is true.\n\n**Goal met.**")
    assert f"<goal>\n{words}\n</goal>" in sent(rig, -3)
    assert (ended.status, len(rig.model.requests)) == ("done", 8)
    assert rig.command("/goal").startswith("There is no goal.")
    rig.run("Thanks", "Welcome.")
    assert "The goal is over" in sent(rig)
    assert rig.wait(rig.session.compact())
    assert words not in str(rig.session.messages)


def test_limits_of_cost_and_time_hold_and_the_model_hears_as_they_near(rig, monkeypatch):
    prices = {"prices": {"scripted/*": {"input": 1e6, "output": 0}}}
    rig.start("goal", "costs", settings={"costs": prices, "goal": {"max_time": "1h"}})
    dollar = Reply((Call("x"),), Usage(fresh=1))
    rig.model.script += [dollar] * 4
    rig.command("/goal --max-cost $4 The world is tidy")
    news = [each.text for each in rig.session.messages if "Left before" in each.text]
    assert [text.split(", ")[1][:5] for text in news] == ["$4.00", "$2.00", "$1.00"]
    assert ["Finish what matters" in text for text in news] == [False, False, True]
    assert rig.session.log.entries[-1].data.reason.startswith("Stopped at the limit of $4.00.")

    def slowly(request):
        now = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: now() + 3600)
        return dollar

    assert rig.command("/goal clear") == "The goal is dropped."
    rig.model.stall_seconds = 10_000
    assert rig.run("Go", slowly).reason == "Stopped at the limit of 60 min."


def test_a_sub_agent_has_no_goal_and_a_planner_leaves_it_waiting(rig):
    session = rig.start(*PLUGINS, "agents", settings={"goal": {"until": CHECK}})
    rig.command("/agent plan")
    assert rig.run("Plan", "Thinking.").status == "done"
    assert "The goal waits" in rig.notices[-1]
    rig.command("/agent build")
    task = call("task", agent="build", prompt="Help")
    assert rig.run("Go", task, "Helped.", MEND, "Done.").answer == "Done."
    assert CHECK not in sent(rig, -3)
    assert rig.command("/goal").startswith("There is no goal.")
    session.log.rewind(session.log.entries[0].id)
    assert rig.command("/goal") == f"Goal: `{CHECK}` passes."


def test_a_command_is_told_from_words_or_the_user_is_asked(rig):
    rig.start(*PLUGINS)
    rig.write("run.sh", "#!/bin/sh\n").chmod(0o755)
    rig.answers += [Answer("c"), Answer("w"), Answer("w")]
    for typed, command, words in [
        ("ls -a", "ls -a", ""),
        ("./run.sh", "./run.sh", ""),
        ("`echo it's'`", "echo it's'", ""),
        ("--max-time=5m  --until 'ls -a' It's short", "ls -a", "It's short"),
        ("`f()` calls `g()`", "", "`f()` calls `g()`"),
        ('"sort the list"', "", "sort the list"),
        ("echo this", "echo this", ""),
        ("sort the list", "", "sort the list"),
        ("The --fast flag works", "", "The --fast flag works"),
    ]:
        rig.model.script += ["Done.", "Goal blocked: no"] if words else []
        rig.command(f"/goal {typed}")
        *_, saved = (each.data for each in rig.session.log.entries if each.type == "goal.set")
        assert (saved["goal"]["command"], saved["goal"]["words"]) == (command, words)
    assert not rig.answers
    for typed in ("--max-step 3 x", "--max-steps 0 x", "--max-cost nan x", "--max-time 5m"):
        with pytest.raises(PegboardError, match=r"--max-"):
            rig.command(f"/goal {typed}")

    rig.write("a", "bad")
    rig.model.script += [MEND, "Mended."]
    rig.command(f"/goal `{CHECK}`")
    assert "say what stops you.\nbad" in sent(rig, -2)  # The first request has the failure.
    assert rig.notices[-1].startswith("The goal is met, after 2 steps")


def test_times_as_people_type_them():
    typed = [90, "90", "90s", "1.5m", "1m30s", "1M 30S", "1.5 min", "0.025h"]
    assert set(map(seconds_in, typed)) == {90}
    for wrong in ("", "0", "-5", "5 days", "inf", "1" * 99):
        with pytest.raises(ValueError, match="like 90s"):
            seconds_in(wrong)


def test_the_time_limit_cuts_a_call_and_the_ending_still_has_the_evidence(cli, server):
    server.script.append(call("bash", command="sleep 30; touch late"))
    done = cli("exec", "--until", "echo 1 failed; false", "--max-time", 1, "Go")
    assert done.returncode == 1
    assert "Stopped at the limit of 1 s. The goal is not met" in done.stderr
    assert "false` fails:\n  1 failed\n" in done.stderr
    assert not (cli.workspace / "late").exists()


def test_the_time_limit_lets_a_check_finish(rig, monkeypatch):
    def an_hour_passes(event):
        if isinstance(event, CallStarted):
            now = time.monotonic
            monkeypatch.setattr(time, "monotonic", lambda: now() + 3600)

    goal = {"until": "echo ran >> runs", "max_time": "1h"}
    rig.start(*PLUGINS, settings={"goal": goal}).subscribe(an_hour_passes)
    assert rig.run("Go", "Done.").status == "done"
    assert (rig.workspace / "runs").read_text() == "ran\n"


def test_the_time_limit_cuts_a_reply(cli, server):
    release = threading.Event()
    server.script.append([lambda: release.wait(30), "Late."])
    cut = cli("exec", "--until", "true", "--max-time", 1, "Go")
    release.set()
    assert (cut.returncode, cut.stdout) == (1, "")
    assert "Stopped at the limit of 1 s. The goal is not met" in cut.stderr
