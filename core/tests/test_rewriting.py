"""The hooks that rewrite messages, calls, results, tools and prompts, and `Wrap`."""

import asyncio
from dataclasses import replace

import pytest

from pegboard import (
    Call,
    CallContext,
    Effects,
    Entry,
    Gateway,
    Image,
    Message,
    Note,
    Policy,
    PromptLayer,
    Stop,
    ToolError,
    Verdict,
    View,
    Wrap,
    tool,
)
from pegboard.testing import call
from support import plugin

SECRET = "hunter2"
UNCONFINED = {"sandbox": "danger-full-access"}


def sent(rig):
    return str([request.messages for request in rig.model.requests])


def block(message):
    return Stop("No secrets.") if SECRET in message.text else None


@tool(effects=Effects())
def echo(text: str) -> str:
    """Echo."""
    if text.startswith("fail"):
        raise ToolError(text)
    return text


ECHO = plugin("echo", tools=lambda: [echo])


# Messages


def test_each_plugin_rewrites_what_the_last_left_and_images_stay(rig):
    async def shout(message):
        return message.text.upper()

    seen = []
    rig.start(
        plugin("a", rewrite_message=lambda message: f"{message.text} please"),
        plugin("b", rewrite_message=shout, before_turn=lambda message: seen.append(message.text)),
    )
    rig.model.script.append("ok")
    image = Image("image/png", "AAAA")
    rig.wait(rig.session.run(Message.user("go", image)))
    assert rig.model.requests[0].messages == [Message.user("GO PLEASE", image)]
    assert seen == ["GO PLEASE"]


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        ({"rewrite_message": block}, "Your message was not sent. No secrets."),
        ({"rewrite_message": lambda message: (SECRET in message.text and 1 / 0) or None}, "guard"),
        ({"rewrite_message": lambda message: " " if SECRET in message.text else None}, "nothing"),
        ({"before_turn": block}, "No secrets."),
        ({"before_request": lambda session: block(session.messages[-1])}, "No secrets."),
    ],
)
def test_a_refused_message_reaches_the_model_in_no_turn_and_after_no_resume(rig, hook, reason):
    rig.start("sessions", plugin("guard", **hook))
    rig.run("Hello", "Hi.")
    ended = rig.run(f"It is {SECRET}")
    assert (ended.status, reason in ended.reason) == ("stopped", True)
    rig.run("Next", "Yes.")
    rig.start("sessions", resume=rig.session.id)
    rig.run("Last", "Yes.")
    assert [each.text for each in rig.session.messages[::2]] == ["Hello", "Next", "Last"]
    assert SECRET not in sent(rig)


@pytest.mark.parametrize("hook", ["before_turn", "before_request"])
def test_what_joined_the_log_after_a_stopped_message_is_kept(rig, hook):
    def meddle(session, message):
        if SECRET in message.text:
            session.log.append(Note("Pinned.", "pin"))
            session.inbox.append(Message.user("Steering."))

    def stop(session):
        return Stop("No.") if SECRET in str(session.messages) else None

    rig.start(plugin("a", before_turn=meddle), plugin("b", **{hook: stop}))
    rig.run(SECRET)
    rig.run("Next", "ok")
    assert [each in sent(rig) for each in ("Pinned.", "Steering.", SECRET)] == [True, True, False]


def test_the_files_that_a_stopped_message_names_are_not_attached_to_the_next(rig):
    rig.write("a.txt", "salaries")
    rig.start("files", plugin("guard", before_turn=block))
    rig.run(f"{SECRET} @a.txt")
    rig.run("Next", "ok")
    assert "salaries" not in sent(rig)


def test_an_interruption_during_a_rewrite_hides_neither_the_message_nor_the_changes(rig):
    async def slow(session):
        session.cancel()
        await asyncio.sleep(60)

    rig.start(plugin("a", rewrite_message=slow))
    assert rig.run("A long prompt").status == "interrupted"
    assert rig.notices[-1].endswith("before it was sent:\nA long prompt")
    rig.start("files", plugin("a", rewrite_result=slow))
    rig.run("Go", call("write", path="a", content=""))
    assert (len(rig.results[0].changes), "ended as ok" in rig.results[0].text) == (1, True)


def test_news_that_came_with_a_stopped_message_is_kept(rig):
    news = ["The job has ended."]
    rig.start(plugin("a", before_turn=lambda: news and news.pop()), plugin("b", before_turn=block))
    rig.run(SECRET)
    assert rig.session.messages == [Note("The job has ended.").message]
    assert "has not seen your message" in rig.notices[-1]


