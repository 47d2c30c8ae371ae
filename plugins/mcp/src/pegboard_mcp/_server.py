"""One server: its connection, its health, and what it offers."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pegboard import PegboardError, Session, Tool, ToolError
from pegboard_mcp._config import Found

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Prompt

MAX_PAGES = 100

# With no handler, Python would print the SDK's tracebacks over the prompt.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Driver(NamedTuple):
    """The functions that need the SDK."""

    connect: Callable[[Server], AbstractAsyncContextManager[Client]]
    list_tools: Callable[[Server, Client], Awaitable[list[Tool]]]


class Server:
    """One task owns the connection, as the SDK must be entered and left in the same one."""

    attempt: asyncio.Future[None]
    """Done once the latest try at connecting has ended, well or badly."""

    def __init__(
        self, session: Session, name: str, config: Found, load_driver: Callable[[], Driver]
    ) -> None:
        self.session, self.name, self.config = session, name, config
        self.state: Literal["connecting", "connected", "failed", "closed"] = "closed"
        self.problem = ""
        self.log = b""
        """The end of its stderr, and of the lines on its stdout that were not JSON-RPC."""
        self.tools: list[Tool] = []
        self.prompts: list[Prompt] = []
        self._load_driver = load_driver
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._call_timeouts: set[asyncio.Timeout] = set()
        self._warned: set[str] = set()

    @property
    def summary(self) -> str:
        if self.state == "connected":
            return f"connected, {len(self.tools)} tools, {len(self.prompts)} prompts"
        return f"{self.state}: {self.problem}" if self.problem else self.state

    def start(self) -> None:
        self.state, self.problem, self.log = "connecting", "", b""
        self.attempt = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._stay_connected(self.attempt))

    async def close(self) -> None:
        if task := self._task:
            self.state = "closed"
            task.cancel()
            await asyncio.wait([task])
            if not self.attempt.done():  # It was cancelled before it began.
                self.attempt.set_result(None)

    def lost(self, why: str) -> None:
        if self.state == "connected":
            self._fail(why)
            self._changed.set()

    def changed(self) -> None:
        self._changed.set()

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.session.warn(text)

    async def listing(self, fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
        """As much of a list as the server gives before any fault, of which the user is told."""
        from mcp.shared.exceptions import ConnectionClosedError

        items: list[Any] = []
        try:
            async for page in pages(fetch, field):
                items += page
        except ConnectionClosedError:
            raise
        except Exception as error:
            why = explain(error).partition("\n")[0]
            self.warn_once(f"{self.name} listed {len(items)} {field}, and then failed: {why}")
        return items

    @asynccontextmanager
    async def using(self) -> AsyncIterator[Client]:
        """The client, reconnected if need be, for one request. A failed request is not retried."""
        if self.state in ("failed", "closed") and self._task:
            await asyncio.wait([self._task])
        if self.state in ("failed", "closed"):  # Another call may have restarted it meanwhile.
            self.start()
        await asyncio.wait([self.attempt])
        if self._client is None:
            raise ToolError(f"The MCP server {self.name} failed: {self.problem}")
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        try:
            async with asyncio.timeout(self.config.call_timeout) as clock:
                self._call_timeouts.add(clock)
                yield self._client
        except TimeoutError as error:
            limit = f"{self.config.call_timeout:g} s"
            raise ToolError(f"The MCP server {self.name} did not answer in {limit}.") from error
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self.lost(explain(error))
            raise ToolError(
                f"The MCP server {self.name} went away, so the call may or may not have had its "
                f"effect. The next call reconnects. Cause: {self.problem}"
            ) from error
        except Exception as error:
            raise ToolError(f"The MCP server {self.name} failed: {explain(error)}") from error
        finally:
            self._call_timeouts.discard(clock)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The time that the user takes to answer does not count against a call."""
        self._reschedule(None)
        try:
            yield
        finally:
            self._reschedule(asyncio.get_running_loop().time() + self.config.call_timeout)

    def _reschedule(self, when: float | None) -> None:
        for clock in self._call_timeouts:
            with suppress(RuntimeError):  # It has just run out.
                clock.reschedule(when)

    async def _stay_connected(self, attempt: asyncio.Future[None]) -> None:
        try:
            # The SDK takes about a second to import, in which the prompt would be frozen.
            driver = await asyncio.to_thread(self._load_driver)
            async with (
                asyncio.timeout(self.config.connect_timeout) as clock,
                driver.connect(self) as client,
            ):
                await self._list_tools_and_prompts(driver, client)
                clock.reschedule(None)
                self._client, self.state = client, "connected"
                attempt.set_result(None)
                while await self._changed.wait() and self.state == "connected":
                    self._changed.clear()
                    await self._list_tools_and_prompts(driver, client)
        except Exception as error:
            if self.state in ("connecting", "connected"):
                late = f"it did not answer in {self.config.connect_timeout:g} s"
                self._fail(late if isinstance(error, TimeoutError) else explain(error))
        finally:
            self._client = None
            if not attempt.done():
                attempt.set_result(None)

    async def _list_tools_and_prompts(self, driver: Driver, client: Client) -> None:
        self.tools = await driver.list_tools(self, client)
        if client.server_capabilities.prompts:
            self.prompts = await self.listing(client.list_prompts, "prompts")

    def _fail(self, why: str) -> None:
        tail = self.log.decode(errors="replace").strip()[-1000:]
        self.state, self.problem = "failed", f"{why.rstrip('.')}.\n{tail}".strip()
        self.warn_once(f"The MCP server {self.name} failed: {self.problem}")


async def pages(fetch: Callable[..., Awaitable[Any]], field: str) -> AsyncIterator[list[Any]]:
    cursors: list[str | None] = [None]
    for _ in range(MAX_PAGES):
        page = await fetch(cursor=cursors[-1])
        yield getattr(page, field)
        if not page.next_cursor:
            return
        if page.next_cursor in cursors:
            raise PegboardError(f"its list of {field} goes round in a circle")
        cursors.append(page.next_cursor)
    raise PegboardError(f"its list of {field} is over {MAX_PAGES} pages long")


def explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error.__cause__, PegboardError):
        return str(error.__cause__)
    return str(error)[:1000] or type(error).__name__
