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
        ("› 1  north", "\x1b[B\r"),
        ("› 1  red", "else\r"),
        ("Which colour?\n┃ ?", "teal\r"),
        ("› 1  matt", "satin\r"),
        ("How many coats?\n┃ ?", "2\r"),
        ("Anything more?\n┃ ?", "\r"),
    ]:
        terminal.wait_for(shown)
        terminal.send(keys)
    terminal.wait_for("Painted.")
    answers = [result.removeprefix("The user answered: ") for result in server.results]
    assert answers == ["south", "teal", "satin", "2", "The user gave no answer."]


def test_a_number_picks_that_choice_unless_it_is_a_choice_itself(repl, server):
    server.script += [
        call("question", text="Which wall?", choices=["north 2", "south"]),
        call("question", text="How many?", choices=["2", "4"]),
        call("question", text="Which year?", choices=["this", "next"]),
        "Painted.",
    ]
    terminal = repl("Go")
    for shown, keys in [("2  south", "2\r"), ("2  4", "2\r"), ("2  next", "1999\r")]:
        terminal.wait_for(shown)
        terminal.send(keys)
    terminal.wait_for("Painted.")
    assert [result.rpartition(" ")[2] for result in server.results] == ["south", "2", "1999"]
    assert "• question Which wall?\n  You answered: south\n" in terminal.text
