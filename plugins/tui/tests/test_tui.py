"""The real program in a pseudo-terminal."""

import base64
import json
import re
import signal
import subprocess
import sys
import threading
import time

import pytest

from pegboard import Thinking
from pegboard.testing import call
from pegboard_tui._completion import best_matches
from support import eventually, need
from support.terminal import Terminal

pytestmark = pytest.mark.preloaded


def paste(terminal, text):
    terminal.send(f"\x1b[200~{text}\x1b[201~")


def last_said(server):
    return [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "user"]


def held(server, *then):
    """Script a reply that waits until the returned event is set."""
    release = threading.Event()
    server.script.append([lambda: release.wait(60), *then])
    return release


def test_the_first_run_is_welcomed_once_and_history_outlives_it(repl, server):
    server.script += ["One.", "Two."]
    first = repl()
    first.wait_for("Welcome.")
    first.wait_for("on-request · workspace-write")
    first.enter("an unusual message")
    first.wait_for("One.")

    second = repl()
    second.send("\x12unusu")
    second.wait_for("> an unusual message")
    second.send("\r")
    eventually(lambda: "search:" not in second.text)
    second.send("\r")
    second.wait_for("Two.")
    assert last_said(server) == ["an unusual message"]
    assert "Welcome." not in second.text


def test_a_paste_without_brackets_is_one_message(repl, server):
    server.script.append("Got it.")
    terminal = repl()
    terminal.send("a\rb\rc")
    terminal.wait_for("> a\n  b\n  c")
    terminal.send("\x1b\r")
    terminal.enter("你好")
    terminal.wait_for("Got it.")
    assert [last_said(server), len(server.requests)] == [["a\nb\nc\n你好"], 1]


def test_a_large_paste_is_folded_survives_a_question_and_is_sent_whole(repl, server):
    text = "".join(f"yes line {n}\n" for n in range(300))
    release = held(server, call("write", path="a", content="x"))
    server.script += ["Refused, then.", "Read it."]
    terminal = repl("--approval", "always", "go")
    paste(terminal, text.replace("\n", "\r"))
    terminal.wait_for("> [Paste 1: 300 lines]")
    release.set()
    terminal.wait_for("+x")
    paste(terminal, "y")
    terminal.send("\x03")
    terminal.wait_for("Refused, then.")
    terminal.enter("")
    terminal.wait_for("Read it.")
    assert last_said(server)[-1] == text
    assert server.results[0].startswith("Refused")


def test_wide_characters_keep_the_cursor_at_the_caret(repl):
    terminal = repl(columns=60)
    terminal.send("中文ab\x1b[D")
    eventually(lambda: "中文ab" in terminal.text and terminal.screen.cursor.x == 7)


def test_the_message_can_be_written_in_an_editor(repl, cli, server):
    editor = cli.write("editor", '#!/bin/sh\necho " and more" >> "$1"\n')
    editor.chmod(0o755)
    terminal = repl(EDITOR=str(editor))
    terminal.send("start\x07")
    terminal.wait_for("> start and more")


def test_vi_keys_and_other_bindings(repl):
    keys = ["--config", "plugins.tui.editing=vi", "--config", "plugins.tui.keys.newline=c-b"]
    terminal = repl(*keys, "--config", "plugins.tui.keys.queue=c-nonsense")
    terminal.wait_for("there is no key 'c-nonsense'")
    terminal.send("one\x02two three\x1b")
    time.sleep(0.3)
    terminal.send("0dw")
    terminal.wait_for("> one\n  three")


def test_commands_and_files_complete_with_descriptions(repl, cli, server):
    cli.write("src/deep/parser.py", "the parser's text\n")
    server.script.append("Seen.")
    terminal = repl()
    terminal.send("/cop")
    terminal.wait_for("copy the last answer")
    terminal.send("\x03look at @sdprs")
    terminal.wait_for("src/deep/parser.py  file")
    terminal.send("\t")
    terminal.wait_for("@src/deep/parser.py")
    terminal.enter("")
    terminal.enter("please")
    terminal.wait_for("Seen.")
    assert last_said(server)[0] == "look at @src/deep/parser.py please"
    assert "the parser's text" in last_said(server)[1]


def test_the_closest_file_names_come_first():
    names = ["a/map/inner.py", "domain.py", "src/main.py", "other.py", "m" * 100_000]
    assert best_matches("main", names) == ["src/main.py", "domain.py", "a/map/inner.py"]


