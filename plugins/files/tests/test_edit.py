import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pegboard.testing import call

BOM = b"\xef\xbb\xbf"


@pytest.fixture(autouse=True)
def started(rig):
    rig.start("files")


def seen(rig, content, name="f.txt"):
    path = rig.write(name, content)
    assert rig.call("read", path=name).status == "ok"
    return path


def edit(rig, old, new, **more):
    return rig.call("edit", path="f.txt", old_string=old, new_string=new, **more)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        pytest.param(b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n", id="crlf"),
        pytest.param(b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc", id="crlf, added at the end"),
        pytest.param(b"a\r\nb\r\n", "\nb", "\nB", b"a\r\nB\r\n", id="crlf, from a line's end"),
        pytest.param(b"a\nb\n", "a\r\nb", "A\r\nB", b"A\nB\n", id="crlf in the call only"),
        pytest.param(
            b"a\nb\r\nc\nd\r\n", "b\nc\nd", "b\nx\nc\nd", b"a\nb\r\nx\r\nc\nd\r\n", id="mixed"
        ),
        pytest.param(BOM + b"a\n", "a", "b", BOM + b"b\n", id="bom"),
        pytest.param(b"# caf\xe9\nx = 1\n", "1", "2", b"# caf\xe9\nx = 2\n", id="latin-1 byte"),
        pytest.param(b"a\nb", "b", "c", b"a\nc", id="no final newline"),
        pytest.param(b"a\nb", "b\n", "c\n", b"a\nc", id="no final newline, though old has one"),
        pytest.param(b"a\nb\nc\n", "b\n", "", b"a\nc\n", id="deletion"),
        pytest.param(
            b"\t\tif x:\n\t\t\ty\n",
            "\tif x:\n\t\ty",
            "\tif x:\n\t\ty\n\t\tz",
            b"\t\tif x:\n\t\t\ty\n\t\t\tz\n",
            id="one tab too few",
        ),
        pytest.param(b"\t\ty\n", "\ty", "\ty\n\tz", b"\t\ty\n\t\tz\n", id="one line, too few"),
        pytest.param(
            b"\tif x:\n\t\ty\n",
            "\t\tif x:\n\t\t\ty",
            "\t\tif z:\n\n\t\t\ty",
            b"\tif z:\n\n\t\ty\n",
            id="one tab too many",
        ),
        pytest.param(
            b"top  \na  \nb \nend  \n", "a\nb\n", "a\nB\n", b"top  \na  \nB\nend  \n", id="blanks"
        ),
        pytest.param(b"", "", "first\n", b"first\n", id="empty file"),
    ],
)
def test_an_edit_changes_only_what_it_names(rig, before, old, new, after):
    path = seen(rig, before)
    assert edit(rig, old, new).status == "ok"
    assert path.read_bytes() == after


def test_the_diff_is_of_the_real_bytes(rig):
    seen(rig, "".join(f"{n}\n" for n in range(20)) + "a  \nb \n")
    (change,) = edit(rig, "a\nb\n", "a\nB\n").changes
    assert change.diff == "--- f.txt\n+++ f.txt\n@@ -19,4 +19,4 @@\n 18\n 19\n a  \n-b \n+B\n"


def test_an_uneven_shift_shows_the_nearest_lines_with_their_whitespace(rig):
    path = seen(rig, "x\n\tif a:\n\t\tb \n")
    result = edit(rig, "    if a:\n    b", "c")
    assert result.status == "error"
    assert "2\t→if a:\n3\t→→b·" in result.text
    assert path.read_text() == "x\n\tif a:\n\t\tb \n"


@pytest.mark.parametrize(
    ("before", "old"), [("x = 1\nx = 1\n", "x = 1"), ("a\na\na\n", "a\na"), (" p \n\tp\n", "p  ")]
)
def test_an_ambiguous_edit_names_the_lines_and_changes_nothing(rig, before, old):
    path = seen(rig, before)
    result = edit(rig, old, "y")
    assert result.status == "error"
    assert "2 places (lines 1, 2)" in result.text
    assert path.read_text() == before


def test_replace_all(rig):
    path = seen(rig, "f(1)\r\ng(f(2))\n")
    assert edit(rig, "f(", "h(", replace_all=True).text == "Edited f.txt in 2 places."
    assert path.read_bytes() == b"h(1)\r\ng(h(2))\n"


