"""Choosing among the plugins that supply one service."""

from collections.abc import Mapping, Sequence
from typing import Any

from pegboard._plugins.dispatch import Warn
from pegboard._types.catalog import Catalog
from pegboard._types.entries import Store
from pegboard._types.errors import ConfigError

Supplied = Sequence[tuple[str, object]]
"""Each service, with the name of its plugin."""


def choose(
    supplied: Supplied, protocol: Any, chosen: Mapping[str, str], warn: Warn
) -> tuple[str, Any] | None:
    """The service to use, with its plugin. `chosen` is the config's `services` table."""
    name = protocol.__name__
    fitting = {plugin: each for plugin, each in reversed(supplied) if isinstance(each, protocol)}
    wanted = next((plugin for key, plugin in chosen.items() if key.lower() == name.lower()), None)
    if wanted is not None and wanted not in fitting:
        raise ConfigError(f"services.{name} is {wanted}, but no such plugin supplies {name}.")
    # Another plugin's catalog would list other sessions than those that are being stored.
    if protocol is Catalog and (store := choose(supplied, Store, chosen, warn)):
        if wanted not in (None, store[0]):
            raise ConfigError(f"services.Catalog must be {store[0]}, which stores the sessions.")
        return (store[0], fitting[store[0]]) if store[0] in fitting else None
    if not fitting:
        return None
    plugins = list(dict.fromkeys(plugin for plugin, _ in supplied if plugin in fitting))
    if wanted is None and len(plugins) > 1:
        warn(
            f"The plugins {' and '.join(plugins)} each supply {name}. That of {plugins[0]} is "
            f"used. To choose, run: pegboard config set services.{name} {plugins[1]}"
        )
    plugin = wanted or plugins[0]
    return plugin, fitting[plugin]
