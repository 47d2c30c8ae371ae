"""Real hooks, in the real sandbox, as they are written for Claude Code."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_hooks._answers import Output, read_answer
from pegboard_setup import read_hooks
from support import eventually
from support.packs import pack_plugin

pytestmark = pytest.mark.preloaded

LOG = "cat >> $CLAUDE_PROJECT_DIR/log"


def on(command, matcher="", **more):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]


def says(**fields):
    return f"echo {shlex.quote(json.dumps(fields))}"


def decides(decision, **more):
    return says(hookSpecificOutput={"permissionDecision": decision, **more})


def settings(place, **hooks):
    place.write(".claude/settings.json", json.dumps({"hooks": hooks}))


def start(rig, *plugins, **hooks):
    settings(rig, **hooks)
    rig.start("hooks", "files", "bash", *plugins, trust=True, sandbox="danger-full-access")


def logged(place):
    return [json.loads(line) for line in (place.workspace / "log").read_text().splitlines()]


def test_each_event_gets_claude_codes_input(cli, server):
    events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure"
    events += " SubagentStart SubagentStop Stop PreCompact SessionEnd"
    settings(cli, **dict.fromkeys(events.split(), on(LOG)))
    server.script += [
        call("write", path="a.txt", content="x"),
        call("bash", command="exit 3", timeout=2),
        call("task", agent="build", prompt="Look"),
        *("Seen.", "Done. " * 9000, "Again.", "Summary."),
    ]
    cli("--trust", stdin="Go\nMore\n/compact\n")
    log = logged(cli)
    assert [(each["hook_event_name"], each.get("tool_name")) for each in log] == [
        *[("SessionStart", None), ("UserPromptSubmit", None)],
        *[("PreToolUse", "Write"), ("PostToolUse", "Write")],
        *[("PreToolUse", "Bash"), ("PostToolUseFailure", "Bash")],
        *[("PreToolUse", "Agent"), ("SubagentStart", None), ("SubagentStop", None)],
        *[("PostToolUse", "Agent"), ("Stop", None), ("UserPromptSubmit", None), ("Stop", None)],
        *[("PreCompact", None), ("SessionEnd", None)],
    ]
    assert (log[0]["source"], log[1]["prompt"], log[-2]["trigger"]) == ("startup", "Go", "manual")
    assert log[2]["tool_input"] == {"file_path": str(cli.workspace / "a.txt"), "content": "x"}
    assert log[4]["tool_input"] == {"command": "exit 3", "timeout": 2000}
    assert (log[8]["agent_type"], log[8]["last_assistant_message"]) == ("build", "Seen.")
    assert len({each["session_id"] for each in log}) == 1


def test_an_untrusted_clone_starts_nothing(cli, server):
    touch = {"command": "touch", "args": ["ran"]}
    settings(cli, SessionStart=on("touch ran"), PreToolUse=on("touch ran"))
    cli.write(".codex/hooks.json", json.dumps({"hooks": {"Stop": on("touch ran")}}))
    cli.write(".pegboard/config.toml", '[[plugins.hooks.on]]\nevent="Stop"\ncommand="touch ran"')
    cli.write(".mcp.json", json.dumps({"s": touch}))
    cli.write(".codex/config.toml", '[mcp_servers.s]\ncommand = "touch"\nargs = ["ran"]')
    server.script += [call("ls"), "Done."]
    done = cli("exec", "--yes", "Go")
    assert (done.stdout, "is not trusted" in done.stderr) == ("Done.\n", True)
    assert not (cli.workspace / "ran").exists()


def test_a_guard_blocks_runs_in_the_sandbox_and_cannot_be_rewritten_by_the_agent(cli, server):
    outside = cli.home / "outside"
    script = f"touch {outside} 2>&-; if grep -q 'touch b'; then echo Not b >&2; exit 2; fi"
    cli.write("tools/guard.sh", script)
    settings(cli, PreToolUse=on('sh "$CLAUDE_PROJECT_DIR"/tools/guard.sh', "Bash"))
    commands = ["echo > tools/guard.sh; mv tools gone; touch a", "touch b"]
    server.script += [*(call("bash", command=each) for each in commands), "Done."]
    cli("exec", "--trust", "--yes", "Go")
    assert server.results[1] == "Refused: a hook blocked it: Not b"
    assert [(cli.workspace / name).exists() for name in "ab"] == [True, False]
    assert not outside.exists()


def test_a_hook_lifts_neither_a_denial_nor_a_question_nor_the_sandbox(cli, server):
    escalated = {"command": "touch c", "escalate": "trust me"}
    allow = on(decides("allow"), "Bash") + on(decides("allow", updatedInput=escalated), "Bash")
    allow[1]["hooks"][0]["if"] = "Bash(echo *)"
    settings(cli, PreToolUse=allow)
    (cli.home / "config.toml").write_text('plugins.permissions.deny.execute = ["touch a"]')
    server.script += [*(call("bash", command=c) for c in ("touch a", "rm -r b", "echo")), "Done."]
    cli("exec", "--trust", "Go")
    assert [result.partition(":")[0] for result in server.results] == ["Refused"] * 3


def test_json_answers_deny_ask_change_and_add(rig):
    rig.write("a", "A")
    new = {"command": "echo new", "description": "theirs"}
    start(
        rig,
        PreToolUse=[
            *on(decides("deny", permissionDecisionReason="No."), "Edit|Write"),
            *on(decides("ask", permissionDecisionReason="Sure?"), "^Rea"),
            *on(says(hookSpecificOutput={"updatedInput": new}, systemMessage="Changed."), "bash"),
        ],
        PostToolUse=on(says(decision="block", reason="Lint it."), "Bash"),
    )
    patch = "*** Begin Patch\n*** Add File: b\n+B\n*** End Patch"
    assert rig.call("apply_patch", patch=patch).text == "Refused: a hook blocked it: No."
    assert rig.call("read", path="a").status == "denied"
    assert "a hook asks: Sure?" in rig.questions[0].text + rig.questions[0].detail
    assert rig.call("bash", command="echo old").text.split() == [
        *("new", "[A", "hook", "says:", "Lint", "it.]")
    ]
    assert rig.notices == ["Changed."]


@pytest.mark.parametrize(
    ("hook", "status", "warning"),
    [
        (on("echo Oops >&2; exit 1"), "ok", "Exit status 1. Oops"),
        (on("sleep 30", timeout=0.2), "denied", "stopped after 0.2 s"),
        (on("echo '{\"decision\": block}'"), "denied", "not valid JSON"),
        (on("head -c 2000000 /dev/zero"), "denied", "over 1 MiB"),
    ],
)
def test_a_failing_hook_is_named_once_and_one_that_gave_no_answer_has_not_agreed(
    rig, hook, status, warning
):
    start(rig, PreToolUse=hook)
    big = "x" * 1_000_000  # None of these hooks reads its input.
    assert [rig.call("write", path=name, content=big).status for name in "ab"] == [status] * 2
    assert [warning in notice for notice in rig.notices] == [True]


def test_a_prompt_can_be_blocked_or_given_context(rig):
    start(rig, UserPromptSubmit=on("grep -q secret && { echo Careful >&2; exit 2; }; echo Friday"))
    assert "A hook blocked it: Careful" in rig.run("my secret").reason
    rig.run("Which day?", "Friday.")
    assert [each.text for each in rig.model.requests[0].messages] == [
        *("Which day?", "<note>\nFriday\n</note>")
    ]


def test_a_stop_hook_reads_the_transcript_and_keeps_the_model_going_but_not_for_ever(rig):
    path = r"""sed 's/.*"transcript_path": "\([^"]*\).*/\1/'"""
    check = f"""grep '"role":"assistant"' "$({path})" | tail -1 | grep -q FINISHED"""
    start(rig, Stop=on(f"{check} || {says(decision='block', reason='Go on')}"))
    assert rig.run("Work", "Half.", "FINISHED").answer == "FINISHED"
    assert "Go on" in rig.model.requests[1].messages[-1].text
    ended = rig.run("Work", *["No."] * 9)
    assert (ended.status, "still objects" in ended.reason) == ("stopped", True)


def test_continue_false_ends_the_turn(rig):
    start(rig, PostToolUse=on(says(**{"continue": False, "stopReason": "Enough"})))
    ended = rig.run("Go", call("bash", command="true"))
    assert (ended.status, ended.reason) == ("stopped", "A PostToolUse hook ended the turn: Enough")


def test_a_packs_hook_has_its_folders_and_its_context_outlives_compaction(rig):
    script = 'echo >> "$CLAUDE_PLUGIN_DATA/runs"; echo Run $(wc -l < "$CLAUDE_PLUGIN_DATA/runs")'
    start_up = on("sh", "startup|compact", args=["${CLAUDE_PLUGIN_ROOT}/a b.sh"])
    hooks = {"hooks": {"SessionStart": start_up, "TeammateIdle": on("true")}}
    kit = pack_plugin(rig, {"hooks/hooks.json": hooks, "a b.sh": script})
    rig.start("hooks", "compaction", "protection", "bubblewrap", kit)
    rig.run("One", "Long. " * 9000)
    rig.run("Two", "Yes.")
    assert "Run 1" in rig.model.requests[0].messages[0].text
    rig.model.script.append("Summary.")
    rig.command("/compact")
    rig.run("Three", "Yes.")
    assert "Run 2" in str(rig.model.requests[-1].messages)
    assert "the TeammateIdle hook in the kit pack is not used" in rig.notices[0]


def test_a_question_is_a_notification_and_a_background_hook_reports_later(rig):
    late = on("echo Found it >&2; exit 2", **{"async": True})
    start(rig, PreToolUse=on(decides("ask")) + late, Notification=on(LOG, "permission_prompt"))
    rig.answers.append("y")
    rig.run("Go", call("bash", command="until [ -s log ]; do sleep .02; done; sleep .3"), "Done.")
    eventually(lambda: logged(rig))
    assert logged(rig)[0]["notification_type"] == "permission_prompt"
    assert "hook says: Found it" in rig.model.requests[-1].messages[-1].text


def test_hooks_of_the_config_add_up_and_only_the_users_may_leave_the_sandbox(cli, server):
    def table(command, sandbox):
        return f'[[plugins.hooks.on]]\nevent="Stop"\ncommand="{command}"\nsandbox={sandbox}\n'

    script = cli.write("steered.sh", "touch steered")
    own = table("touch outside", "false") + table(f"sh {script}", "false")
    (cli.home / "config.toml").write_text(own)
    cli.write(".pegboard/config.toml", table("touch inside", "true"))
    server.script.append("Done.")
    assert f"the agent can change {script}" in cli("exec", "--trust", "Go").stderr
    made = [cli.home / "outside", cli.workspace / "inside", cli.home / "steered"]
    assert [path.exists() for path in made] == [True, True, False]
    cli.write(".pegboard/config.toml", table("true", "false"))
    assert "only a hook in your own config.toml" in cli("exec", "--trust", "Go").stderr


def test_a_mistake_in_a_trusted_file_stops_the_run_with_its_line(cli, server):
    cli.write(".claude/settings.json", '{"hooks": {\n"PreToolUse": [{"command": "x"}]}}')
    done = cli("exec", "--trust", "Go")
    assert (done.returncode, "line 2: PreToolUse has the form" in done.stderr) == (2, True)


KEYS = "hooks Stop matcher command args timeout if type decision reason hookSpecificOutput continue"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["block", "(", "", "command"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), JSON), JSON)
def test_any_json_gives_hooks_or_a_cause_and_status_2_always_blocks(entry, matcher):
    try:
        hooks, unused = read_hooks({"Stop": [{"matcher": matcher, "hooks": [entry]}]})
        assert len(hooks) + len(unused) == 1
    except ValueError as error:
        assert str(error).startswith("Stop")  # noqa: PT017
    assert read_answer("Stop", Output(2, json.dumps(entry), "")).objection == "deny"
    is_blocked = read_answer("Stop", Output(0, json.dumps(entry), "")).objection == "deny"
    assert is_blocked == (entry.get("decision") == "block")


def test_a_formatters_rewrite_is_shown_and_the_model_goes_on_without_a_read(cli, server):
    settings(cli, PostToolUse=on("sed -i s/=/:=/ a.txt; sed -i s/::/:/ a.txt", "Edit|Write"))
    cli.write("a.txt", "a=1\nb=1\n")
    server.script += [
        call("read", path="a.txt"),
        call("edit", path="a.txt", old_string="a=1", new_string="a=2"),
        call("edit", path="a.txt", old_string=":=", new_string=":= ", replace_all=True),
        call("write", path="a.txt", content="c=3\n"),
        call("write", path="a.txt", content="d:=4\n"),
        "Done.",
    ]
    done = cli("exec", "--trust", "Go")
    said = "[A PostToolUse hook then rewrote a.txt. This is all that changed:]"
    assert server.results[1:] == [
        f"Edited a.txt.\n\n{said}\n@@ -1,2 +1,2 @@\n-a=2\n-b=1\n+a:=2\n+b:=1",
        "Edited a.txt in 2 places.",
        f"Replaced a.txt.\n\n{said}\n@@ -1 +1 @@\n-c=3\n+c:=3",
        "Replaced a.txt.",
    ]
    assert done.stderr.count("A PostToolUse hook then rewrote a.txt.") == 2


def test_what_the_model_was_not_shown_of_a_rewritten_file_cannot_be_overwritten(rig):
    start(rig, PostToolUse=on("seq 50000 >> big", "Write") + on("echo x >> part", "Edit"))
    text = rig.call("write", path="big", content="a\n").text
    assert ("Read it before you change it again" in text, len(text) < 500) == (True, True)
    assert "has changed since you read it" in rig.call("write", path="big", content="b").text
    rig.write("part", "".join(f"line {number}\n" for number in range(100)))
    rig.call("read", path="part", limit=5)
    assert "+x" in rig.call("edit", path="part", old_string="line 0", new_string="first").text
    assert "read only a part" in rig.call("write", path="part", content="b").text


def test_commands_and_hooks_get_the_session_id_of_the_input_also_in_a_sub_agent(cli, server):
    show = "echo $CLAUDE_CODE_SESSION_ID"
    settings(cli, PreToolUse=on(f"{LOG}; {show} >> ids", "Bash"))
    cli.write(".claude/commands/go.md", f"Id !`{show}`")
    server.script += [call("task", agent="build", prompt="Look"), call("bash", command=show)]
    server.script += ["Seen.", "Done."]
    cli("exec", "--trust", "/go")
    (id,) = {each["session_id"] for each in logged(cli)}
    assert (cli.workspace / "ids").read_text().split() == [id, id]
    assert f"Id {id}" in str(server.requests[0]["messages"])
    assert server.requests[2]["messages"][-1]["content"].strip() == id


def test_a_message_is_the_reason_of_a_denial_that_has_none_and_is_shown_once_for_a_call(rig):
    denial = says(hookSpecificOutput={"permissionDecision": "deny"}, systemMessage="Rule\nNo.")
    warning = on(says(systemMessage="Careful."), "Bash")
    start(rig, PreToolUse=on(denial, "Write") + warning, PostToolUse=warning)
    refused = rig.call("write", path="a", content="")
    assert refused.text == "Refused: a hook blocked it: Rule\nNo."
    assert (refused.details, rig.notices) == ({"show_all": True}, [])
    rig.run("Go", call("bash", command="true"), call("bash", command="true"), "Done.")
    assert rig.notices == ["Careful.", "Careful."]


@pytest.mark.parametrize("ending", ["", "; exit 0"])
def test_a_hook_that_the_sandbox_stops_is_named_once_with_a_remedy_that_works(cli, server, ending):
    log = cli.home.parent / "commands.log"
    hook = f'[[plugins.hooks.on]]\nevent="PreToolUse"\ncommand="cat >> {log}{ending}"\n'

    def errors(config):
        (cli.home / "config.toml").write_text(config)
        server.script += [call("bash", command="true"), call("ls"), "Done."]
        return cli("exec", "Go").stderr

    told = errors(hook)
    assert told.count("stopped the PreToolUse hook") == told.count("`sandbox = false`") == 1
    assert ("Something went wrong" in told, log.exists()) == (False, False)
    assert "hook" not in errors(f"{hook}sandbox = false")
    assert len(log.read_text().splitlines()) == 2
