import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pegboard.testing import call
from support import lacking, need


@pytest.fixture
def site(monkeypatch):
    """A server on the host. Every name leads to it, and no look-up leaves this process."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers["Host"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"got " + body)

        def log_message(self, *_):
            pass

    def resolve(host, port, *more, **options):
        server.looked_up.append(host)
        return real("127.0.0.1", port, *more, **options)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.looked_up, real = [], [], socket.getaddrinfo
        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def start(rig, rules, **config):
    plugins = ("bash", "permissions", "bubblewrap", "landlock")
    session = rig.start(*plugins, allow_all=False, settings={"permissions": rules}, **config)
    if "loopback" not in rig.wait(session.limits.guarantees()):
        lacking("bubblewrap does not work here")


def curl(site, host="localhost", options=""):
    return f"{need('curl')} -sS --noproxy '' {options} -d hi 'http://{host}:{site.server_port}/a?b'"


def test_a_listed_host_is_reached_through_the_proxy_and_only_so(rig, site):
    start(rig, {"allow": {"domains": [f"localhost:{site.server_port}"]}})
    assert rig.call("bash", command=curl(site, options="-H 'Host: other'")).text == "got hi"
    assert rig.call("bash", command=curl(site, options="--proxytunnel")).text == "got hi"
    assert rig.call("bash", command=curl(site, options="--noproxy '*'")).status == "error"
    assert site.seen == [("/a?b", f"localhost:{site.server_port}")] * 2


def test_another_host_or_port_is_refused_before_any_look_up_even_with_yes(rig, site):
    start(rig, {"allow": {"domains": ["localhost"]}}, yes=True, interactive=False)
    for host in ("localhost", "other.test"):
        result = rig.call("bash", command=curl(site, host, "--proxytunnel"))
        assert f"[Proxy: The sandbox refused {host}:{site.server_port}" in result.text
    assert (site.seen, site.looked_up) == ([], [])


def test_an_allowed_name_cannot_lead_to_this_computer(rig, site):
    port = site.server_port
    start(rig, {"allow": {"domains": [f"*:{port}", f"named.test:{port}"]}})
    for host in ("any.test", "named.test", "127.0.0.1"):
        assert "private address" in rig.call("bash", command=curl(site, host)).text
    assert not site.seen


def test_the_user_approves_a_host_for_one_command_or_for_good(rig, site):
    start(rig, {"deny": {"domains": ["*.test"]}})
    twice = call("bash", command=f"{curl(site)}; {curl(site)}")
    rig.answers += ["y", "n", "a"]
    rig.run("go", twice, twice, twice, twice, call("bash", command=curl(site, "a.test")), "ok")
    assert [result.text.count("got hi") for result in rig.results] == [2, 0, 2, 2, 0]
    assert len(rig.questions) == 3
    assert (
        f'domains = "localhost:{site.server_port}"' in (rig.home / "rules/saved.toml").read_text()
    )


def test_a_malformed_request_gets_an_error(rig, site):
    start(rig, {}, yes=True)
    send = r"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'hello\r\n\r\n' >&3; head -1 <&3"
    assert "400 Bad Request" in rig.call("bash", command=send).text
