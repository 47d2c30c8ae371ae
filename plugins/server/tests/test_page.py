"""The web page, in a real browser: turns, questions and undo."""

import json
import re
import sqlite3
import threading
from contextlib import closing

from PIL import Image
from playwright.sync_api import expect

from pegboard.testing import call
from support import eventually
from support.browser import PHONE

ANSWER = """It now rounds **up**:

```python
def pages(items):  # ten a page
    return (len(items) + 9) // 10
```

| items | pages |
| --- | --- |
| 25 | 3 |
"""
LONG = "\n\n".join(f"Paragraph {number}." for number in range(60))


def write(name):
    return call("write", path=name, content="new\n")


def held(*then):
    """An event, and a reply that waits for it."""
    release = threading.Event()
    return release, [lambda: release.wait(60), *then]


def write_plan(request):
    path = re.search(r"/[^\s`\"]*plan\.md", json.dumps(request))[0]
    return call("write", path=path, content="# Steps\n\n1. Make **a**.\n")


def hang_up(request):
    raise ConnectionAbortedError


def files(cli):
    return sorted(path.name for path in cli.workspace.iterdir())


def test_a_whole_task_by_keyboard_and_mouse(serve, browse, cli, server, tmp_path):
    source = cli.write("paging.py", "def pages(items):\n    return len(items) // 10\n")
    Image.new("RGB", (120, 40), "teal").save(tmp_path / "shot.png")
    seen = threading.Event()
    fix = call("edit", path="paging.py", old_string="// 10", new_string="// 10 + 1")
    script = "cat paging.py\nseq 30\nexit 3"
    server.aside = "Round the page count up"
    server.script += [
        ["Let me look.", lambda: seen.wait(60), call("read", path="paging.py"), call("ls")],
        fix,
        call("bash", command=script),
        ANSWER,
    ]
    tab = browse(serve("--approval", "always"))
    assert "@" not in tab.page.url
    tab("#files").set_input_files(tmp_path / "shot.png")
    expect(tab("#attachments img")).to_be_visible()
    tab.draft.fill("The last page is missing.")
    tab.page.keyboard.press("Enter")
    tab.sees("Let me look.")
    seen.set()

    expect(tab.question.locator(".added mark")).to_have_text(" + 1")
    tab.page.reload()
    expect(tab.question).to_contain_text("Allow edit?")
    expect(tab.button("yes, once")).to_be_enabled()
    tab.look("approval")
    tab.page.keyboard.press("Enter")  # A stray key answers nothing.
    tab.button("yes, once").focus()
    assert "+ 1" not in source.read_text()
    tab.page.keyboard.press("Enter")
    expect(tab.question.locator(".command")).to_have_text(script)
    tab.button("yes, once").click()

    expect(tab(".text .keyword").first).to_have_text("def")
    expect(tab.page.get_by_role("cell", name="25")).to_be_visible()
    expect(tab(".user img")).to_be_visible()
    expect(tab("#usage")).to_contain_text("tokens")
    expect(tab(".facts")).to_contain_text("1 file changed")
    expect(tab.links).to_contain_text("Round the page count up")
    assert "data:image/png" in str(server.requests[0])
    expect(tab(".call.minor > details > summary").first).to_contain_text("read paging.py · ls")
    expect(tab(".call.error .marks")).to_contain_text("exit 3")
    # A command of several lines can be read, and its output shows its end.
    assert tab(".call.error .command").inner_text() == script
    expect(tab(".call.error .output").first).to_contain_text("29\n30")
    expect(tab(".call.error")).not_to_contain_text("def pages")
    tab.look("conversation")
    tab.button(re.compile("earlier lines")).click()
    expect(tab(".call.error")).to_contain_text("def pages")

    tab.button("Changes").click()
    expect(tab.panel.locator(".diff .removed")).to_have_text("    return len(items) // 10")


