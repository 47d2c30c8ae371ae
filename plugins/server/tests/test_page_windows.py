"""One session in pages and a terminal, through restarts."""

import json
import os
import random
import re
import sqlite3
import threading
from contextlib import closing, suppress

import pytest
from playwright.sync_api import expect

from pegboard import Entry, Message, path_to
from pegboard.testing import call
from support import eventually


def stored(cli, query, *values):
    with closing(sqlite3.connect(cli.home / "data/sessions.db", timeout=30)) as db:
        return [value for (value,) in db.execute(query, values)]


def test_the_page_outlives_a_restart_and_says_when_the_password_is_new(
    serve, same_port, browse, cli, server
):
    server.script += ["One.", "Two.", "Three."]
    served = serve(*same_port)
    tab = browse(served)
    tab.turn("First", "One.")
    served.stop()
    expect(tab("#connection")).to_contain_text("The server cannot be reached")
    tab.say("Second")
    expect(tab("#notice")).to_contain_text("nothing was sent")
    expect(tab.draft).to_have_value("Second")
    tab.look("offline")

    serve(*same_port)
    expect(tab("#connection")).to_be_hidden()
    expect(tab("#notice")).to_be_hidden()
    tab.turn("Second", "Two.")
    session = tab.session.rpartition("/")[2]
    link = cli("serve", "--new-password", *same_port).stdout.strip()
    expect(tab("#connection")).to_contain_text("password has changed")
    tab.page.goto(f"{link}#{session}")
    expect(tab("#connection")).to_be_hidden()
    tab.sees("Two.")
    tab.turn("Third", "Three.")


def test_a_turn_that_a_kill_cut_off_keeps_its_reply_and_its_call(
    serve, same_port, browse, cli, server
):
    never = threading.Event()
    server.script += [call("bash", command="sleep 600"), ["Half a reply", never.wait], "Whole."]
    served = serve(*same_port)
    tab = browse(served)
    tab.say("Run it")
    expect(tab(".call.running")).to_be_visible()
    served.kill()
    served = serve(*same_port)
    expect(tab(".call.cut")).to_contain_text("bash sleep 600cut off")
    expect(tab(".end")).to_contain_text("This turn was cut off")
    expect(tab.button("Stop")).to_be_hidden()

    tab.say("Say it")
    eventually(lambda: stored(cli, "SELECT text FROM drafts"))
    served.kill()
    serve(*same_port)
    tab.page.reload()
    expect(tab(".reply")).to_have_text(["Half a reply"])
    expect(tab(".end")).to_contain_text(["cut off", "cut off"])
    tab.look("cut-off")
    tab.say("/cost")
    expect(tab("#conversation > .answer:last-child")).to_be_visible()
    tab.turn("Again", "Whole.")
    expect(tab(".reply")).to_have_text(["Half a reply", "Whole."])
    expect(tab(".end .warning")).to_have_count(2)
    never.set()


def test_looking_locks_nothing_even_without_a_plugin_to_hand_sessions_over(
    serve, browse, cli, server
):
    (cli.home / "config.toml").write_text("plugins.sharing.enabled = false")
    server.script += [call("write", path="a", content="a\n"), "One.", "Two."]
    cli("exec", "First")
    tab = browse(serve())
    tab.links.click()
    tab.sees("One.")
    tab.button("Changes").click()
    expect(tab.panel).to_contain_text("Changes to 1 file")
    tab.button("Close").click()
    tab.menu("Timeline")
    expect(tab.panel).to_contain_text("Step 2")
    assert cli("exec", "resume", tab.session.rpartition("/")[2], "Second").stdout == "Two.\n"
    tab.sees("Two.")


def test_a_session_moves_between_the_page_and_a_terminal(serve, browse, repl, cli, server):
    release = threading.Event()
    server.script += [
        "One.",
        ["Streaming", lambda: release.wait(60), call("bash", command="touch a")],
        "Two.",
        ["Three.", call("bash", command="sleep 600")],
    ]
    served = serve()
    tab = browse(served)
    tab.turn("From the page", "One.")
    terminal = repl("--continue", "--approval", "always")
    terminal.wait_for("One.")
    terminal.enter("From the terminal")
    tab.sees("Streaming")
    expect(tab.links).to_contain_text("working")
    tab.page.goto("about:blank")
    tab.page.go_back()
    expect(tab(".reply")).to_have_text(["One.", "Streaming"])
    expect(tab.button("Undo")).to_be_disabled()
    tab.say("/cost")
    expect(tab("#notice")).to_contain_text("in another window")
    tab.say("Steered")
    expect(tab(".unsent")).to_contain_text("Steered")
    release.set()
    expect(tab.links).to_contain_text("needs an answer")
    tab.button("yes, once").click()
    terminal.wait_for("Two.")
    terminal.wait_until_idle()
    expect(tab(".user .bubble")).to_have_text(["From the page", "From the terminal", "Steered"])

    tab.menu("Timeline")
    expect(tab(".row.tool")).to_contain_text("waited")
    tab.button("Close").click()
    tab.button("Undo").click()
    expect(tab.panel.locator("blockquote")).to_have_text("From the terminal")
    tab.button("Undo and change 1 file").click()
    expect(tab(".user .bubble")).to_have_text(["From the page"])
    assert not (cli.workspace / "a").exists()

    server.aside = "Only in the terminal"
    terminal.enter("/new")
    eventually(lambda: "Pegboard 0" in terminal.text.partition("> /new")[2])
    terminal.wait_until_idle()
    terminal.enter("Another")
    terminal.wait_for("Three.")
    expect(tab.links.first).to_contain_text("Only in the terminal")
    tab.links.first.click()
    tab.button("yes, once").click()
    expect(tab(".call.running")).to_be_visible()
    tab.button("Stop").click()
    terminal.wait_for("Interrupted.")


