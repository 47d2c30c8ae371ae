"""The `Sharing` service, for the processes of one user on one computer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pegboard import (
    Asker,
    Board,
    Catalog,
    JoinedSession,
    Json,
    Listener,
    Message,
    PegboardError,
    Session,
    call_blocking,
)
from pegboard_sharing import _sockets
from pegboard_sharing._holder import Holder
from pegboard_sharing._link import Link

if TYPE_CHECKING:
    from pegboard_sharing._follower import Follower

GREETING_SECONDS = 3  # A suspended process never greets.
CLOSING_SECONDS = 60
POLL_SECONDS = 0.2


class SharedSessions:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._folder = board.folders.data / _sockets.FOLDER

    @asynccontextmanager
    async def share(self, session: Session) -> AsyncIterator[None]:
        holder = session.state(Holder)
        holder.begin(session)
        async with AsyncExitStack() as stack:
            try:
                listening = _sockets.listening(self._folder, session.id, holder.serve)
                await stack.enter_async_context(listening)
            except OSError as error:
                session.warn(f"Other windows cannot join this session: {error}")
            yield

    def offer(
        self, session: Session, *, give_up: Callable[[], bool], submit: Callable[[Message], None]
    ) -> None:
        holder = session.state(Holder)
        holder.give_up, holder.submit = give_up, submit

    async def activity(self) -> dict[str, Literal["idle", "working", "waiting"]]:
        found: dict[str, Literal["idle", "working", "waiting"]] = {}
        for greeted in await asyncio.gather(*map(_greeted, _sockets.find(self._folder))):
            if greeted:
                link, state = greeted
                link.close()
                working: Literal["idle", "working"] = "working" if state["busy"] else "idle"
                found[state["id"]] = "waiting" if state["asking"] else working
        return found

    async def take(self, session_id: str) -> bool:
        if not (link := await self._connect(await self._whole(session_id))):
            return True
        with closing(link), suppress(TimeoutError):
            link.send("take", number=0)
            async with asyncio.timeout(CLOSING_SECONDS):
                # The link ends once the session has been saved and unlocked.
                while reply := await link.receive():
                    if not reply.get("value"):
                        return False
        return True

    @asynccontextmanager
    async def join(
        self, session_id: str, *, after: int = 0, ask: Asker | None = None, listener: Listener
    ) -> AsyncIterator[JoinedSession]:
        from pegboard_sharing._follower import Follower

        follower = Follower(after, ask, listener)
        following = asyncio.create_task(self._follow(await self._whole(session_id), follower))
        following.add_done_callback(follower.report_end)
        try:
            await follower.current.wait()
            yield follower
        finally:
            await follower.close()
            following.cancel()
            await asyncio.wait([following])

    async def _follow(self, session_id: str, follower: "Follower") -> None:
        """Each process that opens the session in turn and, while none has it, what is stored."""
        read_at = 0.0
        while True:
            if link := await self._connect(session_id):
                await follower.follow(link)
                await asyncio.sleep(POLL_SECONDS / 10)
                continue
            with suppress(PegboardError):  # It was deleted, or the store is locked for now.
                read_at = await self._read_stored(session_id, follower, read_at)
            follower.left_alone()
            follower.current.set()
            await asyncio.sleep(POLL_SECONDS)

    async def _read_stored(self, session_id: str, follower: "Follower", read_at: float) -> float:
        """Show what was saved since `read_at`. Returns the time of the last change."""
        if not (catalog := self._board.service(Catalog)):
            return read_at
        info = await call_blocking(catalog.describe_session, session_id)
        if info.updated != read_at:
            for entry in await call_blocking(catalog.read_session, session_id):
                follower.show_missed(entry)
        return info.updated

    async def locate(self, session_id: str) -> tuple[Path, Json] | None:
        """The socket of the process that has a session open, and the state of that session."""
        if not (found := await self._reach(await self._whole(session_id))):
            return None
        path, link, state = found
        link.close()
        return path, state

    async def _connect(self, session_id: str) -> Link | None:
        found = await self._reach(session_id)
        return found[1] if found else None

    async def _reach(self, session_id: str) -> tuple[Path, Link, Json] | None:
        for path in _sockets.find(self._folder, session_id):
            if greeted := await _greeted(path):
                return path, *greeted
        return None

    async def _whole(self, session_id: str) -> str:
        """People type the start of an id."""
        if catalog := self._board.service(Catalog):
            with suppress(PegboardError):  # Whoever opens it will be told that there is none.
                return (await call_blocking(catalog.describe_session, session_id)).id
        return session_id


async def _greeted(path: Path) -> tuple[Link, Json] | None:
    """A link to a process that answers, with the state of its session."""
    if streams := await _sockets.connect(path):
        link = Link(*streams)
        with ExitStack() as stack, suppress(TimeoutError):
            stack.callback(link.close)
            if state := await asyncio.wait_for(link.receive(), GREETING_SECONDS):
                stack.pop_all()
                return link, state
    return None
