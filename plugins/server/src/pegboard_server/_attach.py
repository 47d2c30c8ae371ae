"""`pegboard attach`: a server's session, made to look like a local one to the REPL."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import pegboard as core
from pegboard import Json
from pegboard_server._bus import run_of
from pegboard_server._replay import Replay
from pegboard_server.client import Client, ServerError

Ask = Callable[[core.Question], Awaitable[core.Answer | None]]
REPLAYED = 30
LAST_EVENTS_SECONDS = 2
RESTARTED = "The server was restarted."
CUT_OFF = f"{RESTARTED} The turn was cut off, and any question of it is closed."
BEHIND = "This window fell behind the server. Notices and live output from that time are lost."


async def attach(board: core.Board, url: str, session_id: str | None) -> int:
    async with Client(url, board.environ.get("PEGBOARD_SERVER_PASSWORD", "")) as client:
        await client.request("GET", "/global/health")
        # The page's own link names a session after its #.
        id = session_id or url.partition("#")[2] or (await client.create_session())["id"]
        id = await client.request("GET", _route(id, "id"))
        return await core.run_remote_repl(partial(_open, client, id), board=board)


def _route(id: str, name: str) -> str:
    return f"/_attach/{quote(id, '')}/{name}"


def _no_shell(command: str) -> None:
    raise core.PegboardError("A !command does not run through a server. Ask the agent to run it.")


@asynccontextmanager
async def _open(
    client: Client, id: str, ask: Ask | None, show: Callable[[core.Event], None]
) -> AsyncIterator["_Remote"]:
    remote = _Remote(client, id, ask, show)
    async with aclosing(client.events(watch=id)) as events:
        first = await anext(events)  # Listening first, so that nothing falls between the two.
        await remote.catch_up()
        works = remote.follow(events, run_of(first["id"])), remote.steer()
        tasks = [asyncio.create_task(work) for work in works]
        try:
            yield remote
        finally:
            for task in (*tasks, *remote.chores.values()):
                task.cancel()
            await asyncio.wait(tasks)
            await remote.send_waiting()


class _Remote:
    def __init__(
        self, client: Client, id: str, ask: Ask | None, show: Callable[[core.Event], None]
    ) -> None:
        self.model = core.Model("")
        self.inbox: list[core.Message] = []
        self.busy = False
        self.status: Sequence[str] = ()
        self.commands: dict[str, core.Command] = {}
        self.chores: dict[str, asyncio.Task[None]] = {}
        self._client, self._id, self._ask, self._show = client, id, ask, show
        self._replay = Replay(show)
        self._asking = asyncio.Lock()
        self._idle = asyncio.Event()
        self._in_turn = False
        """As the server last said. Unlike `busy`, it outlasts the loss of the server."""
        self._questions: set[str] = set()
        self._first_message = ""
        """The id of the earliest that is shown. Ids sort by time."""

    async def run(self, message: str) -> None:
        self._idle.clear()
        try:
            await self._post("say", text=message, wait=True)
        except ServerError as error:
            self.busy = self.busy and error.status is not None
            self._replay.failure(str(error))
            return
        with suppress(TimeoutError):  # The answer may overtake the events that show the turn.
            await asyncio.wait_for(self._idle.wait(), LAST_EVENTS_SECONDS)

    def cancel(self) -> None:
        self._chore("abort", self._client.abort(self._id))

    async def use_model(self, name: str | None = None) -> None:
        """The server has chosen it. This reads that, with the modes and the commands."""
        state = await self._client.request("GET", _route(self._id, "state"))
        self.model, self.status = core.Model(state["model"]), state["status"]
        self.commands = {
            name: core.Command(name, help, partial(self._command, name), at_once=at_once)
            for name, help, at_once in state["commands"]
        } | {"shell": core.Command("shell", "not offered through a server", _no_shell, "!")}

    async def _command(self, name: str, arguments: str) -> str:
        text = await self._post("command", command=name, arguments=arguments)
        await self.use_model()
        return str(text)

    async def _post(self, route: str, **body: object) -> object:
        return await self._client.request("POST", _route(self._id, route), body)

    async def catch_up(self) -> None:
        client, id = self._client, self._id
        for message in (await client.messages(id))[-REPLAYED:]:
            self._first_message = self._first_message or message["info"]["id"]
            self._replay.message(dict(message))
        self._show(core.Notice(f"Attached to session {id}. Leaving does not stop it."))
        await self.use_model()
        await self._read_state()

    async def _read_state(self) -> None:
        client = self._client
        self.busy = self._in_turn = self._id in await client.request("GET", "/session/status")
        waiting: list[Any] = [*await client.permissions(), *await client.questions()]
        for asked in waiting:
            self._hear("question.asked", asked)

    async def follow(self, events: AsyncIterator[Any], run: str) -> None:
        try:
            async for event in events:
                if event["type"] == "server.reset":
                    before, run = run, run_of(event["id"])
                    await self._reported(self._start_again(is_restart=run != before))
                self._hear(event["type"], event["properties"])
        except ServerError as error:
            self._close_questions()
            self._failed(error)

    async def _show_missed(self) -> None:
        for message in await self._client.messages(self._id):
            if message["info"]["id"] >= self._first_message:
                self._replay.missed(dict(message))

    async def _start_again(self, is_restart: bool) -> None:
        """Events were lost, so all that is known of the session is read again."""
        self._close_questions()
        await self._show_missed()
        if is_restart and self._in_turn:
            self._replay.failure(CUT_OFF)
        else:
            self._show(core.Notice(RESTARTED if is_restart else BEHIND))
        await self._read_state()

    def _close_questions(self) -> None:
        while self._questions:
            self.chores.pop(self._questions.pop()).cancel()

    async def steer(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            await self.send_waiting()

    async def send_waiting(self) -> None:
        while self.inbox:
            await self._reported(self._post("say", text=self.inbox.pop(0).text))

    def _hear(self, type: str, properties: Json) -> None:
        if properties.get("sessionID") != self._id:
            return
        if type == "session.status":
            self.busy = self._in_turn = properties["status"]["type"] != "idle"
        elif type == "session.idle":
            self._idle.set()
            self._chore("model", self.use_model())
        elif type.endswith(".asked") and self._ask and properties["id"] not in self.chores:
            self._questions.add(properties["id"])
            self._chore(properties["id"], self._answer(self._ask, properties))
        elif properties.get("requestID") in self._questions:
            self._questions.remove(properties["requestID"])
            self.chores.pop(properties["requestID"]).cancel()  # Somebody has answered it.
        self._replay.event(type, properties)

    async def _answer(self, ask: Ask, asked: Json) -> None:
        whole = asked["metadata"]
        choices = tuple(core.Choice(**choice) for choice in whole["choices"])
        async with self._asking:
            answer = await ask(core.Question(**{**whole, "choices": choices}))
        try:
            if answer:
                await self._client.answer(asked["id"], answer.key, answer.text)
            else:
                await self._client.request("POST", f"/question/{asked['id']}/reject")
        except ServerError as error:
            if error.status != 404:  # That means that another window was quicker.
                raise

    def _chore(self, name: str, work: Awaitable[None]) -> None:
        self.chores[name] = asyncio.create_task(self._reported(work))

    async def _reported(self, work: Awaitable[object]) -> None:
        try:
            await work
        except ServerError as error:
            self._failed(error)

    def _failed(self, error: ServerError) -> None:
        if error.status is None:  # A server that has gone will never say that it is idle.
            self.busy = False
        self._show(core.Notice(str(error), "warning"))