def test_on_a_phone_in_the_dark_text_stays_text_and_a_turn_can_be_stopped(serve, browse, server):
    markup = "<img src=x onerror=alert(1)><script>alert(1)</script>"
    links = "![leak](http://elsewhere.invalid/a.png) [click](javascript:alert(1))"
    server.aside = markup
    server.script += [
        [f"{markup}\n\n{links}\n\n{ANSWER}", call("bash", command=f"echo '{markup}'; sleep 600")]
    ]
    tab = browse(serve(), color_scheme="dark", **PHONE)
    tab.say(markup)
    expect(tab(".call .output")).to_contain_text(markup)
    expect(tab(".reply")).to_contain_text(markup)
    expect(tab.page.get_by_role("link", name="leak")).to_be_visible()
    assert tab("main img, main script, nav img, a[href^=javascript]").count() == 0
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390
    tab.look("phone")

    tab.button("Stop").tap()
    expect(tab(".end")).to_contain_text("Interrupted.")
    tab.button("Sessions").tap()
    expect(tab.links).to_have_count(1)
    tab.look("phone-sessions")
    tab.button("New session").tap()
    expect(tab("article")).to_have_count(0)
    tab.say("/nonsense")
    expect(tab("#notice")).to_contain_text("There is no command /nonsense")
    tab.page.reload()
    expect(tab.draft).to_have_value("/nonsense")


def test_first_choices_reach_the_model_and_the_cost_shows(serve, browse, cli, server):
    (cli.home / "config.toml").write_text('[plugins.costs.prices."*"]\ninput = 1000\noutput = 0')
    server.models += ["scripted", "other"]
    server.script += [write("a.txt"), "All seen."]
    cli.write(".env", "SECRET=1")
    tab = browse(serve("--config", "context_window=50000"))
    tab("#model").select_option("openai-compatible/other")
    tab("#agent").select_option("plan")
    tab.turn("Go by @.env", "All seen.")

    assert server.requests[0]["model"] == "other"
    assert files(cli) == [".env"]  # The plan agent may not write.
    expect(tab(".call.denied")).to_contain_text(["read .env", "write a.txt"])
    expect(tab("#usage")).to_contain_text("% of context · $0.30")  # Two replies and a title.


def test_without_a_model_a_message_is_kept_and_the_way_to_one_is_shown(cli, serve, browser):
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(serve("--no-plugin", "local").link)
        expect(page.get_by_text("Say what you want done")).to_be_visible()
        page.locator("#draft").fill("Hello")
        page.keyboard.press("Enter")
        expect(page.locator(".notice.warning")).to_contain_text("No model is chosen")
        expect(page.locator("#conversation .bubble")).to_have_text("Hello")


def test_a_message_that_cannot_be_saved_shows_the_cause(cli, serve, browse):
    tab = browse(serve())
    with closing(sqlite3.connect(cli.home / "data/sessions.db")) as db:
        db.execute("""CREATE TRIGGER no BEFORE INSERT ON entries
            BEGIN SELECT raise(ABORT, 'no room'); END""")
    tab.say("Hello")
    expect(tab("main")).to_contain_text("no room")


# The agent and the model


def test_steering_after_a_plan_is_approved_stays_with_build(serve, browse, cli, server):
    release, building = held(write("a"))
    server.script += [write_plan, "Planned.", building, write("b"), "Built."]
    tab = browse(serve())
    tab("#agent").select_option("plan")
    tab.say("Plan it")
    expect(tab.question.locator("li strong")).to_have_text("a")
    expect(tab("#column").get_by_role("heading", name="Steps")).to_have_count(1)
    tab.look("plan")
    tab.button("yes, build it").click()
    expect(tab("#agent")).to_have_value("build")
    expect(tab(".call").get_by_role("heading", name="Steps")).to_be_visible()
    tab.say("And b")
    expect(tab(".unsent")).to_contain_text("And b")
    release.set()
    tab.sees("Built.")
    assert files(cli) == ["a", "b"]
    tab.sees("The plan is approved.")
    tab.menu("Timeline")
    expect(tab(".row.wait")).to_contain_text("Hand this plan to build?")
    tab.button("Close").click()
    for verb, agent in (("Undo", "plan"), ("Redo", "build")):
        tab.button(verb).click()
        tab.button(f"{verb} and change 2 files").click()
        expect(tab("#agent")).to_have_value(agent)


