"""`pegboard exec --remote`, and any other subcommand: its output and exit status, as if local."""

import asyncio
import base64
import codecs
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from pegboard import Notice, PegboardError, printable
from pegboard_sharing._link import Gone
from pegboard_sharing._remote._connection import Connection
from pegboard_sharing._remote._place import Place
from pegboard_sharing._remote._tunnel import CHUNK_BYTES, Tunnel

STOPPING_SECONDS = 10
INTERRUPTED = 130


async def run_there(place: Place, argv: Sequence[str]) -> int:
    run = _Run(place, argv)
    relaying = asyncio.create_task(Connection(place, _tell).keep_up(run.relay))
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        return await asyncio.shield(relaying)
    except asyncio.CancelledError:
        run.interrupted.set()
        if run.has_started:
            await asyncio.wait([relaying], timeout=STOPPING_SECONDS)
        if run.has_started and not relaying.done():
            _tell(Notice(f"{place.host} has not said that it stopped. The work may go on there."))
        return INTERRUPTED
    finally:
        relaying.cancel()
        await asyncio.gather(relaying, return_exceptions=True)


class _Run:
    def __init__(self, place: Place, argv: Sequence[str]) -> None:
        self.interrupted = asyncio.Event()
        self.has_started = False
        self._place, self._argv, self._name = place, argv, os.urandom(8).hex()
        self._outputs = {"stdout": _Output(sys.stdout), "stderr": _Output(sys.stderr)}

    async def relay(self, tunnel: Tunnel) -> int:
        """Go on from where the last tunnel ended."""
        if not self.has_started:
            self.has_started = True
            _tell(Notice(self._place.notice()))
            await tunnel.ask("start", run=self._name, argv=self._argv, folder=self._place.folder)
            loop = asyncio.get_running_loop()
            # A daemon, as a read cannot be cancelled and many callers never close the input.
            threading.Thread(target=self._send_input, args=(tunnel, loop), daemon=True).start()
        stopping = asyncio.create_task(self._pass_on_interrupt(tunnel))
        try:
            while True:
                offsets = {name: output.offset for name, output in self._outputs.items()}
                news = await tunnel.ask("read", run=self._name, offsets=offsets)
                if "status" in news:
                    with suppress(Gone):
                        await tunnel.ask("forget", run=self._name)
                    return int(news["status"])
                for name, data in news["output"].items():
                    self._outputs[name].write(base64.b64decode(data))
        except OSError:  # Nobody reads our output any more, which would end a local run too.
            await tunnel.ask("interrupt", run=self._name)
            raise
        finally:
            stopping.cancel()

    async def _pass_on_interrupt(self, tunnel: Tunnel) -> None:
        await self.interrupted.wait()
        with suppress(Gone):
            await tunnel.ask("interrupt", run=self._name)

    def _send_input(self, tunnel: Tunnel, loop: asyncio.AbstractEventLoop) -> None:
        while True:
            data = b""
            with suppress(OSError):
                data = b"" if os.isatty(0) else os.read(0, 16 * CHUNK_BYTES)
            if loop.is_closed():
                return
            sending = tunnel.ask("input", run=self._name, data=base64.b64encode(data).decode())
            try:
                asyncio.run_coroutine_threadsafe(sending, loop).result()
            except PegboardError:
                if data:
                    _tell(Notice("The connection was lost before standard input had been sent."))
                return
            if not data:
                return


class _Output:
    """Verbatim, unless it goes to a terminal: the far side wrote to a file, and escaped nothing."""

    def __init__(self, stream: TextIO) -> None:
        self.offset = 0
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: bytes) -> None:
        self.offset += len(data)
        if self._stream.isatty():
            self._stream.write(printable(self._decoder.decode(data)))
        else:
            self._stream.buffer.write(data)
        self._stream.flush()


def _tell(notice: Notice) -> None:
    print(printable(notice.text), file=sys.stderr, flush=True)
