"""Undo on a disk where `a` and `A` are one name."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from undo.project import on, on_both, thorough

from pegboard.testing import call
from support import eventually, lacking, need

FILES = {"components/Button.js": "button", "components/forms/Input.js": "input", "readme.md": "old"}


@pytest.fixture
def mac(project, tmp_path):
    unmount, backing, disk = need("fusermount3"), tmp_path / "backing", tmp_path / "disk"
    backing.mkdir()
    disk.mkdir()
    argv = [sys.executable, Path(__file__).with_name("caseless.py"), backing, disk]
    environ = os.environ | {"FUSE_LIBRARY_NAME": "fuse3"}
    with subprocess.Popen(argv, env=environ) as daemon:
        try:
            eventually(lambda: disk.is_mount() or daemon.poll() is not None)
            if not disk.is_mount():
                lacking("a FUSE file system cannot be mounted here")
            mac = project.at(disk / "project")
            mac.write(FILES)
            assert (mac / "README.MD").samefile(mac / "readme.md")
            yield mac
        finally:
            subprocess.run([unmount, "-uzq", disk], check=False)
            daemon.kill()


@on_both
def test_a_folder_whose_case_changed_gets_its_name_back(mac):
    before = mac.change("mv components renaming && mv renaming Components")
    assert "Components/Button.js" in mac.tree()
    mac.goes_back_and_forth(before)


@on("exact", also=["unconfined"])
def test_a_file_that_is_replaced_or_written_under_another_spelling(mac):
    other_spelling = "COMPONENTS/button.js"
    before = mac.change(
        "rm readme.md && echo new > README.md && echo more >> Components/FORMS/input.js",
        call("read", path=other_spelling),
        call("edit", path=other_spelling, old_string="button", new_string="knob"),
    )
    assert mac.read("components/Button.js") == "knob"
    mac.goes_back_and_forth(before)


@thorough
def test_a_restored_file_does_not_replace_the_users_under_another_spelling(mac):
    mac.change("rm readme.md")
    mac.write({"README.md": "the user's"})
    as_left = mac.tree()
    mac.expect(mac.undo(), 1, as_left)
