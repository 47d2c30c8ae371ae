"""Calling hooks one plugin at a time, so that each can be awaited and each failure has a name."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import pluggy

from pegboard._types.errors import PegboardError, ToolError, explain
from pegboard._types.supplies import Stop

T = TypeVar("T")

log = logging.getLogger("pegboard")


class PluginError(PegboardError):
    def __init__(self, plugin: str, hook: str, error: Exception) -> None:
        super().__init__(f"The {plugin} plugin failed in pegboard_{hook}: {explain(error)}")


async def settled(value: T | Awaitable[T]) -> T:
    """The answer of a function that may or may not be async."""
    return await value if inspect.isawaitable(value) else value


class Hooks:
    """Given `warn`, a failing plugin is reported to it and passed over. Without, it raises."""

    def __init__(self, manager: pluggy.PluginManager) -> None:
        self._manager = manager

    def each(self, hook: str, /, **arguments: object) -> Iterator[tuple[str, Callable[[], Any]]]:
        """Each plugin's name, with its implementation ready to call."""
        # A plugin's own hook is unknown to pluggy until another implements it.
        caller = getattr(self._manager.hook, f"pegboard_{hook}", None)
        for impl in reversed(caller.get_hookimpls() if caller else ()):
            if hook != "event":
                log.debug("pegboard_%s of %s", hook, impl.plugin_name)
            wanted = (name for name in (*impl.argnames, *impl.kwargnames) if name in arguments)
            yield impl.plugin_name, partial(impl.function, **{n: arguments[n] for n in wanted})

    def collect(
        self,
        hook: str,
        kind: type | tuple[type, ...],
        warn: Callable[[str], None] | None,
        **arguments: object,
    ) -> list[tuple[str, Any]]:
        """What a supply hook gives, each object with the name of its plugin."""
        supplies: list[tuple[str, Any]] = []
        for plugin, implementation in self.each(hook, **arguments):
            try:
                supplies += [(plugin, item) for item in _as_list(implementation(), kind)]
            except Exception as error:
                fail(plugin, hook, error, warn)
        return supplies

    def by_name(
        self,
        hook: str,
        kind: type | tuple[type, ...],
        warn: Callable[[str], None],
        **arguments: object,
    ) -> dict[str, Any]:
        """What a supply hook gives, by name. Of two with one name, the first is kept."""
        return first_of_each(self.collect(hook, kind, warn, **arguments), warn)

    async def announce(
        self, hook: str, warn: Callable[[str], None] | None, /, **arguments: object
    ) -> list[Any]:
        """Run a moment hook, and return the answers that say something. A `Stop` is the last."""
        answers = []
        for plugin, implementation in self.each(hook, **arguments):
            try:
                answers.append(await settled(implementation()))
                if isinstance(answers[-1], Stop):
                    break
            except Exception as error:
                if isinstance(error, ToolError) and not warn:
                    raise  # A refusal in the plugin's own words, and no failure of it.
                fail(plugin, hook, error, warn)
        return [answer for answer in answers if answer]


def first_of_each(
    supplies: Iterable[tuple[str, Any]], warn: Callable[[str], None]
) -> dict[str, Any]:
    owners: dict[str, tuple[str, Any]] = {}
    for plugin, item in supplies:
        owner, first = owners.setdefault(item.name, (plugin, item))
        if first is not item:
            warn(f"Both {owner} and {plugin} supply {item.name}. That of {owner} is used.")
    return {name: item for name, (_, item) in owners.items()}


def fail(plugin: str, hook: str, error: Exception, warn: Callable[[str], None] | None) -> None:
    failure = PluginError(plugin, hook, error)
    if warn is None:
        raise failure from error
    log.debug("%s", failure, exc_info=error)
    warn(str(failure))


def _as_list(answer: Any, kind: type | tuple[type, ...]) -> list[Any]:
    if inspect.iscoroutine(answer):
        answer.close()
        raise TypeError("this hook cannot be async")
    items = list(answer or ())
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"it cannot supply a {type(item).__name__}")
    return items
