"""The thread that answers one sandbox's held calls, after telling the tracker what each will do."""

import errno
import fcntl
import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pegboard_undo._recording import seccomp
from pegboard_undo._recording.held_calls import HeldCalls
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._store.store import CannotKeep

QUIET_MS = 100
"""After so long without a call, what has changed is recorded, before anybody else changes it."""
STILL_OPEN_MS = 1000
BLANK = bytes(seccomp.NOTIFICATION.size)

Consent = Callable[[CannotKeep, Callable[[], bool]], bool]
"""Whether a file may be destroyed without a copy. It gives up once the second argument is false."""


class Listener(threading.Thread):
    """It ends when all that ran in the sandbox has."""

    def __init__(self, descriptor: int, tracker: Tracker, consent: Consent) -> None:
        super().__init__(name="undo listener", daemon=True)
        self._descriptor, self._tracker, self._consent = descriptor, tracker, consent
        self._calls = HeldCalls(tracker)

    def run(self) -> None:
        descriptor, waiting, timeout = self._descriptor, select.poll(), None
        waiting.register(descriptor, select.POLLIN)
        with suppress(OSError):  # From Linux 6.6.
            fcntl.ioctl(descriptor, seccomp.SET_FLAGS, seccomp.WAKE_ON_THE_SAME_CORE)
        try:
            while True:
                events = waiting.poll(timeout)
                if not events:
                    timeout = STILL_OPEN_MS if self._settle() else None
                elif events[0][1] & select.POLLIN:
                    self._answer_one()
                    timeout = QUIET_MS
                else:
                    break
        finally:
            os.close(descriptor)  # From here on, a call that would be held fails.

    def _answer_one(self) -> None:
        try:
            notification = fcntl.ioctl(self._descriptor, seccomp.RECEIVE, BLANK)
            id, thread, _, number, architecture, *arguments = seccomp.NOTIFICATION.unpack(
                notification
            )
            error = self._judge(id, thread, number, architecture, arguments)
            response = seccomp.RESPONSE.pack(id, 0, -error, 0 if error else seccomp.GO_ON)
            fcntl.ioctl(self._descriptor, seccomp.SEND, response)
        except (FileNotFoundError, InterruptedError):
            pass  # The program was killed or interrupted meanwhile.

    def _judge(
        self, id: int, thread: int, number: int, architecture: int, arguments: list[int]
    ) -> int:
        """0 if the call may go on, or else the error that it is to get."""
        while True:
            try:
                with self._tracker.lock:
                    self._calls.record(thread, number, architecture, arguments)
                return 0
            except CannotKeep as loss:
                if not self._consent(loss, partial(self._is_waiting, id)):
                    return errno.ECANCELED  # Not EPERM, which would be blamed on the sandbox.
            except Exception as error:
                self._tracker.failed(error)
                return errno.EIO

    def _is_waiting(self, id: int) -> bool:
        with suppress(OSError):
            fcntl.ioctl(self._descriptor, seccomp.IS_WAITING, id.to_bytes(8, "little"))
            return True
        return False

    def _settle(self) -> bool:
        """Returns whether some files are still being changed."""
        try:
            with self._tracker.lock:
                self._calls.forget_folders()
                return self._tracker.journal.settle()
        except Exception as error:
            self._tracker.failed(error)
            return False
