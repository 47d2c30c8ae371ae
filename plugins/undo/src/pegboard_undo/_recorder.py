"""A session's side of undo. The tracker has a thread, so that the event loop need not wait."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pegboard import Action, Entry, Message, RunningSandbox, Session, ToolError
from pegboard_undo._consent import Consent
from pegboard_undo._settings import Settings

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from pegboard_undo._recording.tracker import Tracker
    from pegboard_undo._workspace import Workspace

T = TypeVar("T")

READY_AFTER_SECONDS = 0.2
"""The first request is on its way by then, and getting ready overlaps the wait for the model."""
OUTSIDE = "Whatever commands did outside the workspace."


class Recorder:
    """Nothing is imported, opened or started until a turn has lasted a moment or makes a change."""

    def __init__(self, session: Session) -> None:
        self._session, self._loop = session, asyncio.get_running_loop()
        self._settings = session.board.settings(Settings)
        self.consent = Consent(session)
        self._can_watch = self._settings.watch and sys.platform == "linux"
        self._watched: dict[RunningSandbox, bool] = {}
        self._calls: dict[str, Action | None] = {}
        """Of this session and its sub-agents, by id: the running call that may change something."""
        self._jobs: dict[int, tuple[Session, Action]] = {}
        """Calls that could not be watched, and have left a program running."""
        self._commands: list[tuple[Session, Action]] = []
        """Those that were still running when their call ended, watched or not."""
        self._turn = ""
        self._span: tuple[str, str, str, str, float] | None = None
        self._known: tuple[object, ...] = (None, None, None)
        """The span and the limits that the tracker was last told of."""
        self._timer: asyncio.TimerHandle | None = None
        self._background: Future[None] | None = None
        self._is_closed = False

    # Turns

    def turn_started(self, entry: Entry) -> None:
        self._turn = entry.id
        if self._is_started:
            self._tracker.users_calls.clear()  # A cancelled call never reaches `after_call`.
        self.consent.begin_turn()

    def message_added(self, entry: Entry, message: Message) -> None:
        if self._turn:
            self._span = (entry.id, self._turn, self._session.id, headline(message), entry.time)
            self._cancel_timer()
            delay = 0 if self._is_started else READY_AFTER_SECONDS
            self._timer = self._loop.call_later(delay, self._get_ready)

    def turn_ended(self) -> None:
        self._cancel_timer()
        if self._is_started:
            self._in_background(lambda tracker: tracker.end_turn())
        self._turn, self._calls = "", {}

    def _get_ready(self) -> None:
        from pegboard_undo._recording.record import Call

        bounds = self._session.limits.in_force
        if self._can_watch and bounds:
            self._in_background(lambda _: None)
        else:
            self._in_background(lambda tracker: tracker.get_ready(Call("", bounds)))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    # Calls

    async def before_write(self, session: Session, files: Sequence[Path]) -> None:
        if session.busy:
            self._calls.setdefault(session.id, None)
            await self._guarded(lambda tracker: tracker.before_write(session.id, files))

    async def before_call(self, session: Session, action: Action) -> None:
        from pegboard_undo._recording.record import Call

        if not session.busy:
            self._tracker.users_calls.add(session.id)
            return
        if self._is_busy or self._known != self._to_know():
            await self.run(lambda _: None)
        limits, effects = session.limits, action.effects
        is_let_out = effects.unknown or effects.escalate or await limits.gap()
        policy = None if is_let_out else limits.in_force
        is_read_only = bool(policy) and limits.mode == "read-only"
        # Without `protected`, a command can write the whole of each writable folder.
        is_exact = is_read_only or (policy and "protected" in await limits.guarantees())
        self._calls[session.id] = action
        self._tracker.calls[session.id] = Call(effects.command or "", policy if is_exact else None)
        if is_read_only or (policy and self._can_watch):
            return
        await self._guarded(lambda tracker: tracker.compare(session.id))
        if not policy and effects.command is not None:
            await self.run(lambda tracker: tracker.remark(OUTSIDE))
            if limits.in_force:
                self._tracker.warn("Undo covers only what this command does in the workspace.")

    async def watch(self, session: Session, sandbox: RunningSandbox) -> None:
        """A program is about to start in this sandbox, for a call or for a plugin."""
        roots = session.limits.policy.writable
        if not (session.busy and self._can_watch and any(map(sandbox.policy.can_write, roots))):
            return
        if sandbox not in self._watched:
            self._watched[sandbox] = await self._listen_to(sandbox)
            sandbox.cleanup.callback(self._sandbox_ended, sandbox)
        if not self._watched[sandbox]:
            self._can_watch = False
            await self._guarded(lambda tracker: tracker.cannot_watch())

    async def _listen_to(self, sandbox: RunningSandbox) -> bool:
        from pegboard_undo._recording import seccomp
        from pegboard_undo._recording.listener import Listener

        if seccomp.is_supported():
            with suppress(OSError):
                descriptor = await sandbox.add_filter(seccomp.program())
                Listener(descriptor, self._tracker, self.consent.ask_and_wait).start()
                return True
        return False

    async def after_call(
        self, session: Session, written: Sequence[str] | None = None
    ) -> str | None:
        """Returns what the model is to be told."""
        if not self._is_started:
            return None
        tracker = self._tracker
        tracker.users_calls.discard(session.id)
        await self._notice_ended_jobs()
        was_changing, action = session.id in self._calls, self._calls.pop(session.id, None)
        if action and action.effects.command and session.processes.is_running(action):
            self._commands.append((session, action))
        if tracker.is_idle or (self._is_busy and not was_changing):
            tracker.calls.pop(session.id, None)  # Most commands change nothing, and cost nothing.
        else:
            job = None
            if action and session.processes.is_running(action):
                self._jobs[job := id(action)] = session, action

            def record(tracker: Tracker) -> None:
                tracker.after_call(session.id, written, job)

            if tracker.journal.is_in_bulk:  # The model need not wait for thousands of new files.
                self._in_background(record)
            else:
                await self.run(record)
        failures, tracker.for_the_model = dict.fromkeys(tracker.for_the_model), []
        return "\n".join([*self.consent.refusals(), *failures]) or None

    @property
    def has_running_job(self) -> bool:
        return any(session.processes.is_running(action) for session, action in self._commands)

    async def _notice_ended_jobs(self) -> None:
        for key, (session, action) in list(self._jobs.items()):
            if not session.processes.is_running(action):
                del self._jobs[key]
                await self.run(methodcaller("job_ended", key))

    async def _guarded(self, work: Callable[[Tracker], None]) -> None:
        """Do something that keeps copies, and ask about each that cannot be kept."""
        from pegboard_undo._store.store import CannotKeep

        while True:
            try:
                return await self.run(work)
            except CannotKeep as loss:
                if not await self.consent.ask(loss):
                    raise ToolError(" ".join(self.consent.refusals()).strip("[]")) from None

    # The tracker

    async def run(self, work: Callable[[Tracker], T]) -> T:
        """Work that has begun is finished, even if this is cancelled."""
        return await asyncio.shield(asyncio.wrap_future(self._submit(work)))

    def _in_background(self, work: Callable[[Tracker], None]) -> None:
        def tell(done: Future[None]) -> None:
            if (error := done.exception()) and not self._tracker.is_closing:
                self._tracker.warn(f"Undo could not bring its record up to date: {error}")

        self._background = self._submit(work)
        self._background.add_done_callback(tell)

    async def close(self) -> None:
        self._cancel_timer()
        try:
            if self._is_started:
                self._tracker.is_closing = True
                await self.run(lambda tracker: tracker.end_turn())
        finally:
            self._is_closed = True
            if self._is_started and not self._watched:
                await asyncio.to_thread(self._close_tracker)

    def _sandbox_ended(self, sandbox: RunningSandbox) -> None:
        """Sandboxes end after the session. Until then, a job that is stopped may change files."""
        del self._watched[sandbox]
        if self._is_closed and not self._watched:
            # This cannot be awaited here, but the loop waits for its executor before it closes.
            self._loop.run_in_executor(None, self._close_tracker)

    def _close_tracker(self) -> None:
        self._thread.shutdown()
        with self._tracker.lock:
            self._tracker.close()

    @property
    def _is_started(self) -> bool:
        return "_tracker" in vars(self)

    @property
    def _is_busy(self) -> bool:
        return bool(self._background and not self._background.done())

    @cached_property
    def _thread(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(1, "undo")

    @cached_property
    def _tracker(self) -> Tracker:
        from pegboard_undo._recording.tracker import Tracker
        from pegboard_undo._store.store import Store

        session = self._session
        store = Store(session.board.folders.data, str(session.cwd), session.id, self._settings)

        def warn(text: str) -> None:
            self._loop.call_soon_threadsafe(session.warn, text)

        tracker = Tracker(store, self._workspace(), self._settings, warn, self.consent.is_given)
        tracker.home = session.board.environ.get("HOME") or os.path.expanduser("~")
        return tracker

    def _workspace(self) -> Workspace:
        from pegboard_undo._workspace import Workspace

        session, limits = self._session, self._session.limits
        roots = list(map(str, limits.policy.writable))
        return Workspace(
            str(session.cwd), roots, session.board.folders, self._settings.skip, limits.in_force
        )

    def _to_know(self) -> tuple[object, ...]:
        return self._span, self._session.limits.mode, self._session.limits.policy

    def _submit(self, work: Callable[[Tracker], T]) -> Future[T]:
        from pegboard_undo._store.history import Span

        tracker, (known, self._known) = self._tracker, (self._known, self._to_know())
        workspace = self._workspace() if known != self._known else None
        span = Span(*self._span) if self._span and known[0] != self._span else None

        def locked() -> T:
            with tracker.lock:
                tracker.workspace = workspace or tracker.workspace
                if span:
                    tracker.begin(span)
                return work(tracker)

        return self._thread.submit(locked)


class _Slot:
    recorder: Recorder | None = None


def recorder_of(session: Session) -> Recorder:
    slot = owner_of(session).state(_Slot)
    slot.recorder = slot.recorder or Recorder(owner_of(session))
    return slot.recorder


def owner_of(session: Session) -> Session:
    """A sub-agent's changes are part of its parent's turn, unless it works somewhere else."""
    while session.parent and session.parent.cwd == session.cwd:
        session = session.parent
    return session


async def track(session: Session, work: Callable[[Tracker], T]) -> T:
    """Do something with the record, once all that has happened so far is in it."""
    return await recorder_of(session).run(lambda tracker: tracker.up_to_date(work))


def is_temporary(session: Session, path: Path) -> bool:
    """It goes with the session anyway. A sub-agent's worktree is there too, but is a workspace."""
    policy = session.limits.policy
    scratch = any(map(path.is_relative_to, (policy.temp, *policy.scratch)))
    return scratch and not any(map(path.is_relative_to, policy.writable))


def user_messages(entries: Sequence[Entry]) -> list[tuple[Entry, Message]]:
    return [(e, e.data) for e in entries if isinstance(e.data, Message) and e.data.origin == "user"]


def headline(message: Message) -> str:
    line, more, _ = (message.title or message.text).strip().partition("\n")
    return f"{line[:70]}{'…' if more or len(line) > 70 else ''}"
