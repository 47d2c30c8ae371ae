"""The real `harbor run` installs Pegboard and runs it. Only the model is scripted.

Each trial costs seconds, so each test shows several things.
"""

import json
import shutil
import subprocess
import threading
from contextlib import closing

import pytest
import tomli_w

from pegboard import Reply, Text, Thinking, Usage
from pegboard.testing import Refusal, WireServer, call
from support.harbor import PROGRAMS, ROOT, TASKS, harbor_run, reward, trials
from support.network import Network

AGENT = ["--agent", "pegboard_harbor:Pegboard"]
KEY = "a-key-for-the-scripted-model"
COST_LIMIT = ["--agent-kwarg", 'config={"plugins": {"costs": {"max_cost": 2}}}']
UNPRICED = ["--model", "openai-compatible/unpriced", "--base-url", "{url}"]


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def model(network):
    with network.serve(WireServer) as server:
        yield server


def follow(model, scripts, at_once):
    """Give each conversation the script that a word of its first message names.

    The first requests get no answer until `at_once` of them have come.
    """
    together, arrivals = threading.Barrier(at_once, timeout=120), iter(range(at_once))

    def next_step(received):
        if next(arrivals, None) is not None:
            together.wait()
        (script,) = (steps for word, steps in scripts.items() if word in received.messages[0].text)
        return script.pop(0)

    model.script += [next_step] * sum(map(len, scripts.values()))