def test_a_plan_can_be_approved_later_even_after_a_restart(serve, browse, cli, server):
    server.script += [write_plan, "Planned.", write("a"), "Built."]
    served = serve()
    session = served.new_session()
    served.say(session, "Plan it", "prompt_async", agent="plan")
    (asked,) = eventually(lambda: served.get("/permission"))
    served.post(f"/question/{asked['id']}/reject")
    eventually(lambda: not served.get("/session/status"))
    served.stop()

    tab = browse(serve(), session)
    expect(tab("#agent")).to_have_value("plan")
    expect(tab("#offer").get_by_role("heading", name="Steps")).to_be_visible()
    tab.button("Undo").click()
    expect(tab.button("Undo the conversation only")).to_be_visible()
    expect(tab.panel).not_to_contain_text("plan.md")
    tab.button("Cancel").click()
    tab.button("Approve and build").dblclick()
    tab.sees("Built.")
    tab.wait_until_idle()
    assert files(cli) == ["a"]
    assert "approved this plan" in json.dumps(server.requests[2])
    expect(tab("#offer")).to_be_empty()
    expect(tab("#agent")).to_have_value("build")


def test_steering_a_review_leaves_it_read_only(serve, browse, cli, server):
    release, looking = held(call("ls"))
    server.script += [looking, write("a"), "Reviewed."]
    served = serve()
    tab = browse(served)
    tab.say("@review the change")
    expect(tab("#agent")).to_have_value("review")
    tab.say("Mend it too")
    expect(tab(".unsent")).to_contain_text("Mend it too")
    served.say(tab.session, "A client names its usual agent", "prompt_async", agent="build")
    release.set()
    tab.sees("Reviewed.")
    expect(tab(".call.denied")).to_contain_text("read-only")
    assert files(cli) == []
    expect(tab("#agent")).to_have_value("build")


def test_an_agent_and_a_model_picked_during_a_turn_hold(serve, same_port, browse, cli, server):
    server.models += ["scripted", "other"]
    release, first = held(write("a"))
    server.script += [first, "One.", "Two.", "Three."]
    served = serve(*same_port)
    tab = browse(served)
    tab.say("First")
    expect(tab.button("Stop")).to_be_visible()
    tab("#agent").select_option("explore")
    tab("#model").select_option("openai-compatible/other")
    expect(tab("#usage")).to_contain_text("The new model takes the next turn")
    expect(tab("#usage")).to_contain_text("read-only")
    release.set()
    tab.sees("One.")
    tab.wait_until_idle()
    tab.turn("Second", "Two.")
    expect(tab("#notice")).to_be_hidden()
    assert files(cli) == []

    served.stop()
    serve(*same_port)
    tab.page.reload()
    expect(tab("#agent")).to_have_value("explore")
    expect(tab("#model")).to_have_value("openai-compatible/other")
    tab.turn("Third", "Three.")
    assert [each["model"] for each in server.requests] == ["scripted"] * 2 + ["other"] * 2


# Questions


def test_a_double_click_approves_only_the_call_that_was_read(serve, browse, cli, server):
    server.script += [[write("a"), write("b")], "Done."]
    served = serve("--approval", "always")
    tab = browse(served)
    tab.say("Write both")
    expect(tab.button("yes, once")).to_be_enabled()
    (first,) = served.get("/permission")
    tab.button("yes, once").hover()
    tab.page.mouse.down()
    tab.page.mouse.up()
    # The worst case: the second click comes when the next question is ready in the same place.
    expect(tab.question.locator(".file")).to_have_text("b")
    expect(tab.button("yes, once")).to_be_enabled()
    tab.button("yes, once").hover()
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)
    assert served.http.post(f"/_page/answer/{first['id']}", json={"key": "y"}).status_code == 404

    tab.question.get_by_role("textbox").fill("Not that one")
    tab.page.keyboard.press("Enter")
    tab.sees("Done.")
    assert files(cli) == ["a"]
    assert "Not that one" in server.results[1]


