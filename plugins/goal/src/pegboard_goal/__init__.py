"""Work until done: the model goes on until a check passes or it has shown that a goal is met."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pegboard import Command, Flag, Notice, ReplPart, Session, Stop, Tool, TurnEnded, hookimpl
from pegboard_goal._attempt import Attempt, briefing
from pegboard_goal._budget import Budget, pegboard_goal_dollars_left
from pegboard_goal._check import check_tool
from pegboard_goal._goal import Goal, Settings, Standing

__all__: list[str] = []


@dataclass
class _Turn:
    budget: Budget | None = None
    attempt: Attempt | None = None


@hookimpl
def pegboard_session(session: Session) -> None:
    if session.parent:  # A sub-agent has its task, and the goal is its parent's to meet.
        return
    standing = session.state(Standing)
    standing.open(session)
    if standing.goal and session.log.entries:
        session.emit(Notice(f"This session has a goal: {standing.goal}"))


@hookimpl
async def pegboard_before_turn(session: Session) -> None:
    if session.parent:
        return
    turn, standing = session.state(_Turn), session.state(Standing)
    turn.budget = turn.attempt = None
    standing.save()
    standing.tell_model(briefing(standing.goal or Goal()))
    if goal := standing.goal:
        dollars_left = await session.board.call_hook(pegboard_goal_dollars_left, session=session)
        turn.budget = Budget(session, goal, dollars_left)
        turn.attempt = Attempt(session, goal, turn.budget)
    elif session.board.settings(Settings).max_time:
        turn.budget = Budget(session, Goal(), ())


@hookimpl
def pegboard_before_request(session: Session) -> str | Stop | None:
    root = session
    while root.parent:
        root = root.parent
    if not (budget := root.state(_Turn).budget):
        return None
    if reason := budget.why_spent(count_steps=session is root):
        return Stop(reason)
    if session is not root:
        return None
    news = budget.news()
    budget.steps += 1
    return news


@hookimpl(trylast=True)  # After a formatter has run, and after a plan has been approved.
async def pegboard_before_stop(session: Session) -> str | None:
    attempt = session.state(_Turn).attempt
    return await attempt.at_stop() if attempt else None


@hookimpl
async def pegboard_rewrite_ending(session: Session, ending: TurnEnded) -> TurnEnded | None:
    attempt = session.state(_Turn).attempt
    return await attempt.ending(ending) if attempt else None


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    return [check_tool(session)]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    from pegboard_goal._command import goal_command

    about = "work until a command passes or a goal in words is met; clear drops it"
    return [Command("goal", about, partial(goal_command, session))]


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    return [ReplPart(status=lambda: "goal" if session.state(Standing).goal else "")]


@hookimpl
def pegboard_cli() -> list[Flag]:
    return [
        Flag("--until", "plugins.goal.until", "work until this command passes", "COMMAND"),
        Flag("--max-time", "plugins.goal.max_time", "stop a turn after this long: 20m", "TIME"),
    ]


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [pegboard_goal_dollars_left]


@hookimpl
def pegboard_settings() -> type:
    return Settings
