import json

import pytest

from support.terminal import Terminal

pytestmark = pytest.mark.preloaded


@pytest.mark.parametrize(("term", "yes"), [("xterm-256color", "y"), ("dumb", "y\r")])
def test_without_sharing_a_second_terminal_goes_on_in_a_fork(cli, server, term, yes):
    server.script += ["First answer.", "Second answer."]
    with Terminal(cli, "--no-plugin", "sharing", "First question.") as first:
        first.wait_for("First answer.")
        first.wait_until_idle()
        with Terminal(cli, "--continue", "Second question.", TERM=term) as second:
            second.wait_for("Go on in a fork of it?")
            second.send(yes)
            second.wait_for("Second answer.")
    assert "First answer." in json.dumps(server.requests[-1])
    fork, original = json.loads(cli("sessions", "list", "--json").stdout)
    assert fork["parent"] == original["id"]
