"""Runs of the real command that skip its imports, which are most of a short run.

Each is a process of its own that runs the installed program from its first line to its exit. It is
forked from a Python that has already imported Pegboard, so it shows nothing about start-up.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

MAIN = Path(__file__).with_name("preloaded_main.py")
PROGRAM = Path(sys.executable).with_name("pegboard")
LOCALE = {"LANG": "C.UTF-8"}
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


class Preloaded:
    def __init__(self):
        self._idle = deque()

    def can_run(self, program, environ):
        """Not another program, nor one with variables that Python reads as it starts."""
        special = {name: value for name, value in environ.items() if name.startswith(READ_AT_START)}
        return program == PROGRAM and special == LOCALE

    def run(self, argv, stdin, cwd, environ):
        # Two take turns, so that one run and the next have different hash seeds, as real ones do.
        forker = self._idle.popleft() if len(self._idle) > 1 else _Forker()
        done = forker.run([*map(str, argv)], stdin, cwd, environ)
        self._idle.append(forker)
        return done

    def close(self):
        for forker in self._idle:
            forker.close()


class _Forker:
    def __init__(self):
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", MAIN, str(theirs.fileno())],
                env=LOCALE,
                pass_fds=[theirs.fileno()],
                process_group=0,
                # Python sets its streams up for the kind of file that they are at the start.
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            )

    def run(self, argv, stdin, cwd, environ):
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (os.pipe() for _ in "012")
        request = {"argv": argv, "cwd": str(cwd), "env": {k: str(v) for k, v in environ.items()}}
        socket.send_fds(self._control, [b"!"], [their_in, their_out, their_err])
        for descriptor in (their_in, their_out, their_err):
            os.close(descriptor)
        self._control.sendall(f"{json.dumps(request)}\n".encode())
        with ThreadPoolExecutor() as threads:
            threads.submit(_write, our_in, stdin)
            printed = threads.map(_read, (our_out, our_err))
            try:
                status = self._control.recv(16)
                assert status, self._process.stderr.read().decode()
                return subprocess.CompletedProcess(argv, int(status), *printed)
            except BaseException:  # such as the test's time limit
                self.close()
                raise

    def close(self):
        with self._control, self._process:
            os.killpg(self._process.pid, signal.SIGKILL)


def _write(descriptor, text):
    with suppress(BrokenPipeError), open(descriptor, "w") as pipe:
        pipe.write(text)


def _read(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()
