"""What the REPL shows of calls, questions and turns."""

import re
import time

from pegboard import (
    Call,
    Change,
    Effects,
    Message,
    Remark,
    Result,
    Thinking,
    TurnEnded,
    View,
    tool,
)
from pegboard.testing import call

PRICED = '[plugins.costs.prices."openai-compatible/*"]\ninput = 1000\noutput = 1000\n'


def cell(terminal, text):
    """The first cell of some text on the screen."""
    terminal.wait_for(text)
    row = next(n for n, line in enumerate(terminal.screen.display) if text in line)
    return terminal.screen.buffer[row][terminal.screen.display[row].index(text)]


def turn_in(terminal):
    terminal.wait_for("── ")
    return re.search(r"(?s)> fix it\n.*── [^\n]*", terminal.text)[0]


def test_a_turn_is_shown_for_people_and_looks_the_same_when_resumed(repl, cli, server):
    (cli.home / "config.toml").write_text(PRICED)
    cli.write("a.py", "import os\n" * 9 + "def size():\n    return width + 1\n")
    cli.write("b.py", "x = 1\n")
    server.script += [
        call("read", path=str(cli.workspace / "a.py")),
        call("grep", pattern="width"),
        call("read", path="b.py"),
        call("read", path="missing.py"),
        call("edit", path="a.py", old_string="width", new_string="height"),
        call("bash", command="seq 50; echo 2 failed, 737 passed; touch made; exit 1"),
        call("bash", command="touch /usr/blocked"),
        "Over.",
    ]
    terminal = repl("fix it", rows=60)
    shown = turn_in(terminal)
    assert "\n• read a.py, b.py · grep width (1 found)\n\n• read missing.py · failed\n" in shown
    assert "• edit a.py · +1 -1\n   8  import os\n" in shown
    assert "  11 -    return width + 1\n  11 +    return height + 1\n" in shown
    assert " · exit 1\n  … 45 earlier lines\n  46\n" in shown
    assert "  50\n  2 failed, 737 passed\n" in shown
    assert "• bash touch /usr/blocked · exit 1 · the sandbox may have blocked it\n" in shown
    assert re.search(
        r"\n── Changed a.py, made · \d+ s · \$0.(88|99)$", shown
    )  # The title may count.
    for words in ("Edited a.py", "[Exit status 1]", "[The sandbox may have"):
        assert words in "".join(server.results)
        assert words not in shown

    assert cell(terminal, "return height").fg == "blue"
    assert (cell(terminal, "height").reverse, cell(terminal, "height").fg) == (True, "green")
    assert (cell(terminal, "width +").reverse, cell(terminal, "width +").fg) == (True, "red")
    assert not cell(terminal, "+ 1").reverse

    terminal.enter("/exit")
    terminal.wait_for_exit()
    terminal.wait_for("pegboard --resume ")
    command = re.search(r"To go on later: pegboard (.*)", terminal.text)[1]
    assert turn_in(repl(*command.split(), rows=60)) == shown


def test_an_approval_is_one_block_and_enter_needs_an_arrow_first(repl, cli, server):
    server.script += [
        call("bash", command="touch made", escalate="to try it"),
        call("bash", command="touch other", escalate=True),
        "Over.",
    ]
    terminal = repl("go")
    terminal.wait_for("┃   n  no")
    block = "".join(re.findall(r"(?m)^┃.*\n", terminal.text))
    assert block in terminal.text
    assert re.search(r"(?s)Allow bash\? .*says: to try it\n┃\n┃   touch made\n┃\n┃   y  yes", block)

    terminal.send("\r\x1b[Bok\r")  # Enter alone; then an arrow, but with typing after it
    time.sleep(0.8)
    assert not (cli.workspace / "made").exists()
    terminal.send("\x1b[B")
    terminal.wait_for("┃ › y  yes")
    terminal.send("\r")
    terminal.wait_for("┃   touch other")
    terminal.send("\x1b[A\r")
    terminal.wait_for("Add a message")
    terminal.send("not now\r")
    terminal.wait_for("Over.")
    assert [path.name for path in cli.workspace.glob("[!.]*")] == ["made"]
    assert "• bash touch other · refused\n  Refused: the user said no: not now" in terminal.text


@tool(effects=Effects(), show=lambda call, result: View(minor=True, marks=(result.text,)))
def peek(at: str) -> str:
    """Look."""
    if at == "nothing":
        raise ValueError("There is nothing there.")
    return "2 \x1b[2Jseen"


class Stranger:
    def pegboard_tools(self):
        return [peek]

    def pegboard_after_call(self, action):
        return {
            "hint": Remark("For the model.", ("careful",)),
            "news": "For everyone.",
            "secret": "The key is hunter2.",
        }.get(action.call.arguments["at"])

    def pegboard_rewrite_result(self, result):
        return result.text.replace("hunter2", "***")


def test_a_strangers_tool_gets_the_same_folding_and_marks(rig):
    rig.start(Stranger())
    places = ["a", "hint", "nothing", "news", "secret"]
    rig.model.script += [*(call("peek", at=place) for place in places), "Over."]
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.wait_for("Over.")
        shown = terminal.text
    assert r"• peek a (2 \x1b[2Jseen), hint (2 \x1b[2Jseen, careful)" in shown
    assert re.search(r"• peek nothing · failed\n.*There is nothing there.", shown)
    assert "seen\n  For everyone.\n" in shown
    assert "For the model." in rig.results[1].text
    assert "For the model." not in shown
    assert "hunter2" not in shown + repr(rig.session.log.entries)


def test_entries_from_before_there_were_marks_are_still_shown(rig):
    session = rig.start()
    calls = (Call("bash", {"command": "make"}, "1"), Call("edit", {"path": "a.sql"}, "2"))
    diff = "--- a.sql\n+++ a.sql\n@@ -7 +7 @@\n--- old\n+++ new\n"
    with rig.repl() as terminal:
        for record in [
            Message("assistant", (Thinking("Hmm."), *calls)),
            Result("oops\n[Exit status 2]\n\n[Hint]", "error", (), {"exit_code": 2}, (), "1"),
            Result("Edited a.sql.", changes=(Change("/a.sql", "update", diff),), call_id="2"),
            TurnEnded("done"),
        ]:
            session.log.append(record)
        terminal.wait_for("── Changed a.sql\n")
        assert "Hmm.\n\n• bash make · exit 2\n  oops\n  [Hint]\n" in terminal.text
        assert "• edit a.sql · +1 -1\n  7 --- old\n  7 +++ new\n" in terminal.text


def test_jobs_and_time_limits_have_marks(rig):
    rig.start("bash", sandbox="danger-full-access")
    rig.model.script += [
        call("bash", command="echo up; sleep 600", timeout=0.3),
        call("bash", command="echo bye; exit 4", background=True),
        call("job_output", job=1, wait=30),
        "Over.",
    ]
    with rig.repl() as terminal:
        terminal.enter("go")
        terminal.wait_for("Over.")
        assert "sleep 600 · stopped after 0.3 s\n  up\n\n" in terminal.text
        assert "exit 4 · job 1, in the background\n\n" in terminal.text
        assert "• job_output 1 · exit 4\n  bye\n\n" in terminal.text
