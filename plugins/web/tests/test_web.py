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
from urllib.parse import urlsplit

import pytest

import support
from pegboard import ToolError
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

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests = {}, []
        self.names = dict.fromkeys(("a.test", "b.test", "127.0.0.1"), "127.0.0.1")

    def url(self, path="/", host="a.test"):
        return f"http://{host}:{self.server_port}{path}"

    def resolve(self, host, port, *_, **__):
        if (name := host.decode() if isinstance(host, bytes) else host) not in self.names:
            raise socket.gaierror("no such name")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (self.names[name], port or 0))]

    def handle_error(self, *_):
        pass  # A client that refuses an answer hangs up.


@pytest.fixture
def site(monkeypatch):
    with Site() as site:
        monkeypatch.setattr(socket, "getaddrinfo", site.resolve)
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def start(rig, **settings):
    rig.start("web", settings={"web": {"allow_private": ["a.test"], **settings}})
    return lambda url, **more: rig.call("web_fetch", url=url, **more)


def test_a_page_becomes_markdown(rig, site):
    page = b"""<meta charset="latin-1"><style>p {}</style><h1>Caf\xe9</h1><script>run()</script>
    <p>See <a href="../b">a_b</a> <img alt="a cat" src="data:x"><pre>if x:\n    y</pre>"""
    site.pages["/docs/a"] = 200, HTML, page
    text = start(rig)(site.url("/docs/a")).text
    assert text == f"# Café\n\nSee [a_b]({site.url('/b')}) a cat\n\n```\nif x:\n    y\n```"
    assert site.requests[0][1]["Host"] == f"a.test:{site.server_port}"


