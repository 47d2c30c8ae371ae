"""The `task` tool."""

import asyncio
from collections import deque
from dataclasses import replace
from typing import Annotated

from pegboard import (
    Call,
    CallContext,
    CallOutput,
    Effects,
    Json,
    Result,
    Session,
    Tool,
    ToolError,
    View,
    tool,
)
from pegboard_agents._active import Active
from pegboard_agents._children import child_semaphore, report, run_child
from pegboard_agents._finding import pick

TOLD_CALLS = 20


def _adapt(arguments: Json) -> Json:
    """Claude Code's names."""
    arguments.pop("description", None)
    if "subagent_type" in arguments:
        arguments.setdefault("agent", arguments.pop("subagent_type"))
    return arguments


def _title(call: Call) -> str:
    arguments = _adapt(dict(call.arguments))
    return f"{call.name} {arguments.get('agent', '')}: {arguments.get('prompt', '')}"


def _show(call: Call, result: Result) -> View | None:
    """Its report, also when it has changed files."""
    return View(folded=True, excerpt=len(result.text)) if result.status == "ok" else None


# It touches nothing itself, so tasks overlap. Each call of the child is judged as it is made.
@tool(effects=Effects(), adapt=_adapt, title=_title, show=_show)
async def task(
    context: CallContext,
    agent: str,
    prompt: str,
    worktree: Annotated[bool, "work in a copy of the repository, and return a diff"] = False,
) -> Result:
    """Have a sub-agent do a task. It sees only the prompt. Tasks in one reply run at once."""
    session = context.session
    chosen = pick(session.state(Active).agents, agent)
    own = session.state(Active).agent
    if own.sub_agents and not {chosen.name, chosen.name.partition(":")[2]} & {*own.sub_agents}:
        raise ToolError(f"The {own.name} agent may start only {', '.join(own.sub_agents)}.")
    if not prompt.strip():
        raise ToolError("prompt is empty. Say what the agent should do.")

    made = deque[str](maxlen=TOLD_CALLS)

    def show(line: str) -> None:
        made.append(line[:200])
        session.emit(CallOutput(context.action.call.id, f"{line}\n"))

    async with child_semaphore(session):
        if not worktree or chosen.read_only or session.limits.mode == "read-only":
            try:
                ended, changes = await run_child(session, chosen, prompt, show)
            except asyncio.CancelledError:
                if made:  # There is no report, and what it did to files stays.
                    context.write("\n".join(["Its last calls:", *made]).encode())
                raise
            text = report(chosen, ended)
        else:
            from pegboard_agents._worktree import open_worktree

            async with open_worktree(session) as tree:
                ended, _ = await run_child(session, chosen, prompt, show, tree.cwd, tree.briefing)
            text, changes = f"{report(chosen, ended)}\n\n{tree.outcome}", []
    return Result(text, "ok" if ended.status == "done" else "error", changes=tuple(changes))


def task_tool(session: Session) -> Tool:
    agents = session.state(Active).agents.values()
    listing = "".join(f"\n{each.name}: {each.description}" for each in agents if not each.fault)
    return replace(task, description=task.description + listing)
