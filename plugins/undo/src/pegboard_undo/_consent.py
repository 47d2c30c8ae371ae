"""Asking before something is destroyed of which undo can keep no copy."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pegboard import Choice, Question, Session

if TYPE_CHECKING:
    from pegboard_undo._store.store import CannotKeep

CHOICES = (Choice("y", "yes"), Choice("a", "yes to all in this turn"), Choice("n", "no"))
POLL_SECONDS = 0.1
TOLD = 5


class Consent:
    def __init__(self, session: Session) -> None:
        self._session, self._loop = session, asyncio.get_running_loop()
        self._allowed: set[str] = set()
        self._allows_all = False
        self._lost: set[str] = set()
        self._refused: dict[str, str] = {}
        self._has_declined = False

    def begin_turn(self) -> None:
        self._allows_all = self._has_declined = False
        self._allowed.clear()
        self._lost.clear()

    def is_given(self, loss: CannotKeep) -> bool:
        """Without asking. It may be called from any thread."""
        if loss.path in self._allowed:
            return True
        if not (self._allows_all or self._session.config.yes):
            return False
        if loss.path not in self._lost and len(self._lost) < TOLD:
            self._lost.add(loss.path)
            text = f"Undo cannot bring back {self._label(loss)}, as {loss.why}."
            self._loop.call_soon_threadsafe(self._session.warn, text)
        return True

    async def ask(self, loss: CannotKeep) -> bool:
        session, answer = self._session, None
        can_ask = session.interactive and session.approval != "never"
        if can_ask and not self._has_declined:  # After a no, `rm -r` goes on to the next file.
            text = f"Let {self._label(loss)} be deleted or overwritten, with no way to undo that?"
            answer = await session.ask(Question(text, CHOICES, f"No copy can be kept: {loss.why}."))
        if answer and answer.key in ("y", "a"):
            self._allowed.add(loss.path)
            self._allows_all |= answer.key == "a"
            return True
        self._has_declined = True
        who = "The user said no" if can_ask else "Nobody can be asked, and --yes was not given"
        self._refused[loss.path] = (
            f"[Refused: changing {self._label(loss)} could not be undone, as {loss.why}. {who}. "
            "Leave it as it is, or ask the user to do this.]"
        )
        return False

    def ask_and_wait(self, loss: CannotKeep, is_wanted: Callable[[], bool]) -> bool:
        """From another thread. The question is withdrawn once the answer is not wanted."""
        from concurrent.futures import CancelledError

        asking = asyncio.run_coroutine_threadsafe(self.ask(loss), self._loop)
        while is_wanted() and not asking.cancelled():
            with suppress(TimeoutError, CancelledError):
                return asking.exception(POLL_SECONDS) is None and asking.result()
        asking.cancel()
        return False

    def refusals(self) -> list[str]:
        """What the model has yet to be told."""
        refused, self._refused, self._has_declined = list(self._refused.values()), {}, False
        more = [f"[So were {len(refused) - TOLD:,} more files.]"] if refused[TOLD:] else []
        return [*refused[:TOLD], *more]

    def _label(self, loss: CannotKeep) -> str:
        return self._session.files.label(loss.path)
