"""Loaded into the command under test, so that every name leads to loopback or nowhere."""

import os
import socket

LOOPBACK = "127.0.0.1"
ALWAYS = dict.fromkeys(("a.test", "b.test", LOOPBACK), LOOPBACK)
IN_TURN = {"once.test": [LOOPBACK], "fickle.test": [LOOPBACK, f"::ffff:{LOOPBACK}"]}


def resolve(host, port, *_, **__):
    name = host.decode() if isinstance(host, bytes) else host
    if not (address := IN_TURN[name].pop(0) if IN_TURN.get(name) else ALWAYS.get(name)):
        raise socket.gaierror("no such name")
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0))]


socket.getaddrinfo = resolve

# This library resolves names by itself, so the test's server is both its engine and its proxy.
if address := os.environ.get("DDGS_PROXY"):
    from ddgs.engines import ENGINES

    ENGINES["text"] = {"duckduckgo": ENGINES["text"]["duckduckgo"]}
    ENGINES["text"]["duckduckgo"].search_url = address
