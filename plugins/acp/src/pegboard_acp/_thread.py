"""One open session, as an editor's thread."""

import asyncio
import os
from contextlib import suppress
from typing import Any, Literal

import acp
from acp import schema

import pegboard as core
from pegboard_acp._updates import Updates, fenced, say, shown

OPTION_KINDS: dict[core.Consent, Any] = {
    "once": "allow_once",
    "session": "allow_always",
    "always": "allow_always",
    "no": "reject_once",
}


class Thread:
    session: core.Session

    def __init__(self, client: acp.Client) -> None:
        self._client = client
        self._updates = Updates()
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        self._opened = asyncio.Event()
        self._work: asyncio.Task[core.TurnEnded | None] | None = None

    async def open(self, board: core.Board, resume: str | None) -> None:
        self._holder = asyncio.create_task(self._hold(board, resume))
        self._holder.add_done_callback(lambda _: self._opened.set())
        await self._opened.wait()
        if self._holder.done():
            self._holder.result()
        commands = [
            schema.AvailableCommand(name=name, description=command.help)
            for name, command in self.session.commands.items()
        ]
        self._outbox.put_nowait(schema.AvailableCommandsUpdate(available_commands=commands))

    async def close(self) -> None:
        self.cancel()
        if self._work:
            await asyncio.wait([self._work])
        self._holder.cancel()
        await asyncio.wait([self._holder])

    async def replay(self) -> None:
        for entry in self.session.log.path():
            for update in self._updates.of(entry, replaying=True):
                self._outbox.put_nowait(update)
        await self._outbox.join()

    @property
    def modes(self) -> schema.SessionModeState | None:
        if not (agents := self.session.board.service(core.Agents)):
            return None
        modes = [
            schema.SessionMode(id=name, name=name, description=description)
            for name, description in agents.list_agents(self.session).items()
        ]
        current = agents.current_agent(self.session)
        return schema.SessionModeState(current_mode_id=current, available_modes=modes)

    def set_mode(self, name: str) -> None:
        if not (agents := self.session.board.service(core.Agents)):
            raise core.ConfigError("No plugin supplies agents.")
        agents.use_agent(self.session, name)

    async def prompt(
        self, message: core.Message
    ) -> Literal["end_turn", "cancelled", "max_turn_requests"]:
        if self._work:
            raise core.PegboardError("A turn is already running.")
        before = self.modes
        work = self._work = asyncio.create_task(self._handle(message))
        await asyncio.wait([work])
        self._work = None
        if (now := self.modes) and before and now.current_mode_id != before.current_mode_id:
            self._outbox.put_nowait(schema.CurrentModeUpdate(current_mode_id=now.current_mode_id))
        await self._report_usage()
        ended = None if work.cancelled() or work.exception() else work.result()
        if ended and ended.status == "stopped":
            self._outbox.put_nowait(say(f"\n\n> {ended.reason}"))
        await self._outbox.join()
        if work.cancelled():
            return "cancelled"
        if (ended := work.result()) and ended.status == "failed":
            raise core.PegboardError(ended.reason)
        return "max_turn_requests" if ended and ended.status == "stopped" else "end_turn"

    def cancel(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def _handle(self, message: core.Message) -> core.TurnEnded | None:
        if not (parsed := core.Command.parse(message.text)):
            return await self.session.run(message)
        try:
            command = core.Command.find(self.session.commands, parsed[0])
        except core.ConfigError as error:  # It may be a message, as "/api returns 500" is.
            self.session.warn(f"{error} The prompt is sent as it stands.")
            return await self.session.run(message)
        if text := await command.invoke(parsed[1]):
            self._outbox.put_nowait(say(fenced(text)))
        return None

    async def _hold(self, board: core.Board, resume: str | None) -> None:
        """Keep the session open, in one task, and send its updates in order."""
        opening = core.open_session(board, resume=resume, ask=self._ask, listener=self._hear)
        async with opening as self.session:
            self._opened.set()
            with suppress(asyncio.CancelledError):
                # An editor drops updates for a session until it has been told the session's id.
                await asyncio.sleep(0.05)
                while update := await self._outbox.get():
                    with suppress(ConnectionError):
                        await self._client.session_update(self.session.id, update)
                    self._outbox.task_done()

    def _hear(self, event: core.Event) -> None:
        for update in self._updates.of(event):
            self._outbox.put_nowait(update)

    async def _ask(self, question: core.Question) -> core.Answer | None:
        if not self._opened.is_set():
            return None
        if not question.choices:  # The protocol has no way to ask for words.
            self._outbox.put_nowait(say(f"\n\n{question.text}\n\n"))
            return None
        await self._outbox.join()
        about = self._updates.running[-1].id if self._updates.running else os.urandom(8).hex()
        detail = [shown(fenced(question.detail, question.syntax))] if question.detail else []
        kinds = {key: OPTION_KINDS[consent] for key, consent in question.consents.items()}
        options = [
            schema.PermissionOption(
                option_id=each.key, name=each.label, kind=kinds.get(each.key, "allow_once")
            )
            for each in question.choices
        ]
        call = schema.ToolCallUpdate(tool_call_id=about, title=question.text, content=[*detail])
        outcome = (await self._client.request_permission(self.session.id, call, options)).outcome
        chosen = getattr(outcome, "option_id", None)
        return next(
            (core.Answer(each.key) for each in question.choices if each.key == chosen), None
        )

    async def _report_usage(self) -> None:
        session = self.session
        catalog, dollars = session.board.service(core.Catalog), None
        with suppress(core.PegboardError):
            if catalog:
                dollars = (await core.call_blocking(catalog.describe_session, session.id)).cost
        if window := session.model.context_window:
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            usage = schema.UsageUpdate(used=session.context_size, size=window, cost=cost)
            self._outbox.put_nowait(usage)
