import json

import pytest

from pegboard import ConfigError, Message, Text, TurnEnded
from pegboard_exec._schema import Schema

pytestmark = pytest.mark.preloaded

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


def run(cli, *options):
    cli.write("schema.json", json.dumps(SCHEMA))
    return cli("exec", "--output-schema", "schema.json", *options, "Count")


def test_an_answer_that_does_not_fit_is_mended(cli, server):
    server.script += ["Three!", '{"count": "3"}', '```json\n{"count": 3}\n```']
    done = run(cli)
    assert (done.returncode, done.stdout) == (0, '{"count": 3}\n')
    told = [request["messages"][-1]["content"] for request in server.requests]
    assert json.dumps(SCHEMA) in told[0]
    assert "It is not JSON" in told[1]
    assert "At $.count: '3' is not of type 'integer'" in told[2]


def test_the_last_message_of_the_json_events_is_the_bare_answer(cli, server):
    server.script.append('```json\n{"count": 3}\n```')
    *_, message, end = map(json.loads, run(cli, "--json").stdout.splitlines())
    assert (message["item"]["text"], end["type"]) == ('{"count": 3}', "turn.completed")


def test_an_answer_that_never_fits_fails_and_is_not_printed(cli, server):
    server.script += ["{}"] * 9
    done = run(cli)
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 4)
    assert "'count' is a required property" in done.stderr


def load(tmp_path, content):
    (path := tmp_path / "schema.json").write_bytes(content)
    return Schema(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_is_read_however_it_was_saved_and_judges_a_continued_answer(tmp_path, encoding):
    schema = load(tmp_path, json.dumps(SCHEMA, indent=1).replace("\n", "\r\n").encode(encoding))
    first, second = (Message("assistant", (Text(text),)) for text in ('{"cou', 'nt": 1}'))
    assert schema.ask_to_mend([first, Message.user("Go on"), second]) is None
    assert schema.ask_to_mend([first])
    assert schema.ask_to_mend([])


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"type": "intger"}', b'{"$schema": 1}', b"[" * 9999]
)
def test_what_is_no_schema_is_refused(tmp_path, content):
    with pytest.raises(ConfigError, match="is not a JSON Schema"):
        load(tmp_path, content)


def test_a_reference_to_elsewhere_is_not_fetched(tmp_path, wire_server):
    schema = load(tmp_path, json.dumps({"$ref": f"{wire_server.url}/models"}).encode())
    with pytest.raises(ConfigError, match="which is not in it"):
        schema.judge(TurnEnded("done", "1"))
