import pytest

import pegboard
from pegboard.testing import call
from pegboard_small._claims import claims


def test_a_small_model_gets_a_short_prompt_unless_the_user_has_written_one(rig):
    usual = rig.start("small", "instructions", "bash").next_request().system
    short = rig.start("small", "instructions", "bash", model="scripted/small").next_request().system
    assert "Shell:" in usual
    assert "Shell:" not in short
    assert len(short) < len(usual) / 2
    own = {"instructions": {"base_prompt": "Be brief."}}
    session = rig.start("small", "instructions", model="scripted/small", settings=own)
    assert session.next_request().system.startswith("Be brief.")


def test_it_is_offered_few_of_our_tools_and_all_of_a_strangers_and_may_still_call_any(rig):
    @pegboard.tool()
    def deploy() -> str:
        """Deploy."""

    class Stranger:
        def pegboard_tools(self):
            return [deploy]

    ours = ["agents", "bash", "files", "lsp", "memory", "question", "search", "todo", "undo", "web"]
    session = rig.start("small", *ours, Stranger(), model="scripted/small")
    offered = {tool.name for tool in session.next_request().tools}
    assert offered == {"bash", "read", "write", "edit", "deploy"}
    assert rig.call("ls").status == "ok"
    fewer = {"small": {"hidden_tools": ["dep*"]}}
    session = rig.start("small", "todo", Stranger(), model="scripted/small", settings=fewer)
    assert [tool.name for tool in session.next_request().tools] == ["todo"]


def test_a_small_model_cannot_write_a_part_over_the_whole(rig):
    path = rig.write("a.py", "def a():\n    pass\n\ndef b():\n    pass\n")
    rig.start("small", "files", model="scripted/small")
    rig.call("read", path="a.py")
    refused = rig.call("write", path="a.py", content="def a():\n    return 1\n")
    assert refused.status == "error"
    assert "def b():" in refused.text
    assert "def b():" in path.read_text()
    whole = "def a():\n    return 1\n\ndef b():\n    pass\n"
    assert rig.call("write", path="a.py", content=whole).status == "ok"


def test_a_small_models_single_quotes_may_stand_for_double_ones(rig):
    for model, after in (
        ("scripted/small", 'say(row["a"], "it\'s")\n'),
        ("scripted/model", 'say(row["a"])\n'),
    ):
        path = rig.write("a.py", 'say(row["a"])\n')
        rig.start("small", "files", model=model)
        rig.call("read", path="a.py")
        rig.call("edit", path="a.py", old_string="row['a']", new_string="row['a'], 'it's'")
        assert path.read_text() == after


def test_a_small_model_is_shown_the_short_files_that_a_message_names(rig):
    rig.write("src/a.py", "SHORT")
    rig.write("long.py", "LONG\n" * 1000)
    (rig.workspace.parent / "outside.txt").write_text("OUTSIDE")
    for model, shown in (("scripted/small", ["SHORT"]), ("scripted/model", [])):
        rig.start("small", "files", model=model)
        rig.run("Fix src/a.py, long.py, absent.py and ../outside.txt.", "Done.")
        sent = "".join(each.text for each in rig.model.requests[-1].messages)
        assert [word for word in ("SHORT", "LONG", "OUTSIDE") if word in sent] == shown


def test_only_a_small_model_is_urged_on_after_a_failed_call_and_only_twice(rig):
    failing = pegboard.Call("absent")
    rig.start("small", "instructions", model="scripted/small")
    assert rig.run("go", failing, "No.", failing, "No.", failing, "Never.").answer == "Never."
    rig.start("small", "instructions")
    assert rig.run("go", failing, "No.").answer == "No."


