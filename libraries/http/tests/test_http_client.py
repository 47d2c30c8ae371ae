"""Nothing here opens a connection. The providers' tests send requests through real proxies."""

import asyncio
import sys

import pytest

from pegboard import ConfigError
from pegboard_http import http_client, proxy_for


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://a.corp.invalid", False),
        ("https://me:pw@corp.invalid:8443", False),
        ("http://localhost:1", False),
        ("http://127.0.0.2", False),
        ("http://[::1]:1", False),
        ("https://b.invalid", True),
        ("http://localhost@b.invalid", True),
        ("http://localhost.b.invalid", True),
    ],
)
def test_no_proxy_and_this_computer_are_reached_directly(url, proxied):
    environ = {"all_proxy": "proxy.invalid:3128", "NO_PROXY": "x.invalid, .corp.invalid"}
    assert proxy_for(url, environ) == ("http://proxy.invalid:3128" if proxied else None)


def test_variables_that_do_not_concern_the_request_do_no_harm(monkeypatch):
    environ = {
        "HTTP_PROXY": "http://proxy.invalid:3128",
        "ALL_PROXY": "socks://proxy.invalid:1080",
        "NO_PROXY": "fd00::/8,[::1]",
        "SSL_CERT_FILE": "/gone",
    }
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    asyncio.run(http_client("http://a.invalid", environ).aclose())
    assert proxy_for("http://a.invalid", environ) == environ["HTTP_PROXY"]


@pytest.mark.parametrize(
    ("variable", "value", "problem"),
    [
        ("HTTPS_PROXY", "ftp://me:hunter2@proxy.invalid", "must be like"),
        ("HTTPS_PROXY", "http://me:hunter2/@proxy.invalid", "must be like"),
        ("ALL_PROXY", "socks5://proxy.invalid:1080", "needs the socksio package"),
        ("SSL_CERT_FILE", "/gone", "No such file"),
        ("REQUESTS_CA_BUNDLE", "/gone", "No such file"),
    ],
)
def test_an_unusable_variable_is_explained(monkeypatch, variable, value, problem):
    monkeypatch.setitem(sys.modules, "socksio", None)
    with pytest.raises(ConfigError, match=f"variables cannot be used: .*{problem}") as caught:
        http_client("https://a.invalid", {variable: value})
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None
