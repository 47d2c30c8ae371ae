"""Running an agent in a child session."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pegboard import (
    Answer,
    CallStarted,
    Change,
    Entry,
    Event,
    Layer,
    Note,
    Notice,
    Question,
    Result,
    Session,
    ToolError,
    TurnEnded,
    open_session,
)
from pegboard_agents._active import Active, lineage
from pegboard_agents._definitions import Agent
from pegboard_agents._settings import Settings


class _Children:
    """Each session has its own limit. With a shared one, parents could fill it and deadlock."""

    semaphore: asyncio.Semaphore | None = None


def child_semaphore(session: Session) -> asyncio.Semaphore:
    """Hold it while a child runs. Raises `ToolError` if the session may have no children."""
    settings, children = session.board.settings(Settings), session.state(_Children)
    if len(lineage(session)) > settings.max_depth:
        raise ToolError(f"Sub-agents go only {settings.max_depth} deep. Do this yourself.")
    children.semaphore = children.semaphore or asyncio.Semaphore(settings.max_parallel)
    return children.semaphore


def inherit_limits(child: Session, parent: Session) -> None:
    """Start from the parent's limits as they are now, which the config alone does not tell."""
    own, above = child.limits.policy, parent.limits.policy
    writable = above.writable if child.cwd == parent.cwd else (child.cwd,)
    child.limits.policy = replace(above, cwd=own.cwd, temp=own.temp, writable=writable)
    child.limits.mode, child.approval = parent.limits.mode, parent.approval


async def run_child(
    parent: Session,
    agent: Agent,
    task: str,
    show: Callable[[str], None],
    cwd: Path | None = None,
    briefing: str = "",
) -> tuple[TurnEnded, list[Change]]:
    """`show` gets a line for each call that the child makes."""
    changes: list[Change] = []

    async def ask(question: Question) -> Answer | None:
        return await parent.ask(replace(question, text=f"[{agent.name}] {question.text}"))

    def listen(event: Event) -> None:
        match event:
            case CallStarted(action):
                show(f"[{agent.name}] {action.call.summary}")
            case Entry(data=Result() as result):
                changes.extend(result.changes)
            case Notice(level="warning"):
                parent.warn(f"[{agent.name}] {event.text}")

    layer = Layer(f"the {agent.name} agent", {"plugins": {"agents": {"use": agent.name}}})
    async with open_session(
        parent.board.extended(layer, cwd=cwd),
        parent=parent,
        ask=ask if parent.interactive else None,
        listener=listen,
    ) as child:
        await child.use_model(child.state(Active).model_of(agent))
        if briefing:
            child.log.append(Note(briefing, pin="worktree"))
        return await child.run(task), changes


def report(agent: Agent, ended: TurnEnded) -> str:
    if ended.status == "done":
        return ended.answer
    return f"The {agent.name} agent did not finish. {ended.reason}\n{ended.answer}".strip()
