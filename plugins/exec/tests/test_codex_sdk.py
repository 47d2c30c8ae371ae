import json
import subprocess
from pathlib import Path

from pegboard.testing import call
from support import lacking, need

CLIENTS = Path(__file__).parents[3] / "tests/clients"


def test_a_program_for_codex_runs_two_turns_and_gets_its_schema(cli, wire_server):
    if not (CLIENTS / "node_modules/@openai/codex-sdk").exists():
        lacking(f"run: npm install --no-package-lock --prefix {CLIENTS}")
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    (cli.home / "config.toml").write_text("plugins.sessions.titles = false")
    wire_server.script += [call("bash", command="touch a; ls"), "Made.", "One.", '{"files": 1}']

    argv = [need("node"), CLIENTS / "codex.mjs", cli.program, wire_server.url, cli.workspace]
    first, second = json.loads(subprocess.check_output(argv, env=cli.environ))

    command = first["items"][0]
    assert (command["type"], command["aggregated_output"]) == ("command_execution", "a\n")
    assert (first["finalResponse"], json.loads(second["finalResponse"])) == ("Made.", {"files": 1})
    last = wire_server.requests[-1]
    assert last.headers["authorization"] == "Bearer the-sdks-key"
    assert (last.body["model"], last.body["reasoning"]["effort"]) == ("a-model", "high")
    assert "Make a file." in json.dumps(last.body)
