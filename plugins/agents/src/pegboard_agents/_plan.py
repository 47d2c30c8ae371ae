"""The plan file: keeping it, and handing it to the build agent."""

import asyncio
from collections.abc import Sequence

from pegboard import (
    Choice,
    Entry,
    Event,
    Message,
    Note,
    Notice,
    PegboardError,
    Question,
    Rewind,
    Session,
    ToolError,
    path_to,
)
from pegboard_agents._active import CHOSEN, Active, last_record
from pegboard_agents._prompts import prompt

DRAFT = "agents.plan"
PIN = "plan"
CHOICES = (
    Choice("y", "yes, build it"),
    Choice("n", "no, with what to change", wants_text=True),
)


class Plan:
    """The file goes with the temporary folder, so each draft is also kept in the log."""

    draft = offered = ""

    def restore(self, session: Session) -> None:
        self.draft = self.offered = last_record(session.log.entries, DRAFT).get("text", "")
        if self.draft:
            (session.limits.policy.temp / "plan.md").write_text(self.draft, encoding="utf-8")

    def follow_rewinds(self, session: Session) -> None:
        """An approval chose the agent. If it is taken back or brought back, so is that choice."""

        def use(name: str) -> None:
            try:
                session.state(Active).use(name)
            except PegboardError as error:
                session.warn(f"The agent stays as it is. {error}")

        def hear(event: Event) -> None:
            if isinstance(event, Entry) and isinstance(event.data, Rewind):
                before = path_to([each for each in session.log.entries if each.seq < event.seq])
                if name := _agent_after_rewind(before, session.log.path()):
                    # Not at once: other listeners must hear of the rewind before the next entry.
                    asyncio.get_running_loop().call_soon(use, name)

        session.subscribe(hear)

    def keep(self, session: Session) -> None:
        if not (path := session.state(Active).plan_file):
            return
        try:
            text = session.files.read(path).decode(errors="replace")
        except ToolError:
            return
        if text != self.draft:
            session.log.append_json(DRAFT, {"format": 1, "text": text})
            self.draft = text

    async def offer(self, session: Session) -> str | None:
        """What to tell the model, if there is a new plan and the user wants something done."""
        active = session.state(Active)
        if not active.plan_file or self.draft == self.offered or not self.draft.strip():
            return None
        self.offered = self.draft
        if not session.interactive:
            how = f"pegboard exec --agent build resume {session.id} 'Carry out the plan.'"
            session.emit(Notice(f"{self.draft.strip()}\n\nTo approve this plan, run: {how}"))
            return None
        answer = await session.ask(Question("Hand this plan to build?", CHOICES, self.draft))
        if answer and answer.key == "y":
            _hand_over(session, self.draft)
            return "Begin now."
        return f"The user wants the plan changed: {answer.text}" if answer and answer.text else None


async def approve(session: Session, argument: str) -> None:
    """For a plan that was not approved when it was offered."""
    if argument:
        raise PegboardError("/approve takes no argument. To change the plan, say what to change.")
    if not (plan := unapproved(session.log.entries)):
        raise PegboardError("There is no plan that waits for approval.")
    if session.busy:
        raise PegboardError("Stop the turn, or let it end, before approving the plan.")
    _hand_over(session, plan)
    await session.run("Carry out the plan.")


def unapproved(entries: Sequence[Entry]) -> str:
    for entry in reversed(path_to(entries)):
        if _is_approval(entry):
            break
        if entry.type == DRAFT and isinstance(entry.data, dict):
            text = str(entry.data.get("text", ""))
            return text if text.strip() else ""
    return ""


def _is_approval(entry: Entry) -> bool:
    return isinstance(entry.data, Note) and entry.data.pin == PIN


def _agent_after_rewind(before: Sequence[Entry], after: Sequence[Entry]) -> str | None:
    """None unless the two paths differ by an approval."""
    shared = {entry.id for entry in before} & {entry.id for entry in after}
    lost = [entry for entry in before if entry.id not in shared]
    if any(_is_approval(entry) for entry in after if entry.id not in shared):
        path = after
    elif any(map(_is_approval, lost)):
        # A turn's agent may be logged after the user's message, but always before the reply.
        replies = (e for e in lost if isinstance(e.data, Message) and e.data.role == "assistant")
        path = before[: before.index(next(replies, lost[0]))]
    else:
        return None
    return str(last_record(path, CHOSEN).get("name", "build"))


def _hand_over(session: Session, plan: str) -> None:
    session.state(Active).use("build")
    session.log.append(Note(prompt("approved", plan=plan), pin=PIN))
    session.emit(Notice("The plan is approved. The build agent takes over."))
