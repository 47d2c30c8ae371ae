"""The file layer."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pegboard import PegboardError, ToolError, replace_file
from support import need


def start(rig, before_change=lambda: None):
    return rig.start(SimpleNamespace(pegboard_before_change=before_change)).files


def seen(rig, name, content):
    path = rig.write(name, content)
    rig.session.files.mark_seen(path, path.read_bytes())
    return path


def test_a_failing_before_change_stops_the_write(rig):
    files = start(rig, lambda: 1 / 0)
    with pytest.raises(PegboardError, match="before_change"):
        rig.wait(files.write("a", b"new"))
    assert not (rig.workspace / "a").exists()


def test_what_the_user_saves_at_the_last_moment_is_not_lost(rig):
    files = start(rig, lambda paths: paths[0].write_text("the user's"))
    path = seen(rig, "a", "old")
    with pytest.raises(ToolError, match="has changed"):
        rig.wait(files.write("a", b"new"))
    assert path.read_text() == "the user's"


def test_a_folder_swapped_for_a_link_after_the_check_is_not_followed(rig, tmp_path):
    files = start(rig, lambda paths: paths[0].parent.symlink_to(tmp_path))
    with pytest.raises(OSError, match="sub/out"):
        rig.wait(files.write("sub/out", b"new"))
    assert not (tmp_path / "out").exists()


def test_several_files_change_together_or_not_at_all(rig):
    files = start(rig)
    kept, doomed = seen(rig, "kept", "old"), seen(rig, "doomed", "old")
    new = rig.workspace / "new"
    with pytest.raises(NotADirectoryError):
        rig.wait(files.apply({doomed: None, kept: b"new", new: b"file", new / "below": b""}))
    assert {path.name: path.read_text() for path in rig.workspace.iterdir()} == {
        "kept": "old",
        "doomed": "old",
    }
    changes = rig.wait(files.apply({doomed: None, kept: b"new", new: b"file"}))
    assert [change.kind for change in changes] == ["delete", "update", "add"]


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        replace_file(tmp_path / "a", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


contents = st.lists(
    st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"@@ -1\n", b"d"]), max_size=25
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(contents, contents, contents, contents)
def test_git_turns_the_old_file_into_the_new_by_the_diff(rig, head, old, new, tail):
    before, after = b"".join(head + old + tail), b"".join(head + new + tail)
    files, path = start(rig), rig.write("f", before)
    diff = files.diff("f", after).encode()
    if before != after:
        subprocess.run([need("git"), "apply", "-p0"], input=diff, cwd=rig.workspace, check=True)
    assert path.read_bytes() == after
