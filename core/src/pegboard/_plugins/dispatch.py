"""Calling hooks one plugin at a time, so that each can be awaited and each failure has a name."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import pluggy

from pegboard._types.errors import PegboardError, ToolError, explain
from pegboard._types.supplies import Stop

T = TypeVar("T")
Kind = type | tuple[type, ...]
Warn = Callable[[str], None]

log = logging.getLogger("pegboard")


class PluginError(PegboardError):
    def __init__(self, plugin: str, hook: str, error: Exception) -> None:
        super().__init__(f"The {plugin} plugin failed in pegboard_{hook}: {explain(error)}")


async def settled(value: T | Awaitable[T]) -> T:
    """The answer of a function that may or may not be async."""
    # Most hooks answer None, and it is slow to find that something is not awaitable.
    return await value if value is not None and inspect.isawaitable(value) else value


class Hooks:
    """Given `warn`, a failing plugin is reported to it and passed over. Without, it raises."""

    def __init__(self, manager: pluggy.PluginManager, /, **fixed: object) -> None:
        self._manager = manager
        self._fixed = fixed
        self._ordered: dict[str, list[pluggy.HookImpl]] = {}

    def bound(self, **fixed: object) -> "Hooks":
        """The same hooks, with arguments that every one of them is offered."""
        return Hooks(self._manager, **fixed)

    def each(self, hook: str, /, **arguments: object) -> Iterator[tuple[str, Callable[..., Any]]]:
        """Each plugin's name, with its implementation ready to call."""
        for impl in self._implementations(hook):
            yield impl.plugin_name, self._ready(hook, impl, arguments)

    def collect(
        self, hook: str, kind: Kind, warn: Warn | None, /, **arguments: object
    ) -> list[tuple[str, Any]]:
        """What a supply hook gives, each object with the name of its plugin."""
        return [
            (plugin, item)
            for plugin, implementation in self.each(hook, **arguments)
            for item in supplied_by(plugin, hook, implementation, kind, warn) or ()
        ]

    def supplies(self, hook: str, kind: Kind, warn: Warn | None, /) -> list[Any]:
        """What a supply hook gives."""
        return [item for _, item in self.collect(hook, kind, warn)]

    def by_name(self, hook: str, kind: Kind, warn: Warn, /) -> dict[str, Any]:
        """What a supply hook gives, by name. Of two with one name, the first is kept."""
        return first_of_each(self.collect(hook, kind, warn), warn)

    async def announce(self, hook: str, warn: Warn | None, /, **arguments: object) -> list[Any]:
        """Run a moment hook, and return the answers that say something. A `Stop` is the last."""
        answers = []
        for plugin, implementation in self.each(hook, **arguments):
            try:
                answers.append(await settled(implementation()))
                if isinstance(answers[-1], Stop):
                    break
            except Exception as error:
                fail(plugin, hook, error, warn)
        return [answer for answer in answers if answer]

    async def rewrite(
        self, name: str, value: T, accept: Callable[[T, Any], T], /, **arguments: object
    ) -> T:
        """Pass a value through `pegboard_rewrite_NAME`. A failure raises.

        `accept` makes the next value of the last one and an answer, or raises `TypeError`.
        """
        hook = f"rewrite_{name}"
        for impl in self._implementations(hook):
            try:
                answer = await settled(self._ready(hook, impl, {**arguments, name: value})())
                value = value if answer is None else accept(value, answer)
            except Exception as error:
                fail(impl.plugin_name, hook, error, None)
            if isinstance(value, Stop):
                break
        return value

    def rewrite_list(self, name: str, items: list[T], kind: type[T], warn: Warn, /) -> list[T]:
        """Pass a list through `pegboard_rewrite_NAME`, which cannot be async."""
        hook = f"rewrite_{name}"
        for impl in self._implementations(hook):
            implementation = self._ready(hook, impl, {name: tuple(items)})
            answer = supplied_by(impl.plugin_name, hook, implementation, kind, warn)
            items = items if answer is None else answer
        return items

    def _implementations(self, hook: str) -> list[pluggy.HookImpl]:
        if hook not in self._ordered:
            # A plugin's own hook is unknown to pluggy until another implements it.
            caller = getattr(self._manager.hook, f"pegboard_{hook}", None)
            self._ordered[hook] = caller.get_hookimpls()[::-1] if caller else []
        return self._ordered[hook]

    def _ready(
        self, hook: str, impl: pluggy.HookImpl, arguments: Mapping[str, object]
    ) -> Callable[..., Any]:
        if hook != "event":
            log.debug("pegboard_%s of %s", hook, impl.plugin_name)
        offered = {**self._fixed, **arguments}
        wanted = {
            name: offered[name] for name in impl.argnames + impl.kwargnames if name in offered
        }
        return partial(impl.function, **wanted)


def supplied_by(
    plugin: str, hook: str, implementation: Callable[[], Any], kind: Kind, warn: Warn | None
) -> list[Any] | None:
    """The list that one plugin answers with. None if it gives no answer, or fails."""
    try:
        answer = implementation()
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("this hook cannot be async")
        if answer is None:
            return None
        items = list(answer or ())
        for item in items:
            if not isinstance(item, kind):
                raise TypeError(f"it cannot supply a {type(item).__name__}")
        return items
    except Exception as error:
        fail(plugin, hook, error, warn)
        return None


def first_of_each(supplies: Iterable[tuple[str, Any]], warn: Warn) -> dict[str, Any]:
    owners: dict[str, tuple[str, Any]] = {}
    for plugin, item in supplies:
        owner, first = owners.setdefault(item.name, (plugin, item))
        if first is not item:
            warn(f"Both {owner} and {plugin} supply {item.name}. That of {owner} is used.")
    return {name: item for name, (_, item) in owners.items()}


def fail(plugin: str, hook: str, error: Exception, warn: Warn | None) -> None:
    if warn is None and isinstance(error, ToolError):
        raise error  # A refusal in the plugin's own words, and no failure of it.
    failure = PluginError(plugin, hook, error)
    log.debug("%s", failure, exc_info=error)
    if warn is None:
        raise failure from error
    warn(str(failure))
