"""Passing a session's events to its front end and to plugins."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from pegboard._plugins.dispatch import PluginError, log
from pegboard._types.errors import explain
from pegboard._types.events import Event, Listener, Notice

FLUSH_SECONDS = 5


class Events:
    def __init__(self, hooks: Iterable[tuple[str, Callable[..., Any]]], front_end: Listener | None):
        self.listeners: list[Listener] = []
        self.closing = False
        self._front_end = front_end
        self._hooks = [(name, hook, _takes_event(hook)) for name, hook in hooks]
        self._failed: set[str] = set()
        self._last: dict[str, asyncio.Task[None]] = {}
        self._thread = threading.get_ident()
        with suppress(RuntimeError):  # `pegboard plugins` makes a session that is never opened.
            self._loop = asyncio.get_running_loop()

    def soon(self, work: Callable[[], None]) -> None:
        """Do it now or, from the thread of a tool that is not async, hand it to the event loop."""
        if threading.get_ident() == self._thread:
            work()
        else:
            self._loop.call_soon_threadsafe(work)

    def emit(self, event: Event) -> None:
        self.soon(partial(self._deliver, event))

    def warn(self, text: str) -> None:
        self.emit(Notice(text, "warning"))

    async def flush(self) -> None:
        """Let async hooks catch up before the session closes."""
        if self._last:
            await asyncio.wait(self._last.values(), timeout=FLUSH_SECONDS)

    def _deliver(self, event: Event) -> None:
        try:
            if self._front_end:
                self._front_end(event)
        except OSError:  # Its terminal has gone, which ends the turn but must not stop a clean-up.
            if not self.closing:
                raise
        finally:
            self._tell_plugins(event)

    def _tell_plugins(self, event: Event) -> None:
        for listener in tuple(self.listeners):
            try:
                listener(event)
            except Exception as error:
                name = _name(listener)
                self._report(name, f"The listener {name} failed: {explain(error)}", error)
        for plugin, hook, takes_event in self._hooks:
            try:
                answer = hook(event=event) if takes_event else hook()
            except Exception as error:
                self._report(plugin, str(PluginError(plugin, "event", error)), error)
                continue
            if answer is not None and inspect.isawaitable(answer):
                in_turn = self._after(self._last.get(plugin), plugin, answer)
                self._last[plugin] = self._loop.create_task(in_turn)

    async def _after(self, earlier: Awaitable[None] | None, plugin: str, work: Any) -> None:
        if earlier:
            await earlier
        try:
            await work
        except Exception as error:
            self._report(plugin, str(PluginError(plugin, "event", error)), error)

    def _report(self, culprit: str, text: str, error: Exception) -> None:
        # Only once: the warning is itself an event, and so is every token.
        if culprit not in self._failed:
            self._failed.add(culprit)
            log.debug("%s", text, exc_info=error)
            self.warn(text)


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def _takes_event(hook: Callable[..., Any]) -> bool:
    return "event" in inspect.signature(_unwrapped(hook)).parameters


def _name(listener: Listener) -> str:
    """Its module shows which plugin it belongs to."""
    function = _unwrapped(listener)
    name = getattr(function, "__name__", type(function).__name__)
    return f"{getattr(function, '__module__', None) or type(function).__module__}.{name}"
