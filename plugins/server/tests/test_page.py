"""The web page, in a real browser."""

import os
import sqlite3
import threading
from contextlib import closing

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from pegboard.testing import call
from support import eventually, need

expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
ANSWER = """It now rounds **up**:

```python
def pages(items):  # ten a page
    return (len(items) + 9) // 10
```

| items | pages |
| --- | --- |
| 25 | 3 |
"""


@pytest.fixture
def browse(tmp_path):
    """Opens a link, and fails the test if the page has an error or reaches for another address."""
    faults = []
    with sync_playwright() as playwright:
        # No name resolves, so that nothing can leave this computer even if a test fails.
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=offline)

        def open_page(served, **device):
            page = browser.new_context(**device).new_page()
            home = served.url.removeprefix("http://")
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("request", lambda sent: home in sent.url or faults.append(sent.url))
            page.goto(served.link)
            expect(page.get_by_label("Model")).to_have_value("openai-compatible/scripted")
            return page

        yield open_page
        browser.close()
    assert faults == []


def look(page, name):
    if folder := os.environ.get("PEGBOARD_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def say(page, text):
    page.locator("#draft").fill(text)
    page.get_by_role("button", name="Send").click()


def test_a_whole_task_by_keyboard_and_mouse(serve, browse, cli, server, tmp_path):
    source = cli.write("paging.py", "def pages(items):\n    return len(items) // 10\n")
    Image.new("RGB", (120, 40), "teal").save(tmp_path / "shot.png")
    seen = threading.Event()
    fix = call("edit", path="paging.py", old_string="len(items)", new_string="(len(items) + 9)")
    server.aside = "Round the page count up"
    server.script += [
        ["Let me look.", lambda: seen.wait(60), call("read", path="paging.py")],
        fix,
        call("bash", command="cat paging.py"),
        ANSWER,
    ]
    page = browse(serve("--approval", "always"))
    assert "@" not in page.url
    page.locator("#files").set_input_files(tmp_path / "shot.png")
    expect(page.get_by_text("shot.png")).to_be_visible()
    page.locator("#draft").fill("The last page is missing.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Let me look.")).to_be_visible()
    seen.set()

    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("+    return (len(items) + 9) // 10")
    page.reload()
    expect(dialog).to_contain_text("Allow edit?")
    look(page, "approval")
    page.keyboard.press("Enter")  # A stray key answers nothing.
    dialog.get_by_role("button", name="yes, once").focus()
    assert "+ 9" not in source.read_text()
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("cat paging.py")
    dialog.get_by_role("button", name="yes, once").click()

    expect(page.locator(".text .keyword").first).to_have_text("def")
    expect(page.get_by_role("cell", name="25")).to_be_visible()
    expect(page.locator(".user img")).to_be_visible()
    expect(page.locator("#usage")).to_contain_text("tokens")
    expect(page.get_by_role("navigation")).to_contain_text("Round the page count up")
    assert "data:image/png" in str(server.requests[0])
    look(page, "conversation")

    page.get_by_role("button", name="Timeline").click()
    expect(dialog).to_contain_text("Step 4")
    look(page, "timeline")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Changes").click()
    expect(dialog).to_contain_text("-    return len(items) // 10")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("restore paging.py")
    look(page, "undo")
    assert "+ 9" in source.read_text()
    page.get_by_role("button", name="Undo this turn").click()
    expect(page.locator("#draft")).to_have_value("The last page is missing.")
    assert "+ 9" not in source.read_text()
    page.get_by_role("button", name="Redo").click()
    expect(page.get_by_role("cell", name="25")).to_be_visible()
    assert "+ 9" in source.read_text()
    page.get_by_role("button", name="Fork").click()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(2)


def test_on_a_phone_in_the_dark_text_stays_text_and_a_turn_can_be_stopped(serve, browse, server):
    markup = "<img src=x onerror=alert(1)><script>alert(1)</script>"
    links = "![leak](http://elsewhere.invalid/a.png) [click](javascript:alert(1))"
    server.aside = markup
    server.script += [
        [f"{markup}\n\n{links}\n\n{ANSWER}", call("bash", command=f"echo '{markup}'; sleep 600")]
    ]
    page = browse(serve(), color_scheme="dark", **PHONE)
    say(page, markup)
    expect(page.locator(".tool pre")).to_contain_text(markup)
    expect(page.locator(".assistant .text")).to_contain_text(markup)
    expect(page.get_by_role("link", name="leak")).to_be_visible()
    assert page.locator("main img, main script, nav img, a[href^=javascript]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    look(page, "phone")

    page.get_by_role("button", name="Stop").tap()
    expect(page.get_by_text("Interrupted.", exact=True)).to_be_visible()
    page.get_by_role("button", name="Sessions").tap()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)
    look(page, "phone-sessions")
    page.get_by_role("button", name="New session").tap()
    expect(page.locator("article")).to_have_count(0)
    say(page, "/nonsense")
    eventually(lambda: page.locator("#draft").input_value() == "/nonsense")
    page.reload()
    expect(page.locator("#draft")).to_have_value("/nonsense")


def test_choices_reach_the_model_and_a_question_a_child_and_the_cost_show(
    serve, browse, cli, server
):
    (cli.home / "config.toml").write_text('[plugins.costs.prices."*"]\ninput = 1000\noutput = 0')
    server.models += ["scripted", "other"]
    server.script += [
        call("question", text="Which side?", choices=["left", "right"]),
        call("task", agent="explore", prompt="Look around"),
        "Nothing here.",
        call("write", path="a.txt", content=""),
        "All seen.",
    ]
    page = browse(serve("--config", "context_window=50000"))
    page.get_by_label("Model").select_option("openai-compatible/other")
    page.get_by_label("Agent").select_option("plan")
    say(page, "Go")
    page.get_by_role("dialog").get_by_role("button", name="right").click()
    expect(page.get_by_text("All seen.")).to_be_visible()

    assert server.requests[0]["model"] == "other"
    assert "right" in str(server.requests[1]["messages"][-1])
    assert not (cli.workspace / "a.txt").exists()  # The plan agent may not write it.
    expect(page.locator("#usage")).to_contain_text("$0.60")  # Five replies and a title.
    expect(page.locator("#usage")).to_contain_text("% of context")
    page.get_by_role("button", name="Timeline").click()
    expect(page.locator(".timeline .agent")).to_have_count(1)


def test_a_message_that_cannot_be_saved_shows_the_cause(cli, serve, browse):
    page = browse(serve())
    with closing(sqlite3.connect(cli.home / "data/sessions.db")) as db:
        db.execute("""CREATE TRIGGER no BEFORE INSERT ON entries
            BEGIN SELECT raise(ABORT, 'no room'); END""")
    say(page, "Hello")
    expect(page.locator(".failure")).to_contain_text("no room")
