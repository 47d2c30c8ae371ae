"""Keeping a view of each session that is open here, or that a client looks at."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import pegboard as core
from pegboard import call_blocking
from pegboard_server._asking import Asking
from pegboard_server._broadcast import Broadcast
from pegboard_server._bus import Bus
from pegboard_server._hosted import Hosted
from pegboard_server._view import View

POLL_SECONDS = 1
BUSY_POLL_SECONDS = 0.2
KEPT_SECONDS = 60
"""So that remarks, which the log does not hold, outlast a reload."""


class Views:
    def __init__(self, catalog: core.Catalog, asking: Asking, bus: Bus) -> None:
        self.all: dict[str, View] = {}
        self.changes = 0
        self._catalog, self._asking, self._bus = catalog, asking, bus
        self._news = asyncio.Event()

    def wake(self) -> None:
        self.changes += 1
        self._news.set()
        self._news.clear()

    async def wait_for_change(self, since: int) -> None:
        if self.changes == since:
            await self._news.wait()

    def opened(self, hosted: Hosted) -> View:
        """From now on, the session's own listener is the view's source."""
        session = hosted.session
        view = self._view(session.id, session.board, session.log.entries)
        view.hosted = hosted
        view.transcript.forget_deltas()
        self._follow_if_needed(view)
        return view

    def closed(self, view: View) -> None:
        view.hosted = None
        self._follow_if_needed(view)

    @asynccontextmanager
    async def watching(self, id: str, board: core.Board) -> AsyncIterator[View]:
        """A view that is up to date, and stays so for the length of the block."""
        # A view that is behind catches up as it is followed. Two sources could mix up the order.
        entries = () if id in self.all else await call_blocking(self._catalog.read_session, id)
        view = self.all.get(id) or self._view(id, board, entries)
        view.watchers += 1
        try:
            self._follow_if_needed(view)
            await view.is_current.wait()
            yield view
        finally:
            view.watchers, view.last_watched = view.watchers - 1, time.monotonic()
            self._follow_if_needed(view)

    def forget_unused(self) -> None:
        for id, view in list(self.all.items()):
            is_stale = time.monotonic() - view.last_watched > KEPT_SECONDS
            if is_stale and not (view.hosted or view.watchers):
                del self.all[id]

    def _view(self, id: str, board: core.Board, entries: Sequence[core.Entry]) -> View:
        if id not in self.all:
            self.all[id] = View(id, board, entries, self.wake)
        view = self.all[id]
        known = _last_seq(view)
        for entry in entries:
            view.transcript.hear(entry)  # It passes over those that it has.
            if view.broadcast and entry.seq > known:
                view.broadcast.hear(entry)
        return view

    def _follow_if_needed(self, view: View) -> None:
        is_needed = view.watchers and not view.hosted
        if is_needed and not view.following:
            view.is_current.clear()
            view.following = asyncio.create_task(self._follow(view))
        elif not is_needed:
            if view.following:
                view.following.cancel()
            if view.broadcast:  # Or other clients would take it to be busy for ever.
                view.broadcast.set_busy(False)
            view.following = view.joined = view.broadcast = None
            view.is_current.set()
        self.wake()

    async def _follow(self, view: View) -> None:
        """Hear what other processes do. Without a plugin for that, only their entries are seen."""

        def path() -> Sequence[core.Entry]:
            return core.path_to(view.transcript.entries)

        def hear(event: core.Event) -> None:
            view.hear(event)
            record = event.data if isinstance(event, core.Entry) else None
            if view.joined and isinstance(record, core.TurnStarted):
                broadcast.set_busy(True)
            broadcast.hear(event)
            if isinstance(record, core.TurnEnded):
                broadcast.set_busy(False)

        view.broadcast = broadcast = Broadcast(view.id, view.board, path, self._bus, self.wake)
        if sharing := view.board.service(core.Sharing):
            view.transcript.forget_deltas()  # Those of the step under way come again.
            ask = partial(self._asking.ask, view.id, "pegboard", broadcast.publish)
            joining = sharing.join(view.id, after=_last_seq(view), ask=ask, listener=hear)
            try:
                async with joining as view.joined:
                    while True:  # No event tells of a command's end, or of a killed process.
                        broadcast.set_busy(view.joined.busy)
                        view.is_current.set()
                        await asyncio.sleep(BUSY_POLL_SECONDS)
            except core.PegboardError as error:
                hear(core.Notice(f"Other windows cannot be followed. {error}", "warning"))
        view.joined = None
        await self._follow_the_store(view)

    async def _follow_the_store(self, view: View) -> None:
        updated = None
        while True:
            with suppress(core.PegboardError):  # The page's own reading of it names the failure.
                info = await call_blocking(self._catalog.describe_session, view.id)
                if info.updated != updated:
                    entries = await call_blocking(self._catalog.read_session, view.id)
                    updated = info.updated
                    self._view(view.id, view.board, entries)
                    self.wake()
            view.is_current.set()
            await asyncio.sleep(POLL_SECONDS)


def _last_seq(view: View) -> int:
    return view.transcript.entries[-1].seq if view.transcript.entries else 0