def test_a_shell_command_is_shown_and_shared(repl, server):
    server.script.append("Seen.")
    terminal = repl()
    terminal.enter("!echo $((6 * 7)); exit 3")
    terminal.wait_for("42\n\nexit 3")
    terminal.enter("why?")
    terminal.wait_for("Seen.")
    assert "42\n[Exit status 3]" in last_said(server)[0]


def test_a_queued_message_waits_for_the_turn_and_can_be_withdrawn(repl, server):
    release = held(server, call("ls"))
    server.script += ["First done.", "Second done."]
    terminal = repl("go")
    eventually(lambda: server.requests)
    terminal.send("afterwards\x11")
    terminal.wait_for("↳ afterwards")
    terminal.send("\x1b\x1b[A")
    terminal.wait_for("> afterwards")
    terminal.send(", please\x11")
    terminal.wait_for("↳ afterwards, please")
    release.set()
    terminal.wait_for("Second done.")
    assert "afterwards" not in json.dumps(server.requests[1])
    assert last_said(server) == ["go", "afterwards, please"]


@pytest.mark.parametrize("by_signal", [False, True])
def test_ctrl_c_closes_the_dialog_clears_the_draft_stops_and_leaves(repl, server, by_signal):
    release = held(server, call("write", path="a", content="x"))
    held(server, "Never shown.")
    terminal = repl("--approval", "always", "go")

    def press():
        terminal.child.kill(signal.SIGINT) if by_signal else terminal.send("\x03")

    terminal.send("draft")
    terminal.wait_for("> draft")
    release.set()
    terminal.wait_for("+x")
    press()
    eventually(lambda: len(server.requests) == 2 and "> draft" in terminal.text)
    press()
    eventually(lambda: "> draft" not in terminal.text)
    assert "Interrupted." not in terminal.text
    press()
    terminal.wait_for("Interrupted.")
    terminal.wait_until_idle()
    press()
    terminal.wait_for("again to leave")
    press()
    assert terminal.wait_for_exit() == 0


def test_a_result_is_shortened_and_a_key_expands_it(repl, server):
    server.script += [call("bash", command="seq 101 130"), "Counted."]
    terminal = repl("go")
    terminal.wait_for("  … 24 earlier lines\n  125\n  126\n  127\n  128\n  129\n  130\n\nCounted.")
    terminal.send("\x0f")
    terminal.wait_for("• bash seq 101 130, in full:\n\n101\n102\n103")


def test_what_was_typed_to_a_debugger_is_shown_with_where_it_stopped(repl, server, cli):
    cli.write("bug.py", "".join(f"step_{n} = {n}\n" for n in range(9)))
    debug = call("bash", command=f"{sys.executable} -m pdb bug.py", tty=True)
    server.script += [debug, call("job_input", job=1, text="n\nn\nn\np step_2"), "Seen."]
    terminal = repl("go")
    terminal.wait_for("Seen.")
    assert "• job_input 1: n ⏎ n ⏎ n ⏎ p step_2 · job 1 waits for input\n" in terminal.text
    assert "  -> step_3 = 3\n  (Pdb) p step_2\n  2\n" in terminal.text


def test_a_question_and_its_choices_break_between_words(repl, server):
    words = " ".join(["extraordinarily"] * 8)
    server.script.append(call("question", text=f"{words}?", choices=[words, "no"]))
    terminal = repl("go")
    terminal.wait_for("  no\n")
    asked = terminal.text.rpartition("Esc stops")[2]
    assert {word.strip("?") for word in asked.split() if "ord" in word} == {"extraordinarily"}
    assert asked.count("extraordinarily") >= 16


def test_a_long_diff_is_paged_in_its_question(repl, server):
    content = "".join(f"line {n}.\n" for n in range(40))
    server.script.append(call("write", path="a", content=content))
    terminal = repl("--approval", "always", "go")
    terminal.wait_for("of 41. Space, ← and → turn the page.")
    assert "+line 39." not in terminal.text
    terminal.send(" " * 9)
    terminal.wait_for("+line 39.")


def test_a_long_turn_rings_when_it_ends_or_asks(repl, server):
    server.script += [call("write", path="a", content="x"), "Done."]
    notify = ["--config", "plugins.tui={notify_after = 0, notify = 'desktop'}"]
    terminal = repl(*notify, "--approval", "always", "go")
    terminal.wait_for("+x")
    terminal.send("y")
    eventually(lambda: terminal.text and b"\x1b]9;Pegboard has finished\a" in terminal.raw)
    assert b"\x1b]9;Pegboard needs an answer\a" in terminal.raw


