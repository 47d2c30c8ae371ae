import json
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from io import BytesIO

import pytest

from pegboard import ConfigError
from pegboard.testing import call
from pegboard_sessions._jsonl import load

pytestmark = pytest.mark.preloaded


@pytest.fixture
def sessions(cli):
    """Runs `pegboard sessions`, and returns what it printed."""

    def run(*arguments, status=0, stdin=""):
        ran = cli("sessions", *arguments, stdin=stdin)
        assert ran.returncode == status, ran.stderr
        return ran.stderr if status else ran.stdout

    return run


@pytest.fixture
def converse(cli, server):
    """Holds a conversation of two turns, and returns its id."""

    def converse(prompt="Write the Straße file.", answer="Done.", then=""):
        calls = [call("write", path="a.txt", content="```\n"), call("read", path="no")]
        server.script += [*calls, answer, "Welcome."]
        cli("--yes", "--config", "plugins.sessions.titles=false", prompt, stdin=f"Thanks.\n{then}")
        (cli.workspace / "a.txt").unlink(missing_ok=True)
        with closing(sqlite3.connect(cli.home / "data/sessions.db")) as db:
            return db.execute("SELECT id FROM sessions ORDER BY created DESC").fetchone()[0]

    return converse


def ids(printed):
    return [row["id"] for row in json.loads(printed)]


def test_listing_searching_renaming_archiving_and_deleting(sessions, converse, tmp_path):
    first, second = converse(), converse("Use 100%_of it \x1b[2J")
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


def test_the_repl_renames_and_forks_its_session(sessions, converse):
    fork_id = converse(then="/rename Mine\n/fork\n")
    fork, original = json.loads(sessions("list", "--json"))
    assert (fork["id"], fork["parent"], original["title"]) == (fork_id, original["id"], "Mine")
    sessions("fork", fork_id)
    titles = {each["title"] for each in json.loads(sessions("list", "--json"))}
    assert titles == {"Mine", "Mine (fork)", "Mine (fork 2)"}


def test_a_fork_from_any_message_keeps_its_results(cli, server, sessions, converse):
    id = converse()
    whole = server.requests[-1]["messages"]
    shown = [line[1:17] for line in sessions("show", id).splitlines() if line[:1] == "["]
    assert len(shown) == 6
    for place, kept in ((0, 1), (1, 3), (3, 6)):
        fork = sessions("fork", id, "--at", shown[place]).strip()
        server.script.append("Forked.")
        cli("exec", "resume", fork, "Instead.")
        sent = server.requests[-1]["messages"]
        assert (sent[: kept + 1], len(sent)) == (whole[: kept + 1], kept + 2)
    assert f"Parent: {id}" in sessions("show", fork)
    assert "names no one message" in sessions("fork", id, "--at", "zz", status=2)


def test_an_export_is_read_back_whole(sessions, converse, tmp_path):
    id = converse("line\u2028break", then="/rewind 2 conversation\n")
    header, *lines = sessions("export", id).split("\n")[:-1]
    assert '"type":"rewind"' in "".join(lines)
    last = json.loads(lines[-1])
    foreign = {**last, "id": "f" * 16, "parent": last["id"], "seq": last["seq"] + 1}
    foreign |= {"type": "other.record", "data": {"a": 1}}
    lines.append(json.dumps(foreign, separators=(",", ":")))
    header = json.dumps(json.loads(header) | {"entries": len(lines), "metadata": {"ticket": 7}})
    export = "\n".join([header, *lines, ""])

    assert sessions("import", "-", stdin=export.strip()).strip() != id
    sessions("delete", id)
    (tmp_path / "s.jsonl").write_text(export, encoding="utf-8-sig", newline="\r\n")
    assert sessions("import", tmp_path / "s.jsonl").strip() == id
    assert sessions("export", id) == export


def test_a_malformed_import_changes_nothing(sessions, converse):
    id = converse()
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
        with pytest.raises(ConfigError, match=cause):
            load(BytesIO(bad if isinstance(bad, bytes) else bad.encode()), "bad")
    refused = sessions("import", "-", stdin=good[:-20], status=2)
    assert f"line {len(lines)}: it is not JSON" in refused
    assert ids(sessions("list", "--all", "--json")) == [id]


def test_markdown_keeps_output_inside_its_fence(sessions, converse, tmp_path):
    sessions("export", converse(), "-o", tmp_path / "s.md")
    text = (tmp_path / "s.md").read_text()
    assert "## User\n\nWrite the Straße file.\n" in text
    assert "````\npath: a.txt\ncontent: ```\n````" in text


def test_the_page_to_share_is_escaped_and_redacted(sessions, converse, cli):
    cli.environ["ACME_API_KEY"] = "plain-looking-value"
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
    page = sessions("export", converse(text, text), "--format", "html")

    tags, shown, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), shown.append
    parser.feed(page)
    assert not tags & {"script", "img", "link", "a"}
    assert attack in "".join(shown)
    assert "The end" in page
    assert [secret for secret in secrets if secret in page] == []


def test_the_trace_nests_calls_in_steps_in_turns(sessions, converse):
    trace = json.loads(sessions("export", converse(), "--format", "otel"))
    spans = trace["resourceSpans"][0]["scopeSpans"][0]["spans"]
    turn, step = "invoke_agent pegboard", "chat openai-compatible/scripted"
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
