import pytest

from pegboard.testing import call

pytestmark = pytest.mark.preloaded


def test_headless_nobody_can_answer(cli, server):
    server.script += [call("question", text="Which?"), "Done."]
    assert cli("exec", "Go").returncode == 0
    assert "Nobody can answer" in server.results[0]


def test_the_user_picks_a_choice_types_an_answer_or_gives_none(server, repl):
    server.script += [
        call("question", text="Which wall?", choices=["north", "south"]),
        call("question", text="Which colour?", choices=["red", "blue"]),
        call("question", text="Which finish?", choices=["matt", "gloss"]),
        call("question", text="How many coats?"),
        call("question", text="Anything more?"),
        "Painted.",
    ]
    terminal = repl("Go")
    for shown, keys in [
        ("› north", "\x1b[B\r"),
        ("› red", "else\r"),
        ("Which colour?\n?", "teal\r"),
        ("› matt", "satin\r"),
        ("How many coats?\n?", "2\r"),
        ("Anything more?\n?", "\r"),
    ]:
        terminal.wait_for(shown)
        terminal.send(keys)
    terminal.wait_for("Painted.")
    answers = [result.removeprefix("The user answered: ") for result in server.results]
    assert answers == ["south", "teal", "satin", "2", "The user gave no answer."]
