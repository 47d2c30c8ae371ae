import pytest

from pegboard import Change, Question, Result, TextDelta
from pegboard._repl.paint import Painter
from pegboard._repl.transcript import Transcript


def transcript(lines):
    return Transcript(Painter(colour=False, columns=lambda: 40), lines.extend)


def shown(*events):
    screen = transcript(lines := [])
    for event in events:
        screen.show(event)
    screen.settle()
    return "\n".join(lines)


@pytest.mark.parametrize(
    "text",
    ["<http://x/%1B[2J%C2%9B>", "&#x202e;", "![<http://x/%1B>](a)", "|a|\n|-|\n|<http://x/%1B>|"],
)
def test_what_markdown_decodes_is_inert_too(text):
    assert not set(shown(TextDelta(text))) & {"\x1b", "\x9b", "\u202e"}


def test_markdown_drops_neither_a_reference_nor_the_end_of_a_wide_cell():
    assert "https://example.org/a" in shown(TextDelta("See [1].\n\n[1]: https://example.org/a"))
    assert shown(TextDelta(f"|a|b|\n|-|-|\n|{'x' * 90}|y|")).count("x") == 90


def test_a_command_is_asked_about_as_the_shell_would_read_it():
    question = Question("Allow?", detail="echo \x1b[;mv a b", syntax="bash")
    assert transcript([]).detail(question) == [r"  echo \x1b[;mv a b"]


def test_the_errors_that_follow_an_edit_are_shown():
    text = "Edited a.py.\n\nNew errors:\n" + "\n".join(f"a.py:{n}: wrong" for n in range(5))
    change = Change("/a.py", "update", "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\n")
    assert "a.py:4: wrong" in shown(Result(text, changes=(change,)))