def test_copy_status_and_new(repl, server):
    server.script += ["The *answer*.", "Afresh."]
    terminal = repl("first")
    terminal.wait_for("The answer.")
    terminal.enter("/copy")
    terminal.wait_for("Asked the terminal to copy")
    assert b"\x1b]52;c;" + base64.b64encode(b"The *answer*.") in terminal.raw
    terminal.enter("/status")
    terminal.wait_for("Network   off")
    terminal.enter("/new")
    eventually(lambda: terminal.text.count("Pegboard 0.") == 2)
    terminal.enter("second")
    terminal.wait_for("Afresh.")
    assert last_said(server) == ["second"]


def test_the_session_browser_searches_previews_renames_archives_and_forks(repl, cli, server):
    def stored():
        return json.loads(cli("sessions", "list", "--json").stdout)

    server.script += ["About apples.", "About pears.", "Resumed."]
    cli("exec", "apples?")
    cli("exec", "pears?")
    terminal = repl()
    terminal.enter("/sessions pears")
    terminal.wait_for("│ About pears.")
    terminal.send("\x18")
    terminal.wait_for("archived")
    terminal.send("\x15apples")
    terminal.wait_for("│ About apples.")
    terminal.send("\x12\x15Orchard\r")
    terminal.wait_for("› Orchard")
    terminal.send("\x06")
    eventually(lambda: len(stored()) == 2)
    terminal.wait_for("\nAbout apples.")
    terminal.enter("more")
    terminal.wait_for("Resumed.")
    assert last_said(server) == ["apples?", "more"]
    fork, original = stored()
    assert (fork["parent"], original["title"]) == (original["id"], "Orchard")


def test_no_color_means_no_colour(repl, cli, server):
    server.script += [call("write", path="a", content="x"), "`Done`\n```py\nimport os\n```\nOver."]
    terminal = repl("go", NO_COLOR="1")
    terminal.wait_for("Over.")
    rows = [*terminal.screen.history.top, *terminal.screen.buffer.values()]
    assert {cell.fg for row in rows for cell in row.values()} == {"default"}


def test_typing_is_heard_in_the_middle_of_a_very_long_reply(repl, server):
    release = threading.Event()
    words = [f"w{n}" + (" " if n % 50 else "\n\n") for n in range(20_000)]
    server.script.append([*words, lambda: release.wait(60), "The end."])
    terminal = repl("go", columns=200)
    terminal.send("still typing")
    terminal.wait_for("> still typing")
    release.set()
    terminal.wait_for("The end.", seconds=120)
    assert terminal.text.count("w10001 ") == 1


def test_resizing_in_tmux_leaves_no_copies(cli, server, tmp_path):
    def tmux(*arguments):
        argv = [need("tmux"), "-S", tmp_path / "tmux", "-f", "/dev/null", *arguments]
        return subprocess.check_output(argv, env=cli.environ, cwd=cli.workspace, text=True)

    def text():
        return tmux("capture-pane", "-p", "-J", "-S", "-")

    server.script.append(["Finished.\n\nx\nMARK" + " word" * 50, lambda: time.sleep(120)])
    tmux("new-session", "-d", "-x", "100", "-y", "40", f"{cli.program} go")
    try:
        eventually(lambda: "MARK" in text())
        for columns in (70, 100, 60, 90, 50, 80):
            tmux("resize-window", "-x", str(columns))
            time.sleep(0.6)
        shown = text()
        assert [shown.count(each) for each in ("> go", "Finished.", "MARK", "Esc stops")] == [1] * 4
    finally:
        tmux("kill-server")


@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f", "fish --no-config"])
def test_shells_complete_commands_options_and_verbs(cli, shell):
    name, option = shell.split()
    script = cli.write("script", cli("completion", name).stdout)
    cli.program = need(name)
    with Terminal(cli, option, TERM="xterm") as terminal:
        prepare = "autoload compinit; compinit -u -D; " if name == "zsh" else ""
        terminal.send(f"{prepare}source ./{script.name}; echo 'read''y'\r")
        terminal.wait_for("ready")
        for start, end in [("sessio", "ns"), ("exec --js", "on"), ("sessions fo", "rk")]:
            terminal.send(f"\x15pegboard {start}\t")
            terminal.wait_for(f"pegboard {start}{end}")


