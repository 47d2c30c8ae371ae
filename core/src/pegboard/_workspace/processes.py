"""The one process supervisor: every command starts here."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pegboard._types.errors import ToolError
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.direct import DirectSpawner
from pegboard._workspace.hiding import Hiding
from pegboard._workspace.limits import Limits
from pegboard._workspace.process import Process
from pegboard._workspace.spawner import Proxy, Spawner

# Nobody is there to answer an editor, a pager or a password prompt, whatever the user has set.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}

# Never looked up on PATH, which may lead into the workspace.
SHELLS = (
    *("/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/bin/sh"),
    r"C:\Program Files\Git\bin\bash.exe",
)
AnySpawner = Spawner | DirectSpawner


class Processes:
    """Commands get their own group and no terminal, and die with the session or with Pegboard."""

    def __init__(self, limits: Limits, environ: Mapping[str, str]) -> None:
        self.environ = {**environ, **UNATTENDED}
        """What every command inherits. Plugins may change it."""
        self.proxy: Proxy | None = None
        """Serves connections to the HTTP proxy of a sandbox with a loopback and no network."""
        self._limits = limits
        self._hiding = Hiding()
        self._shared: dict[SandboxPolicy | None, tuple[AnySpawner, object]] = {}
        self._all: list[AnySpawner] = []
        self._lock = asyncio.Lock()

    @property
    def shell(self) -> str:
        """The system's bash or, failing that, its sh."""
        return next(filter(os.path.exists, SHELLS), "bash")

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
        return await self._start(policy, argv, cwd, env, pipes)

    async def _start(
        self,
        policy: SandboxPolicy | None,
        argv: Sequence[str],
        cwd: Path | None,
        env: Mapping[str, str] | None,
        pipes: bool,
    ) -> Process:
        """Start it inside whichever backends work, even if they leave a gap."""
        cwd = cwd or self._limits.policy.cwd
        async with self._lock:
            spawner = await self._spawner(policy)
        ours = {**_private_folders(policy), **_proxy_variables(spawner.proxy_port), "PWD": str(cwd)}
        return await spawner.start(argv, cwd, {**self.environ, **ours, **(env or {})}, pipes)

    @asynccontextmanager
    async def _for_now(self, policy: SandboxPolicy) -> AsyncIterator[None]:
        """On leaving, end all that was started under a policy that is not the session's own."""
        try:
            yield
        finally:
            if policy != self._limits.in_force and policy in self._shared:
                spawner, _ = self._shared.pop(policy)
                self._all.remove(spawner)
                await spawner.close()

    async def _spawner(self, policy: SandboxPolicy | None) -> AnySpawner:
        exact = policy and await self._hiding.spelt_out(policy, self._limits.policy.writable)
        spawner, covered = self._shared.get(policy, (None, None))
        if spawner and spawner.alive and covered == _covered(exact):
            return spawner
        # An outdated spawner is left to its background jobs.
        backends = list(await self._limits.backends()) if policy else []
        proxied = policy and not policy.network and "loopback" in await self._limits.guarantees()
        spawner = DirectSpawner() if os.name == "nt" else Spawner()
        try:
            await spawner.open(
                backends, exact or self._limits.policy, self.proxy if proxied else None
            )
        except BaseException:
            await spawner.close()
            raise
        self._all.append(spawner)
        self._shared[policy] = spawner, _covered(exact)
        return spawner

    async def _close(self) -> None:
        await asyncio.gather(*(spawner.close() for spawner in self._all))


def _covered(policy: SandboxPolicy | None) -> dict[Path, tuple[int, bool]]:
    """Which file is at each path of the policy. Saving a file anew takes it from under a mount.

    A backend may also cover a read-only folder for as long as it is empty.
    """
    found = {}
    for path, access in policy.zones.items() if policy else ():
        with suppress(OSError):
            found[path] = os.stat(path).st_ino, access == "read" and _is_empty(path)
    return found


def _is_empty(path: Path) -> bool:
    with suppress(OSError), os.scandir(path) as listing:
        return next(listing, None) is None
    return False


def _private_folders(policy: SandboxPolicy | None) -> dict[str, str]:
    """Point programs at folders that they can write."""
    if policy is None:
        return {}
    cache = policy.temp / "cache"
    return {
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(policy.temp)),
        "XDG_CACHE_HOME": str(cache),
        "npm_config_cache": str(cache / "npm"),
    }


def _proxy_variables(port: int | None) -> dict[str, str]:
    if port is None:
        return {}
    variables = dict.fromkeys(
        ("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{port}"
    )
    variables["no_proxy"] = "localhost,127.0.0.1,::1"
    return variables | {name.upper(): value for name, value in variables.items()}
