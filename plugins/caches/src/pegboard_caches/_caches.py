"""One session's caches: which folders are layered, and where commands are sent for the others."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pegboard import Launch, SandboxPolicy, Session, StandIn
from pegboard_caches._budget import within_budget
from pegboard_caches._project import ProjectCache
from pegboard_caches._read_only import runner_caches, runner_variables
from pegboard_caches._settings import Settings
from pegboard_caches._stores import Store, find_stores, place_of

# Without this plugin, the core points these at a folder that ends with the session.
SET_BY_THE_CORE = ("XDG_CACHE_HOME", "npm_config_cache")
MAX_NAMED = 8


@dataclass
class Plan:
    layers: tuple[StandIn, ...] = ()
    scratch: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


class Caches:
    def __init__(self, session: Session, closing: ExitStack) -> None:
        self.stale = True
        self._session, self._closing = session, closing
        self._cache = ProjectCache.of(session.board)
        self._plan = Plan()
        self._planned_for: object = None
        self._planning = asyncio.Lock()
        self._told: set[str] = set()
        self._programs = self._cache.programs()
        self._usable = self._claim(within_budget(session, self._cache))

    async def prepare(self, launch: Launch) -> None:
        if self._usable and not os.access(self._cache.folder, os.F_OK):  # The user has deleted it.
            self._usable, self.stale = self._claim(self._cache.in_use()), True
        if not self._usable:
            return
        limits = self._session.limits
        async with self._planning:
            wanted = (limits.mode, limits.policy.writable, limits.policy.hidden)
            deleted = not all(os.access(layer.place, os.F_OK) for layer in self._plan.layers)
            if self.stale or deleted or self._planned_for != wanted:
                self._plan = await self._make_plan(limits.in_force or launch.policy)
                self.stale, self._planned_for = False, wanted
        plan, policy = self._plan, launch.policy
        launch.env |= plan.variables
        launch.policy = replace(
            policy,
            scratch=_joined(policy.scratch, plan.scratch),
            visible=_joined(policy.visible, limits.policy.visible),
            stand_ins=policy.stand_ins + plan.layers,
        )

    def new_programs(self) -> str | None:
        """So that the model does not tell the user that they can run one."""
        known, self._programs = self._programs, self._cache.programs()
        if new := sorted(self._programs - known):
            names = ", ".join(new[:MAX_NAMED])
            return f"[Installed only in this project's sandbox, and not for the user: {names}.]"
        return None

    def _claim(self, using: AbstractContextManager[None]) -> bool:
        try:
            self._closing.enter_context(using)
        except OSError as error:
            where = self._cache.folder
            self._session.warn(f"What commands download cannot be kept in {where}: {error}")
            return False
        return True

    async def _make_plan(self, policy: SandboxPolicy) -> Plan:
        session = self._session
        environ, settings = session.processes.environ, session.board.settings(Settings)
        added = [place_of(name, environ) for name in settings.folders]
        stores = [*find_stores(environ), *((place, Store()) for place in added)]
        variables = {s.variable: str(place) for place, s in stores if s.variable in SET_BY_THE_CORE}
        stores = [(place, store) for place, store in stores if not policy.can_write(place)]
        layers = (
            await self._layers([place for place, _ in stores], policy) if settings.layer else ()
        )

        plan = Plan(layers, [self._cache.substitutes], variables)
        if "mounts" in await session.limits.features():
            # The cache and the workspace are two mounts, and uv would warn that it cannot link.
            plan.variables["UV_LINK_MODE"] = environ.get("UV_LINK_MODE", "copy")
        for place, store in stores:
            if any(place.is_relative_to(layer.place) for layer in layers):
                continue
            if place in added:
                self._cannot_layer(place)
            elif store.movable:
                self._send_elsewhere(place, store, plan)
        if not policy.writable:
            plan.scratch += runner_caches(policy.cwd, self._closing)
            plan.variables |= runner_variables(policy.temp, environ)
        self._show_to_file_tools(layers)
        return plan

    async def _layers(self, places: list[Path], policy: SandboxPolicy) -> tuple[StandIn, ...]:
        workspace = (policy.cwd, policy.temp, *self._session.limits.policy.writable)
        chosen: list[Path] = []
        for place in sorted(set(places)):  # A folder comes before those inside it.
            covered = any(map(place.is_relative_to, chosen))
            # Under a layer, a change to the workspace would seem to work and then be lost.
            holds_work = any(root.is_relative_to(place) for root in workspace)
            if os.path.isdir(place) and policy.can_read(place) and not (covered or holds_work):
                chosen.append(place)
        wanted = [StandIn(place, self._cache.layer_for(place), "layer") for place in chosen]
        return tuple(await self._session.limits.layerable(wanted))

    def _send_elsewhere(self, place: Path, store: Store, plan: Plan) -> None:
        """Give commands a folder of the project's own in place of a store."""
        folder = self._cache.substitute_for(place)
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
        for found in (found for glob in store.linked for found in place.glob(glob)):
            link = folder / found.relative_to(place)
            # Commands can write here, and a link of theirs must not lead us anywhere else.
            if link.parent.resolve() == link.parent:
                with suppress(OSError):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(found)
        if store.variable:
            plan.variables[store.variable] = str(folder)
        for name, option in store.options.items():
            before = plan.variables.get(name) or self._session.processes.environ.get(name, "")
            kept = [before] if before and option.startswith("-") else []
            plan.variables[name] = " ".join([*kept, option.format(own=folder, real=place)])

    def _show_to_file_tools(self, layers: Sequence[StandIn]) -> None:
        """So that the model can read the source of what it has fetched."""
        limits = self._session.limits
        limits.policy = replace(
            limits.policy,
            visible=_joined(limits.policy.visible, [each.source / "upper" for each in layers]),
            scratch=_joined(limits.policy.scratch, [self._cache.substitutes]),
        )

    def _cannot_layer(self, place: Path) -> None:
        why = "this system cannot layer it" if place.is_dir() else "it is not a folder"
        text = f"{place} is in plugins.caches.folders, but {why}, so commands cannot write there."
        if text not in self._told:
            self._told.add(text)
            self._session.warn(text)


def _joined(first: Sequence[Path], second: Sequence[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys([*first, *second]))
