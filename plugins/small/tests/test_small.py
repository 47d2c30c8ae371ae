import pegboard
from pegboard.testing import call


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
