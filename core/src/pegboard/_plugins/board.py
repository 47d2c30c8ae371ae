"""The board: the config and the loaded plugins for one folder. Sessions are opened on it."""

import copy
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pegboard._plugins.config import (
    Config,
    Layer,
    checked,
    find_folders,
    find_project,
    lookup,
    place,
    read_layer,
    stack_layers,
)
from pegboard._plugins.dispatch import Hooks, PluginError
from pegboard._plugins.installing import extras, install_package, install_pegboard, package_name
from pegboard._plugins.loading import installed, is_listed, load_plugins, split_from
from pegboard._plugins.managed import Managed
from pegboard._plugins.saving import save_setting
from pegboard._plugins.trust import Trust
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.text import nearest, suggest

T = TypeVar("T")


class Board:
    """Reads the config and loads the plugins. Raises `ConfigError` if the config is wrong.

    `config` overrides every file and variable. `trust` trusts the folder for this board alone.
    `only` limits the installed plugins to those named, and `plugins` adds objects with hooks.
    """

    def __init__(
        self,
        cwd: str | Path = ".",
        config: Json | Sequence[Layer] = (),
        *,
        trust: bool = False,
        only: Collection[str] | None = None,
        plugins: Mapping[str, object] | None = None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self.cwd = Path(cwd).expanduser().resolve()
        if not self.cwd.is_dir():
            raise ConfigError(f"{cwd} is not a folder.")
        self.project = find_project(self.cwd)
        self.environ = environ
        self.folders = find_folders(environ)
        self._managed = Managed()
        self._trust = Trust(self.project, self.folders)
        self.trusted = trust or self._trust.granted
        """Whether `.pegboard` and `.mcp.json` in `project` may be used."""
        self.trusted_files: Mapping[str, bytes] = self._trust.files if self.trusted else {}
        """Those files as they were when trust was checked, by relative path. No skills."""
        self._reloaded: Callable[[], Board] = partial(
            Board, self.cwd, config, trust=trust, only=only, plugins=plugins, environ=environ
        )
        self.warnings: list[str] = []
        """What the user should be told. Each session passes these on as notices."""

        flags = [Layer("config", config)] if isinstance(config, dict) else config
        self._configure(stack_layers(self._files(), environ, flags))

        points = [
            point for point in installed() if only is None or is_listed(point, only.__contains__)
        ]
        allowed = partial(self._managed.allows, "plugins")
        banned = {point.name for point in points if not is_listed(point, allowed)}
        manager, self._plugins = load_plugins(points, plugins or {}, self._disabled() | banned)
        self._keep_guards(banned)
        self._hooks = Hooks(manager)
        self._settings: dict[type, Any] = {}
        self._check_tables()
        self.warnings += [
            f"The {plugin.name} plugin did not load: {plugin.error}"
            for plugin in self._plugins
            if plugin.error and not plugin.is_guard
        ]

    def settings(self, shape: type[T]) -> T:
        """The values of the table whose plugin returns `shape` from `pegboard_settings`."""
        return cast(T, self._settings.get(shape) or shape())

    def service(self, protocol: Callable[..., T]) -> T | None:
        """The first service that fits a runtime-checkable Protocol, if there is one."""
        return next(iter(self.services(protocol)), None)

    def services(self, protocol: Callable[..., T]) -> list[T]:
        """Every service that fits."""
        return [cast(T, each) for each in self._services if isinstance(each, cast(type, protocol))]

    def extended(self, layer: Layer, *, cwd: Path | None = None) -> "Board":
        """A board with the same plugins and one more layer of config: an agent's own, say.

        With another `cwd` it keeps its `project`, so no settings are read from that folder.
        """
        board = copy.copy(self)
        board.cwd = cwd.resolve() if cwd else self.cwd
        board.warnings, board._settings = [], {}
        board._configure(
            [each for each in (*self.layers, layer) if each is not self._managed.layer]
        )
        board._check_tables()
        return board

    async def call_hook(self, spec: Callable[..., T], /, **arguments: object) -> list[T]:
        """Fire a hook declared with `pegboard_hooks`, and return the answers that say something.

        If an implementation fails, this raises a `PegboardError` that names its plugin.
        """
        return await self._hooks.announce(
            spec.__name__.removeprefix("pegboard_"), None, **arguments
        )

    def save_setting(self, key: Sequence[str], value: object, *, project: bool = False) -> Path:
        """Set a key in the user's config file, or the project's, for later boards. None removes it.

        Comments are kept. A wrong key or value raises `ConfigError`, and nothing is written.
        """
        return save_setting(self, key, value, project)

    def _missing(self) -> list[str]:
        """A line for each required package that is not installed."""
        required = self.config.required_plugins
        points = (plugin.entry_point for plugin in self._plugins if required)
        present = {package_name(point.dist.name) for point in points if point and point.dist}
        return [
            f"The config requires {package_name(each)}, which is not installed. "
            f"If you trust it, run: {install_package(each)}"
            for each in required
            if package_name(each) not in present
        ]

    def _require_plugins(self) -> None:
        for plugin in self._plugins:
            if plugin.error and plugin.is_guard:
                raise ConfigError(
                    f"The {plugin.name} plugin guards what the agent does, and did not load: "
                    f"{plugin.error.rstrip('.')}. Mend it, or pass --no-plugin {plugin.name}."
                )
        if missing := self._missing():
            raise ConfigError("\n".join(missing))

    def _configure(self, layers: list[Layer]) -> None:
        managed = self._managed.layer
        self.layers = [*layers, managed] if managed.values else layers
        self.config: Config = self._managed.bound(checked(Config, self.layers), self.layers)
        self.warnings += [
            f"{layer.source}: {key} is ignored, as {managed.source} sets it."
            for layer in layers
            for key, value in managed.values.items()
            if not isinstance(value, dict) and layer.values.get(key, value) != value
        ]

    def _keep_guards(self, banned: Collection[str]) -> None:
        """An administrator's rules would mean nothing if their enforcer could be switched off."""
        for plugin in self._plugins if self._managed.in_use else ():
            off = not plugin.enabled and plugin.name not in banned and plugin.is_guard
            if (
                off
                and lookup(self._managed.layer.values, ("plugins", plugin.name, "enabled")) is None
            ):
                source = self._managed.layer.source
                raise ConfigError(f"Under {source}, the {plugin.name} plugin cannot be disabled.")

    @cached_property
    def _services(self) -> list[object]:
        found = self._hooks.collect("services", object, self.warnings.append, board=self)
        return [service for _, service in found]

    def _files(self) -> list[Layer]:
        layers = [read_layer(self.folders.config / "config.toml")]
        if self.trusted:
            layers.append(read_layer(self.project / ".pegboard" / "config.toml"))
            if self._trust.problem:
                self.warnings.append(f"Some project settings are ignored: {self._trust.problem}")
        elif self._trust.needed:
            ignored = ", ".join(list(self._trust.files)[:5]) or self._trust.problem
            why = "has changed since you trusted it" if self._trust.changed else "is not trusted"
            self.warnings.append(
                f"{self.project} {why}, so its settings are ignored ({ignored}). "
                "Run pegboard trust, or pass --trust."
            )
        return layers

    def _disabled(self) -> set[str]:
        switches = {name: table.get("enabled", True) for name, table in self.config.plugins.items()}
        for name, switch in switches.items():
            if not isinstance(switch, bool):
                where = place(self.layers, ("plugins", name, "enabled"))
                raise ConfigError(f"{where}: plugins.{name}.enabled is true or false.")
        return {name for name, enabled in switches.items() if not enabled}

    def _check_tables(self) -> None:
        """Check each `[plugins.NAME]` now, so that a mistake shows before any work is done."""
        plugins = {plugin.name: plugin for plugin in self._plugins}
        shapes = dict(self._hooks.each("settings"))
        for name, table in self.config.plugins.items():
            if name not in plugins:
                self._not_installed(name, plugins)
            elif table.keys() - {"enabled"} and plugins[name].enabled and not plugins[name].error:
                if name not in shapes:
                    raise ConfigError(f"{self._source(name)}: the {name} plugin has no settings.")
                try:
                    shape = shapes[name]()
                except Exception as error:
                    raise ConfigError(str(PluginError(name, "settings", error))) from error
                self._settings[shape] = checked(shape, self.layers, ("plugins", name))

    def _not_installed(self, name: str, plugins: Collection[str]) -> None:
        if any(each.enabled and name in split_from(each.entry_point) for each in self._plugins):
            return  # That plugin still reads this table, and reports the keys that it does not.
        problem = f"{self._source(name)}: the {name} plugin is not installed."
        if name in extras():
            self.warnings.append(f"{problem} Run: {install_pegboard(name)}")
        elif nearest(name, plugins, cutoff=0.75):
            raise ConfigError(problem + suggest(name, plugins))
        else:
            # A config is shared among computers, and not all need have every plugin.
            self.warnings.append(problem)

    def _source(self, plugin: str) -> str:
        return place(self.layers, ("plugins", plugin))
