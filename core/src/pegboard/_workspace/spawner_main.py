"""The spawner: a small program that lives inside the sandbox and starts commands there.

Standard input is a socket to Pegboard. For each command it brings one byte and four descriptors:
a channel, and the command's three standard streams. The channel carries a line of JSON in and the
exit status out; if Pegboard shuts it early, the command is stopped. When the socket closes,
Pegboard has ended, perhaps by `kill -9`, and everything started here is killed.

It greets with one byte. With `--listen` a second follows, with a socket that listens in here.

This file runs alone, under `python -I -S`, so it imports only the standard library.
"""

import json
import os
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 1.0
PR_SET_CHILD_SUBREAPER = 36


class Spawner:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.channels: dict[int, socket.socket] = {}  # of commands that still run, by pid
        self.groups: set[int] = set()  # that may have members, even if their leader has ended
        self.deadlines: dict[int, float] = {}  # when to kill groups that were asked to stop

    def serve(self, control: socket.socket) -> None:
        wakeup, alarm = socket.socketpair()
        alarm.setblocking(False)
        signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
        # A command's `pkill python` must not take the spawner down and orphan the rest.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self.selector.register(control, selectors.EVENT_READ)
        self.selector.register(wakeup, selectors.EVENT_READ)
        while True:
            for key, _ in self.selector.select(0.05 if self.deadlines else None):
                if key.fileobj is wakeup:
                    wakeup.recv(4096)
                elif key.fileobj is control:
                    _, descriptors, _, _ = socket.recv_fds(control, 1, 4)
                    if not descriptors:
                        return
                    self.start(*descriptors)
                else:
                    self.stop(key.data)
            self.reap()

    def start(self, channel_fd: int, *streams: int) -> None:
        for descriptor in (channel_fd, *streams):
            os.set_inheritable(descriptor, False)
        channel = socket.socket(fileno=channel_fd)
        channel.setblocking(True)
        try:
            with channel.makefile("rb") as lines:
                pid = spawn(**json.loads(lines.readline()), streams=streams)
        except (OSError, ValueError) as error:
            with suppress(OSError):
                os.write(streams[2], f"{error}\n".encode(errors="replace"))
            report(channel, 127)
        else:
            self.channels[pid] = channel
            self.groups.add(pid)
            self.selector.register(channel, selectors.EVENT_READ, pid)
        finally:
            for descriptor in streams:
                os.close(descriptor)

    def stop(self, pid: int) -> None:
        self.selector.unregister(self.channels[pid])
        signal_group(pid, signal.SIGTERM)
        self.deadlines[pid] = time.monotonic() + GRACE_SECONDS

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if channel := self.channels.pop(ended[0], None):
                    with suppress(KeyError):
                        self.selector.unregister(channel)
                    report(channel, os.waitstatus_to_exitcode(ended[1]))
        self.groups = {group for group in self.groups if signal_group(group, 0)}
        for group, deadline in list(self.deadlines.items()):
            if group not in self.groups:
                del self.deadlines[group]
            elif time.monotonic() > deadline:
                signal_group(group, signal.SIGKILL)
                del self.deadlines[group]

    def kill_everything(self) -> None:
        for group in self.groups:
            signal_group(group, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while self.groups and time.monotonic() < deadline:
            time.sleep(0.005)
            self.reap()
        for group in self.groups:
            signal_group(group, signal.SIGKILL)
        # Daemons leave their group, but fall to us as each parent dies.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-1, os.WNOHANG)
                for pid in children():
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)


def spawn(argv: list[str], cwd: str, env: dict[str, str], streams: tuple[int, ...]) -> int:
    os.chdir(cwd)
    os.environ["PATH"] = env.get("PATH", os.defpath)  # where posix_spawnp looks
    return os.posix_spawnp(
        argv[0],
        argv,
        env,
        file_actions=[(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(streams)],
        setsid=True,  # its own group, and no terminal to compete for
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these
    )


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
            if "--listen" in sys.argv:
                with socket.create_server(("127.0.0.1", 0)) as listener:
                    socket.send_fds(control, [b"!"], [listener.fileno()])
            spawner.serve(control)
    finally:
        spawner.kill_everything()


if __name__ == "__main__":
    main()
