"""Which event each moment of a session is, and what a hook's answer does there."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from pegboard import (
    Agents,
    CallStarted,
    Compaction,
    CompactionJob,
    Entry,
    Event,
    Json,
    Message,
    Note,
    Notice,
    Question,
    Session,
    Stop,
    TurnEnded,
    TurnStarted,
)
from pegboard_hooks._answers import Answer
from pegboard_hooks._calls import CallHooks
from pegboard_hooks._confining import fit_limits
from pegboard_hooks._finding import Found
from pegboard_hooks._running import Runner
from pegboard_hooks._transcript import write_transcript
from pegboard_setup import HookEvent

MAX_BLOCKS = 8
IDLE_SECONDS = 60
START_PIN = "hooks at the start"


class Moments:
    def __init__(self, session: Session, hooks: Sequence[Found]) -> None:
        self._session, self._runner = session, Runner(session, hooks)
        self.calls = CallHooks(session, self._runner)
        self._start_due = "resume" if session.messages else "startup"
        self._has_started = False
        self._was_blocked = False
        self._idle_blocks = 0
        """How often a hook has kept the model going since its last call."""
        self._idle_timer: asyncio.TimerHandle | None = None
        fit_limits(session, hooks)
        session.subscribe(self._watch)

    async def on_message(self, message: Message) -> Stop | None:
        await self._start_if_due()
        if self._session.parent or message.origin != "user":
            return None
        answers = await self._fire("UserPromptSubmit", {"prompt": message.text})
        if halt := self._take_halt():
            return Stop(halt)
        if reasons := _denials(answers):
            return Stop(f"A hook blocked it: {reasons}")
        self._runner.news += [answer.context for answer in answers if answer.context]
        return None

    async def before_request(self) -> Stop | None:
        await self._start_if_due()
        self.calls.forget()
        if self._runner.news:
            self._session.log.append(Note(self._capped("\n\n".join(self._runner.news))))
            self._runner.news.clear()
        return Stop(halt) if (halt := self._take_halt()) else None

    async def before_stop(self) -> str | None:
        session = self._session
        fields = {
            "stop_hook_active": self._was_blocked,
            "last_assistant_message": session.messages[-1].text,
        }
        event: HookEvent = "SubagentStop" if session.parent else "Stop"
        answers = await self._fire(event, fields, self._agent_names())
        reasons = "\n".join(filter(None, [_denials(answers), *(each.context for each in answers)]))
        if self._runner.halt or not reasons:
            return None
        self._was_blocked, self._idle_blocks = True, self._idle_blocks + 1
        if self._idle_blocks > MAX_BLOCKS:
            self._runner.halt = f"A {event} hook still objects, after {MAX_BLOCKS} tries: {reasons}"
            return None
        session.emit(Notice(f"A {event} hook has the model go on."))
        return self._capped(f"A hook does not let you stop yet:\n{reasons}")

    def ending(self, ending: TurnEnded) -> TurnEnded | None:
        halt = self._take_halt()
        return replace(ending, status="stopped", reason=halt) if halt else None

    async def before_compaction(self, job: CompactionJob) -> None:
        trigger = "auto" if self._session.busy else "manual"
        fields = {"trigger": trigger, "custom_instructions": job.focus}
        self._cannot_block(await self._fire("PreCompact", fields, [trigger]), "PreCompact")

    async def close(self) -> None:
        self._stop_idling()
        if self._has_started and not self._session.parent:
            reason = "prompt_input_exit" if self._session.interactive else "other"
            answers = await self._fire("SessionEnd", {"reason": reason}, [reason])
            self._cannot_block(answers, "SessionEnd")
        await self._runner.close()

    async def _start_if_due(self) -> None:
        """At the first message, as commands such as `doctor` open a session too."""
        if not (source := self._start_due):
            return
        session = self._session
        event: HookEvent = "SubagentStart" if session.parent else "SessionStart"
        if session.parent:
            agents = session.board.service(Agents)
            agent = agents.current_agent(session) if agents else ""
            self._runner.about = {"agent_id": session.id, "agent_type": agent}
        fields = {"source": source, "model": session.model.id}
        answers = await self._fire(event, fields, self._agent_names() or [source])
        self._start_due, self._has_started = "", True
        self._cannot_block(answers, event)
        if context := "\n\n".join(each.context for each in answers if each.context):
            note = Note(self._capped(context), pin=START_PIN)
            if note.message not in session.messages:
                session.log.append(note)

    async def _fire(
        self, event: HookEvent, fields: Json, names: Sequence[str] = ()
    ) -> list[Answer]:
        if self._runner.has(event):
            write_transcript(self._session)
        return await self._runner.fire(event, fields, names)

    def _watch(self, event: Event) -> None:
        match event:
            case CallStarted():
                self._idle_blocks = 0
            case Question() if not self._session.parent:  # A sub-agent's come through its parent.
                kind = "permission_prompt" if event.consents else "elicitation_dialog"
                self._notify(kind, event.text)
            case Entry(data=TurnStarted()):
                self._stop_idling()
                self._was_blocked, self._idle_blocks, self._runner.halt = False, 0, ""
            case Entry(data=TurnEnded()) if self._session.interactive and not self._session.parent:
                self._idle_timer = asyncio.get_running_loop().call_later(
                    IDLE_SECONDS, self._notify, "idle_prompt", "Pegboard is waiting for you."
                )
            case Entry(data=Compaction()) if not self._session.parent:
                self._start_due = "compact"

    def _notify(self, kind: str, text: str) -> None:
        fields = {"message": text, "title": "Pegboard", "notification_type": kind}
        self._runner.in_background(self._runner.fire("Notification", fields, [kind]))

    def _stop_idling(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()

    def _agent_names(self) -> list[str]:
        """Claude Code's own agents begin with a capital."""
        name = self._runner.about.get("agent_type")
        return [name, name.capitalize()] if name else []

    def _cannot_block(self, answers: Sequence[Answer], event: HookEvent) -> None:
        if reasons := _denials(answers):
            self._session.warn(f"A {event} hook objects, which stops nothing: {reasons}")

    def _take_halt(self) -> str:
        halt, self._runner.halt = self._runner.halt, ""
        return halt

    def _capped(self, text: str) -> str:
        """As a command's output is: the rest goes to a file that the model can read."""
        output = self._session.capture()
        output.write(text.encode(errors="replace"))
        return output.take()


def _denials(answers: Sequence[Answer]) -> str:
    return "\n".join(answer.reason for answer in answers if answer.objection == "deny")
