"""What the page and `attach` say about undo, other windows and restarts is true."""

import json

from PIL import Image
from playwright.sync_api import expect

from pegboard.testing import call
from support import eventually
from support.browser import SIDEWAYS
from support.repositories import git, repository
from support.terminal import Terminal


def test_undo_shows_what_it_does_to_git_and_can_leave_that(serve, browse, cli, server):
    def commits():
        return git(cli.workspace, "log", "--format=%s").split()

    repository(cli.workspace)
    (cli.workspace / "a").write_text("a\n")
    commit = "git add a && git -c user.name=a -c user.email=a@example.test commit -qm second"
    server.script += [call("bash", command=commit), "Committed."]
    tab = browse(serve("--sandbox", "danger-full-access", "--yes"))
    tab.turn("Commit", "Committed.")
    for verb, expected in (("Undo", ["first"]), ("Redo", ["second", "first"])):
        tab.button(verb).click()
        expect(tab.panel).to_contain_text("HEAD and the index go to")
        tab.button(f"{verb} and change git").click()
        expect(tab.panel).to_be_hidden()
        assert commits() == expected
    tab.sees("Committed.")
    tab.button("Undo").click()
    tab.panel.get_by_role("checkbox", name="Include git").uncheck()
    tab.button("Undo the conversation only").click()
    expect(tab(".user")).to_have_count(0)
    assert commits() == ["second", "first"]


def test_commands_go_to_a_terminal_that_keeps_the_session_for_its_job(
    serve, browse, repl, cli, server
):
    server.models += ["scripted", "other"]
    server.script += [call("bash", command="sleep 600", background=True), "Started."]
    server.script += [call("write", path="a", content="a\n"), "Written."]
    terminal = repl()
    terminal.enter("Start it")
    terminal.wait_for("Started.")
    tab = browse(serve())
    tab.links.click()
    expect(tab("#usage")).to_contain_text("another window · on-request · workspace-write · build")
    tab.turn("Write it", "Written.")
    tab.button("Undo").click()
    expect(tab.question).to_contain_text('Go back to before "Write it"?')
    tab.button("yes").click()
    tab.sees("The conversation was rewound.")
    expect(tab.draft).to_have_value("Write it")
    assert not (cli.workspace / "a").exists()

    tab("#agent").select_option("plan")
    expect(tab("#usage")).to_contain_text("read-only · plan")
    tab("#model").select_option("openai-compatible/other")
    terminal.wait_for("openai-compatible/other")
    tab.say("/jobs")
    expect(tab(".answer").last).to_contain_text("sleep 600")


def test_a_reload_or_an_undo_loses_nothing_in_silence(serve, browse, server, tmp_path):
    server.script += [call("question", text="Is it **red**?"), "Seen."]
    Image.new("RGB", (8, 8), "red").save(picture := tmp_path / "red.png")
    tab = browse(serve())
    tab("#agent").select_option("plan")
    tab("#files").set_input_files(picture)
    tab.page.reload()
    expect(tab("#notice")).to_contain_text("Attach again: red.png")
    expect(tab("#agent")).to_have_value("plan")

    tab("#files").set_input_files(picture)
    tab.say("Look")
    expect(tab.question.locator("strong")).to_have_text("red")
    tab.question.get_by_role("textbox").fill("Very")
    tab.page.reload()
    expect(tab.question.get_by_role("textbox")).to_have_value("Very")
    tab.button("Answer").click()
    tab.sees("Seen.")
    for verb, images in (("Undo", 1), ("Redo", 0)):
        tab.button(verb).click()
        tab.button(f"{verb} the conversation only").click()
        expect(tab.draft).to_have_value("Look" if images else "")
        expect(tab("#attachments img")).to_have_count(images)


def test_an_approval_on_a_phone_and_a_message_that_stop_overtook(serve, browse, server):
    server.script.append(call("bash", command="\n".join(["touch a"] * 12)))
    tab = browse(serve("--approval", "always"), **SIDEWAYS)
    tab.say("/help")
    expect(tab.panel).to_contain_text("Enter starts a line")
    expect(tab.panel).not_to_contain_text("Enter sends")
    tab.button("Close").click()
    tab.say("Run it")
    expect(tab.button("no")).to_be_in_viewport()
    expect(tab.question.get_by_role("heading")).to_be_in_viewport()
    tab.look("approval-sideways")
    tab.question.get_by_role("textbox").fill("Not now")
    expect(tab.button("no, with a message to the model")).to_be_visible()
    tab.say("Wait")
    expect(tab(".unsent")).to_contain_text("Waits for the next step")
    tab.button("Stop").click()
    expect(tab("#conversation .user").last).to_contain_text("Not answered")
    expect(tab("#conversation .user").first).not_to_contain_text("Not answered")


def test_attach_shows_other_processes_turns_and_a_restart(serve, same_port, cli, server):
    server.script += ["One.", call("write", path="a", content="a\n"), "Two."]
    server.script += [call("question", text="Which?", choices=["left", "right"]), "Three."]
    served = serve(*same_port)
    served.say(session := served.new_session(), "First")
    id = session.rpartition("/")[2]
    with Terminal(cli, "attach", f"{served.link}#{id}") as terminal:
        terminal.wait_for("openai-compatible/scripted")
        cli("exec", "resume", id, "Second")
        terminal.wait_for("Two.")
        terminal.enter("Ask me")
        terminal.wait_for("Something else")
        served.kill()
        serve(*same_port)
        terminal.wait_for("The server was restarted. The turn was cut off")
        terminal.enter("Go on")
        terminal.wait_for("Three.")
        terminal.enter("/keys")
        eventually(lambda: "Ctrl-R" in terminal.text)
        once = ("> First", "One.", "> Second", "• write a", "Two.", "> Ask me", "> Go on", "Three.")
        assert [terminal.text.count(text) for text in once] == [1] * len(once)


def test_attach_steers_answers_and_stops_a_terminals_session(serve, repl, cli, server):
    server.script += [call("bash", command="sleep 600", background=True), "Started."]
    server.script += [call("question", text="Which?", choices=["left", "right"])]
    server.script += [call("bash", command="until [ -e go ]; do sleep 0.1; done"), "Steered."]
    server.script += [call("bash", command="echo $((6 * 7)); sleep 600")]
    owner = repl("Start it")
    owner.wait_for("Started.")
    id = json.loads(cli("sessions", "list", "--json").stdout)[0]["id"]
    with Terminal(cli, "attach", serve().link, "--session", id[:6]) as terminal:
        terminal.wait_for("on-request · workspace-write · build")
        terminal.enter("/jobs")
        terminal.wait_for("1  sleep 600 · running")
        terminal.enter("!ls")
        terminal.wait_for("A !command does not run through a server.")

        owner.enter("Ask me")
        terminal.wait_for("Something else")
        terminal.send("right\r")
        owner.wait_for("until [ -e go ]")
        terminal.enter("And this")
        owner.wait_for("And this")
        cli.write("go", "")
        terminal.wait_for("Steered.")
        assert "right" in server.results[1]
        assert server.requests[-1]["messages"][-1]["content"] == "And this"

        terminal.wait_until_idle()
        terminal.enter("Wait")
        terminal.wait_for("  42")
        terminal.send("\x1b")
        owner.wait_for("Interrupted.")
        terminal.wait_for("Interrupted.")
        once = ("> Start it", "> Ask me", "Steered.", "> Wait")
        assert [terminal.text.count(text) for text in once] == [1] * len(once)
    assert "Stopped" not in owner.text
