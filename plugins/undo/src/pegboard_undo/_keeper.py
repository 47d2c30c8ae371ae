"""A session's tracker, on a thread of its own: the event loop never waits for the disk."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pegboard import Board, Entry, Message, Session
from pegboard_undo._fence import Fence
from pegboard_undo._settings import Settings

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from pegboard_undo._tracker import Tracker

T = TypeVar("T")

READY_AFTER_SECONDS = 0.2
"""The first request is on its way by then, and the scan overlaps the wait for the model."""


def new_tracker(board: Board) -> Tracker:
    from pegboard_undo._records import Records
    from pegboard_undo._tracker import Tracker

    added = ((board.cwd / Path(name).expanduser()).resolve() for name in board.config.add_dirs)
    roots = outermost([board.cwd, *added])
    records = Records(board.folders.data / "undo.db")
    return Tracker(records, str(board.cwd), roots, Fence(board.folders), board.settings(Settings))


def outermost(folders: Sequence[Path]) -> list[str]:
    return [str(each) for each in dict.fromkeys(folders) if not set(folders) & set(each.parents)]


def user_messages(entries: Sequence[Entry]) -> list[tuple[Entry, Message]]:
    return [(e, e.data) for e in entries if isinstance(e.data, Message) and e.data.role == "user"]


def headline(message: Message) -> str:
    line, more, _ = message.text.strip().partition("\n")
    return f"{line[:70]}{'…' if more or len(line) > 70 else ''}"


class Keeper:
    """Nothing is imported, opened or started until a turn has lasted a moment or makes a change."""

    def __init__(self) -> None:
        self.turn = ""
        self.changing: set[str] = set()
        """The sessions, of this one and its sub-agents, whose call may have changed something."""
        self._span: tuple[str, str, str, str, float] | None = None
        self._pool: ThreadPoolExecutor | None = None
        self._tracker: Tracker | None = None
        self._begun: object = None
        self._folders: Sequence[Path] = ()
        self._timer: asyncio.TimerHandle | None = None

    def begin(self, session: Session, entry: Entry, message: Message) -> None:
        self._span = (entry.id, self.turn, session.id, headline(message), entry.time)
        self._cancel_timer()
        self._timer = asyncio.get_running_loop().call_later(
            READY_AFTER_SECONDS, self._submit, session, lambda tracker: tracker.get_ready()
        )

    def end(self, session: Session) -> None:
        self._span, self.turn, self.changing = None, "", set()
        self._cancel_timer()
        if self._pool:
            self._submit(session, lambda _: None)

    async def run(self, session: Session, work: Callable[[Tracker], T]) -> T:
        """Work that has begun is finished, even if this is cancelled."""
        return await asyncio.shield(asyncio.wrap_future(self._submit(session, work)))

    async def close(self) -> None:
        self._cancel_timer()
        if self._pool and self._tracker:
            self._tracker.hurry.set()
            closing = self._pool.submit(self._tracker.close)
            self._pool.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closing))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _submit(self, session: Session, work: Callable[[Tracker], T]) -> Future[T]:
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._tracker = new_tracker(session.board)
            self._pool = ThreadPoolExecutor(1, "undo")
        fence = Fence(session.board.folders, session.limits.in_force)
        return self._pool.submit(
            self._work, work, self._span, fence, session.limits.policy.writable
        )

    def _work(
        self,
        work: Callable[[Tracker], T],
        span: tuple[str, str, str, str, float] | None,
        fence: Fence,
        folders: Sequence[Path],
    ) -> T:
        from pegboard_undo._records import Span

        tracker = self._tracker
        assert tracker is not None
        tracker.fence = fence
        with tracker.records.working():
            if folders != self._folders:  # The user can add one while the session runs.
                tracker.watch(outermost(folders))
                self._folders = folders
            if span != self._begun:
                tracker.begin(span and Span(*span))
                self._begun = span
            return work(tracker)


def owner(session: Session) -> Session:
    """A sub-agent's changes are part of its parent's turn, unless it works somewhere else."""
    while session.parent and session.parent.cwd == session.cwd:
        session = session.parent
    return session


async def track(session: Session, work: Callable[[Tracker], T]) -> T:
    session = owner(session)
    return await session.state(Keeper).run(session, work)
