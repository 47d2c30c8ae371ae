"""A session's running sandboxes: reusing one while its limits hold, and retiring it after."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.covered import Covered
from pegboard._workspace.direct import DirectSpawner
from pegboard._workspace.launch import RunningSandbox
from pegboard._workspace.limits import Limits
from pegboard._workspace.spawner import Spawner

Proxy = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@dataclass(frozen=True)
class _Current:
    sandbox: RunningSandbox
    policy: SandboxPolicy | None
    covered: Covered


class Pool:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._current: dict[tuple[bool, object], _Current] = {}
        self._owners: dict[RunningSandbox, object] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def use(
        self, policy: SandboxPolicy | None, proxy: Proxy | None, owner: object
    ) -> AsyncIterator[RunningSandbox]:
        """The sandbox for a policy, or the unconfined spawner. It is not retired meanwhile."""
        key = (policy is None, owner)
        async with self._lock:
            current = self._current.get(key)
            if not (current and _fits(current, policy)):
                covered = Covered(policy)
                # Before the old one is retired, so that the placeholders and layers stay in place.
                sandbox = await self._open(policy, proxy)
                covered.accept_placeholders()
                self._owners[sandbox] = owner
                self._current[key] = _Current(sandbox, policy, covered)
                if current:
                    retiring = asyncio.create_task(self._retire(current.sandbox))
                    self._retiring.add(retiring)
                    retiring.add_done_callback(self._retiring.discard)
            yield self._current[key].sandbox

    async def release(self, owner: object) -> None:
        """End an owner's sandboxes, with all that runs in them."""
        self._current.pop((False, owner), None)
        await asyncio.gather(*(self._end(each) for each, of in self._owners.items() if of == owner))

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, list(self._owners)))
        await asyncio.gather(*self._retiring)

    async def _retire(self, sandbox: RunningSandbox) -> None:
        await sandbox._retire()
        await self._end(sandbox)

    async def _end(self, sandbox: RunningSandbox) -> None:
        if sandbox in self._owners:
            del self._owners[sandbox]
            await sandbox._close()

    async def _open(self, policy: SandboxPolicy | None, proxy: Proxy | None) -> RunningSandbox:
        limits, sandbox = self._limits, DirectSpawner() if os.name == "nt" else Spawner()
        try:
            if policy is None:
                await sandbox._open([], limits.policy)
                return sandbox
            sandbox.has_own_network = not policy.network and "loopback" in await limits.guarantees()
            if proxy and not policy.network and "ports" in await limits.features():
                # With no loopback of its own, it is let through to a port of the host's.
                policy = replace(policy, ports=(*policy.ports, await _serve(sandbox, proxy)))
            # A backend need know of only one kind of writable folder.
            policy = replace(policy, writable=(*policy.writable, *policy.scratch))
            await sandbox._open(list(await limits.backends()), policy)
            if proxy and sandbox.has_own_network:
                await _serve(sandbox, proxy)
            return sandbox
        except BaseException:
            await sandbox._close()
            raise


async def _serve(sandbox: RunningSandbox, proxy: Proxy) -> int:
    """Run the proxy on the sandbox's localhost for as long as the sandbox lasts."""
    connections: set[asyncio.Future[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(connection := asyncio.ensure_future(proxy(reader, writer)))
        connection.add_done_callback(connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    @sandbox.cleanup.callback
    def hang_up() -> None:
        for connection in connections:
            connection.cancel()

    listener = await sandbox.new_socket() if sandbox.has_own_network else socket.socket()
    sandbox.cleanup.enter_context(listener).bind(("127.0.0.1", 0))
    sandbox.cleanup.callback((await asyncio.start_server(connected, sock=listener)).close)
    port: int = listener.getsockname()[1]
    sandbox.proxy_port = port
    return port


def _fits(current: _Current, policy: SandboxPolicy | None) -> bool:
    return policy == current.policy and current.sandbox._alive and current.covered.unchanged()
