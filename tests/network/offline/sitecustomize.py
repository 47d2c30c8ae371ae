"""Loaded into the command under test, so that no name is looked up by a daemon of the host's."""

import socket

real = socket.getaddrinfo


def resolve(host, port, family=0, type=0, proto=0, flags=0):
    host = "127.0.0.1" if host == "localhost" else host
    return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)


socket.getaddrinfo = resolve
