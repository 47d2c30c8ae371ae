"""The one process supervisor: every command starts here."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from pegboard._types.effects import Action
from pegboard._types.errors import ToolError
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.launch import Launch, Streams
from pegboard._workspace.limits import Limits
from pegboard._workspace.listening import TAG, tags_by_port
from pegboard._workspace.patterns import PatternSearch
from pegboard._workspace.pool import Pool, Proxy
from pegboard._workspace.process import Process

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
# macOS has bash 3.2, which lacks much that models write. Homebrew and MacPorts bring a newer one.
NEWER_SHELLS = (
    ("/opt/homebrew/bin/bash", "/usr/local/bin/bash", "/opt/local/bin/bash")
    if sys.platform == "darwin"
    else ()
)

Announce = Callable[..., Awaitable[object]]


class Processes:
    """Commands get their own group, never the user's terminal, and die with the session."""

    def __init__(
        self,
        limits: Limits,
        environ: Mapping[str, str],
        pool: Pool,
        search: PatternSearch,
        announce: Announce,
    ) -> None:
        self.environ = {**environ, **UNATTENDED}
        """What every command inherits. Plugins may change it."""
        self.proxy: Proxy | None = None
        """Serves connections to the HTTP proxy of a sandbox that has no other way out."""
        self._limits = limits
        self._pool = pool
        self._search = search
        self._announce = announce
        self._of_calls: dict[str, Action] = {}  # by the tag of each running program

    @property
    def shell(self) -> str:
        """The system's bash or, failing that, its sh. On macOS, a newer bash if there is one."""
        can_write = self._limits.policy.can_write
        for shell in map(Path, filter(os.path.exists, NEWER_SHELLS)):
            # It is usually a link, and the agent must be able to change neither end.
            if not (can_write(shell.parent.resolve()) or can_write(shell.resolve())):
                return str(shell.resolve())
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
        policy = None if unconfined else await self._without_gap()
        return await self._start(policy, argv, cwd, env, "pipes" if pipes else "merged")

    def is_running(self, action: Action) -> bool:
        """Whether a program that this call started still runs, as a background job's does."""
        return any(each is action for each in self._of_calls.values())

    async def ports(self) -> Mapping[int, Action]:
        """The TCP ports on which calls' programs listen, each with its call. Only Linux tells."""
        running = dict(self._of_calls)
        found = await asyncio.to_thread(tags_by_port, running)
        return {port: running[tag] for port, tag in sorted(found.items())}

    async def _without_gap(self) -> SandboxPolicy | None:
        """The limits in force, unless the backends cannot hold a command to them."""
        policy = self._limits.in_force
        if policy and (gap := await self._limits.gap()):
            raise ToolError(f"The command was not run: {gap}.")
        return policy

    async def _start(
        self,
        policy: SandboxPolicy | None,
        argv: Sequence[str],
        cwd: Path | None,
        env: Mapping[str, str] | None,
        streams: Streams,
        owner: object = None,
    ) -> Process:
        """Start it inside whichever backends work, even if they leave a gap.

        With an `owner` it gets a sandbox of that owner's, which `Pool.release` ends.
        """
        cwd = cwd or self._limits.policy.cwd
        variables = {**self.environ, "PWD": str(cwd)}
        if policy is None:
            async with self._pool.use(None, None, None) as spawner:
                return await spawner._start(argv, cwd, {**variables, **(env or {})}, streams)

        exact = await self._search.spelt_out(policy, self._limits.policy.writable)
        launch = Launch(argv, cwd, variables | _private_folders(policy), exact)
        await self._announce("prepare_command", None, launch=launch)
        async with self._pool.use(launch.policy, self.proxy, owner) as sandbox:
            launch.env |= _proxy_variables(sandbox.proxy_port)
            await self._announce("before_command", None, launch=launch, sandbox=sandbox)
            return await sandbox._start(argv, cwd, {**launch.env, **(env or {})}, streams)


def has_jobs(processes: Processes) -> bool:
    """Whether a program that some call started still runs."""
    return bool(processes._of_calls)


async def start_for_call(
    processes: Processes,
    action: Action,
    own_limits: SandboxPolicy | None,
    argv: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str] | None,
    streams: Streams,
) -> Process:
    """Start a program within what was approved for a call. Its own sandbox is the call's id's."""
    limits, effects = processes._limits, action.effects
    tag = os.urandom(8).hex()
    env = {TAG: tag, **(env or {})}
    let_out = bool(action.unconfined) and effects.command is not None
    if let_out and effects.escalate:
        # So that it finds the files that confined commands have put in $TMPDIR.
        env = {"TMPDIR": str(limits.policy.temp), **env}
        process = await processes._start(None, argv, cwd, env, streams)
    elif let_out or own_limits:  # Whichever backends do work still confine it.
        owner = action.call.id if own_limits else None
        process = await processes._start(
            own_limits or limits.in_force, argv, cwd, env, streams, owner
        )
    else:
        process = await processes._start(await processes._without_gap(), argv, cwd, env, streams)
    processes._of_calls[tag] = action
    process._exit.add_done_callback(lambda _: processes._of_calls.pop(tag))
    return process


def _private_folders(policy: SandboxPolicy) -> dict[str, str]:
    """Point programs at folders that they can write."""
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
