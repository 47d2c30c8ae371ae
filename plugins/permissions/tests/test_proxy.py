import asyncio
import socket
import threading
from contextlib import closing, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from pegboard import Sandbox
from pegboard.testing import Rig, call
from support import lacking, need


@pytest.fixture
def site():
    """A server on the host."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers["Host"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"got " + body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def looked_up(monkeypatch):
    """Every name leads to this computer, and no look-up leaves this process."""

    def resolve(host, port, *more, **options):
        names.append(host)
        return real("127.0.0.1", port, *more, **options)

    names, real = [], socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def in_process(rig, rules, **config):
    plugins = ("bash", "permissions", "bubblewrap", "landlock")
    return rig.start(*plugins, allow_all=False, settings={"permissions": rules}, **config)


@pytest.fixture(scope="module", autouse=True)
def _private_loopback(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("backends"))) as rig:
        if "loopback" not in rig.wait(in_process(rig, {}).limits.guarantees()):
            lacking("bubblewrap does not work here")


def curl(site, host="localhost", options=""):
    return f"{need('curl')} -sS --noproxy '' {options} -d hi 'http://{host}:{site.server_port}/a?b'"


def test_another_host_or_port_is_refused_before_any_look_up_even_with_yes(rig, site, looked_up):
    in_process(rig, {"allow": {"domains": ["localhost"]}}, yes=True, interactive=False)
    for host in ("localhost", "other.test"):
        result = rig.call("bash", command=curl(site, host, "--proxytunnel"))
        assert f"[Proxy: The sandbox refused {host}:{site.server_port}" in result.text
    assert (site.seen, looked_up) == ([], [])


@pytest.mark.usefixtures("looked_up")
def test_an_allowed_name_cannot_lead_to_this_computer(rig, site):
    port = site.server_port
    in_process(rig, {"allow": {"domains": [f"*:{port}", f"named.test:{port}"]}})
    for host in ("any.test", "named.test"):
        assert "private address" in rig.call("bash", command=curl(site, host)).text
    assert "sandbox refused localhost" in rig.call("bash", command=curl(site, "127.0.0.1")).text
    assert not site.seen


def test_a_malformed_request_gets_an_error(rig):
    in_process(rig, {}, yes=True)
    send = r"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'hello\r\n\r\n' >&3; head -1 <&3"
    assert "400 Bad Request" in rig.call("bash", command=send).text


def test_stopping_the_turn_withdraws_its_question(rig, site):
    async def never_answer(question):
        try:
            session.cancel()
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    rig._answer, withdrawn = never_answer, asyncio.Event()
    session = in_process(rig, {})
    assert rig.run("Go.", call("bash", command=curl(site))).status == "interrupted"
    rig.wait(asyncio.wait_for(withdrawn.wait(), 10))
    assert (site.seen, [each for each in rig.notices if "will be asked" in each]) == ([], [])


def test_a_backend_that_shares_the_loopback_is_given_the_allowed_ports(rig):
    class Shared(Sandbox):
        name = "shared"

        async def guarantees(self):
            return frozenset({"writes", "network"})

        async def features(self):
            return frozenset({"ports"})

        def wrap(self, argv, policy):
            given.append(policy.ports)
            return nullcontext(list(argv))

    given, backend = [], SimpleNamespace(pegboard_sandboxes=lambda: [Shared()])
    allowed = ["localhost:5432", "[::1]:3000", "127.0.0.1:6379", "*:22", "a.test:23", "localhost:*"]
    rules = {"allow": {"domains": allowed}, "deny": {"domains": ["localhost:6379"]}}
    rig.start("bash", "permissions", backend, settings={"permissions": rules})
    proxy = int(rig.call("bash", command="echo ${http_proxy##*:}").text)
    assert given == [(3000, 5432, proxy)]
