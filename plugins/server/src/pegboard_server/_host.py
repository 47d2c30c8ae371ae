"""The folders that are served, and the sessions that are open in them."""

import asyncio
import hashlib
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pegboard as core
from pegboard import Board, Json, call_blocking
from pegboard_server._asking import Asking
from pegboard_server._broadcast import Broadcast
from pegboard_server._bus import Bus
from pegboard_server._errors import HeldElsewhere, Refusal
from pegboard_server._hosted import Hosted
from pegboard_server._messages import Messages, millis
from pegboard_server._turnstile import Turnstile
from pegboard_server._view import View
from pegboard_server._views import Views

VERSION = version("pegboard-server")
MAX_OPEN = 256
IDLE_SECONDS = 1800
PROVISIONAL_SECONDS = 8
"""Long enough for a reload."""


class Host:
    def __init__(self, boards: Sequence[Board]) -> None:
        self.boards = {board.cwd: board for board in boards}
        self.bus, self.asking = Bus(), Asking()
        self.open: dict[str, Hosted] = {}
        if not (catalog := boards[0].service(core.Catalog)):
            raise core.ConfigError(
                "The server needs a plugin that stores sessions and supplies a Catalog of them. "
                "To choose another, set services.Store in the config."
            )
        self.catalog = catalog
        self.sharing = boards[0].service(core.Sharing)
        self.views = Views(catalog, self.asking, self.bus)
        self.announcements = 0
        """Rises when this server changes the catalog, so that pages need not wait to find out."""
        self._holders: dict[str, asyncio.Task[None]] = {}
        self._opening, self._turnstile = asyncio.Lock(), asyncio.Lock()

    def board(self, directory: str | None) -> Board:
        if not directory:
            return next(iter(self.boards.values()))
        with suppress(ValueError, KeyError):
            return self.boards[Path(os.path.realpath(directory))]
        raise Refusal(403, f"This server was not started for {directory}. See --folder.")

    async def find(self, id: str) -> core.SessionInfo:
        """A stored session of a served folder. A sub-agent's worktree counts as its parent's."""
        try:
            info = owner = await call_blocking(self.catalog.describe_session, id)
            while owner.cwd not in self.boards and owner.subagent and owner.parent:
                owner = await call_blocking(self.catalog.describe_session, owner.parent)
            if info.id == id and owner.cwd in self.boards:
                return info
        except (core.ConfigError, UnicodeError) as error:
            if isinstance(error, NotImplementedError):  # The catalog lacks it, not the session.
                raise
        raise Refusal(404, f"There is no session {id}.")

    def broadcasts(self, board: Board) -> dict[str, Broadcast]:
        """Of a folder's sessions that are open here, or that are followed in another window."""
        views = (view for view in self.views.all.values() if view.board.cwd == board.cwd)
        return {view.id: found for view in views if (found := view.hosted or view.broadcast)}

    async def messages(self, id: str) -> Messages:
        if (view := self.views.all.get(id)) and view.broadcast and view.is_current.is_set():
            return view.broadcast.messages
        if id not in self.open:
            board = self.boards.get((await self.find(id)).cwd) or self.board(None)
            entries = await call_blocking(self.catalog.read_session, id)
            if id not in self.open:  # It may have been opened during the read.
                return Messages(id, board, core.path_to(entries))
        return self.open[id].messages

    @asynccontextmanager
    async def watching(self, id: str) -> AsyncIterator[View]:
        board = self.boards.get((await self.find(id)).cwd) or self.board(None)
        async with self.views.watching(id, board) as view:
            yield view

    def describe(self, info: core.SessionInfo) -> Json:
        times = {"created": millis(info.created), "updated": millis(info.updated)}
        hosted = self.open.get(info.id)
        described = {
            "id": info.id,
            "slug": info.id,
            "projectID": hashlib.sha256(os.fsencode(info.cwd)).hexdigest()[:16],
            "directory": str(info.cwd),
            "title": info.title or "New session",
            "version": VERSION,
            "time": {**times, "archived": times["updated"]} if info.archived else times,
            "metadata": info.metadata,
            "parentID": info.parent if info.subagent else None,
            "cost": info.cost,
            "revert": {"messageID": hosted.reverted} if hosted and hosted.reverted else None,
        }
        return {key: value for key, value in described.items() if value is not None}

    async def announce(self, type: str, id: str) -> Json:
        return self.tell(type, await call_blocking(self.catalog.describe_session, id))

    def tell(self, type: str, info: core.SessionInfo) -> Json:
        described = self.describe(info)
        self.bus.publish(str(info.cwd), type, {"sessionID": info.id, "info": described})
        self.announcements += 1
        self.views.wake()
        return described

    async def _announce_update(self, id: str) -> None:
        with suppress(core.PegboardError):  # It was deleted, or its turn has named the failure.
            await self.announce("session.updated", id)

    async def hosted(self, id: str) -> Hosted:
        """A session, opened if need be."""
        if id not in self.open:
            info = await self.find(id)
            if info.cwd not in self.boards:
                raise Refusal(409, "A sub-agent's session in a worktree can only be read.")
            async with self._opening:
                if id not in self.open:
                    await self.take(id)
                    await self._open(self.boards[info.cwd], id, None)
        self.open[id].used = time.monotonic()
        return self.open[id]

    async def take(self, id: str) -> None:
        """Have any other process let the session go."""
        if holder := self._holders.get(id):  # This one has given it up, and is still closing it.
            await asyncio.wait([holder])
        if self.sharing and not await self.sharing.take(id):
            raise HeldElsewhere

    async def create(self, board: Board, parent: Hosted | None) -> Hosted:
        async with self._opening:
            return await self._open(board, None, parent.session if parent else None)

    async def close(self, id: str) -> None:
        for child in self._children(id):
            await self.close(child)
        if hosted := self.open.pop(id, None):
            await hosted.abort()
            hosted.is_closed = True
            self._holders[id].cancel()
        if holder := self._holders.get(id):
            await asyncio.wait([holder])

    def _give_up(self, hosted: Hosted) -> bool:
        """Another window wants to speak in it."""
        id = hosted.session.id
        if hosted not in self._idle() or self.views.all[id].acting.locked():
            return False
        self.open.pop(id).is_closed = True
        self._holders[id].cancel()
        return True

    async def close_all(self) -> None:
        self.bus.close()
        await asyncio.gather(*map(self.close, list(self._holders)))

    async def close_idle(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.views.forget_unused()
            async with self._opening:  # First, as a session may be used during a wait for this.
                while unused := next(filter(self._is_unused, self._idle()), None):
                    await self.close(unused.session.id)

    def _is_unused(self, hosted: Hosted) -> bool:
        view, now = self.views.all[hosted.session.id], time.monotonic()
        if view.is_provisional and not (view.watchers or hosted.session.log.entries):
            return now - view.last_watched > PROVISIONAL_SECONDS
        return now - hosted.used > IDLE_SECONDS

    def _idle(self) -> list[Hosted]:
        """Those that can be closed, the least recently used first."""
        free = (each for id, each in self.open.items() if not (each.busy or self._children(id)))
        return sorted(free, key=lambda each: each.used)

    def _children(self, id: str) -> list[str]:
        parents = ((child, each.session.parent) for child, each in self.open.items())
        return [child for child, parent in parents if parent and parent.id == id]

    async def _open(self, board: Board, resume: str | None, parent: core.Session | None) -> Hosted:
        if len(self.open) >= MAX_OPEN:
            if not (idle := [each for each in self._idle() if each.session is not parent]):
                raise Refusal(429, f"{MAX_OPEN} sessions are at work. Wait for one to finish.")
            await self.close(idle[0].session.id)
        ready: asyncio.Future[Hosted] = asyncio.get_running_loop().create_future()
        holder = asyncio.create_task(self._hold(board, resume, parent, ready))
        either: list[asyncio.Future[Any]] = [ready, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            holder.result()
        hosted = ready.result()
        id = hosted.session.id
        self.open[id], self._holders[id] = hosted, holder
        holder.add_done_callback(lambda _: self._holders.pop(id))
        return hosted

    async def _hold(
        self,
        board: Board,
        resume: str | None,
        parent: core.Session | None,
        ready: asyncio.Future[Hosted],
    ) -> None:
        """Keep a session open. Its plugins must be entered and left in one task."""
        early: list[core.Event] = []
        view: View | None = None

        async def ask(question: core.Question) -> core.Answer | None:
            if not ready.done():
                return None  # No client knows of the session yet.
            hosted = ready.result()
            return await self.asking.ask(
                hosted.session.id, hosted.subject, hosted.publish, question
            )

        def listen(event: core.Event) -> None:
            if view:
                view.hear(event)
                ready.result().hear(event)
            else:
                early.append(event)

        opening = core.open_session(board, resume=resume, ask=ask, listener=listen, parent=parent)
        try:
            async with opening as session:
                session.state(Turnstile).lock = self._turnstile
                hosted = Hosted(session, self.bus, self._announce_update, self.views.wake)
                ready.set_result(hosted)
                view = self.views.opened(hosted)
                for event in early:
                    if isinstance(event, core.Notice):
                        listen(event)
                if self.sharing and not parent:
                    give_up = partial(self._give_up, hosted)
                    self.sharing.offer(session, give_up=give_up, submit=hosted.accept)
                with suppress(asyncio.CancelledError):
                    await asyncio.Event().wait()
        finally:
            if view:
                self.views.closed(view)
