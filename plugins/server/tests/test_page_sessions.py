"""The web page: the list of sessions, commands, attachments, and who can use it."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pegboard.testing import call
from support import eventually, lacking
from support.browser import SIDEWAYS

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"


def test_a_command_as_a_first_message_shows_and_leaves_no_session(serve, browse, server):
    served = serve()
    tab = browse(served)
    tab.draft.press_sequentially("/cos")
    expect(tab.page.get_by_role("listbox").get_by_role("option")).to_contain_text("show")
    tab.look("completion")
    tab.page.keyboard.press("Tab")
    expect(tab.draft).to_have_value("/cost ")
    tab.page.keyboard.press("Enter")
    expect(tab(".typed")).to_have_text("/cost")
    expect(tab(".answer")).not_to_be_empty()
    expect(tab.links).to_have_count(0)
    tab.button("New session").click()
    eventually(lambda: served.get("/session") == [])

    tab.say("/help")
    expect(tab.panel).to_contain_text("/compact")
    tab.button("Close").click()
    server.script += ["One.", "Two.", "Three."]
    tab.turn("/etc/hosts is wrong", "One.")
    tab.turn("/tmp is full", "Two.")
    tab.say("/api fails")
    expect(tab("#notice")).to_contain_text("put a space first")
    tab.turn(" /api fails", "Three.")
    assert server.requests[-1]["messages"][-1]["content"] == "/api fails"


def test_a_session_is_renamed_exported_archived_and_deleted(serve, browse, server):
    server.script += ["Kept.", "Doomed."]
    served = serve()
    kept, doomed = (served.new_session(title=title) for title in ("Kept", "Doomed"))
    served.say(kept, "One")
    served.say(doomed, "Two")
    tab, other = browse(served, doomed), browse(served, doomed)
    tab.menu("Rename")
    tab.page.keyboard.type("Renamed\n")
    expect(other("#title")).to_have_text("Renamed")
    tab.menu("Export")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Markdown").click()
    assert "Doomed." in download.value.path().read_text()
    tab.button("Close").click()

    tab.menu("Archive")
    expect(tab.links).to_have_text([re.compile("Kept")])
    tab.button("Archived (1)").click()
    expect(tab.links).to_have_text([re.compile("Renamed")])
    tab.menu("Unarchive")
    tab.button("Back to current").click()
    expect(tab.links).to_have_count(2)

    tab.menu("Delete")
    tab.button("Delete for good").click()
    other.sees("There is no such session")
    expect(tab.links).to_have_count(1)
    tab.links.click()
    tab.sees("Kept.")
    tab.page.evaluate("id => { location.hash = id }", doomed.rpartition("/")[2])
    tab.sees("There is no such session")
    expect(tab("article")).to_have_count(0)
    expect(tab.draft).to_be_hidden()


def test_a_long_list_shows_all_and_is_two_tabs_from_the_message_box(serve, browse, cli):
    served = serve()
    served.new_session(title="Number 0")
    with closing(sqlite3.connect(cli.home / "data/sessions.db")) as db, db:
        query = (
            "INSERT INTO sessions (id, cwd, subagent, created, updated, title) VALUES (?,?,0,?,?,?)"
        )
        rows = [(f"{n:016x}", bytes(cli.workspace), n, n, f"Number {n}") for n in range(1, 230)]
        db.executemany(query, rows)
    tab = browse(served)
    tab.button("Show more (130 older)").click()
    tab.button("Show more (30 older)").click()
    expect(tab.links).to_have_count(230)

    tab("#search").focus()
    for key in ("Tab", "ArrowDown"):
        tab.page.keyboard.press(key)
    expect(tab.links.nth(1)).to_be_focused()
    for key in ("Tab", "Enter"):
        tab.page.keyboard.press(key)
    expect(tab.draft).to_be_focused()
    tab("#search").fill("number 229")
    expect(tab.links).to_have_count(1)


def test_many_changed_files_are_a_list_even_of_a_session_that_is_not_open(
    serve, browse, cli, server
):
    server.script += [call("bash", command="for n in $(seq 300); do echo $n > f$n; done"), "Made."]
    session = json.loads(cli("exec", "--json", "Make").stdout.splitlines()[0])["thread_id"]
    tab = browse(serve(), session)
    tab.button("Changes").click()
    expect(tab.panel.locator(".files li")).to_have_count(300)
    expect(tab.panel.locator(".diff")).to_have_count(0)
    tab.look("changes")
    tab.page.get_by_label("Filter by name").fill("f299")
    tab.panel.locator("summary:visible").click()
    expect(tab.panel.locator(".diff")).to_have_text("299")


def test_attachments_say_what_was_taken_and_what_was_not(serve, browse, server):
    def file(name, content):
        return {"name": name, "mimeType": "application/octet-stream", "buffer": content}

    server.script.append("Read.")
    tab = browse(serve())
    chosen = [file("notes.txt", b"some notes"), file("a.bin", b"\0\1"), file("spare.txt", b"no")]
    tab("#files").set_input_files(chosen)
    expect(tab("#notice")).to_contain_text("a.bin was not attached: it is not text")
    tab.button("Remove spare.txt").click()
    expect(tab("#attachments li")).to_have_text([re.compile("notes.txt1 kB")])
    dropped = """() => {
        const data = new DataTransfer();
        data.items.add(new File(["more"], "dropped.txt"));
        return data;
    }"""
    tab.draft.dispatch_event("drop", {"dataTransfer": tab.page.evaluate_handle(dropped)})
    tab.turn("Here", "Read.")
    sent = server.requests[0]["messages"][-1]["content"]
    assert sent == "Here\n\nnotes.txt:\nsome notes\n\ndropped.txt:\nmore"
    expect(tab("#attachments li")).to_have_count(0)


def test_hidden_tabs_leave_connections_for_the_one_in_use(serve, browse, server):
    server.script.append("Heard.")
    served = serve()
    tab = browse(served)
    for _ in range(6):
        other = tab.page.context.new_page()
        # Without a screen, no tab is hidden.
        other.add_init_script(
            "Object.defineProperty(document, 'hidden', { get: () => !window.up })"
        )
        other.goto(served.url)
    tab.turn("Hello", "Heard.")
    other.evaluate("window.up = true; document.dispatchEvent(new Event('visibilitychange'))")
    expect(other.locator("#sessions a")).to_have_count(1)


def test_the_list_shows_who_works_and_waits_and_the_browser_notifies(serve, browse, server):
    server.script += [call("question", text="Which?"), call("bash", command="sleep 600")]
    served = serve()
    tab = browse(served)
    tab.page.add_init_script("""
        window.shown = [];
        window.Notification = class {
          static permission = "granted";
          static requestPermission = async () => "granted";
          constructor(title, { body }) { shown.push(`${title}: ${body}`); }
        };""")  # A browser without a screen has no notifications of its own.
    tab.page.reload()
    tab.sees("Say what you want done")
    tab.button("Notify me").click()
    expect(tab.button("Stop notifying")).to_be_visible()
    session = served.new_session(title="Elsewhere")
    served.say(session, "Go", "prompt_async")
    expect(tab.links).to_contain_text("needs an answer")
    served.post(f"/answer/{served.get('/question')[0]['id']}", text="That")
    expect(tab.links).to_contain_text("working")
    served.post(f"{session}/abort")
    expect(tab.links).not_to_contain_text("working")
    expected = ["Elsewhere: It needs an answer.", "Elsewhere: Its turn has ended."]
    assert tab.page.evaluate("shown") == expected


@pytest.mark.parametrize("device", [{}, {**SIDEWAYS, "color_scheme": "dark"}], ids=["desk", "low"])
def test_axe_finds_no_serious_fault_and_the_conversation_has_room(serve, browse, server, device):
    def check(state):
        found = tab.page.evaluate("axe.run().then(({ violations }) => violations)")
        serious = (each for each in found if each["impact"] in ("serious", "critical"))
        faults = [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious]
        tab.look(f"axe-{len(device)}-{state}")
        assert faults == [], state

    if not AXE.exists():
        lacking(f"run: npm install --no-package-lock --prefix {AXE.parents[2]}")
    reply = "See [this](https://example.invalid):\n\n```python\nx = 1  # one\n```\n\n|a|\n|-|\n|1|"
    server.script += [
        [call("write", path="a", content="one two\n"), call("ls"), call("read", path="a")],
        call("edit", path="a", old_string="two", new_string="three"),
        call("bash", command="seq 20\nfalse"),
        reply,
        call("bash", command="git push --force"),
    ]
    served = serve()
    served.say(session := served.new_session(), "Go")
    tab = browse(served, session, **device)
    tab.page.evaluate(AXE.read_text())
    tab.button("Undo").click()
    expect(tab.panel).to_be_visible()
    check("undo")
    tab.button("Cancel").click()
    tab.menu("Timeline")
    expect(tab.panel).to_be_visible()
    check("timeline")
    tab.button("Close").click()
    tab.say("Push")
    expect(tab.button("yes, once")).to_be_enabled()
    assert tab("#scroller").bounding_box()["height"] > 0.6 * tab.page.viewport_size["height"]
    tab.draft.fill("/")
    check("question")
