"""The one process supervisor: every command starts here."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from pegboard._types.errors import ToolError
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.limits import Limits
from pegboard._workspace.process import Process
from pegboard._workspace.spawner import Spawner

# Nobody is there to answer an editor, a pager or a password prompt, whatever the user has set.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}


class Processes:
    """Commands get their own group and no terminal, and die with the session or with Pegboard."""

    def __init__(self, limits: Limits, environ: Mapping[str, str]) -> None:
        self.environ = {**environ, **UNATTENDED}
        """What every command inherits. Plugins may change it."""
        self._limits = limits
        self._shared: dict[SandboxPolicy | None, Spawner] = {}
        self._all: list[Spawner] = []
        self._lock = asyncio.Lock()

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pipes: bool = False,
        unconfined: bool = False,
    ) -> Process:
        """Start a program in the sandbox, or raise `ToolError` if it cannot be confined.

        Its input is empty and `stdout` carries its errors too; with `pipes` it has three separate
        streams. `env` is added to `environ`. `unconfined` is for what the user has approved.
        """
        policy = None if unconfined else self._limits.in_force
        if policy and (gap := await self._limits.gap()):
            raise ToolError(f"The command was not run: {gap}.")
        cwd = cwd or self._limits.policy.cwd
        environ = {**self.environ, **_private_folders(policy), "PWD": str(cwd), **(env or {})}
        async with self._lock:
            spawner = await self._spawner(policy)
        return await spawner.start(argv, cwd, environ, pipes)

    async def _spawner(self, policy: SandboxPolicy | None) -> Spawner:
        spawner = self._shared.get(policy)
        if spawner is None or not spawner.alive:
            backends = list(await self._limits.backends()) if policy else []
            spawner = Spawner()
            try:
                await spawner.open(backends, policy or self._limits.policy)
            except BaseException:
                await spawner.close()
                raise
            self._all.append(spawner)
            self._shared[policy] = spawner
        return spawner

    async def _close(self) -> None:
        await asyncio.gather(*(spawner.close() for spawner in self._all))


def _private_folders(policy: SandboxPolicy | None) -> dict[str, str]:
    """Point programs at folders that they can write."""
    if policy is None:
        return {}
    cache = policy.temp / "cache"
    return {
        "TMPDIR": str(policy.temp),
        "XDG_CACHE_HOME": str(cache),
        "npm_config_cache": str(cache / "npm"),
    }
