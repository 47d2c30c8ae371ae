"""Reading and writing git's index, with git as the oracle."""

import os
import subprocess
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard_protection._git import index
from support import need

STEMS = st.sampled_from(["a", "a b", "é\n", "dir/a", "dir/sub/", "x" * 200 + "/", "y/" * 2100])
NAMES = st.builds("{}{}".format, STEMS, st.text("bc*", min_size=1, max_size=9)).map(os.fsencode)


def test_git_reads_what_is_written_of_any_index_that_it_wrote(tmp_path):
    def git(algorithm, *words, stdin=b""):
        environ = {"GIT_DIR": str(tmp_path / algorithm)}
        return subprocess.check_output(
            [need("git"), *words], input=stdin, env=environ, cwd=tmp_path
        )

    sizes = {"sha1": 40, "sha256": 64}
    for algorithm in sizes:
        git(algorithm, "init", "-q", f"--object-format={algorithm}")

    @settings(max_examples=40)
    @given(
        st.dictionaries(NAMES, st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=6),
        st.sampled_from(list(sizes)),
        st.sampled_from("24"),
        st.integers(0, 300),
    )
    def check(files, algorithm, version, cut):
        (path := tmp_path / algorithm / "index").unlink(missing_ok=True)
        lines = {
            name: b"%s %s 0\t%s\0"
            % (b"160000" if link else b"100644", b"1" * sizes[algorithm], name)
            for name, (link, _) in sorted(files.items())
        }
        words = ("update-index", "--index-version", version, "-z", "--index-info")
        git(algorithm, *words, stdin=b"".join(lines.values()))
        read = index.parse(data := path.read_bytes(), algorithm)
        assert read.submodules == {name for name, (link, _) in files.items() if link}

        skipped = {name for name, (_, skip) in files.items() if skip}
        path.write_bytes(marked := bytes(read.skipping(skipped)))
        expected = b"".join((b"S " if name in skipped else b"H ") + lines[name] for name in lines)
        assert git(algorithm, "ls-files", "-t", "--stage", "-z") == expected
        assert index.parse(marked, algorithm).skipping(skipped, False).staged == read.staged
        if version == "2":
            assert bytes(index.parse(marked, algorithm).skipping(skipped, False)) == data
        with suppress(index.Unreadable):  # and nothing else is raised
            index.parse(data[:cut], algorithm)

    check()
