"""What an agent may not do. A sub-agent is bound by every agent above it too."""

from fnmatch import fnmatchcase

from pegboard import Action, Session, Verdict
from pegboard_agents._active import Active, lineage
from pegboard_agents._definitions import Agent


def judge(session: Session, action: Action) -> Verdict | None:
    for each in lineage(session):
        agent = each.state(Active).agent
        if not may_use(agent, action.call.name):
            return Verdict("deny", f"the {agent.name} agent may not use {action.call.name}")
        if agent.read_only and (why := _change(session, action)):
            return Verdict("deny", f"the {agent.name} agent is read-only, and {why}")
    return None


def may_use(agent: Agent, tool: str) -> bool:
    is_listed = agent.tools is None or _is_among(tool, agent.tools)
    return is_listed and not _is_among(tool, agent.disallowed_tools)


def _is_among(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs)


def _change(session: Session, action: Action) -> str:
    """How the action could change something, if it could."""
    effects, plan = action.effects, session.state(Active).plan_file
    if any(path != plan for path in effects.writes):
        return f"may write only {plan}" if plan else "may not write files"
    if effects.unknown or effects.lasting:
        return "this tool may change things"
    if effects.command is not None and (action.unconfined or session.limits.mode != "read-only"):
        return "this command would not be in a read-only sandbox"
    return ""
