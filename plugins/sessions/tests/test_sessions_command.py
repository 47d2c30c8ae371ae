import io
import json
import sys
from html.parser import HTMLParser

import pytest

from pegboard._cli.main import main
from pegboard.testing import call


@pytest.fixture
def sessions(rig, monkeypatch, capsys):
    """`pegboard sessions`, in this process. Returns what it printed."""
    monkeypatch.setenv("PEGBOARD_HOME", str(rig.home))
    monkeypatch.chdir(rig.workspace)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO())
        assert main(["sessions", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def converse(rig, prompt="Write the Straße file.", answer="Done."):
    session = rig.start("sessions", "files")
    rig.run(prompt, call("write", path="a.txt", content="```\n"), call("read", path="no"), answer)
    rig.run("Thanks.", "Welcome.")
    rig.stop()
    return session


def ids(printed):
    return [row["id"] for row in json.loads(printed)]


def test_listing_searching_renaming_archiving_and_deleting(rig, sessions, tmp_path):
    first, second = converse(rig).id, converse(rig, "Use 100%_of it \x1b[2J").id
    assert ids(sessions("list", "--json")) == [second, first]
    assert "\x1b" not in sessions("list") + sessions("show", second)
    assert ids(sessions("search", "STRASSE", "welcome", "a.txt", "--json")) == [first]
    assert ids(sessions("search", "%_", "--json")) == [second]
    assert ids(sessions("search", "role", "--json")) == []
    assert ids(sessions("list", "--json", "--cd", tmp_path)) == []
    sessions("rename", first, "Zebra", "crossing")
    assert "unknown  Zebra crossing" in sessions("search", "zebra")
    sessions("archive", first)
    assert ids(sessions("list", "--json")) == [second]
    assert ids(sessions("list", "--json", "--all", "--cd", tmp_path)) == [second, first]
    sessions("archive", first, "--undo")
    sessions("delete", second)
    assert ids(sessions("list", "--json")) == [first]
    assert "There is no session" in sessions("show", second, status=2)
    assert "There is no session" in sessions("delete", "", status=2)


def test_a_fork_from_any_message_keeps_its_results(rig, sessions):
    original = converse(rig)
    shown = [line[1:17] for line in sessions("show", original.id).splitlines() if line[:1] == "["]
    for message, kept in zip(shown, [1, 3, 5, 6, 7, 8], strict=True):
        fork = sessions("fork", original.id, "--at", message).strip()
        assert rig.start("sessions", resume=fork).messages == original.messages[:kept]


@pytest.mark.parametrize(
    "saved",
    [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"), bytes.strip],
)
def test_an_export_is_read_back_whole(rig, sessions, tmp_path, saved):
    session = rig.start("sessions", resume=converse(rig, "line\u2028break").id)
    session.log.rewind(session.log.entries[3].id)
    session.log.append_json("other.record", {"a": 1})
    rig.stop()
    export = sessions("export", session.id)
    (tmp_path / "s.jsonl").write_bytes(saved(export.encode()))
    assert sessions("import", tmp_path / "s.jsonl").strip() != session.id
    sessions("delete", session.id)
    assert sessions("import", tmp_path / "s.jsonl").strip() == session.id
    assert sessions("export", session.id) == export
    assert rig.start("sessions", resume=session.id).log.entries == session.log.entries


def test_a_malformed_import_changes_nothing(rig, sessions, tmp_path):
    id = converse(rig).id
    good = sessions("export", id)
    lines = good.splitlines(keepends=True)
    for bad, cause in [
        ("", "is empty"),
        (good[:-20], "not JSON"),
        ("".join(lines[:-1]), "should have"),
        ("".join(lines[1:]), "not the start"),
        (good + lines[-1], "twice"),
        (good + "[" * 100_000, "too deep"),
        (good.replace('"format": 1', '"format": 2'), "format 2"),
        (good.replace(id, "../../escape"), "hexadecimal"),
        (good.replace('"role":"user"', '"role":"boss"'), "line 3: data.role"),
        (good.replace("Thanks", "\\ud800"), "Nothing was imported"),
        (good.encode("utf-16"), "not UTF-8"),
    ]:
        (tmp_path / "bad").write_bytes(bad if isinstance(bad, bytes) else bad.encode())
        assert cause in sessions("import", tmp_path / "bad", status=2)
    assert ids(sessions("list", "--all", "--json")) == [id]


def test_markdown_keeps_output_inside_its_fence(rig, sessions, tmp_path):
    sessions("export", converse(rig).id, "-o", tmp_path / "s.md")
    text = (tmp_path / "s.md").read_text()
    assert "## User\n\nWrite the Straße file.\n" in text
    assert "````\npath: a.txt\ncontent: ```\n````" in text


def test_the_page_to_share_is_escaped_and_redacted(rig, sessions, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "plain-looking-value")
    secrets = {
        "plain-looking-value": "{}",
        "sk-" + "a1" * 20: "use {} here",
        "ghp_" + "b2" * 18: "{}",
        "AKIA" + "C3" * 8: "{}",
        "hunter two": '"db_password": "{}"',
        "d4d4d4d4": "export AWS_SECRET_ACCESS_KEY={}",
        "e5e5@e5": "postgres://admin:{}@db/main",
        "f6f6f6f6f6": "Authorization: Bearer {}",
        "g7g7g7": "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    }
    attack = '</pre></title><script>alert(1)</script><img src="x"> $body'
    text = "\n".join(
        [attack, *(form.format(secret) for secret, form in secrets.items()), "The end"]
    )
    page = sessions("export", converse(rig, text, text).id, "--format", "html")

    tags, shown, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), shown.append
    parser.feed(page)
    assert not tags & {"script", "img", "link", "a"}
    assert attack in "".join(shown)
    assert "The end" in page
    assert [secret for secret in secrets if secret in page] == []


def test_the_trace_nests_calls_in_steps_in_turns(rig, sessions):
    trace = json.loads(sessions("export", converse(rig).id, "--format", "otel"))
    spans = trace["resourceSpans"][0]["scopeSpans"][0]["spans"]
    turn, step = "invoke_agent pegboard", "chat scripted/model"
    names = [turn, step, "execute_tool write", step, "execute_tool read", step, turn, step]
    assert [span["name"] for span in spans] == names
    place = {span["spanId"]: index for index, span in enumerate(spans)}
    parents = [place.get(span.get("parentSpanId")) for span in spans]
    assert parents == [None, 0, 1, 0, 3, 0, None, 6]
    for span, parent in zip(spans, parents, strict=True):
        outer = span if parent is None else spans[parent]
        start, end = "startTimeUnixNano", "endTimeUnixNano"
        assert int(outer[start]) <= int(span[start]) <= int(span[end]) <= int(outer[end])
        assert (len(bytes.fromhex(span["traceId"])), len(bytes.fromhex(span["spanId"]))) == (16, 8)
    assert [index for index, span in enumerate(spans) if span.get("status")] == [4]
    assert "gen_ai.usage.input_tokens" in [each["key"] for each in spans[1]["attributes"]]
