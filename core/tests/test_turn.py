"""The loop, seen through the requests that it sends."""

import asyncio
from itertools import pairwise
from types import SimpleNamespace

import pytest

from pegboard import (
    Call,
    CallStarted,
    ConfigError,
    Effects,
    Message,
    Note,
    ProviderError,
    Reply,
    Retrying,
    Stop,
    Text,
    TextDelta,
    Thinking,
    TurnEnded,
    tool,
)
from pegboard.testing import call


@tool(effects=Effects())
def echo(text: str) -> str:
    """Say it back."""
    return text


def plugin(*tools, **hooks):
    named = {f"pegboard_{name}": hook for name, hook in hooks.items()}
    return SimpleNamespace(pegboard_tools=lambda: [echo, *tools], **named)


def texts(request):
    return [message.text or message.role for message in request.messages]


def test_a_turn_streams_runs_calls_and_ends_with_the_answer(rig):
    rig.start(plugin())
    ended = rig.run("hi", ["Looking.", call("echo", text="found")], "All done.")
    assert ended == TurnEnded("done", "All done.")
    assert rig.model.requests[1].messages[-1].results[0].text == "found"
    assert [e.text for e in rig.events if isinstance(e, TextDelta)] == ["Looking.", "All", " done."]


def test_each_request_has_the_one_before_as_its_prefix(rig):
    news = iter(range(100))
    rig.start(plugin(before_request=lambda: f"news {next(news)}"))
    rig.run("one", call("echo", text="a"), [call("nope"), call("echo", text="b")], "first")
    rig.run("two", "second")
    for earlier, later in pairwise(rig.model.requests):
        assert (later.system, later.tools) == (earlier.system, earlier.tools)
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_read_only_calls_overlap_and_others_run_alone_in_order(rig):
    order, meeting = [], asyncio.Barrier(2)

    @tool(effects=Effects())
    async def look(name: str) -> str:
        await asyncio.wait_for(meeting.wait(), 30)  # Only two at once get past this.
        await asyncio.sleep(0.02 if name in "ac" else 0)
        order.append(name)
        return name

    @tool()
    async def change() -> str:
        order.append("change")
        return "changed"

    rig.start(plugin(look, change))
    a, b, c, d = (call("look", name=name) for name in "abcd")
    rig.run("go", [a, b, call("change"), c, d], "ok")
    assert order == ["b", "a", "change", "d", "c"]
    assert [result.text for result in rig.results] == ["a", "b", "changed", "c", "d"]


def test_a_message_that_arrives_in_a_turn_joins_it_at_the_next_step(rig):
    def interject(reply):
        return lambda _: rig.session.inbox.append(Message.user("and this")) or reply

    rig.start(plugin())
    ended = rig.run("go", interject(call("echo", text="x")), interject("Done."), "Really done.")
    assert ended.answer == "Really done."
    expected = ["go", "assistant", "tool", "and this", "Done.", "and this"]
    assert texts(rig.model.requests[-1]) == expected


def test_a_reply_cut_for_length_is_continued_and_the_answer_is_whole(rig):
    rig.start()
    assert rig.run("go", Reply((Text("One, tw"),), cut_off=True), "o.").answer == "One, two."
    assert "output limit" in rig.model.requests[-1].messages[-1].text


def test_a_model_that_is_always_cut_off_is_stopped(rig):
    rig.start()
    assert rig.run("go", *[Reply((), cut_off=True)] * 20).status == "stopped"
    assert len(rig.model.requests) == 8


def test_a_call_that_was_cut_off_is_not_run(rig):
    rig.start(plugin())
    rig.run("go", Reply((Call.parse("echo", '{"text": "hal'),), cut_off=True), "ok")
    assert "output limit" in rig.results[0].text
    assert rig.model.requests[-1].messages[1].calls[0].arguments == {}


def test_there_is_no_step_limit_unless_one_is_set(rig):
    steps = [call("echo", text="x")] * 300
    rig.start(plugin())
    assert rig.run("go", *steps, "ok").status == "done"
    rig.start(plugin(), max_steps=3)
    assert rig.run("go", *steps) == TurnEnded("stopped", reason="Stopped at the limit of 3 steps.")
    assert len(rig.results) == 3