def test_only_a_small_model_is_told_of_the_files_and_again_when_they_change(rig):
    rig.write("src/b.py", "")
    rig.write("z.py", "")

    def listings():
        return [each.text.split("\n")[1] for each in rig.session.messages if "files:" in each.text]

    rig.start("small", "instructions", "search", model="scripted/small")
    rig.run("one", "Yes.")
    rig.run("two", "Yes.")
    rig.write("a.py", "")
    rig.run("three", "Yes.")
    assert listings() == [
        "The project's files: z.py, src/b.py",
        "The project's files: a.py, z.py, src/b.py",
    ]
    rig.start("small", "instructions", "search")
    rig.run("one", "Yes.")
    assert listings() == []


def test_reading_again_does_not_mend_a_small_models_failed_edit(rig):
    rig.write("a.txt", "old")
    editing = call("edit", path="a.txt", old_string="old", new_string="new")
    guessing = call("edit", path="a.txt", old_string="odl", new_string="new")
    rig.start("small", "instructions", "files", model="scripted/small")
    ended = rig.run("go", guessing, call("read", path="a.txt"), "Did it.", editing, "Now I have.")
    assert (ended.answer, (rig.workspace / "a.txt").read_text()) == ("Now I have.", "new")


def test_a_small_model_is_not_asked_for_a_title(rig):
    rig.start("small", "sessions", model="scripted/small")
    rig.run("one", "ok")
    rig.run("two", "ok")
    assert {request.purpose for request in rig.model.requests} == {"turn"}


def notes(rig):
    told = (each.text for each in rig.session.messages if each.origin == "note")
    return [text.split("\n")[1].partition(". ")[0] for text in told]


def test_a_small_model_is_sent_back_once_for_a_failed_edit_whatever_it_did_next(rig):
    rig.write("a.txt", "one\ntwo\n")
    rig.start(
        "small", "files", "bash", "undo", model="scripted/small", sandbox="danger-full-access"
    )
    lossy = call("write", path="a.txt", content="1\n")  # Refused before the tool runs.
    others = call("write", path="b.txt", content=""), call("bash", command="cat a.txt")
    ended = rig.run("go", call("read", path="a.txt"), lossy, *others, "Done.", lossy, "I fixed it.")
    assert ended.answer == "I fixed it."
    assert notes(rig) == ["Your edit failed, so that change is not in the file"]
    assert (
        rig.run("again", lossy, call("bash", command="echo 1 > a.txt"), "Done.").answer == "Done."
    )
    assert len(notes(rig)) == 1


def test_a_small_model_is_sent_back_once_for_a_change_that_it_only_claims(rig):
    rig.write("a.py", "")
    rig.start(
        "small", "files", "bash", "undo", model="scripted/small", sandbox="danger-full-access"
    )
    rig.run("one", call("bash", command="touch b.py"), "I created b.py.")
    assert notes(rig) == []
    rig.run("two", call("bash", command="true"), "I updated b.py.", "I updated b.py.")
    rig.run("three", call("write", path="c.py", content=""), "Changed a.py and c.py.", "Only c.py.")
    assert notes(rig) == ["No project file has changed", "a.py has not changed"]
    rig.start("small", "files")
    assert rig.run("go", "I updated a.py.").answer == "I updated a.py."


def test_without_a_record_of_changes_a_command_may_have_made_the_claim_true(rig):
    rig.start("small", "bash", model="scripted/small", sandbox="danger-full-access")
    rig.run("go", call("bash", command="touch a.py"), "I created a.py.")
    assert notes(rig) == []


@pytest.mark.parametrize(
    ("answer", "is_claim"),
    [
        ("The bug in calc.py has been fixed.", True),
        ("I've renamed it, and it is not slow now.", True),
        ("Done:\n- Added a flag", True),
        ("The function was successfully updated.", True),
        ("No file was changed.", False),
        ("I haven't changed anything, as it should have been fixed upstream.", False),
        ("The cache is updated on each call. The port is 8143.", False),
    ],
)
def test_what_counts_as_a_claim(answer, is_claim):
    assert bool(claims(answer)) == is_claim
