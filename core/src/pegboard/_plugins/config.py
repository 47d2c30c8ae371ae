"""Layered configuration: defaults, user, project, profile, environment, flags."""

import copy
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pegboard._plugins.validation import Invalid, validate
from pegboard._types.errors import ConfigError, SettingError, explain
from pegboard._types.messages import Json
from pegboard._types.models import Effort
from pegboard._types.sandbox import SandboxMode
from pegboard._types.text import not_utf8, suggest

ApprovalMode = Literal["always", "untrusted", "on-request", "never"]
Key = tuple[str | int, ...]

FORMAT = 1
MAX_CONFIG_BYTES = 1 << 20
PROFILE = "profile "
ENVIRONMENT_KEYS = (
    "model",
    "find_servers",
    "base_url",
    "approval",
    "sandbox",
    "context_window",
    "profile",
)


@dataclass(frozen=True, kw_only=True)
class Config:
    """The core's own keys. A plugin reads its table with `board.settings`."""

    model: str | None = None
    base_url: str | None = None
    roles: dict[str, str] = field(default_factory=dict)
    """A model for each job: `coder`, `task`, and those that plugins declare."""
    fallback_model: str | None = None
    find_servers: bool = True
    """Whether to look for model servers on this computer's usual ports."""
    effort: Effort | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    retries: int = 4
    overload_seconds: float = 300
    """How long an overloaded server is waited for after those, if there is no fallback model."""
    stall_seconds: float | None = None
    context_window: int | None = None
    max_steps: int | None = None
    approval: ApprovalMode | None = None
    """If unset, `on-request` where there is a user to ask and `never` where there is not."""
    yes: bool = False
    sandbox: SandboxMode = "workspace-write"
    network: bool = False
    add_dirs: tuple[str, ...] = ()
    required_plugins: tuple[str, ...] = ()
    """Packages without which no session opens, each as `NAME` or `NAME @ URL`."""
    services: dict[str, str] = field(default_factory=dict)
    """Which plugin supplies a service that several have, as in `Store = "sessions"`."""
    profile: str | None = None
    profiles: dict[str, Json] = field(default_factory=dict)
    plugins: dict[str, Json] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in ("context_window", "max_steps", "max_output_tokens"):
            if getattr(self, key) is not None and getattr(self, key) < 1:
                raise Invalid((key,), f"{key} must be at least 1.")
        for key in ("temperature", "retries", "overload_seconds", "stall_seconds"):
            if not 0 <= (getattr(self, key) or 0) < float("inf"):
                raise Invalid((key,), f"{key} must be a number from 0 up.")
        for package in self.required_plugins:
            if not re.fullmatch(r"[A-Za-z0-9][\w.-]*( *@ *\S+)?", package):
                problem = f"required_plugins takes NAME or NAME @ URL, not {package!r}."
                raise Invalid(("required_plugins",), problem)


@dataclass(frozen=True)
class Layer:
    """Values from one place. `source` names it for people: a path, say, or a variable."""

    source: str
    values: Json

    def place(self, *key: str) -> str:
        """The source and, in a file, the line that sets a key: for a message about a mistake."""
        return place([self], key)


@dataclass(frozen=True)
class Folders:
    """Where Pegboard keeps the user's config, what it stores, and what it can rebuild."""

    config: Path
    data: Path
    cache: Path


def find_folders(environ: Mapping[str, str]) -> Folders:
    if named := environ.get("PEGBOARD_HOME"):
        home = Path(named).expanduser().resolve()
        return Folders(home, home / "data", home / "cache")
    import platformdirs

    user = platformdirs.PlatformDirs("pegboard", appauthor=False)
    paths = (user.user_config_path, user.user_data_path, user.user_cache_path)
    return Folders(*(path.resolve() for path in paths))


