"""The administrator's config. Its keys beat every other layer, and `[allowed]` bounds the rest."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pegboard._plugins.config import ApprovalMode, Config, Layer, checked, read_layer
from pegboard._plugins.dispatch import Warn
from pegboard._types.errors import ConfigError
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


class Managed:
    def __init__(self) -> None:
        whole = read_layer(PATH)
        self.in_use = bool(whole.values)
        self.layer = Layer(whole.source, {k: v for k, v in whole.values.items() if k != "allowed"})
        self._allowed: Allowed = checked(Allowed, [whole], ("allowed",))

    def allows(self, key: str, value: str) -> bool:
        return (choices := self._choices(key)) is None or value in choices

    def require(self, key: str, value: str) -> None:
        if not self.allows(key, value):
            listed = ", ".join(self._choices(key) or ()) or "none"
            raise ConfigError(f"{PATH} does not allow {value}. Allowed {key}: {listed}.")

    def over(self, layers: Sequence[Layer], warn: Warn) -> tuple[list[Layer], Config]:
        """The layers with this one on top, and the config that they come to."""
        for layer in layers:
            for key, value in self.layer.values.items():
                if not isinstance(value, dict) and layer.values.get(key, value) != value:
                    warn(f"{layer.source}: {key} is ignored, as {self.layer.source} sets it.")
        stack = [*layers, self.layer] if self.layer.values else list(layers)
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
            raise ConfigError(f"{PATH} does not allow --yes, as it does not allow on-request.")
        return config

    def _choices(self, key: str) -> tuple[str, ...] | None:
        fixed = self.layer.values.get(key) if key in ("approval", "sandbox") else None
        return (fixed,) if fixed else getattr(self._allowed, key)
