"""Ending in good order on SIGTERM and SIGHUP."""

import asyncio
import os
import select
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

BLOCKED_SECONDS = 3
RETRY_SECONDS = 0.02

# Signals belong to the process, so this cannot be kept on a session.
_closing: WeakSet[asyncio.Task[Any]] = WeakSet()


def end_on_signals() -> None:
    """Have them cancel the current task or, outside of one, raise `KeyboardInterrupt`.

    Only the first counts. A closed terminal sends two, and the second would cut the clean-up short.
    """
    try:
        task = asyncio.current_task()
    except RuntimeError:
        task = None
    told = False

    def end(*_: object) -> None:
        nonlocal told
        discard_unread_output()
        if told:
            return
        told = True
        if task is None or task.done():
            raise KeyboardInterrupt
        _interrupt_after(BLOCKED_SECONDS)
        task.get_loop().call_soon_threadsafe(_cancel, task)

    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, end)


@contextmanager
def undisturbed() -> Iterator[None]:
    """A signal waits to cancel the current task until this block has ended."""
    task = asyncio.current_task()
    assert task is not None
    _closing.add(task)
    try:
        yield
    finally:
        _closing.discard(task)


def discard_unread_output() -> None:
    """Writing to a closed terminal or pipe fails, and that must not stop a clean-up."""
    if not hasattr(select, "poll"):
        return
    streams = select.poll()
    for descriptor in (1, 2):
        streams.register(descriptor, select.POLLOUT)
    for descriptor, state in streams.poll(0):
        if state & (select.POLLERR | select.POLLHUP):
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), descriptor)


def _cancel(task: asyncio.Task[Any]) -> None:
    _interrupt_after(0)
    if task in _closing:
        task.get_loop().call_later(RETRY_SECONDS, _cancel, task)
    else:
        task.cancel()


def _interrupt_after(seconds: int) -> None:
    """For a loop that cannot cancel because it is blocked, as in a read of the terminal."""
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(seconds)
