"""Finding plugins by entry point, and loading each so that a broken one costs only itself."""

import inspect
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points, version
from typing import cast

import pluggy

from pegboard._plugins import hookspecs
from pegboard._plugins.dispatch import Warn
from pegboard._plugins.installing import install_package, package_name
from pegboard._types.errors import ConfigError, explain
from pegboard._types.text import nearest, suggest

GUARD_KEYWORD = "pegboard-guard"
SPLIT_KEYWORD = r"\bpegboard-split-from-([\w-]+)"
GUARD_HOOKS = frozenset({"pegboard_policies", "pegboard_sandboxes"})
HOOKS = [name for name in vars(hookspecs) if name.startswith("pegboard_")]

Specs = dict[str, Callable[..., object]]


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
        # A plugin that fails to import shows no hooks, so its package must say that it is a guard.
        package = self.entry_point and self.entry_point.dist
        keywords = package.metadata.get_all("Keywords", []) if package else []
        return any(GUARD_KEYWORD in line for line in keywords)


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        named = name.startswith("pegboard_")
        if not named and inspect.ismodule(plugin) and not _is_marked(vars(plugin).get(name)):
            return None  # Most names are no hooks, and pluggy is slow to find that.
        # As in pytest, the name is enough: a forgotten decorator must not silence a policy.
        options = super().parse_hookimpl_opts(plugin, name)
        if options is None and named and callable(getattr(plugin, name)):
            return cast("pluggy.HookimplOpts", {})
        return options


def _is_marked(value: object) -> bool:
    """Whether it is a function on which a decorator, such as `hookimpl`, has set anything."""
    return bool(getattr(value, "__dict__", None)) and inspect.isroutine(value)


def installed() -> list[EntryPoint]:
    return sorted(entry_points(group="pegboard"), key=lambda point: point.name)


def is_listed(point: EntryPoint, lists: Callable[[str], bool]) -> bool:
    """Whether a list of plugins has this one, or the plugin that it was split from.

    A list that was written before the split must not lose a feature, least of all a guard.
    """
    return lists(point.name) or any(map(lists, split_from(point)))


def split_from(point: EntryPoint | None) -> list[str]:
    """The plugins that its package names in a keyword `pegboard-split-from-NAME`."""
    metadata = point and point.dist and point.dist.read_text("METADATA")  # Parsing it is slow.
    keywords = " ".join(re.findall(r"(?m)^Keywords:.*", metadata or ""))
    return re.findall(SPLIT_KEYWORD, keywords)


def load_plugins(
    points: Iterable[EntryPoint],
    objects: Mapping[str, object],
    disabled: Collection[str],
    warn: Warn,
) -> tuple[pluggy.PluginManager, list[Plugin]]:
    """Load entry points and ready-made plugin objects. A disabled one is never imported."""
    plugins = [Plugin(name) for name in objects] + [Plugin(point.name, point) for point in points]
    plugins.sort(key=lambda plugin: plugin.name)
    specs: Specs = {name: getattr(hookspecs, name) for name in HOOKS}
    imported: dict[str, tuple[Plugin, object]] = {}
    for plugin in plugins:
        plugin.enabled = plugin.name not in disabled
        if plugin.enabled:
            with _guarded(plugin):
                module = plugin.entry_point.load() if plugin.entry_point else objects[plugin.name]
                # Note its guard hooks first, so that any later failure of a guard stops the run.
                plugin.hooks = tuple(name for name in GUARD_HOOKS if hasattr(module, name))
                if imported.setdefault(plugin.name, (plugin, module))[1] is not module:
                    raise ConfigError("another installed plugin has the same name")
                _declare(module, specs)

    # Register only once all are imported: a plugin may implement a hook that a later one declares.
    manager = _Manager("pegboard")
    for plugin, module in reversed(imported.values()):  # pluggy calls the last registered first
        with _guarded(plugin):
            manager.register(module, plugin.name)
            _check(plugin, manager.get_hookcallers(module) or [], specs)
        if plugin.error:
            manager.unregister(name=plugin.name)
    manager.add_hookspecs(hookspecs)
    for plugin in plugins:
        if plugin.error and not plugin.is_guard:
            warn(f"The {plugin.name} plugin did not load: {plugin.error}")
        for hook in plugin.hooks:
            if advice := getattr(specs.get(hook), "__deprecated__", None):  # as PEP 702 marks it
                warn(f"The {plugin.name} plugin uses {hook}, which is deprecated. {advice}")
    return manager, plugins


def missing(plugins: Iterable[Plugin], required: Sequence[str]) -> list[str]:
    """A line for each required package that is not installed."""
    points = (plugin.entry_point for plugin in plugins if required)
    present = {package_name(point.dist.name) for point in points if point and point.dist}
    return [
        f"The config requires {package_name(each)}, which is not installed. "
        f"If you trust it, run: {install_package(each)}"
        for each in required
        if package_name(each) not in present
    ]


def require(plugins: Sequence[Plugin], required: Sequence[str]) -> None:
    """Raise unless every guard has loaded, and every required package is there."""
    for plugin in plugins:
        if plugin.error and plugin.is_guard:
            raise ConfigError(
                f"The {plugin.name} plugin guards what the agent does, and did not load: "
                f"{plugin.error.rstrip('.')}. Mend it, or pass --no-plugin {plugin.name}."
            )
    if lines := missing(plugins, required):
        raise ConfigError("\n".join(lines))


@contextmanager
def _guarded(plugin: Plugin) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except (Exception, SystemExit) as error:
        plugin.error = plugin.error or _why(error)
    plugin.seconds += time.perf_counter() - started


def _why(error: BaseException) -> str:
    lacking = re.match(
        r"(?:cannot import name|module 'pegboard' has no attribute) '(\w+)'(?: from 'pegboard'|$)",
        str(error),
    )
    if lacking:
        return _lacks(f"there is no pegboard.{lacking[1]}.")
    return explain(error)


def _lacks(problem: str) -> str:
    ours = version("pegboard-core")
    return f"{problem} The plugin may be built for a newer Pegboard than this one, {ours}."


def _declare(module: object, specs: Specs) -> None:
    for spec in getattr(module, "pegboard_hooks", tuple)() or ():
        if not spec.__name__.startswith("pegboard_"):
            raise ConfigError(f"the name of the hook {spec.__name__} must begin with pegboard_")
        if specs.setdefault(spec.__name__, spec) is not spec:
            raise ConfigError(f"the hook {spec.__name__} is declared already")


@cache
def _parameters(spec: Callable[..., object]) -> Collection[str]:
    return inspect.signature(spec).parameters


def _check(plugin: Plugin, callers: list[pluggy.HookCaller], specs: Specs) -> None:
    """Note the plugin's hooks, and refuse any that would not fire as its author means."""
    plugin.hooks = tuple(sorted(caller.name for caller in callers))
    for caller in callers:
        for implementation in caller.get_hookimpls():
            if implementation.plugin_name != plugin.name:
                continue
            if implementation.wrapper or implementation.hookwrapper:
                raise ConfigError(f"{caller.name} is a wrapper, and hooks cannot be wrapped")
            if caller.name not in specs:
                if implementation.optionalhook:
                    continue
                hint = suggest(caller.name, specs) if nearest(caller.name, specs, 0.8) else ""
                raise ConfigError(_lacks(f"there is no hook {caller.name}.{hint}"))
            offered = _parameters(specs[caller.name])
            for name in implementation.argnames:
                if name not in offered:
                    problem = f"{caller.name} has no argument {name}."
                    raise ConfigError(_lacks(problem + suggest(name, offered)))
