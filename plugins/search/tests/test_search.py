import os
from dataclasses import replace
from random import Random

import pytest

from pegboard_search import _matcher
from support import need


@pytest.fixture(params=["ripgrep", "stand-in"])
def search(request, rig):
    """A rig that searches with ripgrep, and one on a computer that has none."""
    rig.environ["PATH"] = os.path.dirname(need("rg")) if request.param == "ripgrep" else "/nowhere"
    rig.start("search")
    rig.write("src/app.py", "import os\n\ndef main():\n    return 'Needle'\n")
    rig.write("src/deep/util.ts", "needle\n")
    rig.write(".github/ci.yml", "needle\n")
    return rig


def test_grep_gives_file_line_and_text_in_order(search):
    assert search.call("grep", pattern="(?i)needle").text.splitlines() == [
        ".github/ci.yml:1:needle",
        "src/app.py:4:    return 'Needle'",
        "src/deep/util.ts:1:needle",
    ]


def test_grep_shows_lines_around_or_only_files_also_as_other_agents_ask(search):
    search.write("n.txt", "1\nx\n3\n4\n5\n6:a\nx\nx\n")
    around = "n.txt-1-1\nn.txt:2:x\nn.txt-3-3\n--\nn.txt-6-6:a\nn.txt:7:x\nn.txt:8:x"
    assert search.call("grep", pattern="^x", context=1).text == around
    habits = {"-n": True, "-i": True, "-C": 1, "output_mode": "content"}
    assert search.call("grep", pattern="^X", **habits).text == around
    assert search.call("grep", pattern="^x", files_only=True).text == "n.txt"
    assert search.call("grep", pattern="^x", output_mode="files_with_matches").text == "n.txt"
    assert search.call("grep", pattern="x", exclude_glob="*.txt").status == "error"


def test_a_glob_finds_brackets_and_accents_as_they_are_typed(search):
    for name in ("app/[slug]/a.tsx", "app/[[...all]]/b.tsx", "app/s/c.tsx", "cafe\u0301.md"):
        search.write(name, "")
    assert search.call("glob", pattern="app/[slug]/*.tsx").text == "app/[slug]/a.tsx\napp/s/c.tsx"
    assert search.call("glob", pattern="app/[[...all]]/*").text == "app/[[...all]]/b.tsx"
    assert search.call("glob", pattern="caf\u00e9.*").text == "cafe\u0301.md"


def test_grep_narrows_by_path_and_by_glob(search):
    assert search.call("grep", pattern="eedle", glob="*.ts").text == "src/deep/util.ts:1:needle"
    assert (
        search.call("grep", pattern="^import", path="src/app.py").text == "src/app.py:1:import os"
    )
    assert search.call("grep", pattern="eedle", path="src", glob="!*.py").text.count("\n") == 0
    assert search.call("grep", pattern="absent").text == "No matches."


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["src/app.py"]),
        ("src/*", ["src/app.py"]),
        ("./src/**/*.{py,ts}", ["src/app.py", "src/deep/util.ts"]),
        ("**/*", [".github/ci.yml", "src/app.py", "src/deep/util.ts"]),
        ("*.rs", ["No files match."]),
    ],
)
def test_glob_patterns(search, pattern, expected):
    assert search.call("glob", pattern=pattern).text.splitlines() == expected


def test_ripgrep_passes_over_no_file_that_a_glob_matches(rig):
    rig.environ["PATH"] = os.path.dirname(need("rg"))
    rig.start("search")
    folders, files = ["", "a/", "a/b/", "é x/a/", "[a]/"], ["a.py", "é.py", "b c.ts", ".a", "x:y"]
    names = [folder + file for folder in folders for file in files]
    for name in names:
        rig.write(name, "")
    pieces = ["*", "**", "a", "b", "?.py", "*.{py,ts}", "{a,a/b}", "[!b]*", "[[]a]", "é x", "x:y"]
    pieces += ["a**", "\\[a]", "{1..2}", ".a", "b?c.*", "!*.py"]
    random = Random(1)
    for _ in range(150):
        pattern = "/".join(random.choices(pieces, k=random.randint(1, 3)))
        expected = sorted(filter(_matcher("", pattern), names)) or ["No files match."]
        assert rig.call("glob", pattern=pattern).text.splitlines() == expected, pattern


