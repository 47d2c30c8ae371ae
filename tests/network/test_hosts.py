"""The proxy: what it asks, how long an answer lasts, and how it goes on from there."""

import re
import socketserver
import threading

import pytest

from pegboard.testing import call
from support import eventually, need

LOGIN = "Basic bWU6cEBzcw=="


def curl(*hosts):
    return " && ".join(f"curl -fsS http://{host}/" for host in hosts)


def allowing(*hosts):
    return f"[plugins.permissions]\nallow.domains = {list(hosts)}\n"


def test_a_listed_host_is_reached_through_the_proxy_and_only_so(start, service):
    site, agent = service(8080, "127.0.0.2"), start("--yes", config=allowing("127.0.0.2:8080"))
    assert agent.sh("curl -H 'Host: other' -s '127.0.0.2:8080/a?b'") == "8080 has /a?b"
    assert agent.sh("curl --proxytunnel -s '127.0.0.2:8080/a?b'") == "8080 has /a?b"
    assert "[Exit status 7]" in agent.sh("curl --noproxy '*' 127.0.0.2:8080")
    assert "[Proxy: The sandbox refused pypi.org: it is not in" in agent.sh(curl("pypi.org"))
    assert [headers["Host"] for _, headers in site.requests] == ["127.0.0.2:8080"] * 2


def test_one_yes_covers_a_registry_until_the_users_next_message(start, own_proxy):
    agent, install = start(attended=True), curl("pypi.org", "files.pythonhosted.org")
    result = agent.sh(install, answer="y")
    asked = "connect to the registry for PyPI: pypi.org, files.pythonhosted.org?"
    assert f"  {install}\n" in agent.asked
    assert re.search(r"s  for this session *\n┃ +a  always, in this project *\n", agent.asked)
    assert f"{asked} You said: yes, until my next message." in agent.terminal.text
    assert (result.count("3128 has"), "[The user allowed" in result) == (2, True)
    assert agent.sh(install).count("3128 has") == 2
    assert "the user said no" in agent.sh(curl("registry.npmjs.org"), answer="n")
    assert "the user said no" in agent.sh(curl("registry.yarnpkg.com"))
    agent.end_turn()
    agent.terminal.enter("Again.")
    assert agent.sh(install, answer="s").count("3128 has") == 2
    agent.end_turn()
    agent.terminal.enter("Once more.")
    assert agent.sh(install).count("3128 has") == 2
    assert not any("npm" in line or "yarn" in line for line, _ in own_proxy.requests)


def test_the_question_names_every_configured_index_and_what_the_project_adds(
    cli, start, own_proxy, service, tmp_path
):
    (tmp_path / ".config/pip").mkdir(parents=True)
    (tmp_path / ".config/pip/pip.conf").write_text("[global]\nindex-url = https://me:pw@a.test/x")
    cli.environ["PIP_EXTRA_INDEX_URL"] = "http://b.test:8081/ http://denied.test/"
    cli.write(
        "requirements.txt", "-f http://c.test/\n-f http://localhost:5432/\n# -f http://d.test"
    )
    database = service(5432)
    config = '[plugins.permissions]\ndeny.domains = ["denied.test"]'
    agent = start(config=config, attended=True)
    result = agent.sh(curl("a.test", "b.test:8081", "c.test", "files.pythonhosted.org"), answer="s")
    hosts = "a.test, files.pythonhosted.org, b.test:8081, c.test (named in requirements.txt)"
    assert f"connect to the registry for PyPI: {hosts}?" in agent.asked
    assert result.count("3128 has") == 4
    assert "the user said no" in agent.sh(curl("localhost:5432"), answer="n")
    assert database.connections == 0


def test_a_late_yes_counts_for_the_retry_and_the_first_request_is_not_sent(start, own_proxy):
    agent = start(attended=True)
    agent.send(call("bash", command="curl -sS -m 1 http://a.test/first"))
    assert "The user has yet to say whether commands may reach a.test" in agent.heard()
    agent.answer("y")
    assert "3128 has" in agent.sh("curl -sS -m 10 http://a.test/second")
    assert [line for line, _ in own_proxy.requests] == ["GET http://a.test/second HTTP/1.1"]


@pytest.mark.parametrize(
    ("then", "times"), [("false", 1), ("true", 0), ("curl -s http://a.test/; false", 0)]
)
def test_giving_up_is_told_once_and_only_if_the_command_failed_for_it(
    cli, start, own_proxy, then, times
):
    agent = start(attended=True)
    tries = "for n in 1 2 3; do curl -sm 0.3 http://a.test/; done; touch tried"
    wait = "until [ -e answered ]; do sleep 0.05; done; sleep 0.5"
    agent.send(call("bash", command=f"{tries}; {wait}; {then}"))
    eventually((cli.workspace / "tried").exists)
    agent.answer("y")
    cli.write("answered", "")
    result = agent.heard()
    assert (result.count("gave up on a.test"), result.count("again")) == (times, times)
    assert "Proxy" not in result
    assert "gave up" not in agent.sh("false")


