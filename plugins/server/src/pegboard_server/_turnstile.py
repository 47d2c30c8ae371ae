"""Keeping the server quick to answer when many sessions want the processor at once.

The event loop runs all that is ready before it looks at its sockets again. A step costs only a few
milliseconds, but a hundred that are ready together would keep every client waiting for their sum.
"""

import asyncio

from pegboard import Session


class Turnstile:
    """Sessions that share a `lock` go through one at a time, with a look at the sockets between."""

    lock: asyncio.Lock | None = None


async def pass_through(session: Session) -> None:
    while session.parent:
        session = session.parent
    if lock := session.state(Turnstile).lock:
        async with lock:
            await asyncio.sleep(0)