def test_the_pages_of_a_long_text_join_up_and_cost_one_download(rig, site):
    whole = "".join(f"{n} é😀\n" for n in range(6000))
    site.pages["/"] = 200, TEXT, whole.encode()
    fetch, offset, parts = start(rig), 0, []
    while more := re.search(
        r"\n\[Up to .*=(\d+)\.]$", text := fetch(site.url(), offset=offset).text
    ):
        parts.append(text[: more.start()])
        offset = int(more[1])
    assert ("".join(parts) + text, len(site.requests)) == (whole, 1)
    assert len(parts) > 1
    assert fetch(site.url(), offset=10**6).status == "error"


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ((404, HTML, b"gone"), "404"),
        ((200, {"Content-Type": "image/png"}, b"x"), "not text"),
        ((200, TEXT, b"x" * (6 << 20)), "larger than 5 MiB"),
        ((200, {**TEXT, "Content-Encoding": "gzip"}, gzip.compress(bytes(6 << 20))), "larger"),
        ((200, {**TEXT, "Content-Encoding": "gzip, gzip"}, b""), "compressed"),
        ((302, {"Location": "/"}, b""), "redirected more than 5"),
        ((302, {"Location": "file:///nowhere"}, b""), "not a whole http"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_an_error_that_says_why(rig, site, page, problem):
    site.pages["/"] = page
    result = start(rig)(site.url())
    assert (result.status, problem in result.text) == ("error", True), result.text


def test_a_silent_server_is_given_up_on(rig, site):
    done = threading.Event()
    site.pages["/"] = done.wait
    assert "took more than 0.1 s" in start(rig, timeout=0.1)(site.url()).text
    done.set()


def test_each_domain_is_asked_about_and_a_redirect_does_not_get_round_that(rig, site):
    settings = {"web": {"allow_private": ["127.0.0.1/32"]}}
    rig.start("web", "permissions", allow_all=False, settings=settings)
    site.pages["/"] = 302, {"Location": "/next"}, b""
    site.pages["/next"] = 302, {"Location": site.url("/end", "b.test")}, b""
    rig.answers += "sn"
    for _ in range(2):
        assert site.url("/end", "b.test") in rig.call("web_fetch", url=site.url()).text
    assert rig.call("web_fetch", url=site.url("/end", "b.test")).status == "denied"
    assert [re.search(r"\w\.test", question.text)[0] for question in rig.questions] == [
        "a.test",
        "b.test",
    ]
    assert {path for path, _ in site.requests} == {"/", "/next"}


@pytest.mark.parametrize("host", ["b.test", "127.0.0.1", "a.test@b.test"])
def test_loopback_is_refused_unless_the_user_allows_it(rig, site, host):
    assert "not a public address" in start(rig)(site.url(host=host)).text
    assert site.requests == []


def test_the_address_is_checked_again_after_a_redirect(rig, site, monkeypatch):
    # Loopback stands in for a public address until the first answer, and is then itself again.
    def redirect():
        patch.undo()
        return 302, {"Location": "/secret"}, b""

    site.pages["/"] = redirect
    with monkeypatch.context() as patch:
        patch.setattr("pegboard_web._addresses._is_public", lambda _: True)
        assert "not a public address" in start(rig)(site.url(host="b.test")).text
    assert [path for path, _ in site.requests] == ["/"]


def test_the_checked_address_is_used_and_the_certificate_must_fit_the_name(
    rig, site, tmp_path, monkeypatch
):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=a.test"
    options = ["-addext", "subjectAltName=DNS:a.test", "-keyout", key, "-out", certificate]
    subprocess.run([support.need("openssl"), *make.split(), *options], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site.socket = context.wrap_socket(site.socket, server_side=True)
    site.pages["/"] = 200, TEXT, b"secure"

    def once(host, *more, **options):
        found = site.resolve(host, *more, **options)
        if host != "127.0.0.1":
            del site.names[host]
        return found

    monkeypatch.setattr(socket, "getaddrinfo", once)
    fetch = start(rig, allow_private=["a.test", "b.test"])
    assert fetch(f"https://a.test:{site.server_port}").text == "secure"
    assert "certificate" in fetch(f"https://b.test:{site.server_port}").text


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


@pytest.mark.parametrize("url", ["", "a.test/page", "file:///nowhere", "http://", "http://a b/"])
def test_what_is_no_web_address_is_an_error(rig, site, url):
    assert "not a whole http" in start(rig)(url).text


HIT = "Title\nhttps://b.test/\nA & B"


def test_searxng(rig, site):
    found = [{"title": "Title", "url": "https://b.test/", "content": "A &\n B"}] * 20
    site.pages["/search"] = 200, {}, json.dumps({"results": found}).encode()
    start(rig, search="searxng", search_url=site.url())
    assert rig.call("web_search", query="a&b").text == "\n\n".join([HIT] * 8)
    assert site.requests[0][0] == "/search?q=a%26b&format=json"


def test_brave(rig, site):
    hit = {"title": "Title", "url": "https://b.test/", "description": "<strong>A</strong> &amp; B"}
    site.pages["/res/v1/web/search"] = 200, {}, json.dumps({"web": {"results": [hit]}}).encode()
    rig.environ["BRAVE_API_KEY"] = ""
    start(rig, search="brave", search_url=site.url())
    assert "BRAVE_API_KEY" in rig.call("web_search", query="a").text
    rig.environ["BRAVE_API_KEY"] = "key\n"
    assert rig.call("web_search", query="a").text == HIT
    assert site.requests[0][1]["X-Subscription-Token"] == "key"


def test_searching_needs_no_key_and_asks_about_the_engines_host(rig, site, monkeypatch):
    from ddgs.engines import ENGINES

    # The library resolves names by itself, so it is left with one engine, at a bare address.
    engine = ENGINES["text"]["duckduckgo"]
    host = urlsplit(engine.search_url).hostname
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
    monkeypatch.setattr(engine, "search_url", site.url(host="127.0.0.1"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    page = b'<div class="body"><h2>Title</h2><a href="https://b.test/">A &amp; B</a></div>'
    site.pages["/"] = 200, HTML, page
    rig.start("web", "permissions", allow_all=False)
    rig.answers += "y"
    assert rig.call("web_search", query="title").text == HIT
    assert host in rig.questions[0].text