def test_a_turn_waits_for_its_question_and_the_model_hears_the_answer(start, own_proxy):
    agent = start(attended=True)
    agent.sh("curl -sS -m 1 http://a.test/")
    agent.send("I could not install it.")
    agent.terminal.wait_for("I could not install it.")
    agent.answer("y")
    assert "The user allowed connections to a.test. Run again" in agent.heard()
    assert "3128 has" in agent.sh(curl("a.test"))


def test_nothing_more_is_asked_or_said_for_a_command_that_has_ended(start, own_proxy):
    agent = start(attended=True)
    both = "curl -sm 2 http://a.test/ & sleep 0.5; curl -sm 1 http://b.test/; wait"
    assert "has yet to say" in agent.sh(both)
    assert agent.sh("echo other work") == "other work\n"
    assert "connect to a.test?" in agent.answer("n")
    agent.sh("true")
    agent.end_turn()
    assert "connect to b.test?" not in agent.terminal.text


def test_a_late_answer_that_the_model_has_heard_does_not_prolong_the_turn(cli, start, own_proxy):
    agent = start(attended=True)
    assert "has yet to say" in agent.sh("curl -sm 1 http://a.test/")
    agent.answer("n")
    job = "until [ -e go ]; do sleep 0.05; done; curl -s http://a.test/; touch done; sleep 60"
    assert "the user said no" in agent.sh(job, background=True)
    cli.write("go", "")
    eventually((cli.workspace / "done").exists)
    agent.end_turn()


def test_a_browser_that_shows_a_local_page_raises_no_question(cli, start, service):
    service(8080)
    agent = start(config=allowing("localhost:8080"), attended=True)
    options = "--headless --no-sandbox --user-data-dir=$TMPDIR/profile --virtual-time-budget=3000"
    # Not waiting for it to end, which it sometimes puts off on a busy computer.
    browser = f"{need('chromium')} {options} --dump-dom http://localhost:8080"
    assert "8080 has /" in agent.sh(f"grep -m1 has < <({browser} 2>/dev/null)")
    assert "services for browsers" in agent.sh("curl -s http://clients2.google.com/")
    agent.end_turn()
    assert "connect to" not in agent.terminal.text


def test_the_users_proxy_gets_their_login_which_commands_never_see(cli, start, own_proxy, service):
    cli.environ["no_proxy"] += ",.inner.test"
    own_proxy.pages["shut.test:443"] = [407]
    agent = start(config=allowing("*.test", "localhost:8080"))
    assert agent.sh("curl -s http://a.test/x") == "3128 has http://a.test/x"
    assert agent.sh("curl -s --proxytunnel http://a.test/y") == "3128 has /y"
    seen = [(line, headers["Proxy-Authorization"]) for line, headers in own_proxy.requests]
    assert seen == [
        ("GET http://a.test/x HTTP/1.1", LOGIN),
        ("CONNECT a.test:80 HTTP/1.1", LOGIN),
        ("GET /y HTTP/1.1", None),
    ]
    assert "own proxy, in HTTPS_PROXY, answered 407" in agent.sh("curl https://shut.test")
    assert "it has no address" in agent.sh(curl("an.inner.test"))
    service(8080)
    assert agent.sh("curl -s --noproxy '' localhost:8080") == "8080 has /"
    assert "p%40ss" not in agent.sh("env")


class Socks(socketserver.StreamRequestHandler):
    def handle(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        assert (self.rfile.read(1), 2 in counted()) == (b"\5", True)
        self.wfile.write(b"\5\2")
        _, user, password = self.rfile.read(1), counted(), counted()
        self.wfile.write(b"\1\0")
        _, host, port = self.rfile.read(4), counted(), int.from_bytes(self.rfile.read(2))
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n%s:%s@%s:%d" % (user, password, host, port))


def test_the_users_proxy_may_speak_socks(cli, network, start):
    with network.serve(socketserver.TCPServer, ("127.0.0.1", 1080), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        cli.environ |= {"ALL_PROXY": "socks5h://me:pw@127.0.0.1:1080", "no_proxy": "127.0.0.1"}
        assert start(config=allowing("a.test")).sh(curl("a.test")) == "me:pw@a.test:80"


POM = """<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId>
<parent><groupId>g</groupId><artifactId>p</artifactId><version>1</version></parent></project>"""


@pytest.mark.parametrize(
    ("program", "arguments", "host"),
    [
        ("mvn", "-q validate", "repo.maven.apache.org"),
        ("npm", "view left-pad", "registry.npmjs.org"),
    ],
)
def test_the_usual_clients_find_the_proxy(cli, start, tmp_path, program, arguments, host):
    cli.write("pom.xml", POM)
    (tmp_path / ".npmrc").write_text("https-proxy = http://their.own.test:3128")
    assert f"The sandbox refused {host}" in start().sh(f"{need(program)} {arguments}")


def test_nodes_own_fetch_finds_the_proxy_or_the_model_is_told_how(start):
    result = start().sh(f"""{need("node")} -e 'fetch("https://a.test")'""")
    assert "The sandbox refused a.test" in result or "NODE_USE_ENV_PROXY=1" in result


def test_npm_does_not_ask_for_the_network_just_to_look_for_a_newer_npm(cli, start):
    cli.write("package.json", '{"scripts": {"test": "echo passed"}}')
    assert start().sh(f"{need('npm')} test").rstrip().endswith("\npassed")
