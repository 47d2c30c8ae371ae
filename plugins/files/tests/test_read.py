import os

import pytest


@pytest.fixture(autouse=True)
def started(rig):
    rig.start("files")


def test_lines_are_numbered_without_bom_or_carriage_returns(rig):
    rig.write("a.txt", b"\xef\xbb\xbfone\r\ntwo\x0cstill two\r\nthree")
    assert rig.call("read", path="a.txt").text == "1\tone\n2\ttwo\x0cstill two\n3\tthree"


def test_a_page_says_how_to_get_the_next(rig):
    rig.write("a.txt", "".join(f"line {n}\n" for n in range(1, 11)))
    page = rig.call("read", path="a.txt", offset=4, limit=2).text
    assert page == "4\tline 4\n5\tline 5\n[Lines 4-5 of 10. For more, read with offset=6.]"


def test_following_the_pages_gives_every_line_once(rig):
    lines = [f"{n} {'é' * 90}" for n in range(1500)]
    rig.write("a.txt", "\n".join(lines))
    seen, pages = [], 0
    while len(seen) < len(lines):
        page = rig.call("read", path="a.txt", offset=len(seen) + 1).text.split("\n")
        seen += [line.partition("\t")[2] for line in page if not line.startswith("[Lines")]
        pages += 1
    assert seen == lines
    assert pages > 1


def test_a_very_long_line_is_cut_and_says_so(rig):
    rig.write("a.js", "x" * 50_000)
    assert rig.call("read", path="a.js").text.endswith("[48,000 more characters on this line]")


def test_an_empty_file_is_no_error(rig):
    rig.write("a.txt", "")
    assert rig.call("read", path="a.txt").text == "[a.txt is empty.]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "mian.py"}, "mian.py does not exist. Did you mean main.py?"),
        ({"path": "main.py", "offset": 9}, "has only 1 lines"),
        ({"path": "main.py", "limit": 0}, "less than 1"),
        ({"path": "main.py/x"}, "Not a directory"),
        ({"path": "."}, "is a folder"),
        ({"path": "a\0b"}, "NUL"),
        ({"path": "blob"}, "binary file"),
        ({"path": "wide.txt"}, "UTF-16"),
        ({"path": "pipe"}, "not a regular file"),
        ({"path": "huge"}, "over 64 MiB"),
    ],
)
def test_what_cannot_be_read_is_explained(rig, arguments, message):
    rig.write("main.py", "pass\n")
    rig.write("blob", b"\x7fELF\0\0")
    rig.write("wide.txt", "text".encode("utf-16"))
    os.mkfifo(rig.workspace / "pipe")
    os.truncate(rig.write("huge", ""), 1 << 30)
    result = rig.call("read", **arguments)
    assert result.status == "error"
    assert message in result.text
