"""The administrator's config. Its keys beat every other layer, and `[allowed]` bounds the rest."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
from pegboard._types.supplies import Finding
from pegboard._types.text import nearest

# No variable or flag names this file, as the user could then name another.
_FOLDERS = {"darwin": "/Library/Application Support", "win32": r"C:\ProgramData"}
PATH = Path(_FOLDERS.get(sys.platform, "/etc"), "pegboard", "managed.toml")
OWN_TABLES = ("allowed", "fleet")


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

    def fetch(self) -> bool:
        """Waits for the server. True if there now is a newer policy than this one."""

    def fetch_soon(self) -> None:
        """In the background, and at most once a minute."""

    def standing(self) -> str:
        """Sentences that say which policy this is, and why there is no newer one."""

    def findings(self) -> list[Finding]: ...

    def draft_findings(self, data: bytes) -> list[Finding]:
        """Whether this computer would take a signed file in place of its copy."""


class Managed:
    def __init__(self, local: Layer, fetched: Fetched | None = None) -> None:
        self._local = local.values
        self.in_use = bool(local.values)
        self.fetched = fetched
        wholes = [fetched.layer, local] if fetched else [local]
        for each in wholes:
            _check_tables(each, may_fetch=each.source == str(PATH))
        self.layers = [Layer(each.source, _config_in(each)) for each in wholes if _config_in(each)]
        """Weakest first: the local file beats what is fetched."""
        self.source = " with ".join(each.source for each in reversed(wholes))
        self.allowed: Allowed = checked(Allowed, wholes, ("allowed",))

    async def confirm(self, warn: Callable[[str], object]) -> None:
        """A process may run for weeks. This raises if what it fetched is too old to go on with."""
        if self.fetched and (warning := await asyncio.to_thread(self.fetched.confirm)):
            warn(warning)

    @contextmanager
    def renewing_on_error(self) -> Iterator[None]:
        """For mistakes that show only once a command runs. It may have read its input by then."""
        try:
            yield
        except ConfigError as error:
            _renew_or_raise(self.fetched, error)
            raise ConfigError(
                f"{error} A newer policy has just been fetched, so run the command again."
            ) from error

    def fixed(self, *key: str) -> Any:
        """The value that the administrator has given a key, or None."""
        values = (lookup(each.values, key) for each in reversed(self.layers))
        return next((value for value in values if value is not None), None)

    def allows(self, key: str, value: str) -> bool:
        return (choices := self._choices(key)) is None or value in choices

    def require(self, key: str, value: str) -> None:
        if not self.allows(key, value):
            listed = ", ".join(self._choices(key) or ()) or "none"
            problem = f"{self.source} does not allow {value}. Allowed {key}: {listed}."
            if self.fetched and self.fetched.layer.values.get(key) == value:
                problem = f"{self.fetched.layer.place(key)}: {key} is wrong. {problem}"
            raise ConfigError(problem)

    def require_may_disable(self, plugin: str) -> None:
        """Switching off the plugin that fetches the policy would only seem to work."""
        if self.fetched and plugin == "fleet":
            raise ConfigError(f"Under {PATH}, the fleet plugin cannot be disabled.")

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
        sandboxes, approvals = self.allowed.sandbox, self.allowed.approval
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
        allowed: tuple[str, ...] | None = getattr(self.allowed, key)
        is_bounded = allowed is not None and fixed not in allowed and key not in self._local
        return (fixed,) if fixed and not is_bounded else allowed


def load_under_managed(data: Path, draft: Layer | None, load: Callable[[Managed], None]) -> None:
    """Call `load`, and again if the policy has a mistake that the server has a correction for.

    A `draft` is a policy that is being checked. It stands in for the whole managed config.
    """
    local = draft or read_layer(PATH)
    while True:
        fetched = None
        if "fleet" in local.values and not draft:
            fetched = _reader()(partial(checked, layers=[local], table=("fleet",)), data)
        try:
            return load(Managed(local, fetched))
        except ConfigError as error:
            _renew_or_raise(fetched, error)


def read_draft(path: Path) -> Layer:
    """A policy that is yet to be published, signed or not."""
    return Layer(str(path), _reader().draft_values(path))


def _renew_or_raise(fetched: Fetched | None, error: ConfigError) -> None:
    """Returns only if the mistake is in the policy, and a newer one has come.

    The policy before it is not used: the administrator may have meant to forbid what that allows.
    """
    if not fetched:
        raise error
    if f"{fetched.layer.source}: " not in str(error):  # That is how a mistake names its place.
        fetched.fetch_soon()  # The policy may still be the cause, as when it names a wrong model.
        raise error
    if not fetched.fetch():
        advice = "Once the administrator publishes a correction, the next start fetches it."
        error.args = (f"{error}\n{fetched.standing()} {advice}",)  # `doctor` needs its key.
        raise error


def _check_tables(layer: Layer, may_fetch: bool) -> None:
    """The check of ordinary keys knows nothing of these two tables, so it would advise wrongly."""
    for key in layer.values.keys() - {*OWN_TABLES, *Config.__dataclass_fields__}:
        if close := nearest(key, OWN_TABLES, cutoff=0.75):
            raise ConfigError(f"{layer.place(key)}: there is no key {key}. Did you mean {close}?")
    misplaced = lookup(layer.values, ("plugins", "fleet"))
    if may_fetch and isinstance(misplaced, dict) and misplaced.keys() - {"enabled"}:
        raise ConfigError(f"{layer.place('plugins', 'fleet')}: write [fleet], not [plugins.fleet].")
    if "fleet" in layer.values and not may_fetch:
        raise ConfigError(f"{layer.place('fleet')}: [fleet] belongs in {PATH}, not in a policy.")


def _config_in(layer: Layer) -> Json:
    return {key: value for key, value in layer.values.items() if key not in OWN_TABLES}


def _reader() -> Any:
    """The class that makes a `Fetched`. Not from a hook: a policy decides which plugins load."""
    for point in entry_points(group="pegboard._managed", name="fleet"):
        return point.load()
    raise ConfigError("A policy for a fleet needs the package pegboard-fleet, which is missing.")
