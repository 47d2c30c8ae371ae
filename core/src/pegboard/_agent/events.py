"""Passing a session's events to its front ends and to plugins."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from pegboard._plugins.dispatch import fail
from pegboard._types.events import Event, Listener, Notice

FLUSH_SECONDS = 5


class Events:
    def __init__(self, hooks: Iterable[tuple[str, Callable[..., Any]]]) -> None:
        self.listeners: list[Listener] = []
        self.closing = False
        self._hooks = [(name, hook, _takes_event(hook)) for name, hook in hooks]
        self._failed: set[str] = set()
        self._last: dict[str, asyncio.Task[None]] = {}

    def emit(self, event: Event) -> None:
        unwritable = None
        for listener in tuple(self.listeners):
            try:
                listener(event)
            except OSError as error:  # A front end's terminal has gone. The others must still hear.
                unwritable = error
        for plugin, hook, takes_event in self._hooks:
            try:
                answer = hook(event=event) if takes_event else hook()
            except Exception as error:
                self._fail(plugin, error)
                continue
            if answer is not None and inspect.isawaitable(answer):
                in_turn = self._after(self._last.get(plugin), plugin, answer)
                self._last[plugin] = asyncio.create_task(in_turn)
        if unwritable and not self.closing:
            raise unwritable

    def warn(self, text: str) -> None:
        self.emit(Notice(text, "warning"))

    async def flush(self) -> None:
        """Let async hooks catch up before the session closes."""
        if self._last:
            await asyncio.wait(self._last.values(), timeout=FLUSH_SECONDS)

    async def _after(self, earlier: Awaitable[None] | None, plugin: str, work: Any) -> None:
        if earlier:
            await earlier
        try:
            await work
        except Exception as error:
            self._fail(plugin, error)

    def _fail(self, plugin: str, error: Exception) -> None:
        # Only once: the warning is itself an event, and so is every token.
        if plugin not in self._failed:
            self._failed.add(plugin)
            fail(plugin, "event", error, self.warn)


def _takes_event(hook: Callable[..., Any]) -> bool:
    function = hook.func if isinstance(hook, partial) else hook
    return "event" in inspect.signature(function).parameters
