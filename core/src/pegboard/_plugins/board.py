"""The board: the config and the loaded plugins for one folder. Sessions are opened on it."""

import copy
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pegboard._plugins import trust_report
from pegboard._plugins.config import (
    Config,
    Key,
    Layer,
    find_folders,
    find_project,
    read_layer,
    stack_layers,
)
from pegboard._plugins.dispatch import Hooks
from pegboard._plugins.loading import Plugin, installed, is_listed, load_plugins
from pegboard._plugins.managed import Managed, load_under_managed
from pegboard._plugins.saving import save_setting
from pegboard._plugins.services import Supplied, choose
from pegboard._plugins.settings import Checker, disabled
from pegboard._plugins.trust import CONFIG, Trust
from pegboard._types.errors import ConfigError
from pegboard._types.messages import Json
from pegboard._types.supplies import ProjectFile

T = TypeVar("T")


@dataclass(frozen=True)
class Recipe:
    """All that a board is made from, so that it can be made again from the files as they are."""

    cwd: Path
    flags: Sequence[Layer] = ()
    trust: bool = False
    only: Collection[str] | None = None
    plugins: Mapping[str, object] | None = None
    environ: Mapping[str, str] | None = None
    ignored: tuple[Key, ...] = ()
    """Keys that are wrong in the files. The commands that mend the config go on without them."""
    moved_from: "Recipe | None" = None
    """The folder that a flag led away from, as `--worktree` does."""
    draft: Layer | None = None
    """A policy that `doctor` checks. No turn is run under it."""


