"""Loaded into the command under test, so that it connects to loopback or nowhere."""

import os
import socket
import sys

LOOPBACK = "127.0.0.1"
ALWAYS = dict.fromkeys(("a.test", "b.test", LOOPBACK), LOOPBACK)
ALWAYS |= {"public.test": "11.0.0.1", "other.test": "11.0.0.2", "six.test": "2a00::1"}
IN_TURN = {"once.test": [LOOPBACK], "fickle.test": [LOOPBACK, f"::ffff:{LOOPBACK}"]}


def resolve(host, port, *_, **__):
    name = host.decode() if isinstance(host, bytes) else host
    if not (address := IN_TURN[name].pop(0) if IN_TURN.get(name) else ALWAYS.get(name)):
        raise socket.gaierror("no such name")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0))]


def only_loopback(event, arguments):
    """The public addresses above are for naming to the test's proxy, never for connecting to."""
    if event == "socket.connect" and isinstance(to := arguments[1], tuple) and to[0] != LOOPBACK:
        raise OSError(f"the test does not let {to[0]} be reached")


socket.getaddrinfo = resolve
sys.addaudithook(only_loopback)

# This library resolves names by itself, so the test's server is both its engine and its proxy.
if address := os.environ.get("DDGS_PROXY"):
    from ddgs.engines import ENGINES

    ENGINES["text"] = {"duckduckgo": ENGINES["text"]["duckduckgo"]}
    ENGINES["text"]["duckduckgo"].search_url = address
