"""A network namespace of the test's own, with nothing in it but a loopback."""

import json
import os
import shlex
import socket
import subprocess
import sys

from support import lacking, need

# It holds the namespace open, and makes sockets in it for the test's servers and clients.
HOLDER = """
import fcntl, json, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
control = socket.socket(fileno=0)
control.send(b"!")
while request := control.recv(100):
    with socket.socket(*json.loads(request)) as made:
        socket.send_fds(control, [b"!"], [made.fileno()])
"""


class Network:
    """`enter` is what goes before a command that is to run in it."""

    def __init__(self):
        if sys.platform != "linux":
            lacking("network namespaces are Linux's")
        is_root = os.getuid() == 0
        own_user = [] if is_root else ["--map-current-user", "--keep-caps"]
        self._control, theirs = socket.socketpair()
        with theirs:
            argv = [need("unshare"), "--net", *own_user, sys.executable, "-ISc", HOLDER]
            self._holder = subprocess.Popen(argv, stdin=theirs)
        if not self._control.recv(1):
            self.close()
            lacking("a network namespace cannot be made here")
        same_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.enter = [need("nsenter"), f"--target={self._holder.pid}", "--net", *same_user]

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        self._control.send(json.dumps([family, kind]).encode())
        _, (descriptor,), _, _ = socket.recv_fds(self._control, 1, 1)
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def serve(self, server_class, *arguments):
        """An instance of a `socketserver` class that listens in here."""

        def server_bind(server):
            server.socket.close()
            server.socket = self.socket()
            server_class.server_bind(server)

        return type("Inside", (server_class,), {"server_bind": server_bind})(*arguments)

    def wrap(self, program, script):
        """Write a script that runs the program in here, and return its path."""
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*self.enter, str(program)])} "$@"\n')
        script.chmod(0o755)
        return script

    def close(self):
        self._control.close()
        self._holder.wait()