@dataclass(frozen=True)
class Loaded:
    """What the core's own rooms need of a board, and plugins do not."""

    recipe: Recipe
    managed: Managed
    trust: Trust
    plugins: Sequence[Plugin]
    hooks: Hooks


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
        flags = [Layer("config", config)] if isinstance(config, dict) else config
        self._load(Recipe(Path(cwd), flags, trust, only, plugins, environ))

    def settings(self, shape: type[T]) -> T:
        """The values of the table whose plugin returns `shape` from `pegboard_settings`."""
        return cast(T, self._settings.get(shape) or shape())

    def service(self, protocol: Callable[..., T]) -> T | None:
        """The service that fits a runtime-checkable Protocol, if there is one.

        Of several, it is the one that the config names under `services`, or else the first, and
        the user is told. A `Catalog` always comes from the plugin whose `Store` is used.
        """
        if protocol not in self._chosen:
            found = choose(self._services, protocol, self.config.services, self._warn)
            self._chosen[protocol] = found and found[1]
        return cast(T | None, self._chosen[protocol])

    def services(self, protocol: Callable[..., T]) -> list[T]:
        """Every service that fits."""
        if protocol not in self._fitting:  # Checking against a Protocol is slow.
            kind = cast(type, protocol)
            self._fitting[protocol] = [each for _, each in self._services if isinstance(each, kind)]
        return list(self._fitting[protocol])

    def extended(self, layer: Layer, *, cwd: Path | None = None) -> "Board":
        """A board with the same plugins and one more layer of config: an agent's own, say.

        With another `cwd` it keeps its `project`, so no settings are read from that folder.
        """
        board, managed = copy.copy(self), self._loaded.managed
        board.cwd = cwd.resolve() if cwd else self.cwd
        board.warnings = []
        layers = [
            each for each in (*self.layers, layer) if not any(each is top for top in managed.layers)
        ]
        board.layers, board.config = managed.over(layers, board._warn)
        board._settings = self._checker.tables(board.config, board.layers, board._warn)
        board._chosen, board._fitting = {}, {}
        return board

    async def call_hook(self, spec: Callable[..., T], /, **arguments: object) -> list[T]:
        """Fire a hook declared with `pegboard_hooks`, and return the answers that say something.

        If an implementation fails, this raises a `PegboardError` that names its plugin.
        """
        hook = spec.__name__.removeprefix("pegboard_")
        return await self._loaded.hooks.announce(hook, None, **arguments)

    def save_setting(self, key: Sequence[str], value: object, *, project: bool = False) -> Path:
        """Set a key in the user's config file, or the project's, for later boards. None removes it.

        Comments are kept. A wrong key or value raises `ConfigError`, and nothing is written.
        """
        # Other mistakes may stay for now, or two of them could never be mended one at a time.
        ignored = self._loaded.recipe.ignored
        ignored = tuple(
            k for k in ignored if value is None or k[: len(key)] != tuple(key[: len(k)])
        )

        def check(files: Sequence[Layer], flags: Sequence[Layer]) -> None:
            stacked = stack_layers(files, {}, flags, ignored)
            layers, config = self._loaded.managed.over(stacked, lambda _: None)
            self._checker.tables(config, layers, lambda _: None)

        root = self.project if project else None
        return save_setting(self.folders, root, key, value, check, self.project_files)

    def _load(self, recipe: Recipe, twin: Path | None = None) -> None:
        """`twin` is a project with identical settings, whose trust this one shares."""
        self.cwd = recipe.cwd.expanduser().resolve()
        if not self.cwd.is_dir():
            raise ConfigError(f"{recipe.cwd} is not a folder.")
        self.project = find_project(self.cwd)
        """The root of the repository that holds `cwd`, or `cwd` itself."""
        self.environ = os.environ if recipe.environ is None else recipe.environ
        self.folders = find_folders(self.environ)
        load_under_managed(self.folders.data, recipe.draft, partial(self._read, recipe, twin))

    def _read(self, recipe: Recipe, twin: Path | None, managed: Managed) -> None:
        self.warnings: list[str] = []
        """What the user should be told. Each session passes these on as notices."""

        trust = Trust(twin or self.project, self.folders)
        self.trusted = recipe.trust or trust.granted
        """Whether `project` is trusted as a whole. If not, `trusted_files` may still hold some."""
        files = [read_layer(self.folders.config / "config.toml")]
        if self.trusted or CONFIG.path in trust.in_force:
            files.append(read_layer(self.project / CONFIG.path))
        stacked = stack_layers(files, self.environ, recipe.flags, recipe.ignored)
        layers, config = managed.over(stacked, self._warn)
        self.layers: list[Layer] = layers
        self.config: Config = config

        only, allowed = recipe.only, partial(managed.allows, "plugins")
        points = [
            each for each in installed() if only is None or is_listed(each, only.__contains__)
        ]
        off = disabled(config, layers) | {p.name for p in points if not is_listed(p, allowed)}
        manager, plugins = load_plugins(points, recipe.plugins or {}, off, self._warn)
        hooks = Hooks(manager)
        self._checker = Checker(managed, plugins, hooks)
        self._settings = self._checker.tables(config, layers, self._warn)
        self._chosen: dict[object, Any] = {}
        self._fitting: dict[object, list[Any]] = {}

        self.project_files: Sequence[ProjectFile] = hooks.bound(board=self).supplies(
            "project_files", ProjectFile, self._warn
        )
        """What the plugins have declared."""
        trust = Trust(twin or self.project, self.folders, self.project_files)
        self.trusted_files: Mapping[str, bytes] = self._trusted_files(trust, recipe.trust)
        """The bytes of `.pegboard` and each `ProjectFile` when trust was checked, by path."""
        self._loaded = Loaded(replace(recipe, cwd=self.cwd), managed, trust, plugins, hooks)

    def _trusted_files(self, trust: Trust, trusts_all: bool) -> Mapping[str, bytes]:
        if not trusts_all:
            for warning in trust_report.warnings(trust):
                self._warn(warning)
        elif trust.problem:
            self._warn(f"Some project settings are ignored: {trust.problem}")
        return trust.files if trusts_all else trust.in_force

    @cached_property
    def _services(self) -> Supplied:
        return self._loaded.hooks.collect("services", object, self._warn, board=self)

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


def loaded(board: Board) -> Loaded:
    return board._loaded


def make_board(recipe: Recipe) -> Board:
    board = Board.__new__(Board)
    board._load(recipe)
    if recipe.moved_from is None:
        return board
    left = make_board(recipe.moved_from)
    ours, theirs = board._loaded.trust, left._loaded.trust
    if ours.files and ours.files == theirs.files:
        # A worktree with identical settings inherits the original folder's trust.
        board._load(recipe, twin=left.project)
    elif theirs.files and not ours.files:
        board._warn(f"The settings of {left.project} are not in {board.project}.")
    return board


def reloaded(board: Board) -> Board:
    return make_board(board._loaded.recipe)
