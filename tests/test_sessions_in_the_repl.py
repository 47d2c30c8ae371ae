import json

import pytest

from pegboard.testing import call
from support.terminal import Terminal


@pytest.mark.parametrize(("term", "yes"), [("xterm-256color", "y"), ("dumb", "y\r")])
def test_a_second_terminal_goes_on_in_a_fork(cli, server, term, yes):
    server.script += ["First answer.", "Second answer."]
    with Terminal(cli, "First question.") as first:
        first.wait_for("First answer.")
        first.wait_until_idle()
        with Terminal(cli, "--continue", "Second question.", TERM=term) as second:
            second.wait_for("Go on in a fork of it?")
            second.send(yes)
            second.wait_for("Second answer.")
    assert "First answer." in json.dumps(server.requests[-1])
    fork, original = json.loads(cli("sessions", "list", "--json").stdout)
    assert fork["parent"] == original["id"]


def test_undo_shows_its_diff_and_takes_one_key(cli, server):
    path = cli.write("a", "old\n")
    server.script += [call("bash", command="echo new > a"), "Changed."]
    with Terminal(cli, "Change a.") as terminal:
        terminal.wait_for("Changed.")
        terminal.enter("/undo")
        terminal.wait_for('Undo the changes of "Change a."?')
        assert "+old" in terminal.text
        terminal.send("y")
        terminal.wait_for("restored a")
    assert path.read_text() == "old\n"
