"""`pegboard --remote`: the REPL here, joined to a session there."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from pegboard import (
    Answer,
    Asker,
    Board,
    Command,
    ConfigError,
    Json,
    Listener,
    Notice,
    PegboardError,
    Question,
    RemoteSession,
    printable,
    run_remote_repl,
)
from pegboard_sharing._follower import Follower
from pegboard_sharing._link import Gone, Link
from pegboard_sharing._remote._connection import Connection
from pegboard_sharing._remote._place import Place
from pegboard_sharing._remote._tunnel import Tunnel

FAREWELL_SECONDS = 2


async def converse(board: Board, place: Place, argv: Sequence[str]) -> int:
    window = _Window(place, argv)
    staying = asyncio.create_task(Connection(place, window.tell).keep_up(window.follow))
    try:
        # The REPL waits for the first connection, for which ssh may need the terminal.
        first: list[asyncio.Future[Any]] = [staying, window.found]
        await asyncio.wait(first, return_when=asyncio.FIRST_COMPLETED)
        if staying.done():
            staying.result()
        found, opening = window.found.result(), partial(window.opening, staying)
        prompt = found["prompt"]
        if unused := ", ".join(found["unused"]):
            text = f"That session is open already, so it runs without this {unused}."
            window.tell(Notice(f"{text} Not sent: {prompt}" if prompt else text, "warning"))
        return await run_remote_repl(opening, board=board, prompt=None if unused else prompt)
    finally:
        staying.cancel()
        await asyncio.gather(staying, return_exceptions=True)
        window.say_goodbye()


class _Window:
    def __init__(self, place: Place, argv: Sequence[str]) -> None:
        loop = asyncio.get_running_loop()
        self.found: asyncio.Future[Json] = loop.create_future()
        self._follower: asyncio.Future[Follower] = loop.create_future()
        self._place, self._argv = place, argv
        self._session: str | None = None
        self._show: Listener | None = None
        self._tunnel: Tunnel | None = None
        self._link: Link | None = None

    def tell(self, notice: Notice) -> None:
        if self._show:
            self._show(notice)
        else:
            print(printable(notice.text), file=sys.stderr)

    async def follow(self, tunnel: Tunnel) -> None:
        """If the process that has the session ends, the bridge starts another."""
        self._tunnel = tunnel
        while True:
            found = await self._find(self._session)
            self._session = session = found["session"]
            if not self.found.done():
                self.found.set_result(found)
            follower = await asyncio.shield(self._follower)
            self._link = await tunnel.open_link(session)
            await follower.follow(self._link)

    @asynccontextmanager
    async def opening(
        self, staying: asyncio.Task[None], ask: Asker | None, show: Listener
    ) -> AsyncIterator[RemoteSession]:
        self._show = show
        follower = Follower(0, ask or _dismissed, show, str(self._place))
        staying.add_done_callback(follower.report_end)
        follower.own_commands = [
            Command("new", "start a new session", lambda _: self._switch("")),
            Command("clear", "start a new session", lambda _: self._switch("")),
            Command("resume", "go on with another session: ID", self._resume),
        ]
        self._follower.set_result(follower)
        show(Notice(self._place.notice()))
        await follower.current.wait()
        try:
            yield follower
        finally:
            await follower.close()
            self._show = None
            await self._dismiss()

    def say_goodbye(self) -> None:
        if not self._follower.done():
            return
        command = f"pegboard --remote {shlex.quote(str(self._place))} --resume {self._session}"
        text = "Unless another window has the session, it closes, with any background jobs."
        if self._follower.result().busy:
            text = f"The turn goes on. To join it again: {command}"
        with suppress(OSError):  # The terminal has gone.
            self.tell(Notice(text))

    async def _resume(self, session_id: str) -> None:
        if not session_id.strip():
            raise ConfigError("Use /resume ID. /sessions lists them.")
        await self._switch(session_id.strip())

    async def _switch(self, session_id: str) -> None:
        found, follower = await self._find(session_id), self._follower.result()
        await self._dismiss()
        self._session = found["session"]
        follower.start_again()
        if self._link:
            self._link.close()
        self.tell(Notice(f"This is session {self._session}."))
        await follower.current.wait()

    async def _find(self, session_id: str | None) -> Json:
        if self._tunnel is None:
            raise Gone
        request = {"session": session_id, "argv": self._argv, "folder": self._place.folder}
        try:
            found: Json = await self._tunnel.ask("session", **request)
        except ConfigError as error:
            raise ConfigError(f"On {self._place.host}: {error}") from error
        return found

    async def _dismiss(self) -> None:
        """Let the session close as soon as it is idle."""
        with suppress(PegboardError, TimeoutError):
            await asyncio.wait_for(self._follower.result().request("goodbye"), FAREWELL_SECONDS)


async def _dismissed(question: Question) -> Answer | None:
    """With piped input nobody is there to ask, so what needs approval is refused."""
    return None
