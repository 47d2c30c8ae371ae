"""Two computers, as two network namespaces, with a real sshd and a cable that can be cut."""

import os
import shlex
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import eventually, need
from support.chat_server import ChatServer
from support.command import Command
from support.network import Network

PORT = 2222


class Cable:
    """Carries TCP from a port in one network to the same port in the other."""

    def __init__(self, near, far):
        self._far, self._sockets, self._is_whole = far, [], True
        self._dead = set()
        self._listener = near.socket()
        self._listener.bind(("127.0.0.1", PORT))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, silently=False):
        """Silently, as when a laptop sleeps: neither end is told."""
        self._is_whole = False
        self._dead |= set(self._sockets)
        for each in () if silently else self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._is_whole = True

    def close(self):
        self._sockets.append(self._listener)
        self.cut()
        for each in self._sockets:
            each.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if not self._is_whole:
                    near.close()
                    continue
                far = self._far.socket()
                far.connect(("127.0.0.1", PORT))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._dead:
                target.sendall(data)
            if source not in self._dead:
                target.shutdown(socket.SHUT_WR)


@pytest.fixture
def computers(tmp_path, sandbox_proofs):
    """`here` has no model, and `there` has Pegboard where the docs say to put it."""
    sshd = need("/usr/sbin/sshd")
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    here, there = Command(tmp_path / "here"), Command(tmp_path / "there")
    with ExitStack() as stack:
        near, far = (stack.enter_context(closing(Network())) for _ in range(2))
        model = stack.enter_context(far.serve(ChatServer))
        stack.callback(model.shutdown)
        there.use(model)
        sandbox_proofs(there.home)
        installed = tmp_path / "there" / ".local" / "bin" / "pegboard"
        installed.parent.mkdir(parents=True)
        installed.symlink_to(there.program)
        _configure_ssh(tmp_path, here, {**there.environ, "PATH": "/usr/bin:/bin"})
        here.program = near.wrap(here.program, tmp_path / "pegboard")
        argv = [*far.enter, sshd, "-D", "-E", tmp_path / "sshd.log", "-f", tmp_path / "sshd_config"]
        daemon = stack.enter_context(subprocess.Popen(argv))
        stack.callback(daemon.terminate)
        stack.callback(_end_sessions, there)
        eventually((tmp_path / "sshd.pid").exists)
        yield SimpleNamespace(
            here=here,
            there=there,
            near=near,
            far=far,
            model=model,
            installed=installed,
            cable=stack.enter_context(closing(Cable(near, far))),
            remote=f"--remote=devbox:{there.workspace}",
        )


def _configure_ssh(folder, here, environ):
    for key in ("host_key", "user_key"):
        keygen = [need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(keygen, check=True)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # The service would make it.
    variables = " ".join(f'"{name}={value}"' for name, value in environ.items())
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{PORT}\nHostKey {folder}/host_key\nPidFile {folder}/sshd.pid\n"
        f"AuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\nUsePAM no\nUseDNS no\n"
        f"AllowTcpForwarding no\nSetEnv {variables}\n"
    )
    (folder / "known_hosts").write_text(f"* {(folder / 'host_key.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"Host devbox\nHostName 127.0.0.1\nPort {PORT}\nIdentityFile {folder}/user_key\n"
        f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
    )
    # ssh finds its config by the account's real home folder, whatever HOME says.
    ssh = folder / "bin" / "ssh"
    ssh.parent.mkdir()
    argv = shlex.join([need("ssh"), "-F", str(folder / "ssh_config")])
    ssh.write_text(f'#!/bin/sh\nexec {argv} "$@"\n')
    ssh.chmod(0o755)
    here.environ["PATH"] = f"{ssh.parent}:{here.environ['PATH']}"


def _end_sessions(there):
    """They are detached, and those whose link was cut would wait for half an hour."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("PEGBOARD_HOME") == str(there.home):
                process.terminate()