def test_rewind_is_a_picker(repl, server):
    server.script += ["One.", "Two.", "Again."]
    terminal = repl("about apples")
    terminal.wait_for("One.")
    terminal.enter("about pears")
    terminal.wait_for("Two.")
    terminal.enter("/rewind")
    terminal.wait_for("›   2  about pears")
    terminal.send("app")
    terminal.wait_for("›   1  about apples")
    terminal.send("\r")
    terminal.wait_for("Restore what, to before")
    terminal.send("c")
    terminal.wait_for('Go back to before "about apples"?')
    terminal.send("y")
    terminal.wait_for("rewound")
    terminal.enter("afresh")
    terminal.wait_for("Again.")
    assert "about" not in "".join(last_said(server))


def test_the_status_line_counts_jobs_and_fits_a_narrow_window(repl, server):
    server.script += [call("bash", command="sleep 600", background=True), "Started."]
    terminal = repl("go", columns=60)
    for item in ("Started.", "workspace-write", "1 job", "context", "cost"):
        terminal.wait_for(item)


def test_nothing_typed_is_lost_or_run_by_surprise(repl, cli, server):
    question = call("question", text="line\n" * 40, choices=["this one", "that one"])
    server.script += [question, "Got it."]
    terminal = repl(EDITOR="""sh -c 'printf "\\351" > $0'""")
    terminal.enter("!echo $((6 * 7)); sleep 600")
    terminal.wait_for("  42")
    terminal.send("\x1b")
    terminal.wait_for("  42\n  [Interrupted]")

    paste(terminal, "![logo](a.png)" + "\nline" * 10)
    terminal.send(b"\xe9")
    terminal.enter(" and more")
    terminal.wait_for("that one")
    terminal.send("\x1b")
    terminal.wait_for("Got it.")
    assert "![logo](a.png)\nline" in last_said(server)[-1]

    terminal.send("\x07")
    terminal.wait_for("decode byte 0xe9")
    assert "Unhandled" not in terminal.text
    paste(terminal, "never sent\n" * 10)
    terminal.wait_for("[Paste 2")
    terminal.child.kill(signal.SIGHUP)
    terminal.wait_for_exit()
    assert "never sent" in next(cli.home.rglob("history-1")).read_text()


def test_reasoning_is_dimmed_and_diffs_and_code_are_coloured(repl, cli, wire_server):
    def colour_of(text):
        row = next(n for n, line in enumerate(terminal.screen.display) if text in line)
        return terminal.screen.buffer[row][terminal.screen.display[row].index(text)].fg

    cli.use(wire_server)
    cli.write("a.txt", "old\n")
    wire_server.script += [
        [Thinking("Let me see.", {"field": "reasoning_content"}), call("read", path="a.txt")],
        call("edit", path="a.txt", old_string="old", new_string="new"),
        "```py\nimport os\n```\nOver.",
    ]
    terminal = repl("--no-plugin", "sessions", "go", rows=50)
    terminal.wait_for("Over.")
    assert re.search(rb"\x1b\[(\d+;)*2(;\d+)*mLet me see", terminal.raw)
    assert [colour_of(text) for text in ("-old", "+new", "Over.")] == ["red", "green", "default"]
    assert colour_of("import") != "default"


def test_model_is_a_picker_and_a_long_turn_rings_the_bell(repl, server):
    server.models = ["scripted", "larger"]
    server.script.append("From the other one.")
    terminal = repl("--config", "plugins.tui.notify_after=0")
    terminal.enter("/model")
    terminal.wait_for("openai-compatible/larger")
    terminal.enter("larg")
    terminal.wait_for("Using openai-compatible/larger.")
    assert b"\a" not in terminal.raw
    terminal.enter("hello")
    eventually(lambda: "From the other one." in terminal.text and b"\a" in terminal.raw)
    assert server.requests[0]["model"] == "larger"


def test_the_first_run_finds_a_key_and_says_so(cli, server):
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    (cli.home / "config.toml").write_text(
        f'plugins.openai.endpoints.groq.base_url = "{server.url}"'
    )
    server.script.append("Ready.")
    with Terminal(cli, "hello", GROQ_API_KEY="key") as terminal:
        terminal.wait_for("Ready.")
        assert "Welcome." in terminal.text
        assert "Using groq/" in terminal.text


def test_the_key_that_expands_a_result_shows_all_of_its_command(rig):
    rig.start("tui", "bash", sandbox="danger-full-access")
    rig.model.script += [call("bash", command="true\n: second line"), "Over."]
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.wait_for("Over.")
        assert "second line" not in terminal.text
        terminal.type("\x0f")
        terminal.wait_for("in full:\n\ntrue\n: second line")
