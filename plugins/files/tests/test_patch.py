import os
import random
import subprocess

import pytest

import support
from pegboard import Model


@pytest.fixture(autouse=True)
def started(rig):
    rig.start("files")


def seen(rig, **files):
    for name, content in files.items():
        rig.write(name, content)
        rig.call("read", path=name)


def wrapped(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def patch(rig, *lines):
    return rig.call("apply_patch", patch=wrapped(*lines))


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("before", "chunks", "after"),
    [
        pytest.param(b"a\r\nb\r\n", " a\n-b\n+c\n+d", b"a\r\nc\r\nd\r\n", id="crlf"),
        pytest.param(b"a\nb\r\nc\n", " a\n-b\n+B\n c", b"a\nB\r\nc\n", id="mixed endings"),
        pytest.param(b"\xef\xbb\xbfa\n\xe9\n", "-a\n+b", b"\xef\xbb\xbfb\n\xe9\n", id="odd bytes"),
        pytest.param(b"a\nb", "-b\n+c", b"a\nc", id="no final newline"),
        pytest.param(b"a\nb", " b\n+c", b"a\nb\nc", id="no final newline, added after"),
        pytest.param(b"a\nb\nc\n", "@@ a\n+x", b"a\nx\nb\nc\n", id="insertion at the anchor"),
        pytest.param(b"a\n", "@@\n+x", b"a\nx\n", id="insertion without an anchor"),
        pytest.param(b"", "+x", b"x\n", id="empty file"),
        pytest.param(b"f\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", b"f\nx\nB\nf\ny\n", id="stacked"),
        pytest.param(b"x\nx\n", "-x\n+y\n*** End of File", b"x\ny\n", id="end of file"),
        pytest.param(b"\ta  \n\nb\n", " a\n\n-b\n+c\n", b"\ta  \n\nc\n", id="loose context"),
        pytest.param(b"x \nx\n", "-x\n+y", b"x \ny\n", id="the strictest pass wins"),
        pytest.param("’a’\nb\n".encode(), " 'a'\n-b", "’a’\n".encode(), id="quotes"),
        pytest.param(b"*** Add File: g\nb\n", " *** Add File: g\n-b", b"*** Add File: g\n", id="*"),
    ],
)
def test_a_patch_changes_only_what_it_names(rig, before, chunks, after):
    seen(rig, f=before)
    assert patch(rig, "*** Update File: f", chunks).status == "ok"
    assert tree(rig.workspace) == {"f": after}


def test_one_patch_adds_deletes_and_moves_and_the_user_sees_the_real_diff(rig):
    rig.start("files", allow_all=False)
    rig.answers += "yyy"
    seen(rig, old="x\n", script="a  \nb\n")
    (rig.workspace / "script").chmod(0o755)
    moved = ("*** Update File: script", "*** Move to: bin/run", " a", "-b", "+c")
    text = wrapped("  *** Add File: d/new ", "+n", "*** Delete File: old", *moved)
    assert rig.call("apply_patch", patch=f"<<'EOF'\n{text}\nEOF\n").status == "ok"
    assert tree(rig.workspace) == {"d/new": b"n\n", "bin/run": b"a  \nc\n"}
    assert os.access(rig.workspace / "bin/run", os.X_OK)
    assert "+++ bin/run\n@@ -0,0 +1,2 @@\n+a  \n+c\n" in rig.questions[-1].detail


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["*** Update File: gone", "-a"], "Mismatch for line 5 of the patch: gone does not exist"),
        (["*** Delete File: gone"], "gone does not exist"),
        (["*** Add File: b", "+x"], "b exists already"),
        (["*** Update File: b", "*** Move to: a"], "a exists already"),
        (["*** Update File: b", "@@", "-bet", "+x"], "Mismatch in b, for line 6"),
        (["*** Update File: b", "-bet"], "nearest lines are:\n1\tbeta"),
        (["*** Update File: b", "@@ nowhere", "+x"], "The anchor is not in the file"),
        (["*** Update File: b", "-two", "@@", "-beta"], "not after the chunk"),
        (["*** Update File: b", "beta"], "Syntax error on line 6"),
        (["*** Update File: b", "@@ -1,2 +1,2 @@", "-beta"], "no line numbers"),
        (["*** Update File: b"], "Syntax error on line 5"),
        (["*** Add File: c", "x"], "Syntax error on line 6"),
        (["*** Delete File: unread"], "Read it first"),
        (["*** Delete File: link"], "is a link"),
    ],
)
def test_a_patch_with_one_fault_changes_nothing_and_names_it(rig, lines, problem):
    seen(rig, a="alpha\n", b="beta\ntwo\n")
    rig.write("unread", "mine")
    (rig.workspace / "link").symlink_to("b")
    before = tree(rig.workspace)
    result = patch(rig, "*** Update File: a", "-alpha", "+A", *lines, "*** Add File: z", "+z")
    assert (result.status, tree(rig.workspace)) == ("error", before)
    assert problem in result.text


