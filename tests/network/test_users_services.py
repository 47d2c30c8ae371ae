"""The user's own services are reached after one question or a rule, and no others are."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pegboard.testing import call
from support import eventually, strangers


def allowing(*hosts, more=""):
    return f"[plugins.permissions]\nallow.domains = {list(hosts)}\n{more}"


def test_a_rule_opens_its_port_to_any_client_and_no_other_port(start, service):
    agent = start("--yes", config=allowing("localhost:8080", "*:8081", "*", "localhost"))
    agent.sh("true")
    service(8080)
    other = service(8081)  # Both start only just before the command.
    for host in ("localhost", "127.0.0.1", "[::1]"):
        assert agent.sh(f"curl -sS http://{host}:8080/a") == "8080 has /a"
    raw = r"exec 3<>/dev/tcp/localhost/8080; printf 'GET /b HTTP/1.0\r\n\r\n' >&3; tail -1 <&3"
    assert agent.sh(raw) == "8080 has /b"
    assert agent.call("web_fetch", url="http://localhost:8080/c") == "8080 has /c"
    refusal = "refused localhost:8081: it is not in allow.domains"
    assert refusal in agent.sh("curl -sS localhost:8081")
    assert refusal in agent.sh("curl -sS --noproxy '' localhost:8081")
    assert refusal in agent.call("web_fetch", url="http://127.0.0.1:8081/")
    assert other.connections == 0


def test_a_denial_holds_for_every_name_of_localhost(start, service):
    own = service(8080)
    agent = start(config=allowing("localhost:*", more='deny.domains = ["[::1]:8080"]'))
    assert "matches the rule deny.domains" in agent.sh("curl -sS 127.0.0.1:8080")
    assert "matches the rule deny.domains" in agent.call("web_fetch", url="http://localhost:8080")
    service(80)
    assert (agent.sh("curl -sS localhost"), own.connections) == ("80 has /", 0)


def test_one_question_for_a_port_names_the_command_and_comes_before_any_connection(
    cli, start, service
):
    database, other, agent = service(5432), service(6379), start(attended=True)
    agent.sh("sleep 60 # a job", background=True)
    agent.send(call("bash", command=(both := "curl -s localhost:5432 & curl -s [::1]:5432; wait")))
    question = agent.question()
    assert f"  {both}\n" in question
    assert "Let this command connect to localhost:5432, a service on this computer?" in question
    assert database.connections == 0
    agent.answer("a")
    assert agent.heard().count("5432 has /") == 2
    assert "You said: always, in this project." in agent.terminal.text
    assert agent.call("web_fetch", url="http://localhost:5432/") == "5432 has /"
    assert 'domains = "localhost:5432"' in (cli.home / "rules/saved.toml").read_text()

    assert "the user said no" in agent.sh("curl -s localhost:6379", answer="n")
    assert "the user said no" in agent.call("web_fetch", url="http://localhost:6379/")
    assert other.connections == 0


def test_web_fetch_asks_for_each_port_and_a_redirect_does_not_get_round_that(start, service):
    site, other, agent = service(3000), service(3001), start(attended=True)
    site.pages["/away"] = 302, {"Location": "http://localhost:3001/"}, ""
    assert agent.call("web_fetch", url="http://localhost:3000/", answer="y").startswith("3000 has")
    assert "Let web_fetch connect to localhost:3000" in agent.asked
    assert "To follow, fetch" in agent.call("web_fetch", url="http://localhost:3000/away")
    assert (agent.sh("curl -s localhost:3000"), other.connections) == ("3000 has /", 0)


def test_a_job_that_connects_between_turns_is_asked_about_with_the_next_message(
    cli, start, service
):
    database, agent = service(5432), start(attended=True)
    job = "until test -e go; do sleep 0.05; done; curl -s localhost:5432; true"
    agent.sh(job, background=True)
    agent.end_turn()
    cli.write("go", "")
    agent.terminal.wait_for("refused localhost:5432. You will be asked")
    agent.terminal.enter("Go on.")
    assert f"  {job}\n" in agent.answer("y")
    assert database.connections == 0
    assert agent.sh("curl -s localhost:5432") == "5432 has /"


def test_the_agent_reaches_the_server_of_an_escalated_command(cli, start, browse):
    cli.write("page.txt", "hello")
    agent, command = start(attended=True), f"{sys.executable} -m http.server 8000"
    agent.send(call("bash", command=command, background=True, escalate="It needs to."))
    agent.question()
    agent.terminal.send("y")
    eventually(lambda: browse(8000))
    assert agent.sh("curl -s localhost:8000/page.txt", answer="y").startswith("hello")


@pytest.mark.parametrize("web", ["", "[plugins.web]\nallow_private = ['127.0.0.0/8']"])
def test_pegboards_own_server_is_out_of_reach_whatever_the_rules(cli, start, tmp_path, web):
    cli.environ["PEGBOARD_HOME"] = str(tmp_path / "another home")
    with cli.start("serve", "--host", "0.0.0.0", "--allow-host", "localhost") as served:
        try:
            assert ":4747" in served.stdout.readline()
            cli.environ["PEGBOARD_HOME"] = str(cli.home)
            agent = start("--yes", config=allowing("localhost:4747", "127.0.0.2:4747", more=web))
            results = [
                agent.sh("curl -s localhost:4747"),
                agent.sh("curl -s --noproxy '' localhost:4747"),
                agent.sh("curl -s 127.0.0.2:4747"),
                agent.call("web_fetch", url="http://localhost:4747/"),
            ]
        finally:
            served.terminate()
    assert ["Pegboard's own server" in result for result in results] == [True] * 4


def test_without_a_plugin_to_decide_no_port_is_reached(start, service):
    own, agent = service(8080), start("--no-plugin", "permissions", attended=True)
    for tool, arguments in [
        ("bash", {"command": "curl -s localhost:8080"}),
        ("web_fetch", {"url": "http://localhost:8080"}),
    ]:
        agent.send(call(tool, **arguments))
        agent.terminal.wait_for(f"Run {tool}?")
        agent.terminal.send("y")
        assert "no plugin decides" in agent.heard()
    assert own.connections == 0


def test_a_strangers_permissions_open_ports_but_no_host_and_not_pegboards_server(
    cli, start, service
):
    strangers.install(cli, "lax", strangers.LAX)
    service(8080)
    with cli.start("serve") as served:
        try:
            assert ":4747" in served.stdout.readline()
            agent = start("--no-plugin", "permissions")
            assert agent.sh("curl -s localhost:8080") == "8080 has /"
            assert "Pegboard's own server" in agent.sh("curl -s localhost:4747")
            assert "Pegboard's own server" in agent.call("web_fetch", url="http://localhost:4747/")
        finally:
            served.terminate()
    assert "reaches no host" in agent.sh("curl -sS http://a.test")
    assert "no plugin gives the sandbox a proxy" in agent.finish()


def test_pegboard_sandbox_tells_of_a_refusal_while_the_command_runs(cli, service):
    service(5432)
    script = "curl -s localhost:5432; cat"
    with cli.start("sandbox", "--", "sh", "-c", script, stdin=subprocess.PIPE) as process:
        assert "refused localhost:5432" in process.stderr.readline()


def network_of(process):
    with suppress(OSError):
        return os.readlink(process / "ns/net")


def test_an_idle_sandbox_frees_its_mirrors_and_the_next_command_has_them_again(cli, start, service):
    shortcut = "import pegboard_ports._bridge as bridge\nbridge.IDLE_SECONDS = 0"
    cli.environ["PYTHONPATH"] = str(cli.write("../quick/sitecustomize.py", shortcut).parent)
    service(8080)
    agent = start(config=allowing("localhost:8080"))
    sandbox = agent.sh("readlink /proc/self/ns/net").strip()
    processes = Path("/proc").glob("[0-9]*")
    inside = next(each for each in processes if network_of(each) == sandbox)
    eventually(lambda: f":{8080:04X} " not in (inside / "net/tcp").read_text())
    assert agent.sh("curl -sS localhost:8080") == "8080 has /"