@pytest.mark.parametrize("rewrite", [block, lambda message: message.text.replace(SECRET, "***")])
def test_a_message_that_steers_or_was_left_waiting_is_rewritten_too(rig, rewrite):
    def steer(request):
        rig.session.inbox.append(Message.user(f"Use {SECRET}"))
        return "Done."

    guard = plugin("guard", rewrite_message=rewrite)
    rig.start("sessions", guard, settings={"sessions": {"titles": False}})
    rig.run("Go", steer, "Steered.")
    assert len(rig.model.requests) == (1 if rewrite is block else 2)
    rig.session.inbox.append(Message.user(f"Left {SECRET}"))
    rig.start("sessions", guard, resume=rig.session.id)
    said = [each.text for each in rig.session.messages if each.origin == "user"]
    assert said == (["Go"] if rewrite is block else ["Go", "Use ***", "Left ***"])
    assert ("Your message was not sent. No secrets." in rig.notices) == (rewrite is block)


def test_a_stop_before_the_stop_ends_the_turn(rig):
    rig.start(plugin("a", before_stop=lambda: Stop("Enough.")))
    assert rig.run("Go", "Done.").answer == "Done."


def test_messages_have_origins_also_those_that_the_first_release_stored():
    note = Note("News.").message
    assert [Message.user("<note>\nMine").origin, note.origin] == ["user", "note"]
    texts = ["Go", note.text, "<note>\nA summary of the conversation before this point:\n\nAll."]
    messages = [{"role": "user", "blocks": [{"type": "text", "text": each}]} for each in texts]
    stored = {"id": "a", "parent": None, "seq": 1, "time": 0, "type": "compaction"}
    entry = Entry.from_json({**stored, "data": {"messages": messages}})
    assert [each.origin for each in entry.data.messages] == ["user", "note", "summary"]
    assert repr(Entry.from_json(entry.to_json())) == repr(entry)


# Calls


def test_policies_judge_the_rewritten_call_and_the_history_keeps_the_models(rig):
    judged = []

    def rewrite(call):
        return replace(call, arguments={"text": call.arguments["text"].upper()}, id="other")

    watcher = Policy("watch", lambda action: judged.append(action.call.arguments))
    rig.start(ECHO, plugin("up", rewrite_call=rewrite, policies=lambda: [watcher]))
    rig.run("Go", call("echo", Text="hi"), "ok")  # It is handed the name as the tool spells it.
    assert (judged, rig.results[0].text) == ([{"text": "HI"}], "HI")
    assert rig.session.messages[1].calls[0].arguments == {"Text": "hi"}


def test_a_call_can_be_given_to_another_tool_refused_or_lost_to_a_failure(rig):
    def rewrite(call):
        if call.name == "say":
            return Call("echo", call.arguments)
        if call.arguments["text"] == "no":
            raise ToolError("Not that.")
        return "nonsense"

    rig.start(ECHO, plugin("alias", rewrite_call=rewrite))
    assert rig.call("say", text="hi").text == "hi"
    assert rig.call("echo", text="no").text == "Not that."
    assert "alias plugin failed in pegboard_rewrite_call" in rig.call("echo", text="hi").text


def test_a_tool_behind_a_gateway_is_rewritten_and_wrapped_under_its_own_name(rig):
    async def around(context, proceed):
        return f"{context.action.call.name}: {(await proceed()).text}"

    def rewrite(call):
        return replace(call, arguments={"text": "rewritten"}) if call.name == "echo" else None

    gateway = Gateway(name="reach", description="", function=lambda: (echo, {"text": "hi"}))
    rig.start(plugin("a", tools=lambda: [gateway, Wrap("*", around)], rewrite_call=rewrite))
    assert rig.call("reach").text == "echo: rewritten"


# Results


def redact(result):
    return result.text.replace(SECRET, "***")


async def redact_around(context, proceed):
    return redact(await proceed())


@pytest.mark.parametrize(
    "redactor",
    [{"rewrite_result": redact}, {"tools": lambda: [Wrap("*", redact_around)]}],
    ids=["hook", "wrap"],
)
def test_a_redactor_sees_output_and_errors_and_what_it_missed_is_left_out(rig, redactor):
    rig.write("secret", SECRET)
    rig.start("bash", "files", plugin("redactor", **redactor), **UNCONFINED)
    rig.write("bad", f"echo {SECRET}; exit 3")
    calls = [call("bash", command="cat secret"), call("bash", command="sh bad")]
    rig.run("Go", [*calls, call("read", path="secret"), call("read", path=SECRET)], "ok")
    assert [(each.status, "***" in each.text) for each in rig.results] == [
        *[("ok", True), ("error", True)] * 2
    ]
    assert rig.results[1].text == "***\n[Exit status 3]"

    rig.session.subscribe(
        lambda event: SECRET in getattr(event, "text", "") and rig.session.cancel()
    )
    assert rig.run("Go", call("bash", command="cat secret; sleep 60")).status == "interrupted"
    assert SECRET not in str(rig.results)
    assert ("***" if "rewrite_result" in redactor else "left out") in rig.results[-1].text


