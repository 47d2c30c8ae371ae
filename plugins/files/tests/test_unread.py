"""What the model was not shown, it cannot replace."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pegboard import Compaction, Message
from pegboard.testing import call

pytestmark = pytest.mark.preloaded

LONG = f"start\n{'x' * 5000}\nend\n"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def advice(refusal):
    """The arguments of the `read` that a refusal asks for."""
    return {name: int(value) for name, value in re.findall(r"(offset)=(\d+)", refusal)}


def test_a_cut_line_is_not_written_back_until_the_rest_is_read(cli, server):
    path, write = cli.write("a.txt", LONG), call("write", path="a.txt", content="new\n")
    kept = []

    def read_on(request):
        kept.append(path.read_text())
        return call("read", path="a.txt", **advice(request["messages"][-1]["content"]))

    edit = call("edit", path="a.txt", old_string="start", new_string="a longer start")
    server.script += [call("read", path="a.txt"), edit, write, read_on, write, "ok"]
    assert cli("exec", "go").returncode == 0
    assert "read on with offset=2" in server.results[2]
    assert kept == [f"a longer {LONG}"]
    assert server.results[3] == f"2\t[line continued] {'x' * 3000}\n3\tend"
    assert path.read_text() == "new\n"


@pytest.mark.parametrize(
    ("content", "prompt", "reading", "cause"),
    [
        (LONG.encode(), "@a.txt", None, "offset=2"),
        (b"a\nb\nc\n", "@a.txt:1-2", None, "offset=3"),
        (b"a\nb\nc\n", "go", {"offset": 2}, "offset=1"),
        (b"%s\n" % (b"y" * 99) * 1000, "go", {}, "only a part"),
        (b"caf\xe9\n", "go", {}, "not UTF-8"),
        (b"a\n" * 5 + b"%s\n" % (b"b" * 999) * 9 + b"\0\n", "go", {}, "not UTF-8"),
    ],
    ids=["attached", "attached lines", "offset", "full page", "Latin-1", "NUL"],
)
def test_no_tool_replaces_what_was_not_shown(cli, server, content, prompt, reading, cause):
    (path := cli.workspace / "a.txt").write_bytes(content)
    server.script += [] if reading is None else [call("read", path="a.txt", **reading)]
    again = patch("*** Delete File: a.txt", "*** Add File: a.txt", "+new")
    server.script += [call("write", path="a.txt", content="new"), call("apply_patch", patch=again)]
    server.script.append("ok")
    assert cli("exec", prompt).returncode == 0
    assert [cause in result for result in server.results[-2:]] == [True, True]
    assert path.read_bytes() == content


def test_the_gaps_follow_a_file_that_a_patch_edits_and_moves(rig):
    rig.start("files")
    rig.write("a.txt", "a\nb\nc\nd\n")
    rig.call("read", path="a.txt", limit=2)
    move = patch("*** Update File: a.txt", "*** Move to: b.txt", "@@", "-a", " b")
    assert rig.call("apply_patch", patch=move).status == "ok"
    rig.call("read", path="b.txt", offset=3)
    assert advice(rig.call("write", path="b.txt", content="").text) == {"offset": 2}
    assert rig.call("apply_patch", patch=patch("*** Delete File: b.txt")).status == "error"
    rig.call("read", path="b.txt", offset=2, limit=1)
    assert rig.call("write", path="b.txt", content="").status == "ok"


def test_a_page_that_compaction_drops_before_it_is_sent_was_not_read(rig):
    def squeeze(session):
        if session.messages[-1].results and session.messages[-1].results[0].text == "1\tmine":
            session.log.append(Compaction((Message.user("A summary."),)))

    rig.start("files", SimpleNamespace(pegboard_before_request=squeeze))
    path = rig.write("a.txt", "mine\n")
    rig.run("go", call("read", path="a.txt"), call("write", path="a.txt", content="x"), "ok")
    assert advice(rig.results[-1].text) == {"offset": 1}
    assert path.read_text() == "mine\n"


runs = st.tuples(st.sampled_from("aé語🙂"), st.sampled_from([0, 1, 700, 2000, 2001, 4500]))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(runs, min_size=1, max_size=4), st.sampled_from(["", "\ufeff"]), st.booleans())
def test_following_the_refusals_shows_all_of_a_file_once(rig, runs, bom, crlf):
    rig.start("files", context_window=3000)
    lines = [letter * length for letter, length in runs]
    rig.write("a.txt", bom + "".join(line + ("\r\n" if crlf else "\n") for line in lines))
    shown, arguments = [""] * len(lines), {}
    while True:
        page = rig.call("read", path="a.txt", limit=1, **arguments).text
        number, text = re.match(r"(\d+)\t(?:\[line continued\] )?([^ \n]*)", page).groups()
        shown[int(number) - 1] += text
        if (result := rig.call("write", path="a.txt", content="")).status == "ok":
            break
        arguments = advice(result.text)
    assert shown == lines
