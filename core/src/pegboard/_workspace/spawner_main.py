"""The spawner: a small program that lives inside the sandbox and starts commands there.

Standard input is a socket to Pegboard, on which the spawner greets with one byte. Each request is
one byte, with a channel and, for a command, its three standard streams. The spawner acknowledges
it with one byte on the channel, and then:

- COMMAND: the channel carries a line of JSON in and the exit status out. If Pegboard shuts it
  early, the command is stopped. If its input is a terminal, that becomes its controlling one.
- SOCKET: the channel carries a line of JSON in, and a new socket of the sandbox's network out.
- FILTER: a line of JSON in, and out the listener of a seccomp filter that later commands inherit.
- TERMINAL: the channel carries both ends of a new terminal out.
- BUSY: the channel carries "1" out if anything that was started here still runs.
- RETIRE, without a channel: the spawner ends once nothing runs.

When standard input closes, Pegboard has ended, perhaps by `kill -9`, and everything started here
is killed.

This file runs alone, under `python -I -S`, so it imports only the standard library.
"""

import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False  # Importing `typing` would slow every sandbox's start.
if TYPE_CHECKING:
    from typing import Any

GRACE_SECONDS = 1.0
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
SECCOMP_CALLS = {"x86_64": 317, "aarch64": 277, "riscv64": 277}
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 8, 32
TERMINAL_SIZE = (50, 160)  # rows and columns
COMMAND, SOCKET, FILTER, TERMINAL, BUSY, RETIRE = b"!", b"s", b"f", b"t", b"b", b"r"


class Spawner:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.channels: dict[int, socket.socket] = {}  # of commands that still run, by pid
        self.groups: set[int] = set()  # that may have members, even if their leader has ended
        self.deadlines: dict[int, float] = {}  # when to kill groups that were asked to stop
        self.retired = False

    def serve(self, control: socket.socket) -> None:
        wakeup, alarm = socket.socketpair()
        alarm.setblocking(False)
        signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
        # A command's `pkill python` must not take the spawner down and orphan the rest.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self.selector.register(control, selectors.EVENT_READ)
        self.selector.register(wakeup, selectors.EVENT_READ)
        while not self.retired or self.busy():
            for key, _ in self.selector.select(0.05 if self.deadlines else None):
                if key.fileobj is wakeup:
                    wakeup.recv(4096)
                elif key.fileobj is control:
                    request, descriptors, _, _ = socket.recv_fds(control, 1, 4)
                    if not request:
                        return
                    self.answer(request, descriptors)
                else:
                    self.stop(*key.data)
            self.reap()

    def answer(self, request: bytes, descriptors: list[int]) -> None:
        if request == RETIRE:
            self.retired = True
            return
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel = socket.socket(fileno=descriptors[0])
        channel.setblocking(True)
        with suppress(OSError):
            channel.send(b"!")
        if request == COMMAND:
            self.start(channel, descriptors[1:])
        elif request == BUSY:
            report(channel, self.busy())
        else:
            with channel, suppress(OSError, ValueError):
                made = make(request, channel)
                try:
                    socket.send_fds(channel, [b"!"], made)
                    channel.recv(1)  # until Pegboard has taken them, and closes the channel
                finally:
                    for descriptor in made:
                        os.close(descriptor)

    def start(self, channel: socket.socket, streams: list[int]) -> None:
        # A shell on a terminal ignores TERM, and passes HUP on to its jobs.
        stop_with = signal.SIGHUP if os.isatty(streams[0]) else signal.SIGTERM
        try:
            pid = spawn(**read_json(channel), streams=streams)
        except Exception as error:  # Whatever is wrong, the other commands must live on.
            with suppress(OSError):
                os.write(streams[2], f"{error}\n".encode(errors="replace"))
            report(channel, 127)
        else:
            self.channels[pid] = channel
            self.groups.add(pid)
            self.selector.register(channel, selectors.EVENT_READ, (pid, stop_with))
        finally:
            for descriptor in streams:
                os.close(descriptor)

    def busy(self) -> bool:
        return self.reap() or bool(self.groups)

    def stop(self, pid: int, number: int) -> None:
        self.selector.unregister(self.channels[pid])
        signal_group(pid, number)
        self.deadlines[pid] = time.monotonic() + GRACE_SECONDS

    def reap(self) -> bool:
        """Report the commands that have ended. True if children remain, such as daemons."""
        has_children = False
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if channel := self.channels.pop(ended[0], None):
                    with suppress(KeyError):
                        self.selector.unregister(channel)
                    report(channel, os.waitstatus_to_exitcode(ended[1]))
            has_children = True
        self.groups = {group for group in self.groups if signal_group(group, 0)}
        for group, deadline in list(self.deadlines.items()):
            if group not in self.groups:
                del self.deadlines[group]
            elif time.monotonic() > deadline:
                signal_group(group, signal.SIGKILL)
                del self.deadlines[group]
        return has_children

    def kill_everything(self) -> None:
        for group in self.groups:
            signal_group(group, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self.groups and time.monotonic() < deadline:
            time.sleep(0.005)
            self.reap()
        for group in self.groups:
            signal_group(group, signal.SIGKILL)
        # Daemons leave their group, but become our children as each parent dies.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-1, os.WNOHANG)
                for pid in children():
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)