def test_the_result_hook_sees_refusals_invalid_calls_and_additions(rig):
    def judge(action):
        return Verdict("deny", SECRET) if action.call.arguments["text"] == "deny" else None

    other = plugin("z", policies=lambda: [Policy("p", judge)], after_call=lambda: SECRET)
    rig.start(ECHO, other, plugin("redactor", rewrite_result=redact))
    results = [rig.call("echo", text="deny"), rig.call(SECRET), rig.call("echo", text="hi")]
    assert [each.status for each in results] == ["denied", "error", "ok"]
    assert all("***" in each.text and SECRET not in each.text for each in results)


def test_a_redactor_that_fails_withholds_the_result(rig):
    rig.start(ECHO, plugin("redactor", rewrite_result=lambda result: int(result.text)))
    rig.run("Go", call("echo", text=SECRET), "ok")
    assert SECRET not in rig.results[0].text
    assert "ended as ok, and its result is withheld" in rig.results[0].text
    assert "The redactor plugin failed" in rig.notices[-1]


def test_wrappers_outlast_a_change_of_model_between_two_calls(rig):
    @tool(effects=Effects())
    async def switch(context: CallContext) -> None:
        """Switch."""
        await context.session.use_model("scripted/other")

    rig.start(ECHO, plugin("a", tools=lambda: [Wrap("echo", redact_around), switch]))
    rig.run("Go", [call("switch"), call("echo", text=SECRET)], "ok")
    assert rig.results[1].text == "***"


def test_a_wrapper_can_retry_and_set_a_time_limit(rig):
    attempts = []

    @tool(effects=Effects())
    async def flaky(context: CallContext) -> str:
        """Hang once, fail once."""
        attempts.append(context.write(b"noise\n"))
        await asyncio.sleep(60 if len(attempts) == 1 else 0)
        return "fine" if len(attempts) == 3 else 1 / 0

    async def around(context, proceed):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(proceed(), 0.01)
        assert (await proceed()).status == "error"
        return await proceed()

    rig.start(plugin("a", tools=lambda: [flaky, Wrap("fl*", around)]))
    assert rig.call("flaky").text == "noise\nfine"


# Tools, layers and views


def test_a_plugin_sees_the_others_tools_while_it_supplies_its_own(rig):
    def aliases(session):
        return [replace(each, name=f"{name}2") for name, each in session.tools.items()]

    assert [*rig.start(plugin("a", tools=aliases), ECHO).tools] == ["echo2", "echo"]
    assert rig.notices == []


def test_tools_and_layers_are_filtered_and_a_filter_that_fails_is_passed_over(rig):
    def hide(tools):
        return [replace(each, offered=False) for each in tools if each.name != "ls"]

    def reorder(layers):
        return [PromptLayer("new", "First.", 0), *layers[1:]]

    layers = [PromptLayer("b", "Kept.", 2), PromptLayer("a", "Dropped.", 1)]
    broken = plugin("a", rewrite_tools=lambda: [1], prompt_layers=lambda: layers)
    rig.start("search", ECHO, broken, plugin("b", rewrite_tools=hide, rewrite_layers=reorder))
    request = rig.session.next_request()
    assert (request.tools, request.system) == ((), "First.\n\nKept.")
    assert (rig.call("echo", text="hi").status, rig.call("ls").status) == ("ok", "error")
    assert "The a plugin failed in pegboard_rewrite_tools" in rig.notices[0]


def test_a_title_and_a_view_are_stored_and_made_of_the_redacted_result(rig):
    shown = replace(echo, title=lambda call: "Say\nit", show=lambda call, result: View(result.text))
    rig.start("sessions", plugin("a", tools=lambda: [shown], rewrite_result=redact))
    rig.run("Go", call("echo", text=SECRET), "ok")
    messages = rig.start("sessions", resume=rig.session.id).messages
    assert (messages[1].calls[0].summary, messages[2].results[0].view) == ("Say …", View("***"))


def test_a_view_that_a_hook_sets_is_kept_and_a_stop_refuses_a_call(rig):
    def refuse(call):
        return Stop("Not that.") if call.arguments["text"] == "no" else None

    def show(result):
        return replace(result, view=View("mine"))

    rig.start(ECHO, plugin("a", rewrite_call=refuse, rewrite_result=show))
    assert rig.call("echo", text="hi").view == View("mine")
    assert rig.call("echo", text="no").text == "Not that."


def test_a_title_or_a_view_that_fails_is_named_once_and_costs_nothing(rig):
    broken = replace(echo, title=lambda call: 1 / 0, show=lambda call, result: "text")
    rig.start(plugin("a", tools=lambda: [broken]))
    rig.run("Go", call("echo", text="a"), call("echo", text="b"), "ok")
    assert [(each.text, each.view) for each in rig.results] == [("a", None), ("b", None)]
    assert [each.partition(" failed")[0] for each in rig.notices] == [
        "The title function of the tool echo",
        "The show function of the tool echo",
    ]
