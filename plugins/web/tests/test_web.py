"""Names lead only to servers that these tests open on loopback, and nothing else resolves."""

import asyncio
import gzip
import json
import re
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import support
from pegboard import ToolError
from pegboard.testing import call
from pegboard_web._addresses import permitted_addresses

HTML = {"Content-Type": "text/html"}
TEXT = {"Content-Type": "text/plain; charset=utf-8"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        page = self.server.pages[urlsplit(self.path).path]
        status, headers, body = page() if callable(page) else page
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy whose every tunnel leads to this same site."""
        self.server.requests.append((f"CONNECT {self.path}", self.headers))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.context.wrap_socket(self.connection, server_side=True) as tunnel:
            Handler(tunnel, self.client_address, self.server)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests = {}, []

    def url(self, path="/", host="a.test"):
        return f"http://{host}:{self.server_port}{path}"

    def handle_error(self, *_):
        pass  # A client that refuses an answer hangs up.


@pytest.fixture
def site(cli):
    cli.environ["PYTHONPATH"] = str(Path(__file__).with_name("offline"))
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def configure(cli, **settings):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (cli.home / "config.toml").write_text(f"[plugins.web]\n{''.join(lines)}")


@pytest.fixture
def run(cli, server, site):
    """Runs a turn of these steps, in which every host is approved, and gives the results."""
    configure(cli, allow_private=["a.test"])

    def run(*steps):
        server.script += [*steps, "Done."]
        done = cli("exec", "--yes", "go")
        assert done.stdout == "Done.\n", done.stderr
        return server.results

    return run


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


def test_a_page_becomes_markdown(run, site):
    page = b"""<meta charset="latin-1"><style>p {}</style><h1>Caf\xe9</h1><script>run()</script>
    <p>See <a href="../b">a_b</a> <img alt="a cat" src="data:x"><pre>if x:\n    y</pre>"""
    site.pages["/docs/a"] = 200, HTML, page
    (text,) = run(fetch(site.url("/docs/a")))
    assert text == f"# Café\n\nSee [a_b]({site.url('/b')}) a cat\n\n```\nif x:\n    y\n```"
    assert site.requests[0][1]["Host"] == f"a.test:{site.server_port}"


def test_the_pages_of_a_long_text_join_up_and_cost_one_download(server, run, site):
    whole = "".join(f"{n} é😀\n" for n in range(4000))
    site.pages["/"] = 200, TEXT, whole.encode()
    footer = re.compile(r"\n\[Up to .*=(\d+)\.]$")

    def go_on(request):
        return fetch(site.url(), offset=int(footer.search(server.results[-1])[1]))

    *parts, beyond = run(fetch(site.url()), go_on, go_on, fetch(site.url(), offset=10**6))
    assert ("".join(footer.sub("", part) for part in parts), len(site.requests)) == (whole, 1)
    assert "offset cannot be" in beyond


def test_what_cannot_be_read_is_an_error_that_says_why(run, site):
    cases = [
        ((404, HTML, b"gone"), "404"),
        ((200, {"Content-Type": "image/png"}, b"x"), "not text"),
        ((200, TEXT, b"x" * (6 << 20)), "larger than 5 MiB"),
        ((200, {**TEXT, "Content-Encoding": "gzip"}, gzip.compress(bytes(6 << 20))), "larger"),
        ((200, {**TEXT, "Content-Encoding": "gzip, gzip"}, b""), "compressed"),
        ((302, {"Location": "?again"}, b""), "redirected more than 5"),
        ((302, {"Location": "file:///nowhere"}, b""), "not a whole http"),
    ]
    site.pages = {f"/{number}": page for number, (page, _) in enumerate(cases)}
    results = run([fetch(site.url(path)) for path in site.pages])
    for (_, problem), result in zip(cases, results, strict=True):
        assert problem in result


def test_what_is_no_web_address_is_an_error(run):
    urls = ["", "a.test/page", "file:///nowhere", "http://", "http://a b/"]
    assert ["not a whole http" in result for result in run([*map(fetch, urls)])] == [True] * 5


def test_a_silent_server_is_given_up_on(cli, run, site):
    configure(cli, allow_private=["a.test"], timeout=0.1)
    done = threading.Event()
    site.pages["/"] = done.wait
    assert "took more than 0.1 s" in run(fetch(site.url()))[0]
    done.set()


def test_each_domain_is_asked_about_and_a_redirect_does_not_get_round_that(cli, server, site, repl):
    configure(cli, allow_private=["127.0.0.1/32"])
    site.pages["/"] = 302, {"Location": "/next"}, b""
    site.pages["/next"] = 302, {"Location": (other := site.url("/end", "b.test"))}, b""
    server.script += [fetch(site.url()), fetch(site.url("/next")), fetch(other), "Left alone."]
    terminal = repl("go", columns=200)
    for host, keys in [("a", "s"), ("b", "n\r")]:
        support.eventually(lambda h=host: re.search(rf"Allow .*{h}\.test", terminal.text))
        terminal.send(keys)
    terminal.wait_for("Left alone.")
    assert [other in result for result in server.results[:2]] == [True, True]
    assert server.results[2].startswith("Refused")
    assert {path for path, _ in site.requests} == {"/", "/next"}


def test_loopback_is_refused_unless_the_user_allows_it(run, site):
    results = run([fetch(site.url(host=host)) for host in ("b.test", "127.0.0.1", "a.test@b.test")])
    assert ["not a public address" in result for result in results] == [True, False, True]
    assert f"refused localhost:{site.server_port}: it is not in allow.domains" in results[1]
    assert site.requests == []


def test_the_address_is_checked_again_after_a_redirect(cli, run, site):
    configure(cli, allow_private=["127.0.0.1/32"])
    site.pages["/"] = 302, {"Location": "/secret"}, b""
    assert "not a public address" in run(fetch(site.url(host="fickle.test")))[0]
    assert [path for path, _ in site.requests] == ["/"]


def trusted_context(cli, name):
    key, certificate = cli.home / "key", cli.home / "certificate"
    make = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
    options = ["-addext", f"subjectAltName=DNS:{name}", "-keyout", key, "-out", certificate]
    subprocess.run([support.need("openssl"), *make.split(), *options], check=True)
    cli.environ["SSL_CERT_FILE"] = str(certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def test_the_checked_address_is_used_and_the_certificate_must_fit_the_name(cli, run, site):
    site.socket = trusted_context(cli, "once.test").wrap_socket(site.socket, server_side=True)
    site.pages["/"] = 200, TEXT, b"secure"
    configure(cli, allow_private=(hosts := ["once.test", "b.test"]))
    fitting, other = run([fetch(f"https://{host}:{site.server_port}") for host in hosts])
    assert (fitting, "certificate" in other) == ("secure", True)


def test_a_proxy_gets_only_checked_addresses_or_a_name_that_tls_checks(cli, run, site):
    cli.environ["ALL_PROXY"] = f"http://me:pw@127.0.0.1:{site.server_port}"
    site.context = trusted_context(cli, "public.test")
    site.pages["/"] = 200, TEXT, b"page"
    cases = {
        "http://public.test/": "page",
        "https://public.test/": "page",
        "https://other.test/": "certificate",
        site.url(): "page",  # private and allowed, so not through the proxy
        site.url(host="b.test"): "not a public address",
        "https://unknown.test/": "could not be found",
        "http://six.test/": "no IPv4 address",
    }
    for result, wanted in zip(run(*map(fetch, cases)), cases.values(), strict=True):
        assert wanted in result
    assert [(path, sent["Host"], sent["Proxy-Authorization"]) for path, sent in site.requests] == [
        ("http://11.0.0.1/", "public.test", "Basic bWU6cHc="),
        ("CONNECT public.test:443", "public.test:443", "Basic bWU6cHc="),
        ("/", "public.test", None),
        ("CONNECT other.test:443", "other.test:443", "Basic bWU6cHc="),
        ("/", f"a.test:{site.server_port}", None),
    ]


PRIVATE = (
    *("10.1.2.3", "172.16.0.9", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.9"),
    *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.1.2.3", "64:ff9b::a01:203"),
    "2002:a01:203::",
)


def test_the_judgement_of_addresses_which_connects_to_nothing(monkeypatch):
    def judge(*addresses, allowed=()):
        found = [(0, 0, 0, "", (address, 0)) for address in addresses]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
        return asyncio.run(permitted_addresses("a.test", allowed))

    for address in PRIVATE:
        with pytest.raises(ToolError, match="not a public address"):
            judge("11.0.0.1", address, allowed=["b.test", "10.9.0.0/16"])
    assert judge("11.0.0.1", "2a00::1") == ["11.0.0.1", "2a00::1"]
    assert judge("10.1.2.3", allowed=["10.0.0.0/8"]) == ["10.1.2.3"]


HIT = "Title\nhttps://b.test/\nA & B"


def test_searxng(cli, run, site):
    found = [{"title": "Title", "url": "https://b.test/", "content": "A &\n B"}] * 20
    answers = iter([{"results": found}, {"error": "busy"}, []])
    site.pages["/search"] = lambda: (200, {}, json.dumps(next(answers)).encode())
    configure(cli, search="searxng", search_url=site.url())
    hits, *odd = run(*(call("web_search", query=query) for query in ("a&b", "c", "d")))
    assert hits == "\n\n".join([HIT] * 8)
    assert site.requests[0][0] == "/search?q=a%26b&format=json"
    assert odd == ["a.test did not answer as searxng does."] * 2


def test_a_search_goes_through_the_proxy(cli, run, site):
    cli.environ["HTTP_PROXY"] = site.url("/", "127.0.0.1")
    site.pages["/search"] = 200, {}, b'{"results": []}'
    configure(cli, search="searxng", search_url="http://engine.test")
    assert run(call("web_search", query="a")) == ["Nothing was found."]
    assert site.requests[0][0] == "http://engine.test/search?q=a&format=json"


def test_brave(cli, run, site):
    hit = {"title": "Title", "url": "https://b.test/", "description": "<strong>A</strong> &amp; B"}
    site.pages["/res/v1/web/search"] = 200, {}, json.dumps({"web": {"results": [hit]}}).encode()
    configure(cli, search="brave", search_url=site.url())
    assert "BRAVE_API_KEY" in run(call("web_search", query="a"))[0]
    cli.environ["BRAVE_API_KEY"] = "key\n"
    assert run(call("web_search", query="a")) == [HIT]
    assert site.requests[0][1]["X-Subscription-Token"] == "key"


def test_searching_needs_no_key_but_approval_of_the_engines_host(cli, server, run, site):
    from ddgs.engines import ENGINES

    host = urlsplit(ENGINES["text"]["duckduckgo"].search_url).hostname
    cli.environ["DDGS_PROXY"] = site.url("/", "127.0.0.1")
    page = b'<div class="body"><h2>Title</h2><a href="https://b.test/">A &amp; B</a></div>'
    site.pages["/"] = 200, HTML, page
    assert run(call("web_search", query="title")) == [HIT]
    server.script += [call("web_search", query="title"), "Done."]
    cli("exec", "go")
    assert re.match(rf"Refused.*{host}", server.results[0])
    assert len(site.requests) == 1