@pytest.mark.parametrize(("old", "new"), [("", "x"), ("a", "a"), ("zzzzzz", "y")])
def test_a_senseless_edit_is_an_error(rig, old, new):
    path = seen(rig, "a\n")
    assert edit(rig, old, new).status == "error"
    assert path.read_text() == "a\n"


def test_two_edits_in_one_reply_both_land(rig):
    path = seen(rig, "a\nb\n")
    first = call("edit", path="f.txt", old_string="a", new_string="A")
    rig.run("go", [first, call("edit", path="f.txt", old_string="A\nb", new_string="A\nB")], "ok")
    assert path.read_text() == "A\nB\n"


def test_overwriting_keeps_the_bom_and_the_line_endings(rig):
    path = seen(rig, BOM + b"a\r\nb\r\n")
    rig.call("write", path="f.txt", content="a\nc\n")
    assert path.read_bytes() == BOM + b"a\r\nc\r\n"


def test_a_lossy_reading_is_never_written_back(rig):
    path = seen(rig, b"# caf\xe9\nx = 1\n")
    assert rig.call("write", path="f.txt", content="# caf\ufffd\nx = 2\n").status == "error"
    assert "not UTF-8" in edit(rig, "# caf\ufffd\nx = 1", "# caf\ufffd\nx = 2").text
    assert path.read_bytes() == b"# caf\xe9\nx = 1\n"


def test_a_new_file_gets_its_folders_and_exactly_its_content(rig):
    result = rig.call("write", path="a/b/c.txt", content="no newline")
    assert (result.text, result.changes[0].kind) == ("Created a/b/c.txt.", "add")
    assert (rig.workspace / "a/b/c.txt").read_bytes() == b"no newline"


@pytest.mark.parametrize("tool", ["write", "edit"])
def test_a_file_that_was_not_read_or_has_changed_since_is_not_written(rig, tool):
    inexact = {"old_string": "1 \n", "new_string": "x\n"}
    arguments = {"content": "x"} if tool == "write" else inexact
    path = rig.write("f.txt", "mine 1\n")
    assert "Read it first" in rig.call(tool, path="f.txt", **arguments).text

    rig.call("read", path="f.txt")
    before = path.stat()
    path.write_text("ours 1\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Read it again" in rig.call(tool, path="f.txt", **arguments).text
    assert path.read_text() == "ours 1\n"


def test_an_exact_unique_edit_needs_no_read_and_gives_no_right_to_replace_the_file(rig):
    path = rig.write("f.txt", "a = 1\r\nb = 1\r\n")
    everywhere = rig.call("edit", path="f.txt", old_string="1", new_string="2", replace_all=True)
    assert "Read it first" in everywhere.text
    assert rig.call("edit", path="f.txt", old_string="1\nb", new_string="2\nb").status == "ok"
    assert "only a part" in rig.call("write", path="f.txt", content="").text
    rig.call("read", path="f.txt")
    path.write_bytes(path.read_bytes() + b"c = mine\r\n")
    assert rig.call("edit", path="f.txt", old_string="b = 1", new_string="b = 3").status == "ok"
    assert "only a part" in rig.call("write", path="f.txt", content="").text
    assert path.read_bytes() == b"a = 2\r\nb = 3\r\nc = mine\r\n"


def test_a_name_that_looks_the_same_is_found_when_just_one_does(rig):
    rig.write("cafe\u0301/Shot at 9\u202fAM.txt", "found")
    assert rig.call("read", path="caf\u00e9/Shot at 9 AM.txt").text == "1\tfound"
    rig.call("write", path="caf\u00e9/new", content="")
    assert [each.name for each in rig.workspace.iterdir()] == ["cafe\u0301"]
    rig.write("cafe\u0301/Shot at 9\u00a0AM.txt", "another")
    assert "does not exist" in rig.call("read", path="caf\u00e9/Shot at 9 AM.txt").text


def test_a_script_stays_executable(rig):
    path = seen(rig, "echo a\n")
    path.chmod(0o755)
    edit(rig, "a", "b")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("echo b\n", 0o755)
    assert os.listdir(rig.workspace) == ["f.txt"]


def test_a_read_only_file_is_respected(rig):
    path = seen(rig, "a\n")
    path.chmod(0o444)
    assert "read-only" in edit(rig, "a", "b").text
    assert path.read_text() == "a\n"


def test_hard_and_symbolic_links_stay_links(rig):
    real = rig.write("real.txt", "a longer line\n")
    os.link(real, rig.workspace / "hard.txt")
    (rig.workspace / "f.txt").symlink_to("real.txt")
    rig.call("read", path="f.txt")
    edit(rig, "a longer", "b")
    assert (rig.workspace / "hard.txt").read_text() == "b line\n"
    assert (rig.workspace / "f.txt").is_symlink()


def test_the_user_is_shown_the_diff_and_is_not_asked_about_an_edit_that_cannot_land(rig):
    rig.start("files", allow_all=False)
    rig.answers.append("y")
    path = seen(rig, "a\n")
    rig.answers.append("n")
    assert edit(rig, "zzz", "b").status == "error"
    assert edit(rig, "a", "b").status == "denied"
    assert [question.detail for question in rig.questions[1:]] == [
        "--- f.txt\n+++ f.txt\n@@ -1 +1 @@\n-a\n+b\n"
    ]
    assert path.read_text() == "a\n"


indents, blanks = st.sampled_from([b"", b"\t", b"    "]), st.sampled_from([b"", b" ", b"\t "])
shapes = st.tuples(indents, blanks, st.sampled_from([b"\n", b"\r\n"]))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(shapes, min_size=3, max_size=8), st.data())
def test_no_byte_outside_the_changed_word_ever_changes(rig, shapes, data):
    lines = [indent + b"word%d;" % n + blank + end for n, (indent, blank, end) in enumerate(shapes)]
    before = BOM + b"\xff\n" + b"".join(lines)
    path = seen(rig, before)
    target = data.draw(st.integers(1, len(lines) - 2))
    old = b"".join(lines[target - 1 : target + 2]).decode().replace("\r\n", "\n")

    assert edit(rig, old, old.replace(f"word{target};", "new;")).status == "ok"
    assert path.read_bytes() == before.replace(b"word%d;" % target, b"new;")


