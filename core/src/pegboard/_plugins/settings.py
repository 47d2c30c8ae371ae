"""Checking the layers of config against what the plugins declare, before any work is done."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

from pegboard._plugins.config import Config, Layer, checked, place
from pegboard._plugins.dispatch import Hooks, PluginError, Warn
from pegboard._plugins.installing import extras, install_pegboard
from pegboard._plugins.loading import Plugin, split_from
from pegboard._plugins.managed import Managed
from pegboard._types.errors import ConfigError, SettingError
from pegboard._types.text import nearest, suggest

OWN_ROLES = ("coder", "task")
"""The model of a session, and that of a session which has a parent."""


@dataclass(frozen=True)
class Checker:
    managed: Managed
    plugins: Sequence[Plugin]
    hooks: Hooks

    def tables(self, config: Config, layers: Sequence[Layer], warn: Warn) -> dict[type, Any]:
        """The values of each `[plugins.NAME]`, by the shape that its plugin declares."""
        self._keep_guards(disabled(config, layers))
        self._check_roles(config, layers, warn)
        plugins = {plugin.name: plugin for plugin in self.plugins}
        shapes, tables = dict(self.hooks.each("settings")), {}
        for name, table in config.plugins.items():
            key = ("plugins", name)
            if name not in plugins:
                # A guard that was split from it still reads this table, and reports on the rest.
                if not any(_is_heir(each, name) for each in self.plugins):
                    _not_installed(key, layers, plugins, warn, table.get("enabled", True))
            elif table.keys() - {"enabled"} and plugins[name].enabled and not plugins[name].error:
                if name not in shapes:
                    problem = f"{place(layers, key)}: the {name} plugin has no settings."
                    raise SettingError((*key, min(table.keys() - {"enabled"})), problem)
                try:
                    shape = shapes[name]()
                except Exception as error:
                    raise ConfigError(str(PluginError(name, "settings", error))) from error
                tables[shape] = checked(shape, layers, key)
                for field, advice in _deprecated(shape, table):
                    where = place(layers, (*key, field))
                    warn(f"{where}: plugins.{name}.{field} is deprecated. {advice}")
        return tables

    def _keep_guards(self, off: Collection[str]) -> None:
        """An administrator's rules would mean nothing if their enforcer could be switched off."""
        managed = self.managed
        for plugin in self.plugins if managed.in_use else ():
            names = (plugin.name, *split_from(plugin.entry_point))
            is_their_choice = not any(managed.allows("plugins", name) for name in names) or (
                managed.fixed("plugins", plugin.name, "enabled") is not None
            )
            if plugin.name in off and plugin.is_guard and not is_their_choice:
                source = managed.source
                raise ConfigError(f"Under {source}, the {plugin.name} plugin cannot be disabled.")

    def _check_roles(self, config: Config, layers: Sequence[Layer], warn: Warn) -> None:
        known = {*OWN_ROLES, *self.hooks.supplies("roles", str, warn)} if config.roles else set()
        for role in config.roles.keys() - known:
            where = place(layers, ("roles", role))
            if nearest(role, known, cutoff=0.75):
                problem = f"{where}: there is no role {role}.{suggest(role, known)}"
                raise SettingError(("roles", role), problem)
            # Its plugin may be off, or installed only on another computer that shares the config.
            warn(f"{where}: no plugin uses the role {role}.{suggest('', known)}")


def disabled(config: Config, layers: Sequence[Layer]) -> set[str]:
    switches = {name: table.get("enabled", True) for name, table in config.plugins.items()}
    for name, switch in switches.items():
        if not isinstance(switch, bool):
            key = ("plugins", name, "enabled")
            raise SettingError(key, f"{place(layers, key)}: {'.'.join(key)} is true or false.")
    return {name for name, enabled in switches.items() if not enabled}


def _is_heir(plugin: Plugin, name: str) -> bool:
    return plugin.enabled and name in split_from(plugin.entry_point) and plugin.is_guard


def _not_installed(
    key: tuple[str, str], layers: Sequence[Layer], plugins: Collection[str], warn: Warn, is_on: bool
) -> None:
    name = key[1]
    problem = f"{place(layers, key)}: the {name} plugin is not installed."
    if name in extras():
        if is_on:
            warn(f"{problem} Run: {install_pegboard(name)}")
    elif nearest(name, plugins, cutoff=0.75):
        raise SettingError(key, problem + suggest(name, plugins))
    else:
        warn(problem)  # A config is shared among computers, and not all need have every plugin.


def _deprecated(shape: type, table: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The keys in use that are marked `Annotated[..., deprecated("advice")]`, as in PEP 702."""
    if "deprecated" in str(getattr(shape, "__annotations__", "")):  # Resolving hints is slow.
        for field, hint in get_type_hints(shape, include_extras=True).items():
            for note in get_args(hint):
                if field in table and type(note).__name__ == "deprecated":
                    yield field, note.message
