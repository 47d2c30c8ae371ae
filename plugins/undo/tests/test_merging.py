"""Undo takes the agent's lines out of a file that the user has changed too."""

import random
import subprocess

import pytest

from pegboard.testing import call
from pegboard_undo._reversing.merging import merge

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture(params=["danger-full-access", "workspace-write"])
def file(rig, request):
    rig.write("a", LINES)
    plugins = ("undo", "files", "bash", "sessions", "landlock")
    rig.start(*plugins, sandbox=request.param, settings={"sessions": {"titles": False}})
    return rig.workspace / "a"


def sed(script):
    return call("bash", command=f"sed -i '{script}' a")


def type_in(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def yes(rig, command):
    rig.answers.append("y")
    return rig.command(command)


def test_undo_and_redo_keep_what_the_user_changed_since(rig, file):
    rig.run("go", sed("s/line 2/agent/; /line 6/d"), "done")
    type_in(file, "line 1", "mine")
    file.chmod(0o755)
    report = yes(rig, "/undo")
    assert "restored a, keeping the changes that are not the agent's" in report
    assert "Not undone" not in report
    assert file.read_text() == LINES.replace("line 1", "mine")

    type_in(file, "line 8\n", "line 8\nmore\n")
    yes(rig, "/redo")
    assert file.read_text() == "line 0\nmine\nagent\nline 3\nline 4\nline 5\nline 7\nline 8\nmore\n"
    assert file.stat().st_mode & 0o777 == 0o755


def test_a_rewind_keeps_what_the_user_changed_between_two_turns(rig, file):
    rig.run("one", sed("s/line 2/first/"), "done")
    type_in(file, "line 5", "mine")
    rig.run("two", sed("s/first/second/; s/line 7/agent/"), "done")
    yes(rig, "/rewind 1 files")
    assert file.read_text() == LINES.replace("line 5", "mine")


@pytest.mark.parametrize("mine", ["mine", "agent\n    its body"])
def test_a_file_is_left_if_the_two_changes_meet(rig, file, mine):
    rig.run("go", sed("s/line 2/agent/; s/line 7/other/"), "done")
    type_in(file, "agent", mine)
    before = file.read_text()
    assert "a: it has changed since" in yes(rig, "/undo")
    assert file.read_text() == before


def test_line_endings_and_bytes_that_are_not_utf8_are_kept():
    base = b"\xef\xbb\xbfa\r\n\xe9\r\nb\rc"
    ours, theirs = base.replace(b"a", b"A"), base.replace(b"c", b"C")
    assert merge(base, ours, theirs) == b"\xef\xbb\xbfA\r\n\xe9\r\nb\rC"
    assert merge(base + b"\0", ours + b"\0", theirs + b"\0") is None


def test_whatever_git_can_merge_is_merged_in_the_same_way(tmp_path):
    chance, clean = random.Random(0), 0

    def edited(author):
        lines = LINES.splitlines(keepends=True)
        for at in sorted(chance.sample(range(10), 2), reverse=True):
            new = [f"{author} {at} {n}\n" for n in range(chance.randint(0, 2))]
            lines[at : at + chance.randint(0, 1)] = new
        return "".join(lines).encode()

    for _ in range(150):
        texts = {"ours": edited("ours"), "base": LINES.encode(), "theirs": edited("theirs")}
        for name, text in texts.items():
            (tmp_path / name).write_bytes(text)
        command = ["git", "merge-file", "-p", *texts]
        by_git = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        merged = merge(**texts)
        if by_git.returncode == 0:
            clean += 1
            assert merged == by_git.stdout
        elif merged is not None:  # Changes to neighbouring lines, which git refuses.
            base, ours, theirs = (
                set(texts[each].splitlines()) for each in ("base", "ours", "theirs")
            )
            assert set(merged.splitlines()) == (ours & theirs) | ((ours | theirs) - base)
    assert clean > 30


@pytest.mark.parametrize(
    "steps",
    [
        ["sed {} a > t", "mv t a"],
        ["mv a old", "sed {} old > a", "rm old"],
    ],
)
def test_an_edit_between_turns_outlives_a_file_that_was_replaced(rig, file, steps):
    def turn(script):
        rig.run("go", *(call("bash", command=step.format(script)) for step in steps), "done")

    turn("s/line.2/first/")
    type_in(file, "line 5", "mine")
    turn("s/line.7/second/")
    yes(rig, "/rewind 1 files")
    assert file.read_text() == LINES.replace("line 5", "mine")


def test_what_the_user_has_put_back_is_not_put_back_twice():
    chance, merged_some = random.Random(0), 0
    for _ in range(500):
        blocks = [f"def f{n}():\n" + "    pass\n" * chance.randint(1, 2) + "\n" for n in range(6)]
        original = "".join(blocks)
        deleted = original.replace(chance.choice(blocks), "")
        users = original.replace(f"f{chance.randrange(6)}", "mine")
        merged = merge(deleted.encode(), original.encode(), users.encode())
        assert merged in (None, users.encode())
        merged_some += merged is not None
    assert merged_some > 100