@pytest.mark.parametrize("in_git", [True, False])
def test_ignore_files_hold_for_every_tool_even_against_a_glob(search, in_git):
    if in_git:
        search.write(".git/HEAD", "needle")
    search.write(".gitignore", "build/\r\n*.log\r\n!keep.log\r\n")
    search.write("src/.ignore", "/deep\n")
    for name in ("build/out.log", "src/debug.log", "src/keep.log"):
        search.write(name, "needle\n")

    assert search.call("glob", pattern="*.log").text == "src/keep.log"
    assert search.call("glob", pattern="*/*.log").text == "src/keep.log"
    assert search.call("grep", pattern="needle", path="src").text == "src/keep.log:1:needle"
    assert "HEAD" not in search.call("glob", pattern="**/*").text
    listed = search.call("ls", path="src").text.splitlines()
    assert listed == [".ignore", "app.py", "keep.log", "[Ignored: debug.log, deep/]"]


def test_what_the_sandbox_hides_is_not_found_even_through_a_link(search):
    secret = search.write("secret/key.txt", "needle hunter2\n")
    (search.workspace / "link.txt").symlink_to(secret)
    limits = search.session.limits
    limits.policy = replace(limits.policy, hidden=(secret.parent,))

    assert search.call("grep", pattern="hunter2").text == "No matches."
    assert search.call("grep", pattern="hunter2", path="link.txt").status == "denied"
    assert search.call("ls", path="secret").status == "denied"


def test_binary_files_long_lines_and_crlf(search):
    search.write("a.bin", b"\0\0pin\n")
    search.write("b.js", "pin" + "x" * 100_000)
    search.write("c.txt", "pin\r\n")
    long, crlf = search.call("grep", pattern="^pin(x+)?$").text.split("\n")
    assert long.startswith("b.js:1:pinx")
    assert len(long) < 400
    assert crlf == "c.txt:1:pin"


def test_a_flood_of_results_is_cut_and_says_so(search):
    search.write("many.txt", "hit\n" * 50_000)
    lines = search.call("grep", pattern="hit").text.splitlines()
    assert len(lines) == 201
    assert "Narrow" in lines[-1]


def test_a_pattern_is_never_taken_for_an_option(search):
    search.write("flags.txt", "--files\n")
    assert search.call("grep", pattern="--files").text == "flags.txt:1:--files"


def test_mistakes_are_explained(search):
    assert "regex parse error" in search.call("grep", pattern="main(").text
    assert search.call("grep", pattern="a", path="nowhere").text == "nowhere does not exist."
    assert "as path" in search.call("glob", pattern="../*.py").text
    assert search.call("ls", path="src/app.py").text == "src/app.py is not a folder."


def test_a_ripgrep_that_the_agent_could_have_written_is_not_run(rig):
    planted = rig.write("bin/rg", "#!/bin/sh\n: > ran\n")
    planted.chmod(0o755)
    rig.environ["PATH"] = str(planted.parent)
    rig.start("search")
    assert rig.call("glob", pattern="rg").text == "bin/rg"
    assert not (rig.workspace / "ran").exists()


def test_a_link_that_loops_is_listed(search):
    (search.workspace / "loop").symlink_to("loop")
    assert "loop" in search.call("ls").text.splitlines()


def test_a_word_boundary_that_json_made_a_backspace_still_works(rig):
    rig.write("a.txt", "cat\ncatalog\n")
    rig.start("search")
    assert rig.call("grep", pattern="cat\b").text == "a.txt:1:cat"
