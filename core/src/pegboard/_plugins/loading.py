"""Finding plugins by entry point, and loading each so that a broken one costs only itself."""

import inspect
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import cast

import pluggy

from pegboard._plugins import hookspecs
from pegboard._types.errors import ConfigError, explain
from pegboard._types.text import suggest

GUARD_KEYWORD = "pegboard-guard"
GUARD_HOOKS = frozenset({"pegboard_policies", "pegboard_sandboxes"})
HOOKS = [name for name in vars(hookspecs) if name.startswith("pegboard_")]


@dataclass
class Plugin:
    """What became of one plugin at start-up."""

    name: str
    entry_point: EntryPoint | None = None
    enabled: bool = True
    hooks: tuple[str, ...] = ()
    seconds: float = 0
    error: str = ""

    @property
    def is_guard(self) -> bool:
        """Whether running without it would be less safe than the user expects."""
        if GUARD_HOOKS.intersection(self.hooks):
            return True
        # One that fails to import shows no hooks, so its package has to say so.
        package = self.entry_point and self.entry_point.dist
        keywords = package.metadata.get_all("Keywords", []) if package else []
        return any(GUARD_KEYWORD in line for line in keywords)


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        if inspect.ismodule(plugin) and inspect.isclass(vars(plugin).get(name)):
            return None  # Most of its names are classes, and pluggy is slow to rule one out.
        # As in pytest, the name is enough: a forgotten decorator must not silence a policy.
        options = super().parse_hookimpl_opts(plugin, name)
        if options is None and name.startswith("pegboard_") and callable(getattr(plugin, name)):
            return cast("pluggy.HookimplOpts", {})
        return options


def installed() -> list[EntryPoint]:
    return sorted(entry_points(group="pegboard"), key=lambda point: point.name)


def load_plugins(
    points: Iterable[EntryPoint], objects: Mapping[str, object], disabled: Collection[str]
) -> tuple[pluggy.PluginManager, list[Plugin]]:
    """Load entry points and ready-made plugin objects. A disabled one is never imported."""
    plugins = [Plugin(name) for name in objects] + [Plugin(point.name, point) for point in points]
    plugins.sort(key=lambda plugin: plugin.name)
    loaded: dict[str, object] = {}
    for plugin in plugins:
        plugin.enabled = plugin.name not in disabled
        if not plugin.enabled:
            continue
        started = time.perf_counter()
        try:
            module = plugin.entry_point.load() if plugin.entry_point else objects[plugin.name]
            _check(plugin, module)
            if loaded.setdefault(plugin.name, module) is not module:
                raise ConfigError("another installed plugin has the same name")
        except (Exception, SystemExit) as error:
            plugin.error = explain(error)
        plugin.seconds = time.perf_counter() - started

    manager = _Manager("pegboard")
    manager.add_hookspecs(hookspecs)
    for name, module in reversed(loaded.items()):  # pluggy calls the last registered first
        manager.register(module, name)
    return manager, plugins


def _check(plugin: Plugin, module: object) -> None:
    """Note the plugin's hooks, and refuse any that would not fire as its author means."""
    trial = _Manager("pegboard")
    trial.register(module)
    callers = trial.get_hookcallers(module) or []
    plugin.hooks = tuple(caller.name for caller in callers)
    for caller in callers:
        if caller.name not in HOOKS:
            raise ConfigError(f"there is no hook {caller.name}.{suggest(caller.name, HOOKS)}")
        offered = inspect.signature(getattr(hookspecs, caller.name)).parameters
        for implementation in caller.get_hookimpls():
            if implementation.wrapper or implementation.hookwrapper:
                raise ConfigError(f"{caller.name} is a wrapper, and hooks cannot be wrapped")
            for name in implementation.argnames:
                if name not in offered:
                    problem = f"{caller.name} has no argument {name}."
                    raise ConfigError(problem + suggest(name, offered))
