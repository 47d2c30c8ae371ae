"""The far end of one connection. ssh starts it, and it speaks on its standard input and output."""

import asyncio
import base64
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, cast

from pegboard import Board, ConfigError, Json, PegboardError
from pegboard_sharing import _sockets
from pegboard_sharing._link import MAX_LINE_BYTES, Link
from pegboard_sharing._remote._keeper import REPORT
from pegboard_sharing._remote._listeners import watch_ports
from pegboard_sharing._remote._runs import Run
from pegboard_sharing._remote._tunnel import CHUNK_BYTES, FORMAT, Streams, Tunnel
from pegboard_sharing._service import SharedSessions

# With -P, a folder named pegboard in the project is not imported in place of the program.
PEGBOARD = (sys.executable, "-P", "-m", "pegboard")


async def bridge(board: Board) -> None:
    link = await _standard_streams()
    link.send("hello", format=FORMAT, version=version("pegboard-core"))
    await _Bridge(board, link).run()


class _Bridge:
    def __init__(self, board: Board, link: Link) -> None:
        self._sessions, self._cache = SharedSessions(board), board.folders.cache
        self._tunnel = Tunnel(link, self._answer, self._dial)
        self._watching: tuple[int, asyncio.Task[None]] | None = None
        self._ports: list[int] = []
        self._ports_known = asyncio.Event()

    async def run(self) -> None:
        await self._tunnel.run()

    async def _answer(self, request: Json) -> object:
        if request["kind"] == "session":
            return await self._find_session(request)
        run = Run(self._cache, request["run"])
        match request["kind"]:
            case "input":
                run.add_input(request["offset"], base64.b64decode(request["data"]))
            case "start":
                run.start([*PEGBOARD, *request["argv"]], _folder(request["folder"]))
            case "read":
                self._watch(run.pid)
                return await run.read(request["offsets"])
            case "interrupt":
                run.interrupt()
            case "forget":
                run.forget()
        return None

    async def _find_session(self, request: Json) -> Json:
        """See to it that a process has the session open. An empty id asks for a new session."""
        wanted: str | None = request["session"]
        opened: Json = {"session": wanted, "prompt": None, "unused": []}
        if not (wanted and await self._sessions.locate(wanted)):
            again = [] if wanted is None else [f"--again={wanted}"]
            opened = await _start_keeper([*again, *request["argv"]], _folder(request["folder"]))
        if not (found := await self._sessions.locate(str(opened["session"]))):
            raise PegboardError("The session ended as soon as it had opened.")
        self._watch(found[1]["pid"])
        return {**opened, "session": found[1]["id"]}

    async def _dial(self, target: str | int) -> Streams | None:
        if isinstance(target, str):
            found = await self._sessions.locate(target)
            return await _sockets.connect(found[0]) if found else None
        await self._ports_known.wait()  # A browser may be back before they are.
        return await asyncio.open_connection("localhost", target) if target in self._ports else None

    def _watch(self, pid: int) -> None:
        """Forward this process's servers, in place of any other's."""
        if self._watching and self._watching[0] == pid:
            return
        if self._watching:
            self._watching[1].cancel()
        self._watching = pid, asyncio.create_task(watch_ports(pid, self._offer))

    async def _offer(self, ports: list[int]) -> None:
        self._ports = ports
        self._ports_known.set()
        with suppress(PegboardError):
            await self._tunnel.ask("ports", ports=ports)


async def _start_keeper(argv: list[str], cwd: Path) -> Json:
    # Not asyncio's own kind of child, which is killed when the loop that made it ends.
    keeper = subprocess.Popen(
        [*PEGBOARD, "remote", "keep", *argv],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    said = []
    with cast(IO[bytes], keeper.stdout) as output:
        while line := (await asyncio.to_thread(output.readline)).decode(errors="replace"):
            if line.startswith(REPORT):
                opened: Json = json.loads(line.removeprefix(REPORT))
                return opened
            said.append(line.removeprefix("pegboard: "))
    raise ConfigError("".join(said).strip() or "The session did not start.")


def _folder(name: str) -> Path:
    """As with scp, a relative name starts from where the login does."""
    if not (folder := Path(os.path.expanduser(name)).absolute()).is_dir():
        raise ConfigError(f"There is no folder {folder}.")
    return folder


async def _standard_streams() -> Link:
    """Threads copy them, as they may be pipes, two sockets or one, by who started us."""
    ours, theirs = socket.socketpair()

    def copy_in() -> None:
        with suppress(OSError):
            while data := os.read(0, CHUNK_BYTES):
                theirs.sendall(data)
        theirs.shutdown(socket.SHUT_WR)

    def copy_out() -> None:
        with suppress(OSError), open(1, "wb", closefd=False) as output:
            while data := theirs.recv(CHUNK_BYTES):
                output.write(data)
                output.flush()

    for copy in (copy_in, copy_out):
        threading.Thread(target=copy, daemon=True).start()
    return Link(*await asyncio.open_connection(sock=ours, limit=MAX_LINE_BYTES))
