import os
import subprocess
import sys

import pytest

KILLED_WHILE_WRITING = """
import os, pathlib, sys, pegboard
os.fsync = lambda _: os.kill(os.getpid(), 9)
pegboard.replace_file(pathlib.Path(sys.argv[1]), b"new")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_in_mid_write_leaves_no_draft(tmp_path):
    (path := tmp_path.resolve() / "a").write_text("old")
    assert subprocess.call([sys.executable, "-c", KILLED_WHILE_WRITING, path]) == -9
    assert (os.listdir(tmp_path), path.read_text()) == (["a"], "old")
