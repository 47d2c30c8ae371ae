"""The limits now in force for one session, shared by its file layer and its supervisor."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from pegboard._types.errors import ToolError, explain
from pegboard._types.sandbox import (
    Guarantee,
    Sandbox,
    SandboxFeature,
    SandboxMode,
    SandboxPolicy,
    StandIn,
)


class Limits:
    """Plugins may assign `mode` and `policy`; the next call works within the new ones."""

    def __init__(
        self,
        mode: SandboxMode,
        policy: SandboxPolicy,
        find: Callable[[], Sequence[Sandbox]],
        check_mode: Callable[[SandboxMode], None] = lambda _: None,
    ) -> None:
        self._mode = mode
        self._check_mode = check_mode
        self.policy = policy
        """The limits under `workspace-write`."""
        self._find = find
        self._working: dict[Sandbox, frozenset[Guarantee]] | None = None
        self._features: frozenset[SandboxFeature] | None = None

    @property
    def mode(self) -> SandboxMode:
        """Setting one that the administrator does not allow raises `ConfigError`."""
        return self._mode

    @mode.setter
    def mode(self, mode: SandboxMode) -> None:
        self._check_mode(mode)
        self._mode = mode

    @property
    def in_force(self) -> SandboxPolicy | None:
        """The policy as the mode leaves it. None means no confinement."""
        if self.mode == "danger-full-access":
            return None
        return self.policy._without_writes if self.mode == "read-only" else self.policy

    def can_read(self, path: Path) -> bool:
        policy = self.in_force
        return policy is None or policy.can_read(path)

    def can_write(self, path: Path) -> bool:
        policy = self.in_force
        return policy is None or policy.can_write(path)

    async def backends(self) -> dict[Sandbox, frozenset[Guarantee]]:
        """The backends that work here, outermost first, with what each guarantees."""
        if self._working is None:
            found = sorted(self._find(), key=lambda backend: backend.order)
            proved = await asyncio.gather(*(backend.guarantees() for backend in found))
            self._working = {
                each: gives for each, gives in zip(found, proved, strict=True) if gives
            }
        return self._working

    async def guarantees(self) -> frozenset[Guarantee]:
        """What the backends give together."""
        try:
            return frozenset(name for gives in (await self.backends()).values() for name in gives)
        except Exception as error:
            raise ToolError(f"A sandbox failed, so no command runs: {explain(error)}") from error

    async def features(self) -> frozenset[SandboxFeature]:
        """What the backends can do together."""
        if self._features is None:
            stack = list(await self.backends())
            usable = stack and all(backend.admits_stand_ins for backend in stack[1:])
            self._features = await stack[0].features() if usable else frozenset()
        return self._features

    async def layerable(self, layers: Sequence[StandIn]) -> Sequence[StandIn]:
        """Those of these layers that commands can be given here.

        What the user has since changed in the real folders shows in running sandboxes afterwards.
        """
        if "mounts" not in await self.features():
            return ()
        return await next(iter(await self.backends())).layerable(layers)

    async def gap(self) -> str:
        """Why commands cannot be confined as the mode asks, or nothing if they can."""
        if self.in_force is None:
            return ""
        given = await self.guarantees()
        needed = {"writes"} if self.policy.network else {"writes", "network"}
        if not given:
            return "no sandbox works on this computer"
        if missing := sorted(needed - given):
            return f"no sandbox on this computer can limit {' or '.join(missing)}"
        return ""
