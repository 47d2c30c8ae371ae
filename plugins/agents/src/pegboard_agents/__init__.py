"""Agents: who the model is and what it may do, sub-agents, and teams of them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pegboard import (
    Board,
    Command,
    Entry,
    Flag,
    Gateway,
    Json,
    Message,
    Notice,
    PegboardError,
    Policy,
    ProjectFile,
    RemoteSession,
    Repl,
    ReplPart,
    Session,
    Stop,
    Tool,
    hookimpl,
)
from pegboard_agents._active import CHOSEN, Active, last_record
from pegboard_agents._children import inherit_limits
from pegboard_agents._finding import project_folders
from pegboard_agents._plan import Plan, approve, unapproved
from pegboard_agents._policy import judge, may_use
from pegboard_agents._settings import Settings
from pegboard_agents._task import task_tool
from pegboard_agents._teams import Meeting, convene

__all__: list[str] = []

_MENTION = re.compile(r"(?<!\S)@([\w-]+(?::[\w-]+)?)(?=[,.:;!?]?(?:\s|\Z))")
_TEAM = re.compile(r"\s*/team(?:\s|\Z)")


@dataclass
class _Turn:
    meeting: Meeting | None = None


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    meaning = "defines an agent, with its own tools and rules"
    return [ProjectFile(folder, meaning, 30) for folder in project_folders(board)]


@hookimpl(tryfirst=True)  # Other plugins then start from this agent's config and limits.
def pegboard_session(session: Session) -> None:
    if session.parent:
        inherit_limits(session, session.parent)
    session.state(Active).open(session)
    session.state(Plan).restore(session)
    session.state(Plan).follow_rewinds(session)


@hookimpl
def pegboard_before_turn(session: Session, message: Message) -> Stop | None:
    turn = session.state(_Turn)
    turn.meeting = None
    if session.parent:  # A model wrote this message, and may not choose an agent by @.
        return None
    try:
        if team := _TEAM.match(message.text):
            turn.meeting = convene(session, message.text[team.end() :])
        elif name := _mentioned(session, message.text.lstrip()):
            session.state(Active).borrow(name)
            session.emit(Notice(f"The {name} agent takes this turn."))
    except PegboardError as error:
        return Stop(str(error))  # Raising would only warn, and the wrong agent would run.
    return None


def _mentioned(session: Session, text: str) -> str | None:
    """A mention inside a message may be pasted text, so it can only take rights away."""
    active = session.state(Active)
    for found in _MENTION.finditer(text):
        if not (agent := active.agents.get(found[1])):
            continue
        own = active.agent
        unbound = own.tools is None and not (own.disallowed_tools or own.permissions)
        is_file = os.path.exists(session.cwd / agent.name)
        if found.start() == 0 or (agent.read_only and unbound and not is_file):
            return agent.name
    return None


@hookimpl
async def pegboard_before_request(session: Session) -> Stop | None:
    turn, active = session.state(_Turn), session.state(Active)
    try:
        if turn.meeting and turn.meeting.due:
            await turn.meeting.hold_round(session)
        await active.load_model()
    except PegboardError as error:
        return Stop(str(error))
    session.state(Plan).keep(session)
    active.announce()
    return None


@hookimpl
async def pegboard_before_stop(session: Session) -> str | None:
    meeting = session.state(_Turn).meeting
    again = meeting.hear_lead(session.messages[-1].text) if meeting else None
    return again or await session.state(Plan).offer(session)


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    return [Policy("agents", partial(judge, session))]


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    return [task_tool(session)]


@hookimpl
def pegboard_rewrite_tools(session: Session, tools: Sequence[Tool]) -> list[Tool] | None:
    """A sub-agent is offered only what it may use. The user's agent can change, so it gets all."""
    if not session.parent:
        return None
    agent = session.state(Active).agent
    return [
        each
        if isinstance(each, Gateway) or may_use(agent, each.name)
        else replace(each, offered=False)
        for each in tools
    ]


class _Agents:
    def list_agents(self, session: Session) -> Mapping[str, str]:
        agents = session.state(Active).agents
        return {name: agent.description for name, agent in agents.items() if not agent.fault}

    def current_agent(self, session: Session) -> str:
        return session.state(Active).agent.name

    def use_agent(self, session: Session, name: str) -> None:
        session.state(Active).use(name)


@hookimpl
def pegboard_services() -> list[object]:
    return [_Agents()]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    active = session.state(Active)

    async def agent(name: str) -> str:
        if name.strip():
            active.use(name.strip().removeprefix("@"))
            await active.load_model()
            return f"The agent is now {active.agent.name}."
        width = max(map(len, active.agents))
        return "\n".join(
            f"{'*' if each is active.agent else ' '} {each.name:{width}}  "
            f"{each.fault or each.description}"
            for each in active.agents.values()
        )

    async def plan(task: str) -> str:
        if not task.strip() and active.agent.name == "plan":
            return session.state(Plan).draft or "There is no plan yet. Say what to plan."
        await agent("plan")
        if not task.strip():
            return "The agent is now plan, which changes nothing. To go back: /agent build"
        await session.run(task)
        return ""

    async def team(argument: str) -> None:
        convene(session, argument)  # A mistake is then no part of the conversation.
        await session.run(f"/team {argument}")

    return [
        Command("agent", "list the agents, or switch to one: [NAME]", agent),
        Command("plan", "plan before anything is changed, or show the plan: [TASK]", plan),
        Command("approve", "hand the latest plan to the build agent", partial(approve, session)),
        Command("team", "give a task to a team: NAME TASK", team),
    ]


@hookimpl(optionalhook=True)
def pegboard_server_stored(board: Board, entries: Sequence[Entry]) -> Json:
    settings = board.settings(Settings)
    chosen = last_record(entries, CHOSEN).get("name")
    stored: Json = {"agent": settings.use or chosen or settings.default}
    if chosen == "plan" and (plan := unapproved(entries)):
        label = "Approve and build"
        stored["offer"] = {"title": "Plan", "markdown": plan, "label": label, "command": "approve"}
    return stored


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    from pegboard_agents._repl import part

    return [part(session)]


@hookimpl
def pegboard_remote_repl(remote: RemoteSession, repl: Repl) -> list[ReplPart]:
    from pegboard_agents._repl import remote_part

    return [remote_part(remote, repl)]


@hookimpl
def pegboard_cli() -> list[Flag]:
    return [Flag("--agent", "plugins.agents.use", "build, plan or another agent", "NAME")]


@hookimpl
def pegboard_settings() -> type:
    return Settings