def test_a_question_covers_nothing_takes_no_keys_and_drops_no_words(serve, browse, server):
    release, asking = held(LONG, call("question", text="Which side?", choices=["left", "right"]))
    server.script += [asking, call("question", text="Sure?")]
    tab = browse(serve())
    tab.say("Ask me")
    expect(tab.button("Stop")).to_be_visible()
    tab.draft.press_sequentially("half a ")
    release.set()
    expect(tab.question).to_be_in_viewport()
    expect(tab.page.get_by_text("Paragraph 59.")).to_be_in_viewport()
    tab.page.keyboard.type("sentence")
    expect(tab.draft).to_have_value("half a sentence")
    tab("#scroller").hover()
    tab.page.mouse.wheel(0, -10_000)
    expect(tab.page.get_by_text("Paragraph 0.")).to_be_in_viewport()
    tab.button("↓ A question waits").click()

    tab.question.get_by_role("textbox").fill("but gently")
    tab.button("right").click()
    expect(tab.question).to_contain_text("Sure?")
    assert server.results == ["The user answered: right"]
    assert server.requests[1]["messages"][-1]["content"] == "but gently"

    tab.question.get_by_role("textbox").fill("not very")
    tab.button("Stop").click()
    expect(tab(".end")).to_contain_text("Interrupted.")
    expect(tab.draft).to_have_value("half a sentence\nnot very")


# What it is doing


def test_retries_and_waits_show_their_time_and_then_go(serve, browse, server):
    release, slow = held("Made it.")
    server.script += [hang_up, slow, *[hang_up] * 5]
    tab = browse(serve())
    tab.say("Once")
    expect(tab("#doing")).to_contain_text(re.compile(r"Attempt 2 has waited [1-9]\d* s"))
    release.set()
    tab.sees("Made it.")
    expect(tab("#doing")).to_be_hidden()

    tab.say("Five times")
    expect(tab("#doing")).to_contain_text(re.compile(r"Attempt [345] in \d s"))
    tab.look("retry")
    expect(tab(".end .failure")).to_be_visible()
    expect(tab("#doing")).to_be_hidden()
    assert len(server.requests) == 7

    release, slow = held("At last.")
    server.script.append(slow)
    tab.say("Hang")
    expect(tab("#doing")).to_contain_text(re.compile(r"Waiting for the model · [1-9]\d* s"))
    release.set()


def test_a_message_shows_at_once_during_a_command_and_when_scrolled_up(serve, browse, cli, server):
    waiting = call("bash", command="until [ -e go ]; do sleep 0.05; done")
    server.script += [[LONG, waiting], "Heard."]
    tab = browse(serve())
    tab.say("Start")
    expect(tab(".call.running")).to_contain_text(re.compile(r"running [1-9]\d* s"))
    tab("#scroller").hover()
    tab.page.mouse.wheel(0, -10_000)
    expect(tab.button("↓ Latest")).to_be_visible()
    tab.say("Also this")
    expect(tab(".unsent")).to_be_in_viewport()
    tab.look("steering")
    tab.page.reload()
    expect(tab(".unsent")).to_contain_text("Also this")
    cli.write("go", "")
    tab.sees("Heard.")
    expect(tab(".user .bubble")).to_have_text(["Start", "Also this"])


def test_the_timeline_tells_sub_agents_running_and_waiting_apart(serve, browse, server):
    def seconds(time):
        number, unit = time.inner_text().split()[:2]
        return float(number) / (1000 if unit == "ms" else 1)

    release, slow = held("Nothing here.")
    tasks = [call("task", agent="explore", prompt=f"Look {side}") for side in ("left", "right")]
    server.script += [tasks, slow, slow, write("a"), "All seen."]
    served = serve("--approval", "always")
    tab = browse(served)
    tab.say("Go")
    eventually(lambda: len(server.requests) == 3)
    expect(tab(".call.running .clock").last).to_have_text(re.compile("[2-9] s"))
    release.set()
    expect(tab.button("yes, once")).to_be_enabled()  # which takes half a second
    tab.button("yes, once").click()
    tab.sees("All seen.")

    tab.menu("Timeline")
    expect(tab(".row.agent")).to_have_count(2)
    tab.look("timeline")
    assert [seconds(each) >= 1.5 for each in tab(".row.agent time").all()] == [True, True]
    waited = tab(".row.tool small").inner_text().removeprefix("waited ")
    assert re.fullmatch(r"[5-9]\d\d ms|[\d.]+ s", waited)
    (turn,) = served.get(f"/_page{tab.session}/timeline")
    (row,) = (each for each in turn["rows"] if each["waits"])
    assert seconds(tab(".row.tool time")) < row["ended"] - row["began"] - 0.4
    tab(".row.agent a").first.click()
    expect(tab("#lineage")).to_contain_text("sub-agent")
    tab.sees("Nothing here.")


