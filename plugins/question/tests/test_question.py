import pytest

from pegboard import Answer
from pegboard.testing import call


@pytest.mark.parametrize(
    ("choices", "answers", "wanted"),
    [
        (["red", "blue"], ["2"], "The user answered: blue"),
        (["red", "blue"], ["other", Answer(text="teal")], "The user answered: teal"),
        (None, [Answer(text="2")], "The user answered: 2"),
        (["red"], [None], "The user gave no answer."),
    ],
)
def test_the_answer_is_a_choice_or_free_text(rig, choices, answers, wanted):
    rig.start("question")
    rig.answers += answers
    assert rig.call("question", text="Which?", choices=choices).text == wanted


def test_headless_nobody_can_answer(cli, server):
    server.script += [call("question", text="Which?"), "Done."]
    assert cli("exec", "Go").returncode == 0
    assert "Nobody can answer" in server.results[0]


def test_the_repl_offers_the_choices_in_a_picker(repl, server):
    server.script += [call("question", text="Which?", choices=["red", "blue"]), "Painted."]
    terminal = repl("Go")
    terminal.wait_for("Something else")
    terminal.send("\x1b[B\r")
    terminal.wait_for("Painted.")
    assert server.results == ["The user answered: blue"]
