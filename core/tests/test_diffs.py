"""Diffs, checked by applying them with git."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard import unified_diff
from support import need

FILES = st.builds(
    lambda lines, unended: b"".join(b"%d\n" % line for line in lines) + b"end" * unended,
    st.lists(st.integers(0, 25), max_size=40),
    st.booleans(),
)


@settings(max_examples=150)
@given(FILES, FILES)
def test_a_diff_turns_one_version_into_the_other(tmp_path_factory, before, after):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "a").write_bytes(before)
    diff = unified_diff("a", before, after)
    assert ("@@" in diff) == (before != after)
    if before != after:
        subprocess.run([need("git"), "apply", "-p0"], input=diff, text=True, cwd=folder, check=True)
    assert (folder / "a").read_bytes() == after


def test_changes_far_apart_in_a_long_file_are_each_a_small_hunk():
    lines = [b"line %d\n" % number for number in range(1, 20_001)]
    changed = [b"first\n", *lines[1:9999], *lines[10_000:], b"last\n"]
    diff = unified_diff("a", b"".join(lines), b"".join(changed)).splitlines()
    assert [line for line in diff[2:] if line[0] != " "] == [
        *("@@ -1,4 +1,4 @@", "-line 1", "+first"),
        *("@@ -9997,7 +9997,6 @@", "-line 10000"),
        *("@@ -19998,3 +19997,4 @@", "+last"),
    ]
