"""`pegboard attach`: a server's session, made to look like a local one to the REPL."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any

import pegboard as core
from pegboard import Json
from pegboard_server._replay import Replay
from pegboard_server.client import Client, ServerError

Ask = Callable[[core.Question], Awaitable[core.Answer | None]]
REPLAYED = 30
LAST_EVENTS_SECONDS = 2


async def attach(board: core.Board, url: str, session_id: str | None) -> int:
    async with Client(url, board.environ.get("PEGBOARD_SERVER_PASSWORD", "")) as client:
        await client.request("GET", "/global/health")
        # The page's own link names a session after its #.
        id = session_id or url.partition("#")[2] or (await client.create_session())["id"]
        return await core.run_remote_repl(partial(_open, client, id))


@asynccontextmanager
async def _open(
    client: Client, id: str, ask: Ask | None, show: Callable[[core.Event], None]
) -> AsyncIterator["_Remote"]:
    remote = _Remote(client, id, ask, show)
    async with aclosing(client.events()) as events:
        await anext(events)  # Listening first, so that nothing falls between the two.
        await remote.catch_up()
        tasks = [asyncio.create_task(work) for work in (remote.follow(events), remote.steer())]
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
        self.commands: dict[str, core.Command] = {}
        self.chores: dict[str, asyncio.Task[None]] = {}
        self._client, self._id, self._ask, self._show = client, id, ask, show
        self._replay = Replay(show)
        self._asking = asyncio.Lock()
        self._idle = asyncio.Event()

    async def run(self, message: str) -> None:
        self._idle.clear()
        try:
            await self._client.prompt(self._id, message)
        except ServerError as error:
            self.busy = self.busy and error.status is not None
            self._replay.failure(str(error))
            return
        with suppress(TimeoutError):  # The answer may overtake the events that show the turn.
            await asyncio.wait_for(self._idle.wait(), LAST_EVENTS_SECONDS)

    def cancel(self) -> None:
        self._chore("abort", self._client.abort(self._id))

    async def use_model(self, name: str | None = None) -> None:
        self.model = core.Model((await self._client.context(self._id))["model"])

    async def catch_up(self) -> None:
        client, id = self._client, self._id
        for message in (await client.messages(id))[-REPLAYED:]:
            self._replay.message(dict(message))
        self._show(core.Notice(f"Attached to session {id}. Leaving does not stop it."))
        for each in await client.commands(id):
            run = partial(client.command, id, each["name"])
            self.commands[each["name"]] = core.Command(each["name"], each["description"], run)
        self.busy = id in await client.request("GET", "/session/status")
        waiting: list[Any] = [*await client.permissions(), *await client.questions()]
        for asked in waiting:
            self._hear("question.asked", asked)

    async def follow(self, events: AsyncIterator[Any]) -> None:
        try:
            async for event in events:
                self._hear(event["type"], event["properties"])
        except ServerError as error:
            self._failed(error)

    async def steer(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            await self.send_waiting()

    async def send_waiting(self) -> None:
        while self.inbox:
            await self._reported(self._client.send(self._id, self.inbox.pop(0).text))

    def _hear(self, type: str, properties: Json) -> None:
        if type == "server.reset":
            self._show(core.Notice("The connection was lost for long, and some output with it."))
        if properties.get("sessionID") != self._id:
            return
        if type == "session.status":
            self.busy = properties["status"]["type"] != "idle"
        elif type == "session.idle":
            self._idle.set()
            self._chore("model", self.use_model())
        elif type.endswith(".asked") and self._ask and properties["id"] not in self.chores:
            self._chore(properties["id"], self._answer(self._ask, properties))
        elif "requestID" in properties and properties["requestID"] in self.chores:
            self.chores.pop(properties["requestID"]).cancel()  # Somebody has answered it.
        self._replay.event(type, properties)

    async def _answer(self, ask: Ask, asked: Json) -> None:
        whole = asked["metadata"]
        choices = tuple(core.Choice(**choice) for choice in whole["choices"])
        async with self._asking:
            answer = await ask(core.Question(**{**whole, "choices": choices}))
        with suppress(ServerError):
            if answer:
                await self._client.answer(asked["id"], answer.key, answer.text)
            else:
                await self._client.request("POST", f"/question/{asked['id']}/reject")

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