@pytest.mark.parametrize("text", ["", "*** Begin Patch", "*** Begin Patch\n*** End Patch", "-a"])
def test_what_is_no_patch_is_a_syntax_error(rig, text):
    assert rig.call("apply_patch", patch=text).text.startswith("Syntax error on line 1")


def test_a_move_out_of_the_workspace_is_asked_about(rig):
    seen(rig, a="x\n")
    assert patch(rig, "*** Update File: a", "*** Move to: ../a").status == "denied"
    assert tree(rig.workspace) == {"a": b"x\n"}


@pytest.mark.parametrize(
    ("model", "editor"),
    [("x/openai/gpt-5", "apply_patch"), ("x/codex-mini", "apply_patch"), ("x/claude", "edit")],
)
def test_a_model_is_offered_the_editor_that_it_was_trained_on(rig, model, editor):
    rig.session.model = Model(model)
    assert {tool.name for tool in rig.session.next_request().tools} == {"read", "write", editor}


def generated(chance):
    """Files and a patch for them, which may not fit. It avoids what differs on purpose."""
    words = ["x = 1", "  y()", "", "\tend ", "say ‘hi’ – now", "}", *(f"w{n}" for n in range(9))]
    loosened = [str, str, str, str.rstrip, str.strip, lambda s: s.replace("–", "-")]
    files, lines = {}, []
    for name in "abc"[: chance.randint(1, 3)]:
        verb = chance.choice(["Add", "Delete", *["Update"] * 5])
        lines.append(f"*** {verb} File: {name}")
        content = [*chance.choices(words, k=chance.randint(8, 30)), "last"]
        if verb == "Add":
            lines += [f"+{line}" for line in content]
            continue
        files[name] = "".join(f"{line}\n" for line in content)
        lines += [f"*** Move to: to/{name}"] * (verb == "Update" and chance.random() < 0.2)
        at = chance.randrange(4)
        while verb == "Update" and at < len(content):
            anchor = content[at - 1] if at and chance.random() < 0.3 else ""
            lines.append(f"@@ {anchor}" if anchor else "@@")
            for line in content[at : (at := at + chance.randint(1, 4))]:
                lines += [f"+new {chance.choice(words)}"] * (chance.random() < 0.4)
                wrong = "?" * (chance.random() < 0.004)
                lines.append(chance.choice("  -") + chance.choice(loosened)(line) + wrong)
            lines += ["*** End of File"] * (at >= len(content) and chance.random() < 0.5)
            at += chance.randint(2, 9)
    return files, wrapped(*lines)


@pytest.mark.opt_in("PEGBOARD_TEST_CODEX")  # Its value is the path of Codex's binary.
def test_generated_patches_give_the_same_files_as_codex(rig, tmp_path):
    offline = [support.need("unshare"), "--map-root-user", "--net"]
    codex = [*offline, os.environ["PEGBOARD_TEST_CODEX"], "--codex-run-as-apply-patch"]
    chance, landed, number = random.Random(1), 0, 0
    while landed < 200:
        files, text = generated(chance)
        number += 1
        theirs = tmp_path / str(number)
        theirs.mkdir()
        for name, content in files.items():
            (theirs / name).write_text(content)
        before = tree(theirs)
        seen(rig, **{f"{number}/{name}": content for name, content in files.items()})
        options = {"cwd": theirs, "env": {"HOME": str(rig.home)}, "capture_output": True}
        fits = subprocess.run([*codex, text], check=False, **options).returncode == 0
        ours = text.replace("File: ", f"File: {number}/").replace("to: ", f"to: {number}/")
        assert (rig.call("apply_patch", patch=ours).status == "ok") == fits, text
        assert tree(rig.workspace / str(number)) == (tree(theirs) if fits else before), text
        landed += fits
    assert number > landed, "some patches should fail in both"
