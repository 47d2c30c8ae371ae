"""JSON-RPC with a server's process, through pygls. Importing this is slow.

Messages stay plain JSON: typed ones would lose a whole answer to one field that a server bends.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol

from pegboard import Json, Process, ToolError

KEPT_COMPLAINTS = 2000
MAX_MESSAGE_BYTES = 64 << 20
ASK_AGAIN = (-32801, -32802)  # The content changed, or the server gave the request up.

# With no handler, Python would print pygls's warnings over the user's screen.
logging.getLogger("pygls").addHandler(logging.NullHandler())


class _Protocol(JsonRPCProtocol):
    def structure_message(self, data: Json) -> Any:
        optional = "params" if "method" in data else "result"
        return super().structure_message({optional: None, **data} if "jsonrpc" in data else data)


class _Bounded:
    """pygls would read a message of whatever length its header gives."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await self._stream.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_MESSAGE_BYTES:
            raise OverflowError
        return await self._stream.readexactly(n)


class Connection:
    def __init__(self, process: Process, handlers: Mapping[str, Callable[[Any], object]]) -> None:
        client = JsonRPCClient(_Protocol, get_converter)
        for method, handler in handlers.items():
            client.feature(method)(_as_function(handler))
        self._protocol, self._process = client.protocol, process
        self._protocol.set_writer(cast(Any, process.stdin))
        self._complaints = b""
        self._draining = asyncio.create_task(self._drain())
        self.ended = asyncio.create_task(self._listen())
        """Gives the reason, once the server has gone."""

    def notify(self, method: str, params: Json) -> None:
        if not self.ended.done():
            self._protocol.notify(method, params)

    async def request(self, method: str, params: Json) -> Any:
        while not self.ended.done():
            answer = asyncio.wrap_future(self._protocol.send_request(method, params))
            try:
                await asyncio.wait([answer, self.ended], return_when=asyncio.FIRST_COMPLETED)
                if answer.done():
                    return answer.result()
            except JsonRpcException as error:
                if error.code not in ASK_AGAIN:
                    raise ToolError(f"it answered: {str(error.message)[:300]}") from error
                await asyncio.sleep(0.05)
            finally:
                answer.cancel()
        raise ToolError(self.ended.result())

    async def _listen(self) -> str:
        try:
            with suppress(OSError, EOFError, ValueError):
                await run_async(threading.Event(), _Bounded(self._process.stdout), self._protocol)
        except OverflowError:
            return f"it sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB"
        finally:
            self._process.stop()
        status = await self._process.wait()
        await asyncio.wait([self._draining], timeout=0.2)
        said = self._complaints.decode(errors="replace")
        last_words = " ".join(said.partition("Stack backtrace:")[0].split())[:300]
        return f"it ended with status {status}{f': {last_words}' if last_words else ''}"

    async def _drain(self) -> None:
        """A server whose log nobody reads blocks as soon as the pipe is full."""
        while self._process.stderr and (data := await self._process.stderr.read(1 << 16)):
            self._complaints = (self._complaints + data)[-KEPT_COMPLAINTS:]


def _as_function(handler: Callable[[Any], object]) -> Callable[[Any], object]:
    """pygls sets attributes on a handler, which a method does not take."""
    return lambda params: handler(params)  # noqa: PLW0108
