"""Where a process listens for other windows: a Unix socket in the data folder, for each session.

Whoever connects can answer the session's questions. So they must first send a secret from a file
beside the socket, which the agent cannot read even where its sandbox lets it reach a socket.
"""

import asyncio
import hashlib
import hmac
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from pegboard_sharing._link import MAX_LINE_BYTES, Link

FOLDER = "sharing-1"  # The number is the format of its files and of what crosses its sockets.
SECRET_SECONDS = 5


def find(folder: Path, session_id: str | None = None) -> list[Path]:
    """The sockets of one session, or of all. A process that was killed leaves a dead one."""
    return sorted(folder.glob(f"{_stem(session_id) if session_id else ''}*.sock"))


async def connect(path: Path) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
    with suppress(OSError), _short(path) as address:
        secret = path.with_suffix(".secret").read_bytes()
        reader, writer = await asyncio.open_unix_connection(address, limit=MAX_LINE_BYTES)
        writer.write(secret)
        return reader, writer
    return None


@asynccontextmanager
async def listening(
    folder: Path, session_id: str, serve: Callable[[Link], Awaitable[None]]
) -> AsyncIterator[None]:
    """The caller holds the session's lock, so any other socket for it is out of date."""
    secret = os.urandom(32)
    visits: set[asyncio.Task[None]] = set()

    async def visit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, EOFError):
                given = await asyncio.wait_for(reader.readexactly(len(secret)), SECRET_SECONDS)
                if hmac.compare_digest(given, secret):
                    await serve(Link(reader, writer))
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visits.add(task := asyncio.create_task(visit(reader, writer)))
        task.add_done_callback(visits.discard)

    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in find(folder, session_id):
        _remove(old)
    path = folder / f"{_stem(session_id)}{os.urandom(3).hex()}.sock"
    try:
        path.with_suffix(".secret").write_bytes(secret)
        with socket.socket(socket.AF_UNIX) as listener:
            with _short(path) as address:
                listener.bind(address)
            server = await asyncio.start_unix_server(accept, sock=listener, limit=MAX_LINE_BYTES)
            try:
                yield
            finally:
                server.close()
    finally:
        _remove(path)
        for task in visits:
            task.cancel()
        await asyncio.gather(*visits, return_exceptions=True)


def _stem(session_id: str) -> str:
    return hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:16]


def _remove(path: Path) -> None:
    for file in (path, path.with_suffix(".secret")):
        with suppress(OSError):
            file.unlink()


@contextmanager
def _short(path: Path) -> Iterator[str]:
    """A socket's address holds about 100 bytes. Linux can name a folder by its descriptor."""
    if sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
