"""`pegboard exec --remote`, and any other subcommand: its output and exit status, as if local."""

import asyncio
import base64
import codecs
import os
import signal
import sys
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import TextIO

from pegboard import ConfigError, Notice, printable
from pegboard_sharing._link import Gone
from pegboard_sharing._remote._connection import Connection
from pegboard_sharing._remote._place import Place
from pegboard_sharing._remote._tunnel import CHUNK_BYTES, Tunnel
from pegboard_text import read_piped

MAX_INPUT_BYTES = 32 << 20
INPUT_BYTES = 8 * CHUNK_BYTES
STOPPING_SECONDS = 10
INTERRUPTED = 130


def run_there(place: Place, argv: Sequence[str]) -> Awaitable[int]:
    """The input is read before the event loop starts, while Ctrl-C can still interrupt that."""
    input = read_piped(MAX_INPUT_BYTES + 1, lambda text: _tell(Notice(text)), wait="-" in argv)
    if len(input) > MAX_INPUT_BYTES:
        raise ConfigError(f"Standard input is over {MAX_INPUT_BYTES >> 20} MiB.")
    _tell(Notice(place.notice()))
    return _relay(place, _Run(place, argv, input))


async def _relay(place: Place, run: "_Run") -> int:
    relaying = asyncio.create_task(Connection(place, _tell).keep_up(run.relay))
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        return await asyncio.shield(relaying)
    except asyncio.CancelledError:
        run.interrupted.set()
        if run.may_have_started:
            await asyncio.wait([relaying], timeout=STOPPING_SECONDS)
        if run.may_have_started and not relaying.done():
            _tell(Notice(f"{place.host} has not said that it stopped. The work may go on there."))
        return INTERRUPTED
    finally:
        relaying.cancel()
        await asyncio.gather(relaying, return_exceptions=True)


class _Run:
    def __init__(self, place: Place, argv: Sequence[str], input: bytes) -> None:
        self.interrupted = asyncio.Event()
        self.may_have_started = self._has_started = False
        self._input = input
        self._place, self._argv, self._name = place, argv, os.urandom(8).hex()
        self._outputs = {"stdout": _Output(sys.stdout), "stderr": _Output(sys.stderr)}

    async def relay(self, tunnel: Tunnel) -> int:
        """Go on from where the last tunnel ended."""
        if not self._has_started:
            await self._start(tunnel)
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

    async def _start(self, tunnel: Tunnel) -> None:
        """All of the input goes first, so that no run takes a part of its prompt for the whole."""
        for offset in range(0, len(self._input), INPUT_BYTES):
            data = base64.b64encode(self._input[offset : offset + INPUT_BYTES]).decode()
            await tunnel.ask("input", run=self._name, offset=offset, data=data)
        self.may_have_started = True
        await tunnel.ask("start", run=self._name, argv=self._argv, folder=self._place.folder)
        self._has_started = True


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