@pytest.mark.parametrize("events_first", range(1, 15))
def test_a_turn_cancelled_at_any_point_leaves_a_session_that_works(rig, events_first):
    @tool()
    async def slow() -> str:
        await asyncio.sleep(0.001)
        return "slept"

    async def slowly(_):
        await asyncio.sleep(0.001)
        return ["Two calls.", call("echo", text="x"), call("slow")]

    session = rig.start(plugin(slow))
    stop = session.subscribe(lambda _: len(rig.events) == events_first and session.cancel())
    assert rig.run("go", slowly, slowly, "ok").status == "interrupted"
    stop()
    rig.model.script.clear()

    assert rig.run("again", "fine").answer == "fine"
    messages = rig.model.requests[-1].messages
    assert messages[0].text == "go"
    for message, following in pairwise(messages):
        assert [c.id for c in message.calls] == [r.call_id for r in following.results]


def test_cancelling_stops_every_parallel_call_and_says_which_never_ran(rig):
    @tool(effects=Effects())
    async def forever() -> None:
        await asyncio.Event().wait()

    session = rig.start(plugin(forever, tool(name="later")(lambda: "ran")))
    session.subscribe(lambda event: isinstance(event, CallStarted) and session.cancel())
    rig.run("go", [call("forever"), call("forever"), call("later")])
    assert [result.status for result in rig.results] == ["interrupted"] * 3
    assert rig.results[-1].text.startswith("Not run")


def test_text_that_was_shown_before_an_interruption_is_kept(rig):
    async def stream(request):
        yield TextDelta("So far")
        rig.session.cancel()
        await asyncio.Event().wait()

    rig.model.stream = stream
    rig.start()
    rig.run("go")
    assert rig.session.messages[-1].text == "So far"


def test_a_passing_failure_is_retried_and_a_lasting_one_ends_the_turn(rig):
    rig.start()
    assert rig.run("go", ProviderError("Busy.", "transient"), "ok").answer == "ok"
    assert [event.reason for event in rig.events if isinstance(event, Retrying)] == ["Busy."]
    assert rig.run("go", ProviderError("Bad key.", "auth")) == TurnEnded("failed", "", "Bad key.")


def test_plugins_can_ask_for_another_step_or_stop_the_turn(rig):
    reminders = ["Run the tests."]
    rig.start(plugin(before_stop=lambda: reminders and reminders.pop()))
    assert rig.run("go", "Done.", "Tested.").answer == "Tested."
    assert "Run the tests." in texts(rig.model.requests[-1])[-1]

    rig.start(plugin(before_request=lambda: Stop("Over budget.")))
    assert rig.run("go") == TurnEnded("stopped", reason="Over budget.")


def test_nothing_that_a_model_or_tool_says_can_poison_the_next_request(rig):
    @tool(effects=Effects())
    async def nasty() -> str:
        rig.session.log.append(Note("A note in the middle of the calls."))
        return "nul \0 and half \ud83d"

    rig.start(plugin(nasty))
    twins = (Call("nasty", id="same"), Call("no such.tool", {"\ud83d": "\0"}, id="same"))
    rig.run("go \ud83d", Reply(twins), Reply((Thinking("only thought"),)))
    rig.run("again", "ok")

    messages = rig.model.requests[-1].messages
    assert [message.role for message in messages] == ["user", "assistant", "tool", "user", "user"]
    assert len({each.id for each in messages[1].calls}) == 2
    assert messages[1].calls[1].name == "no_such_tool"
    assert "\\x00" not in repr(messages)
    assert "\\ud83d" not in repr(messages)


def test_a_new_model_gets_no_signature_of_the_old_one(rig):
    session = rig.start(plugin())
    signed = (Thinking("hm", {"sig": "1"}), Call("echo", {"text": "x"}, opaque={"sig": "2"}))
    rig.run("go", Reply(signed), "ok")
    assert "'sig'" in repr(rig.model.requests[-1].messages)
    rig.wait(session.use_model("scripted/other"))
    rig.run("again", "ok")
    assert "'sig'" not in repr(rig.model.requests[-1].messages)


def test_a_plugins_own_request_is_counted_but_stays_out_of_the_conversation(rig):
    session = rig.start()
    rig.model.asides["naming"] = "A name"
    reply = rig.wait(session.complete([Message.user("Name this.")], purpose="naming"))
    assert session.log.usage == reply.usage
    assert reply.usage.output > 0
    assert session.messages == []


def test_a_misspelt_provider_is_named_with_the_nearest(rig):
    with pytest.raises(ConfigError, match=r"no provider scriptd\. Did you mean scripted\?"):
        rig.start(model="scriptd/model")
