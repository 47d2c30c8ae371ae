"""Handing the environment's proxy and certificate authorities to httpx.

httpx can read these itself, with `trust_env`, but it reads the process's environment and not the
board's, sends loopback to the proxy, leaves out the system's authorities, and fails on variables
that do not concern the request, such as an IPv6 network in NO_PROXY.
"""

import re
import ssl
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from pegboard import ConfigError

# httpx imports its command line if it can, and with that rich, click and pygments. None in
# `sys.modules` makes that optional import fail, which saves most of the time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

LOOPBACK = r"localhost|127(\.\d+){3}|::1"


def http_client(url: str, environ: Mapping[str, str], **options: Any) -> httpx.AsyncClient:
    """A client for requests to the server of `url`. `options` go to `httpx.AsyncClient`.

    Pass `board.environ`. Raises `ConfigError` if its proxy or CA variables cannot be used.
    """
    proxy = proxy_for(url, environ)
    try:
        options = {"proxy": proxy, "verify": _ssl_context(url, environ), **options}
        return httpx.AsyncClient(trust_env=False, **options)
    except OSError as error:
        problem = str(error)
    except (ValueError, httpx.InvalidURL):  # Its text may quote the proxy's password.
        problem = "a proxy must be like http://HOST:PORT, or begin with https:// or socks5://."
    except ImportError:
        problem = "a SOCKS proxy needs the socksio package."
    raise ConfigError(f"The proxy or CA variables cannot be used: {problem}")


def proxy_for(url: str, environ: Mapping[str, str]) -> str | None:
    """The proxy that `environ` names for this URL. Loopback never has one."""

    def variable(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    target = httpx.URL(url)
    proxy = variable(target.scheme) or variable("all")
    if not proxy or re.fullmatch(LOOPBACK, target.host):
        return None
    if proxy_bypass_environment(target.netloc.decode(), {"no": variable("no")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _ssl_context(url: str, environ: Mapping[str, str]) -> ssl.SSLContext:
    if httpx.URL(url).scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading authorities is slow: trust none.
    file = environ.get("SSL_CERT_FILE") or environ.get("REQUESTS_CA_BUNDLE") or None
    folder = environ.get("SSL_CERT_DIR") or None
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return _usual_authorities()


@cache  # Loading them takes 30 ms, which each session, sub-agent and fetch would pay again.
def _usual_authorities() -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # Some systems give Python none.
    return context
