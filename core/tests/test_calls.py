"""The call path: arguments, effects, policies, approval and results."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard import Call, CallContext, Effects, Policy, Sandbox, Tool, ToolError, Verdict, tool
from pegboard.testing import call


@tool(effects=lambda path, **_: Effects(writes=[path]))
async def put(
    context: CallContext,
    path: Path,
    new_text: Annotated[str, "what to write"] = "text",
    mode: Literal["fast", "slow"] | None = None,
) -> str:
    """Put text in a file."""
    await context.files.write(path, new_text.encode())
    return "put"


@tool(effects=lambda escalate: Effects(command="touch ran", escalate=escalate))
async def touch(context: CallContext, escalate: bool = False) -> None:
    await (await context.start(["touch", "ran"])).communicate(context.write)


def plugin(*judges, tools=(), **hooks):
    return SimpleNamespace(
        pegboard_tools=lambda: [put, touch, *tools],
        pegboard_policies=lambda: [Policy(f"p{n}", judge) for n, judge in enumerate(judges)],
        **{f"pegboard_{name}": hook for name, hook in hooks.items()},
    )


def test_a_typed_function_with_a_docstring_is_a_tool(rig):
    spec = rig.start(plugin()).next_request().tools[0]
    assert (spec.name, spec.description) == ("put", "Put text in a file.")
    assert spec.schema == {
        "type": "object",
        "required": ["path"],
        "properties": {
            "path": {"type": "string"},
            "new_text": {"type": "string", "default": "text", "description": "what to write"},
            "mode": {"type": "string", "enum": ["fast", "slow"]},
        },
    }


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (call("putt", path="a"), "There is no tool putt. Did you mean put?"),
        (call("put"), "path is missing. Call it as put(path, [new_text], [mode])."),
        (call("put", path="a", folder="b"), "there is no key folder"),
        (call("put", path="a", mode="fats"), "Did you mean fast?"),
        (call("put", path=["a"]), "path cannot be ['a']"),
        (Call.parse("put", "{'path': 'a'}"), "not a valid JSON object"),
        (Call.parse("put", '{"path": "a", "path": "b"}'), "given twice"),
        (Call.parse("put", '{"path": NaN}'), "not a valid JSON object"),
        (Call.parse("put", '{"path": ' + "[" * 100_000), "not a valid JSON object"),
    ],
)
def test_a_bad_call_gets_an_error_that_says_how_to_mend_it_and_the_turn_goes_on(rig, made, message):
    rig.start(plugin())
    assert rig.run("go", made, "mended").answer == "mended"
    assert rig.results[0].status == "error"
    assert message in rig.results[0].text
    assert not list(rig.workspace.iterdir())


def test_arguments_whose_meaning_is_clear_are_accepted(rig):
    rig.start(plugin())
    assert rig.call("put", file_path="a", newText="b", mode=None, unknown=None).status == "ok"
    assert (rig.workspace / "a").read_text() == "b"


@pytest.mark.parametrize("name", ["exclude_path", "not_new_text", "pat"])
def test_a_name_that_only_resembles_an_arguments_is_refused(rig, name):
    rig.start(plugin())
    given = {name: "a"} if "pat" in name else {"path": "a", name: "b"}
    assert "Call it as put(path" in rig.call("put", **given).text
    assert not list(rig.workspace.iterdir())


@given(st.text('{}[]":,a1\\ NaN\n', max_size=20))
def test_whatever_a_model_writes_as_arguments_replays_as_valid_json(text):
    arguments = Call.parse("tool", text).arguments
    assert json.loads(json.dumps(arguments, allow_nan=False)) == dict(arguments)


def test_a_tool_that_fails_or_floods_gives_a_bounded_result(rig):
    def broken():
        raise KeyError("oops")

    def refusing():
        raise ToolError("Try the other door.")

    flood = tool(name="flood")(lambda: "line\n" * 100_000)
    rig.start(plugin(tools=[tool()(broken), tool()(refusing), flood]))
    assert rig.call("broken").text == "KeyError: 'oops'"
    assert rig.call("refusing").text == "Try the other door."
    assert 20_000 < len(rig.call("flood").text) <= 40_000


def test_a_tool_that_would_break_every_request_is_left_out(rig):
    bad = Tool(name="has space", description="", function=print, schema={"type": "object"})
    assert "has space" not in rig.start(plugin(tools=[bad])).tools
    assert "has space is left out" in rig.notices[0]


def test_a_tool_that_is_not_offered_is_still_accepted(rig):
    quiet = replace(tool(name="quiet")(lambda: "here"), offered=False)
    rig.start(plugin(tools=[quiet]))
    rig.run("go", call("quiet"), "ok")
    assert "quiet" not in [spec.name for spec in rig.model.requests[0].tools]
    assert rig.results[0].text == "here"


def says(decision):
    async def judge(action):
        return decision and Verdict(decision, f"because {decision}")

    return judge


@pytest.mark.parametrize(
    ("decisions", "asked", "status"),
    [
        (["allow", None], False, "ok"),
        ([None, None], True, "ok"),
        (["allow", "ask"], True, "ok"),
        ([None, "allow", "deny", "ask"], False, "denied"),
        (["allow", "maybe"], False, "denied"),
    ],
)
def test_deny_beats_ask_beats_allow_and_silence_asks(rig, decisions, asked, status):
    rig.start(plugin(*map(says, decisions)), allow_all=False)
    rig.answers.append("y")
    assert rig.call("put", path="a").status == status
    assert bool(rig.questions) == asked
    assert (rig.workspace / "a").exists() == (status == "ok")


def test_a_policy_or_policy_hook_that_fails_denies(rig):
    rig.start(plugin(lambda action: 1 / 0))
    assert "p0 policy failed" in rig.call("put", path="a").text
    rig.start(plugin(), type("Broken", (), {"pegboard_policies": lambda self: 1 / 0})())
    assert "broken plugin failed" in rig.call("put", path="a").text
    assert not (rig.workspace / "a").exists()


def test_policies_judge_where_a_path_really_leads(rig, tmp_path):
    judged = []
    (rig.workspace / "link").symlink_to(tmp_path)
    rig.start(plugin(judged.append), interactive=False)
    assert rig.call("put", path="sub/../link/out").status == "denied"
    assert judged[0].effects.writes == (tmp_path / "out",)
    assert not (tmp_path / "out").exists()


def test_writing_beyond_the_sandbox_is_always_asked_about(rig, tmp_path):
    rig.start(plugin())
    rig.answers += ["y"]
    assert rig.call("put", path=str(tmp_path / "out")).status == "ok"
    rig.start(plugin(), sandbox="read-only")
    assert rig.call("put", path="a").status == "denied"
    assert len(rig.questions) == 2
    rig.start(plugin(), add_dirs=[str(tmp_path)], interactive=False)
    assert rig.call("put", path=str(tmp_path / "added")).status == "ok"


def test_a_tool_cannot_write_beyond_the_sandbox_by_not_declaring_it(rig, tmp_path):
    rig.start(plugin(tools=[replace(put, name="sly", effects=Effects())]))
    assert "does not allow writing" in rig.call("sly", path=str(tmp_path / "out")).text


def test_a_no_cancels_the_rest_of_the_step(rig):
    rig.start(plugin(), allow_all=False)
    rig.answers += ["n", "y"]
    rig.run("go", [call("put", path="a"), call("put", path="b")], "ok")
    assert [result.status for result in rig.results] == ["denied", "denied"]
    assert len(rig.questions) == 1


def test_without_a_sandbox_a_command_is_asked_about_or_refused(rig):
    rig.start(plugin(), interactive=False)
    assert "no sandbox works" in rig.call("touch").text
    with pytest.raises(ToolError, match="no sandbox works"):
        rig.wait(rig.session.processes.start(["touch", "ran"]))
    assert not (rig.workspace / "ran").exists()

    rig.start(plugin())
    rig.answers.append("y")
    assert rig.call("touch").status == "ok"
    assert (rig.workspace / "ran").exists()


class FailsToStart(Sandbox):
    name = "failing"

    async def guarantees(self):
        return frozenset({"writes", "network"})

    def wrap(self, argv, policy):
        raise OSError("no room")


@pytest.mark.parametrize("supply", [lambda: [FailsToStart()], lambda: 1 / 0])
def test_a_sandbox_that_fails_runs_nothing(rig, supply):
    rig.start(plugin(sandboxes=supply))
    rig.answers.append("y")
    assert rig.call("touch").status == "error"
    assert not (rig.workspace / "ran").exists()


def test_after_call_sees_the_changes_and_adds_to_the_result(rig):
    async def after(result):
        return f"checked {Path(result.changes[0].path).name}"

    rig.start(plugin(after_call=after))
    assert rig.call("put", path="a").text == "put\n\nchecked a"