def conversation(cli, id, branch=path_to):
    """What the log holds, read without the server."""
    bodies = stored(cli, "SELECT body FROM entries WHERE session = ? ORDER BY row", id)
    path = branch([Entry.from_json(json.loads(body)) for body in bodies])
    messages = (entry.data for entry in path if isinstance(entry.data, Message))
    return [each.text for each in messages if each.origin in ("user", "assistant") and each.text]


@pytest.mark.parametrize("seed", os.environ.get("PEGBOARD_TEST_SEEDS", "1").split())
def test_every_window_shows_the_log_whatever_is_interleaved(
    serve, same_port, browse, repl, cli, server, seed
):
    """The acts are drawn by lot. Those in the middle of a turn come while its reply is held up."""

    def say(window, text):
        terminal.enter(text) if window is terminal else window.say(text)
        said.append(text)

    def restart():
        nonlocal served
        lot.choice([served.stop, served.kill])()
        for tab in tabs:
            expect(tab("#connection")).to_be_visible()
        served = serve(*same_port)
        for tab in tabs:
            expect(tab("#connection")).to_be_hidden()

    def reload():
        tab = lot.choice(tabs)
        tab.page.reload()
        expect(tab("#others")).to_be_visible()

    def undo():
        tab = lot.choice(tabs)
        if tab.button("Redo").is_visible():
            tab.button("Redo").click()
        elif tab(".user").count() > 1:
            tab.button("Undo").click()
        else:
            return
        tab.panel.locator(".primary").click()
        expect(tab.panel).to_be_hidden()

    def turn(number, speaker, midway):
        release, start = threading.Event(), f"Reply {number} begins"
        server.script.clear()
        server.script += [[start, lambda: release.wait(60), " and ends."], f"Reply {number} again."]
        say(speaker, f"Message {number}")
        for tab in tabs:
            tab.sees(start)
        terminal.wait_for(start)
        if midway == "steer":
            say(lot.choice(windows), f"Steering {number}")
            for tab in tabs:
                expect(tab(".unsent")).to_be_visible()
        elif midway:
            # A kill may lose the last half second of a reply, which a terminal has printed.
            eventually(lambda: stored(cli, "SELECT text FROM drafts"))
            midway()
        release.set()

    def check():
        for tab in tabs:
            tab.wait_until_idle()
        terminal.wait_until_idle()
        shown = "#conversation :is(.bubble, .reply)"
        for tab in tabs:
            eventually(lambda tab=tab: tab(shown).all_inner_texts() == logged())
            tab.wait_until_idle()
        # A terminal cannot take back what it has printed, so it holds the undone turns as well.
        with suppress(AssertionError):
            eventually(lambda: printed() == logged(branch=list), 10)
        assert printed() == logged(branch=list)

    def printed():
        return re.findall(r"(?m)^(?:> )?((?:Message|Steering|Reply) \d+.*)$", terminal.text)

    def logged(branch=path_to):
        drafts = stored(cli, "SELECT text FROM drafts")
        return conversation(cli, id, branch) + ([b"".join(drafts).decode()] if drafts else [])

    lot, said = random.Random(seed), []
    served = serve(*same_port)
    server.script.append("Reply 0.")
    served.say(session := served.new_session(), "Message 0")
    id = session.rpartition("/")[2]
    tabs, terminal = [browse(served, session), browse(served, session)], repl("--continue")
    windows = [*tabs, terminal]
    acts = [(window, midway) for window in windows for midway in (None, "steer", reload)]
    acts += [(terminal, restart), (tabs[0], restart), restart, reload, undo, undo, undo]
    lot.shuffle(acts)
    for number, act in enumerate(acts, 1):
        act() if callable(act) else turn(number, *act)
        check()
    everything = " ".join(stored(cli, "SELECT words FROM entries WHERE type = 'message'")) + " "
    assert [text for text in said if everything.count(f"{text.lower()} ") != 1] == []
