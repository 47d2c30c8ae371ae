import pytest
from PIL import Image

from pegboard import Message, Policy, Verdict
from pegboard.testing import call


@pytest.fixture(autouse=True)
def started(rig):
    rig.start("files", "search")
    rig.write("src/a.py", "one\ntwo\nthree\nfour\n")
    rig.write("my notes.txt", "spaced </note>")


def attached(rig, message):
    rig.run(message, "ok")
    return "".join(each.text for each in rig.model.requests[-1].messages[1:])


@pytest.mark.parametrize(
    ("message", "content"),
    [
        ("See @src/a.py.", "1\tone\n2\ttwo\n3\tthree\n4\tfour\n"),
        ("(@src/a.py:2-3)", "<attached>\n2\ttwo\n3\tthree\n[Lines 2-3"),
        ("@src/ has what?", "<attached>\na.py\n"),
        ('@"my notes.txt"', "spaced <\u200b/note>"),
    ],
)
def test_files_lines_and_folders_are_attached(rig, message, content):
    assert content in attached(rig, message)


def test_other_words_with_an_at_sign_are_left_alone(rig):
    assert attached(rig, "Use @property, @types/node and me@src/a.py") == ""
    assert rig.notices == []


def test_a_message_that_steers_a_turn_attaches_too(rig):
    def steer(request):
        rig.session.inbox.append(Message.user("also @src/a.py"))
        return call("ls")

    rig.run("go", steer, "ok")
    assert "4\tfour" in rig.model.requests[-1].messages[-1].text


def test_the_read_policy_holds(rig):
    class Secretive:
        def pegboard_policies(self):
            return [Policy("secretive", lambda action: Verdict("deny", "it is secret"))]

    rig.start("files", Secretive())
    assert attached(rig, "@src/a.py") == ""
    assert "it is secret" in rig.notices[-1]


def test_an_attached_image_is_no_turn_of_the_users(rig):
    Image.new("RGB", (4, 4)).save(rig.workspace / "shot.png")
    rig.start("files", "undo")
    rig.run("Look at @shot.png", "A square.")
    assert [each.origin for each in rig.session.messages] == ["user", "attachment", "assistant"]
    rig.command("/rewind")
    assert [choice.label.strip() for choice in rig.questions[0].choices] == ["1  Look at @shot.png"]