def spawn(argv: list[str], cwd: str, env: dict[str, str], streams: list[int]) -> int:
    """Start a command in a session of its own, so that it cannot compete for the user's terminal.

    Not by `posix_spawn`, which cannot do that in Pythons built for an old libc, as conda's are.
    """
    stdin, stdout, stderr = streams
    child = subprocess.Popen(
        argv,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd=cwd,
        env=env,
        start_new_session=True,
        preexec_fn=take_terminal if os.isatty(stdin) else None,  # noqa: PLW1509 (one thread)
    )
    child.returncode = 0  # `reap` collects the real one, and Popen must not get there first.
    return child.pid


def take_terminal() -> None:
    import fcntl
    import termios

    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def make(request: bytes, channel: socket.socket) -> list[int]:
    """The descriptors that a request asks for."""
    if request == SOCKET:
        return [socket.socket(*read_json(channel)).detach()]
    if request == FILTER:
        return [add_filter(read_json(channel))]
    import termios

    master, slave = os.openpty()
    termios.tcsetwinsize(slave, TERMINAL_SIZE)
    return [master, slave]


def add_filter(hexadecimal: str) -> int:
    import ctypes
    import struct

    if sys.platform != "linux" or os.uname().machine not in SECCOMP_CALLS:
        raise OSError("There is no seccomp here.")
    libc, number = ctypes.CDLL(None), SECCOMP_CALLS[os.uname().machine]
    program = bytes.fromhex(hexadecimal)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # From Linux 5.19, a call that is being looked at can be shielded from signals.
    for flags in (NEW_LISTENER | WAIT_KILLABLE, NEW_LISTENER):
        words = map(ctypes.c_long, (number, SET_MODE_FILTER, flags))
        if (listener := int(libc.syscall(*words, header))) >= 0:
            return listener
    raise OSError("The kernel took no such filter.")


def read_json(channel: socket.socket) -> "Any":
    with channel.makefile("rb") as lines:
        return json.loads(lines.readline())


def report(channel: socket.socket, status: int) -> None:
    with channel, suppress(OSError):
        channel.send(b"%d" % status)


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def children() -> list[int]:
    """This process's children, on Linux. Elsewhere no orphan falls to it."""
    found = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        with suppress(OSError, ValueError), open(f"/proc/{int(name)}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def main() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    spawner = Spawner()
    try:
        with socket.socket(fileno=0) as control:
            control.send(b"!")
            spawner.serve(control)
    finally:
        spawner.kill_everything()


if __name__ == "__main__":
    main()