# Undo and forks


def three_turns(served, server):
    session = served.new_session(title="Letters")
    for name in "abc":
        server.script += [write(name), f"Wrote {name}."]
        served.say(session, f"Write {name}")
    return session


def test_a_double_click_undoes_one_turn_and_makes_one_fork(serve, browse, cli, server):
    served = serve()
    tab = browse(served, session := three_turns(served, server))
    sent = []
    tab.page.on("request", lambda request: request.method == "POST" and sent.append(request))
    tab.button("Undo").dblclick()
    expect(tab.panel).to_contain_text("delete c")
    assert files(cli) == ["a", "b", "c"]
    tab.button("Undo and change 1 file").dblclick()
    expect(tab(".user")).to_have_count(2)
    tab.wait_until_idle()
    # The server guards against it too, for a page that is behind.
    again = served.http.post(f"/_page{session}/move", json=sent[-1].post_data_json)
    assert (again.status_code, files(cli)) == (409, ["a", "b"])

    tab.button("More").click()
    tab.button("Fork").dblclick()
    expect(tab("#title")).to_have_text("Letters (fork)")
    assert served.post(f"/_page{session}/fork", **sent[-1].post_data_json)["id"] in tab.session
    assert len(served.get("/session")) == 2


def test_undo_and_redo_preview_and_redo_lasts(serve, same_port, browse, cli, server):
    def move(verb, preview):
        tab.button(verb).click()
        expect(tab.panel).to_contain_text(preview)
        tab.button(f"{verb} and change 1 file").click()
        expect(tab.panel).to_be_hidden()

    served = serve(*same_port)
    tab = browse(served, three_turns(served, server))
    move("Undo", "delete c")
    expect(tab.draft).to_have_value("Write c")
    move("Undo", "delete b")
    expect(tab.draft).to_have_value("Write b")
    move("Redo", "create b")
    expect(tab.draft).to_have_value("Write c")
    assert files(cli) == ["a", "b"]

    served.stop()
    serve(*same_port)
    tab.page.reload()
    move("Redo", "create c")
    tab.sees("Wrote c.")
    expect(tab.draft).to_have_value("")
    expect(tab.button("Redo")).to_be_hidden()
    assert files(cli) == ["a", "b", "c"]


def test_a_rewind_can_leave_files_out_and_a_stale_one_is_refused(serve, browse, cli, server):
    served = serve()
    tab = browse(served, session := three_turns(served, server))
    tab.button("Rewind to here").nth(1).click()
    expect(tab.panel.locator(".files li")).to_have_count(2)
    expect(tab.panel).to_contain_text("also takes back 1 later message")
    server.script.append("Meanwhile.")
    served.say(session, "From elsewhere")
    tab.button("Undo and change 2 files").click()
    expect(tab.panel).to_contain_text("The session has changed since you looked")
    tab.button("Cancel").click()

    tab.sees("Meanwhile.")
    tab.button("Rewind to here").nth(1).click()
    tab.page.get_by_label("Include b").uncheck()
    expect(tab.button("Undo and change 1 file")).to_be_enabled()
    tab.look("undo")
    tab.button("Undo and change 1 file").click()
    expect(tab(".user .bubble")).to_have_text(["Write a"])
    assert files(cli) == ["a", "b"]


def test_an_undo_in_a_fork_warns_that_the_original_loses_the_files(serve, browse, cli, server):
    served = serve()
    tab = browse(served, three_turns(served, server))
    tab.button("Fork from here").last.click()
    expect(tab("#title")).to_have_text("Letters (fork)")
    expect(tab(".user .bubble")).to_have_text(["Write a", "Write b"])
    expect(tab.draft).to_have_value("Write c")
    tab.button("Undo").click()
    expect(tab.panel).to_contain_text("The original session works in the same folder")
    expect(tab.panel).to_contain_text("delete b")
    tab.button("Cancel").click()
    assert files(cli) == ["a", "b", "c"]
