import json

import pytest

from pegboard import ConfigError

pytestmark = pytest.mark.preloaded


def test_the_listing_has_sizes_and_prices_and_names_a_provider_that_fails(cli, wire_server):
    wire_server.pages = {"/v1/models": {"data": [{"id": "claude-haiku-4-5"}, {"id": "new"}]}}
    del cli.environ["PEGBOARD_MODEL"], cli.environ["PEGBOARD_BASE_URL"]
    cli.environ |= {"ANTHROPIC_API_KEY": "key", "GROQ_API_KEY": "key"}
    (cli.home / "config.toml").write_text(
        f'plugins.anthropic.base_url = "{wire_server.url}"\n'
        f'plugins.openai.endpoints.groq.base_url = "{wire_server.url}/wrong"\n'
    )
    done = cli("models", "anthropic/")
    assert [line.split() for line in done.stdout.splitlines()[1:]] == [
        ["anthropic/claude-haiku-4-5", "200,000", "1.0", "5.0"],
        ["anthropic/new", "unknown", "unknown", "unknown"],
    ]
    assert done.stderr.startswith("The models of groq are left out: HTTP 404")
    assert json.loads(cli("models", "--json", "anthropic/new").stdout) == [
        {"name": "anthropic/new", "context_window": None, "input_price": None, "output_price": None}
    ]


def test_the_command_lists_and_switches_and_a_mistake_keeps_the_model(rig, wire_server):
    settings = {"openai": {"endpoints": {"mine": {"base_url": wire_server.url}}}}
    rig.environ = {name: text for name, text in rig.environ.items() if "API_KEY" not in name}
    session = rig.start("models", "openai", settings=settings, model="mine/model")
    assert rig.command("/model") == "Still using mine/model."
    assert rig.command("/model scripted/other") == "Using scripted/other."
    with pytest.raises(ConfigError, match=r"Did you mean mine\?"):
        rig.command("/model mien/model")
    assert session.model.name == "scripted/other"
    rig.answers.append("mine/model")
    assert rig.command("/model mine") == "Using mine/model."
    assert rig.questions[-1].is_list


def test_a_resumed_session_keeps_the_model_that_was_switched_to(cli, server):
    def model_of(*arguments):
        server.script.append("Hi.")
        assert cli("exec", *arguments, "Go").returncode == 0
        return server.requests[-1]["model"]

    assert model_of() == "scripted"
    id = json.loads(cli("sessions", "list", "--json").stdout)[0]["id"]
    cli("exec", "resume", id, "/model openai-compatible/other")
    assert model_of("resume", id) == "other"
    assert model_of("--model", "openai-compatible/scripted", "resume", id) == "scripted"
    assert model_of() == "scripted"
    cli.environ["PEGBOARD_MODEL"] = "openai-compatible/newer"
    assert model_of("resume", id) == "newer"


def test_effort_is_fitted_with_one_warning_and_outlasts_the_run(cli, wire_server):
    def run(*arguments, stdin=None):
        wire_server.script += ["Hi."] * 4
        done = cli("--config", "roles.title=openai/titles", *arguments, stdin=stdin)
        turns = [each.body for each in wire_server.requests if each.body["model"] != "titles"]
        wire_server.requests.clear()
        assert not any("temperature" in body for body in turns)
        efforts = [body.get("reasoning", {}).get("effort") for body in turns]
        return efforts, " ".join((done.stdout + done.stderr).split())

    cli.environ |= {"PEGBOARD_MODEL": "openai/gpt-6.2-sol", "PEGBOARD_BASE_URL": wire_server.url}
    cli.environ["OPENAI_API_KEY"] = "key"
    (cli.home / "config.toml").write_text('effort = "none"\ntemperature = 0')
    efforts, shown = run(stdin="Go\nGo\n/effort\n/effort hihg\n/effort Max\n/plan\nGo\n")
    assert efforts == ["low", "low", "max"]
    assert shown.count("does not take the effort none, so it gets low") == 1
    assert shown.count("takes no temperature") == 1
    assert "takes low, medium, high, xhigh, max." in shown
    assert "Did you mean high?" in shown
    assert run("--continue", stdin="Go\n/effort default\nGo\n")[0] == ["max", None]
    assert run("--continue", "--config", "effort=high", stdin="Go\n")[0] == ["high"]


def test_a_resumed_session_keeps_its_flags_model_and_names_its_address(cli, server, second_server):
    server.script += ["Hi."] * 3
    second_server.script += ["Hi."] * 2
    cli("exec", "--model", "openai-compatible/named", "Go")
    id = json.loads(cli("sessions", "list", "--json").stdout)[0]["id"]
    cli("exec", "resume", id, "Go")
    assert server.requests[-1]["model"] == "named"

    url = second_server.url
    with_login = url.replace("://", "://me:hunter2@")
    cli("exec", "--model", "openai-compatible/far", "--base-url", with_login, "resume", id, "Go")
    told = cli("exec", "resume", id, "Go").stderr
    assert f"start it with: --model openai-compatible/far --base-url {url}" in told
    assert server.requests[-1]["model"] == "scripted"
    assert "hunter2" not in cli("sessions", "export", id).stdout
    cli("exec", "--base-url", url, "resume", id, "Go")
    assert [request["model"] for request in second_server.requests] == ["far", "far"]