def test_a_file_is_replaced_only_once_all_of_it_has_been_seen(rig):
    path = rig.write("f.txt", "a\nb\nc\n")
    rig.call("read", path="f.txt", limit=1)
    rig.call("read", path="f.txt", offset=3)
    assert "offset=2" in rig.call("write", path="f.txt", content="x").text
    assert edit(rig, "a", "A").status == "ok"
    rig.call("read", path="f.txt", offset=2)
    assert rig.call("write", path="f.txt", content="x").status == "ok"
    assert path.read_text() == "x"


def test_a_file_is_not_replaced_by_the_reply_that_only_asks_to_read_it(rig):
    rig.write("f.txt", "mine\n")
    write = call("write", path="f.txt", content="a guess")
    rig.run("go", [call("read", path="f.txt"), write], write, "ok")
    assert [result.status for result in rig.results] == ["ok", "error", "ok"]


def test_an_edit_is_no_way_round_a_rule_about_reading(rig):
    rig.write("keys", "# keys\nsecret")
    asked = {"permissions": {"ask": {"read": ["keys"]}}}
    rig.start("files", "permissions", allow_all=False, interactive=False, settings=asked)
    assert rig.call("edit", path="keys", old_string="# keys", new_string="#").status == "denied"


@pytest.mark.parametrize("rule", ["caf\u00e9's", "cafe\u0301*", "caf\u00e9's/**"])
def test_a_denial_covers_the_names_that_look_the_same(rig, rule):
    rig.write("cafe\u0301\u2019s/a", "secret")
    rig.start("files", "permissions", settings={"permissions": {"deny": {"read": [rule]}}})
    assert rig.call("read", path="caf\u00e9's/a").status == "denied"


def test_a_patch_does_not_pretend_to_rename_a_file_to_its_lookalike(rig):
    seen(rig, "a\n", "it\u2019s")
    patch = "*** Begin Patch\n*** Update File: it\u2019s\n*** Move to: it's\n-a\n+b\n*** End Patch"
    assert "Use a command to rename it" in rig.call("apply_patch", patch=patch).text
