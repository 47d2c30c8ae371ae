"""The ports on which a session's servers listen, as seen from outside its sandbox."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psutil

POLL_SECONDS = 0.5


async def watch_ports(pid: int, offer: Callable[[list[int]], Awaitable[None]]) -> None:
    """A port counts once it has been seen twice, so those of a test suite come and go unseen."""
    before: set[int] | None = None
    offered: set[int] | None = None
    while True:
        now = await asyncio.to_thread(_listening, pid)
        if before is not None and now & before != offered:
            offered = now & before
            await offer(sorted(offered))
        before = now
        await asyncio.sleep(POLL_SECONDS)


def _listening(pid: int) -> set[int]:
    """The session's own process listens for a sandbox that has a network of its own."""
    ports: set[int] = set()
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                ports |= {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    return ports