def find_project(cwd: Path) -> Path:
    """The root of the repository that holds `cwd`, or `cwd` itself."""
    roots = (folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git"))
    return next(roots, cwd)


def read_layer(path: Path) -> Layer:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES or not path.is_file():
            raise ConfigError(
                f"{path}: a config is a file of at most {MAX_CONFIG_BYTES >> 20} MiB."
            )
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
    except (FileNotFoundError, NotADirectoryError):
        values = {}
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: {not_utf8(error)}.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        last = text.rstrip().count("\n") + 1
        problem = str(error).replace("end of document", f"the end, line {last}")
        raise ConfigError(f"{path} is not valid TOML: {problem}") from error
    except OSError as error:
        raise ConfigError(explain(error)) from error
    if (version := values.pop("format", FORMAT)) != FORMAT:
        raise ConfigError(f"{path} is in format {version!r}, and this Pegboard reads {FORMAT}.")
    return Layer(str(path), values)


def stack_layers(
    files: Sequence[Layer],
    environ: Mapping[str, str],
    flags: Sequence[Layer],
    ignored: Iterable[Key] = (),
) -> list[Layer]:
    """All layers, weakest first. The `ignored` keys are taken out of the files."""
    files = [_without(layer, ignored) for layer in files]
    variables = {key: f"PEGBOARD_{key.upper()}" for key in ENVIRONMENT_KEYS}
    later = [Layer(v, {key: environ[v]}) for key, v in variables.items() if environ.get(v)]
    later += flags
    plain = checked(Config, [*files, *later])
    if plain.profile is None:
        return [*files, *later]
    if plain.profile not in plain.profiles:
        hint = suggest(plain.profile, plain.profiles)
        where = place([*files, *later], ("profile",))
        raise SettingError(("profile",), f"{where}: there is no profile {plain.profile}.{hint}")
    profile = Layer(f"{PROFILE}{plain.profile}", plain.profiles[plain.profile])
    return [*files, _without(profile, ignored), *later]


def _without(layer: Layer, keys: Iterable[Key]) -> Layer:
    for key in keys:
        layer = copy.deepcopy(layer)
        if isinstance(table := lookup(layer.values, key[:-1]), dict):
            table.pop(key[-1], None)
    return layer


def checked(shape: type[Any], layers: Sequence[Layer], table: Sequence[str] = ()) -> Any:
    """The layers' merged values, or one table of them, as `shape`. An error names its source."""
    values = lookup(merge(layer.values for layer in layers), table) or {}
    if table:
        values = {key: value for key, value in values.items() if key != "enabled"}
    try:
        return validate(shape, values, table) if values else shape()
    except Invalid as invalid:
        # Not chained: pydantic's own error quotes the values, and they may be secret.
        raise SettingError(invalid.key, f"{place(layers, invalid.key)}: {invalid}") from None


def place(layers: Sequence[Layer], key: Sequence[str | int]) -> str:
    """Where a key is set, or else the table that lacks it: the source and, in a file, the line."""
    from pegboard._plugins.toml_lines import line_of

    layer = max(reversed(layers), key=lambda each: len(_held(each.values, key)))
    held = _held(layer.values, key)
    if layer.source.startswith(PROFILE) and (below := layers[: layers.index(layer)]):
        return place(below, ("profiles", layer.source.removeprefix(PROFILE), *held))
    if held and os.path.isabs(layer.source):
        with suppress(OSError, ValueError):
            if line := line_of(Path(layer.source).read_text(encoding="utf-8-sig"), held):
                return f"{layer.source}: line {line}"
    return layer.source


def _held(values: Any, key: Sequence[Any]) -> tuple[str, ...]:
    """As much of the key's start as the values have."""
    if key and isinstance(values, dict) and key[0] in values:
        return (key[0], *_held(values[key[0]], key[1:]))
    return ()


def merge(tables: Iterable[Json]) -> Json:
    """Tables merge; anything else is replaced by the later value."""
    merged: Json = {}
    for table in tables:
        for key, value in table.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merge([merged[key], value]) if both_tables else value
    return merged


def lookup(values: Any, key: Sequence[str | int]) -> Any:
    """The value at a key. An array stands for all that is in it, as it comes from one layer."""
    for part in key:
        if not isinstance(values, dict):
            break
        values = values.get(part)
    return values


def nest(dotted_key: str, value: object) -> Json:
    first, _, rest = dotted_key.partition(".")
    return {first: nest(rest, value) if rest else value}
