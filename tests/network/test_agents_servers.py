"""A server that the agent starts is the user's to open."""

import re
import signal
import socket
import subprocess
import sys

import pytest

from pegboard.testing import call
from support import eventually, need

SERVE = f"{sys.executable} -m http.server"


@pytest.fixture(autouse=True)
def _page(cli):
    cli.write("page.txt", "hello")


def serve(agent, port, options=""):
    """All that the model hears as it starts a server and waits until that listens."""
    started = agent.sh(f"{SERVE} {port} {options}", background=True)
    return started + agent.sh(f"until {need('ss')} -ltnp | grep -q ':{port} .*py'; do :; done")


def listening(network):
    lines = subprocess.check_output([*network.enter, need("ss"), "-Hltn"], text=True)
    return {line.split()[3] for line in lines.splitlines()}


@pytest.mark.parametrize("address", ["0.0.0.0", "::1"])
def test_it_opens_on_the_users_loopback_alone_while_it_listens(network, start, browse, address):
    agent, before = start(), listening(network)
    assert "localhost:8000 is open to the user" in serve(agent, 8000, f"--bind {address}")
    assert (browse(8000), browse(8000, "::1")) == ("hello", "hello")
    assert listening(network) - before == {"127.0.0.1:8000", "[::1]:8000"}
    assert agent.call("web_fetch", url="http://localhost:8000/page.txt") == "hello"
    agent.call("job_stop", job=1)
    assert listening(network) == before
    assert "localhost:8000 is open to the user" in serve(agent, 8000)
    assert browse(8000) == "hello"
    assert re.search(r"server is open at localhost:8000 \(.*8000.*\)\.", agent.finish())
    assert listening(network) == before


def test_large_transfers_arrive_whole_after_the_client_has_finished_sending(network, cli, start):
    cli.write(
        "echo.py",
        "import socket\nclient, _ = socket.create_server(('127.0.0.1', 7000)).accept()\n"
        "client.sendall(client.makefile('rb').read())",
    )
    start().sh(f"{sys.executable} echo.py", background=True)
    data = bytes(range(256)) * 40_000
    with network.socket() as client:
        eventually(lambda: client.connect_ex(("127.0.0.1", 7000)) == 0)
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == data


def test_a_setting_keeps_it_in_and_both_are_told(start, browse):
    agent = start(config="[plugins.ports]\npublish = false")
    assert "The user cannot open localhost:8000" in serve(agent, 8000)
    assert (agent.sh("curl -s localhost:8000/page.txt"), browse(8000)) == ("hello", None)
    assert "publish is off in [plugins.ports]" in agent.finish()


def test_both_are_told_when_the_users_program_has_the_port(start, service):
    own, agent = service(8000), start()
    assert "Port 8000 is taken by a program on the user's computer" in agent.sh(f"{SERVE} 8000")
    assert "have taken these ports" in agent.sh(SERVE)
    own.stop()
    assert "localhost:8000 is open to the user" in serve(agent, 8000)
    assert "could not listen on port 8000: a program on this computer" in agent.finish()
    assert own.connections == 0


def test_a_port_that_is_taken_outside_opens_once_it_is_free(network, start, browse):
    agent = start()
    with network.socket() as holder:
        holder.bind(("127.0.0.1", 8000))
        assert "another program has taken that port" in serve(agent, 8000)
    eventually(lambda: browse(8000) == "hello")
    assert "localhost:8000 is open to the user" in agent.sh("true")
    assert "port 8000, which is not open on this computer" in agent.finish()


def test_it_never_takes_the_port_of_the_web_page(start, browse):
    assert "Pegboard keeps that port for itself" in serve(start(), 4747)
    assert browse(4747) is None


def test_a_test_suites_ports_are_not_announced(cli, start):
    cli.write(
        "suite.py",
        "import socket, time\nfor _ in range(5):\n"
        "    with socket.create_server(('127.0.0.1', 0)): time.sleep(0.15)",
    )
    agent = start()
    assert agent.sh(f"{sys.executable} suite.py") == "(no output)"
    assert "localhost" not in agent.finish()


def test_a_new_sandbox_and_a_sub_agent_reach_the_server_of_an_old_one(cli, start):
    agent = start()
    serve(agent, 8000)
    old = agent.sh("readlink /proc/self/ns/net")
    cli.write(".env", "A=1")
    assert agent.sh("readlink /proc/self/ns/net") != old
    assert agent.sh("curl -sS localhost:8000/page.txt").startswith("hello")
    assert "taken by an earlier job" in agent.sh(f"{SERVE} 8000")
    agent.call("job_stop", job=1)
    assert "localhost:8000 is open to the user" in serve(agent, 8000)
    parents = agent.sh("readlink /proc/self/ns/net")
    agent.send(call("task", agent="review", prompt="Look."))
    assert agent.sh("readlink /proc/self/ns/net") != parents
    assert agent.sh("curl -sS localhost:8000/page.txt").startswith("hello")


def test_under_pegboard_sandbox(cli, browse):
    with cli.start("sandbox", "--", *SERVE.split(), 8000) as process:
        try:
            eventually(lambda: browse(8000) == "hello")
        finally:
            process.send_signal(signal.SIGINT)
        assert "server is open at localhost:8000" in process.communicate()[1]
    assert browse(8000) is None
