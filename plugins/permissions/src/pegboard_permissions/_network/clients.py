"""Which command is at the other end of a connection, so that a question can name it."""

import asyncio
import os
import shlex
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

MAX_COMMAND = 2000
TCP_ESTABLISHED = 1


class Client:
    """Something that wants a connection, and that is known already."""

    def __init__(self, command: str, who: str = "this command") -> None:
        self._command, self._who = command, who

    async def command(self) -> str:
        """Nothing if it cannot be told."""
        return self._command

    def who(self, command: str) -> str:
        return self._who if command else "a command in the sandbox"

    async def has_gone(self) -> bool:
        return False


class Connected(Client):
    """A process in the sandbox. Where it cannot be traced, the latest command is named as such."""

    def __init__(self, connection: socket.socket, latest: Sequence[str]) -> None:
        super().__init__(_as_typed(latest), "the latest command, or a job beside it,")
        self._connection = connection
        self._ports = (0, 0)
        with suppress(OSError):  # It has hung up already.
            self._ports = (connection.getpeername()[1], connection.getsockname()[1])

    async def command(self) -> str:
        if traced := await asyncio.to_thread(_command_of, self._ports):
            self._command, self._who = traced, "this command"
        return self._command

    async def has_gone(self) -> bool:
        if sys.platform != "linux":
            return False
        with suppress(OSError):
            state = self._connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0]
            if state == TCP_ESTABLISHED:
                return False
        # It may only have finished sending, and still wait for the reply.
        return not await asyncio.to_thread(_command_of, self._ports)


def _command_of(ports: tuple[int, int]) -> str:
    """The command that started the process whose socket leads from one port to the other."""
    for processes in _sandboxed_processes() if sys.platform == "linux" else ():
        wanted = {f"socket:[{inode}]" for inode in _inodes(processes[0], ports)}
        for process in processes if wanted else ():
            with suppress(OSError):
                if wanted.intersection(_open_files(process)):
                    # Each command leads a session, though it may have ended before its children.
                    leader = Path("/proc", str(os.getsid(int(process.name))))
                    return _command_line(leader) or _command_line(process)
    return ""


def _sandboxed_processes() -> list[list[Path]]:
    """The processes of each network other than ours."""
    ours, networks = os.readlink("/proc/self/ns/net"), dict[str, list[Path]]()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            networks.setdefault(os.readlink(process / "ns/net"), []).append(process)
    return [processes for name, processes in networks.items() if name != ours]


def _inodes(process: Path, ports: tuple[int, int]) -> Iterator[str]:
    for table in ("net/tcp", "net/tcp6"):
        with suppress(OSError):
            for line in (process / table).read_text().splitlines()[1:]:
                _, local, remote, *_, inode = line.split()[:10]
                if (int(local[-4:], 16), int(remote[-4:], 16)) == ports:
                    yield inode


def _open_files(process: Path) -> Iterator[str]:
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            yield os.readlink(descriptor)


def _command_line(process: Path) -> str:
    with suppress(OSError):
        words = (process / "cmdline").read_bytes().rstrip(b"\0").decode(errors="replace")
        return _as_typed(words.split("\0"))
    return ""


def _as_typed(argv: Sequence[str]) -> str:
    is_script = len(argv) == 3 and argv[1] == "-c" and argv[0].endswith("sh")
    # A program that renames itself, as npm does, leaves one word.
    text = argv[-1] if is_script or len(argv) == 1 else shlex.join(argv)
    return text if len(text) <= MAX_COMMAND else f"{text[:MAX_COMMAND]} …"
