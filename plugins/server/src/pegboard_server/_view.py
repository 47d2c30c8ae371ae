"""All that the server knows of one session, whichever process has it open, if any."""

import asyncio
import time
from collections.abc import Callable, Iterable

import pegboard as core
from pegboard import Json
from pegboard_server._broadcast import Broadcast
from pegboard_server._hosted import Hosted
from pegboard_server._transcript import STREAMING, Transcript


class View:
    def __init__(
        self, id: str, board: core.Board, entries: Iterable[core.Entry], wake: Callable[[], None]
    ) -> None:
        self.id, self.board = id, board
        self.transcript = Transcript(id, board, entries)
        self.hosted: Hosted | None = None
        """Set while this server has the session open."""
        self.joined: core.JoinedSession | None = None
        """Set while it has not, and a client is looking."""
        self.broadcast: Broadcast | None = None
        """Of what other windows do, for as long as they are followed."""
        self.following: asyncio.Task[None] | None = None
        self.command: asyncio.Task[None] | None = None
        """The latest one that was sent to the process that has the session open."""
        self.is_current = asyncio.Event()
        self.watchers, self.last_watched = 0, time.monotonic()
        self.is_provisional = False
        """A page began it. If nothing is said in it, it goes when the page does."""
        self.acting = asyncio.Lock()
        """Held from the check that a page is up to date, to the end of what it asked for."""
        self.forks: dict[tuple[str | None, str], str] = {}
        self._wake = wake
        self._heard = time.time()
        self._retry: Json | None = None
        self._progress: core.Progress | None = None

    @property
    def busy(self) -> bool:
        holder = self.hosted or self.joined
        return bool(holder and holder.busy)

    def hear(self, event: core.Event) -> None:
        match event:
            case core.Retrying(reason, seconds):
                attempt = self._retry["attempt"] + 1 if self._retry else 2
                self._retry = {"reason": reason, "at": time.time() + seconds, "attempt": attempt}
            case core.Progress(done=done, total=total):
                self._progress = None if done == total else event
            case core.Entry(data=core.TurnStarted() | core.TurnEnded()):
                self._retry = self._progress = None
            case core.TextDelta() | core.ThinkingDelta() | core.Entry(data=core.Message()):
                self._retry = None
        if isinstance(event, core.TextDelta | core.ThinkingDelta | core.Entry):
            self._heard = time.time()
        self.transcript.hear(event)
        self._wake()

    def remark(self, kind: str, text: str) -> None:
        self._heard = time.time()
        self.transcript.remark(kind, text)
        self._wake()

    def doing(self) -> Json:
        """What a busy session is at, and since when. The page keeps the clocks running."""
        transcript, progress = self.transcript, self._progress
        turn = transcript.turn
        since = transcript.since if turn and turn.is_said else self._heard
        if progress:
            label = progress.label
            label += f" {progress.done / progress.total:.0%}" if progress.total else ""
        elif not turn:
            label = "Working"
        elif transcript.calls:
            label = "Running"
        elif STREAMING in transcript.items:
            label = "Replying"
        else:
            label = "Waiting for the model"
        return {
            "label": label,
            "since": since,
            "heard": int(self._heard) if STREAMING in transcript.items else None,
            "turn": turn and turn.id,
            "retry": self._retry,
        }
