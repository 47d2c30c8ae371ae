"""The administrator's config. Its keys beat every other layer, and `[allowed]` bounds the rest."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

from pegboard._plugins.config import ApprovalMode, Config, Layer, checked, lookup, read_layer
from pegboard._plugins.dispatch import Warn
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.sandbox import SandboxMode

# No variable or flag names this file, as the user could then name another.
_FOLDERS = {"darwin": "/Library/Application Support", "win32": r"C:\ProgramData"}
PATH = Path(_FOLDERS.get(sys.platform, "/etc"), "pegboard", "managed.toml")


@dataclass(frozen=True)
class Allowed:
    """None allows all."""

    approval: tuple[ApprovalMode, ...] | None = None
    sandbox: tuple[SandboxMode, ...] | None = None
    providers: tuple[str, ...] | None = None
    plugins: tuple[str, ...] | None = None


class Fetched(Protocol):
    """The part of the managed config that comes from the address under `[fleet]`."""

    layer: Layer

    def confirm(self) -> str:
        """Gives a warning or nothing. Raises `PegboardError` if it is too old to go on with."""


class Managed:
    def __init__(self, data: Path) -> None:
        local = read_layer(PATH)
        self._local = local.values
        self.in_use = bool(local.values)
        self._fetched = _fetched(local, data) if "fleet" in local.values else None
        wholes = [self._fetched.layer, local] if self._fetched else [local]
        self.layers = [Layer(each.source, _config_in(each)) for each in wholes if _config_in(each)]
        """Weakest first: the local file beats what is fetched."""
        self.source = " with ".join(each.source for each in reversed(wholes))
        self._allowed: Allowed = checked(Allowed, wholes, ("allowed",))

    async def confirm(self, warn: Callable[[str], object]) -> None:
        """A process may run for weeks. This raises if what it fetched is too old to go on with."""
        if self._fetched and (warning := await asyncio.to_thread(self._fetched.confirm)):
            warn(warning)

    def fixed(self, *key: str) -> Any:
        """The value that the administrator has given a key, or None."""
        values = (lookup(each.values, key) for each in reversed(self.layers))
        return next((value for value in values if value is not None), None)

    def allows(self, key: str, value: str) -> bool:
        return (choices := self._choices(key)) is None or value in choices

    def require(self, key: str, value: str) -> None:
        if not self.allows(key, value):
            listed = ", ".join(self._choices(key) or ()) or "none"
            raise ConfigError(f"{self.source} does not allow {value}. Allowed {key}: {listed}.")

    def over(self, layers: Sequence[Layer], warn: Warn) -> tuple[list[Layer], Config]:
        """The layers with these on top, and the config that they come to."""
        for layer in layers:
            for key, value in layer.values.items():
                if (fixed := self.fixed(key)) not in (None, value) and not isinstance(fixed, dict):
                    warn(f"{layer.source}: {key} is ignored, as {self.source} sets it.")
        stack = [*layers, *self.layers]
        return stack, self._bound(checked(Config, stack), stack)

    def _bound(self, config: Config, layers: list[Layer]) -> Config:
        """Refuse a mode that is not allowed. A default that is not gives way to one that is."""
        sandboxes, approvals = self._allowed.sandbox, self._allowed.approval
        chosen = any("sandbox" in layer.values for layer in layers)
        if sandboxes and not chosen and config.sandbox not in sandboxes:
            config = replace(config, sandbox=sandboxes[0])
        if approvals and not config.approval and not {"on-request", "never"} <= set(approvals):
            config = replace(
                config, approval="on-request" if "on-request" in approvals else approvals[0]
            )
        self.require("sandbox", config.sandbox)
        self.require("approval", config.approval or "never")
        if config.yes and not self.allows("approval", "on-request"):
            raise ConfigError(
                f"{self.source} does not allow --yes, as it does not allow on-request."
            )
        return config

    def _choices(self, key: str) -> tuple[str, ...] | None:
        """A mode that is set is the only choice. `[allowed]` still bounds one that was fetched."""
        fixed = self.fixed(key) if key in ("approval", "sandbox") else None
        allowed: tuple[str, ...] | None = getattr(self._allowed, key)
        is_bounded = allowed is not None and fixed not in allowed and key not in self._local
        return (fixed,) if fixed and not is_bounded else allowed


def _config_in(layer: Layer) -> Json:
    return {key: value for key, value in layer.values.items() if key not in ("allowed", "fleet")}


def _fetched(local: Layer, data: Path) -> Fetched:
    """Not through a hook: what is fetched decides which plugins may load."""
    for point in entry_points(group="pegboard._managed", name="fleet"):
        fetched: Fetched = point.load()(partial(checked, layers=[local], table=("fleet",)), data)
        return fetched
    raise ConfigError(f"{PATH} has a [fleet] table, and the package that reads it is missing.")