def make_task(folder, instruction, check, config=""):
    files = {
        "task.toml": config,
        "instruction.md": instruction,
        "environment/Dockerfile": "FROM any\nWORKDIR /app\nRUN mkdir -p /srv/old/logs\n",
        "tests/test.sh": f"#!/bin/sh\n{check}\necho $(($? == 0)) > /logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def trajectory_of(trial):
    """Harbor's own validator must accept it."""
    (file,) = trial["folder"].rglob("agent/trajectory.json")
    validator = [PROGRAMS / "python", "-m", "harbor.utils.trajectory_validator", file]
    subprocess.run(validator, check=True)
    return json.loads(file.read_bytes())


def test_trials_run_at_once_and_report_reward_tokens_cost_and_trajectory(network, model, tmp_path):
    tasks = tmp_path / "tasks"
    shutil.copytree(TASKS / "tuning/rename-constant", tasks / "rename")
    instruction = "/serve 'it' on $PORT; `now`"
    is_served = "test ! -e /srv/old && curl -fs http://127.0.0.1:$(cat /srv/port)/port"
    listing = json.dumps({"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]})
    source = (ROOT / "plugins/mcp/tests/rough_server.py").read_text()
    mcp = {
        "name": "ops",
        "transport": "stdio",
        "command": "python3",
        "args": ["-c", source, listing],
    }
    config = tomli_w.dumps({"environment": {"mcp_servers": [mcp]}})
    make_task(tasks / "serve", instruction, f"grep ping /app/calls && {is_served}", config)
    (tmp_path / "skills/deploy").mkdir(parents=True)
    (tmp_path / "skills/deploy/SKILL.md").write_text("---\ndescription: Ships the site\n---\nGo.")
    config = '[plugins.costs.prices."anthropic/*"]\ninput = 2\noutput = 10\ncache_read = 1\n'
    config += "[plugins.mcp]\nwait = 60\n"
    (tmp_path / "config.toml").write_text(config)

    rename = call("bash", command="sed -i s/TIMEOUT/TIMEOUT_SECONDS/ *.py; env | grep -c API_KEY")
    usage = Usage(fresh=1000, cache_read=500, output=50)
    server = (
        "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler); "
        "print(s.server_port, file=open('port', 'w'), flush=True); s.serve_forever()"
    )
    scripts = {
        "TIMEOUT": [Reply((Thinking("Use sed."), Text("Renaming."), rename), usage), "Renamed."],
        "/serve": [
            call("task", agent="explore", prompt="Survey the folder."),
            call("bash", command=f'cd /srv; python3 -c "{server}"', background=True),
            call("bash", command="rm -r /srv/old; until test -s /srv/port; do sleep 0.1; done"),
            call("mcp__ops__ping"),
            "It is up.",
        ],
        "Survey": ["It is empty."],
    }
    follow(model, scripts, at_once=2)
    options = ["--model", "anthropic/claude-sonnet-4-5", "--base-url", model.url, "--path", tasks]
    options += ["--agent-kwarg", "config=config.toml", "--skill", tmp_path / "skills"]
    done = harbor_run(network, tmp_path, *AGENT, *options, ANTHROPIC_API_KEY=KEY)

    results = trials(done, tmp_path)
    assert [trial["exception_info"] for trial in results.values()] == [None, None]
    assert {name: reward(trial) for name, trial in results.items()} == {"rename": 1, "serve": 1}
    assert {request.headers["x-api-key"] for request in model.requests} == {KEY}
    assert instruction in [request.messages[0].text for request in model.requests]
    kept = (file for file in (tmp_path / "job").rglob("*") if file.is_file())
    assert [file for file in kept if KEY.encode() in file.read_bytes()] == []

    spent = results["rename"]["agent_result"]
    assert [spent[f"n_{kind}_tokens"] for kind in ("input", "cache", "output")] == [1600, 500, 60]
    assert spent["cost_usd"] == pytest.approx((1100 * 2 + 500 * 1 + 60 * 10) / 1e6)
    assert spent["metadata"]["status"] == "done"
    trajectory = trajectory_of(results["rename"])
    assert trajectory["agent"]["version"].startswith("0.2.0+src")
    assert trajectory["final_metrics"]["total_cost_usd"] == spent["cost_usd"]
    prompt, request, *_ = trajectory["steps"]
    assert (prompt["source"], request["source"]) == ("system", "user")
    assert "Ships the site" in prompt["message"]
    first, last = (step for step in trajectory["steps"] if step["source"] == "agent")
    assert (first["reasoning_content"], first["message"]) == ("Use sed.", "Renaming.")
    assert first["tool_calls"][0]["arguments"] == rename.arguments
    assert first["observation"]["results"][0]["content"].startswith("0\n")  # It saw no key.
    assert (first["metrics"]["prompt_tokens"], last["metrics"]["prompt_tokens"]) == (1500, 100)

    # The sub-agent's one request is counted once.
    assert results["serve"]["agent_result"]["n_input_tokens"] == 600
    trajectory = trajectory_of(results["serve"])
    (child,) = trajectory["subagent_trajectories"]
    assert child["steps"][-1]["message"] == "It is empty."
    delegating = next(step for step in trajectory["steps"] if step["source"] == "agent")
    link = delegating["observation"]["results"][0]["subagent_trajectory_ref"]
    assert link == [{"trajectory_id": child["trajectory_id"]}]


def test_a_turn_that_runs_out_of_time_or_fails_is_stopped_and_reported(network, model, tmp_path):
    tasks = tmp_path / "tasks"
    has_stopped = 'test -s /app/pid && ! kill -0 "$(cat /app/pid)"'
    make_task(tasks / "slow", "Dawdle.", has_stopped, "agent.timeout_sec = 13")
    # Pegboard is told of no limit for a step, so this one is cut off by Harbor.
    make_task(tasks / "cut", "", has_stopped, '[[steps]]\nname = "one"\nagent.timeout_sec = 10')
    (tasks / "cut/steps/one").mkdir(parents=True)
    (tasks / "cut/steps/one/instruction.md").write_text("Linger.")
    make_task(tasks / "refused", "Knock.", "true")
    wait = call("bash", command="echo $$ > pid; sleep 100")
    follow(model, {"Dawdle": [wait], "Linger": [wait], "Knock": [Refusal(401, "No")]}, at_once=1)
    options = ["--model", "openai-compatible/unpriced", "--base-url", model.url, "--path", tasks]
    options += ["--api-key-name", "OUR_KEY", "--agent-timeout-multiplier", "2"]
    results = trials(harbor_run(network, tmp_path, *AGENT, *options, OUR_KEY=KEY), tmp_path)

    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {KEY}"}
    slow = results["slow"]
    assert (slow["exception_info"], reward(slow)) == (None, 1)
    assert slow["agent_result"]["metadata"]["status"] == "stopped"
    assert "13" in slow["agent_result"]["metadata"]["reason"]
    assert (slow["agent_result"]["n_input_tokens"], slow["agent_result"]["cost_usd"]) == (100, None)

    (step,) = results["cut"]["step_results"]
    assert (step["exception_info"]["exception_type"], reward(step)) == ("AgentTimeoutError", 1)
    assert trajectory_of(results["cut"])["extra"]["status"] == "interrupted"

    failure = results["refused"]["exception_info"]
    assert failure["exception_type"] == "AgentAuthenticationError"
    assert "Check OUR_KEY" in failure["exception_message"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--agent-kwarg", f"source={ROOT / 'docs'}"], "is not a clone of Pegboard"),
        (["--model", "anthropic/claude-sonnet-4-5"], "Set ANTHROPIC_API_KEY"),
        (["--model", "anthropic/opus", "--base-url", "{url}"], "or key_command in the config."),
        (["--model", "antropic/opus"], "Did you mean anthropic?"),
        ([], "Pass --model PROVIDER/MODEL"),
        ([*UNPRICED, "--agent-kwarg", 'config={"max_step": 3}'], "Did you mean max_steps?"),
        ([*UNPRICED, *COST_LIMIT], "max_cost cannot be kept"),
    ],
)
def test_a_mistake_is_an_error_before_any_trial_starts(
    options, complaint, network, model, tmp_path
):
    options = [each.replace("{url}", model.url) for each in options]
    done = harbor_run(network, tmp_path, *AGENT, *options, "--path", TASKS / "tuning")
    assert done.returncode != 0
    assert complaint in done.stdout + done.stderr
    assert not list(tmp_path.glob("job/*/agent"))
    assert not model.requests


def assert_not_scored(done, folder, error, cause):
    """The cause is printed once, however many trials it ends."""
    errors = {each["exception_info"]["exception_type"] for each in trials(done, folder).values()}
    assert errors == {error}
    assert (done.stdout + done.stderr).count(cause) == 1
    (scores,) = json.loads((folder / "job/result.json").read_bytes())["stats"]["evals"].values()
    assert scores["metrics"] == []


def test_a_mistake_that_only_a_trial_finds_is_shown_and_not_scored(network, model, tmp_path):
    for name in ("one", "two"):
        make_task(tmp_path / "tasks" / name, "Go.", "false")
    options = [each.replace("{url}", model.url) for each in UNPRICED]
    options += [*COST_LIMIT, "--skip-credential-checks", "--path", tmp_path / "tasks"]
    done = harbor_run(network, tmp_path, *AGENT, *options)
    assert_not_scored(done, tmp_path, "UnsupportedModelParametersError", "max_cost cannot be kept")
    assert not model.requests


def test_a_model_that_never_answers_in_the_time_is_not_scored(network, model, tmp_path):
    make_task(tmp_path / "task", "Go.", "false", "agent.timeout_sec = 16")
    model.script += [Refusal(503, "Down for repairs")] * 50
    options = [each.replace("{url}", model.url) for each in UNPRICED]
    options += ["--agent-kwarg", 'config={"retries": 40}', "--path", tmp_path / "task"]
    done = harbor_run(network, tmp_path, *AGENT, *options)
    assert_not_scored(done, tmp_path, "ApiInternalServerError", "Down for repairs")
    assert trials(done, tmp_path)["task"]["agent_result"]["metadata"]["status"] == "stopped"


def test_a_turn_that_a_sub_agents_unknown_price_stops_is_not_scored(network, model, tmp_path):
    make_task(tmp_path / "task", "Go.", "false")
    model.script += [call("task", agent="explore", prompt="Survey the folder."), "It is empty."]
    config = {"roles": {"task": "anthropic/unpriced"}, "plugins": {"costs": {"max_cost": 2}}}
    options = ["--model", "anthropic/opus", "--base-url", model.url, "--path", tmp_path / "task"]
    options += ["--agent-kwarg", f"config={json.dumps(config)}"]
    done = harbor_run(network, tmp_path, *AGENT, *options, ANTHROPIC_API_KEY=KEY)
    cause = "The price of anthropic/unpriced is unknown"
    assert_not_scored(done, tmp_path, "UnsupportedModelParametersError", cause)
