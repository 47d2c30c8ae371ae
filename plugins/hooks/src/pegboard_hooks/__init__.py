"""Shell commands that run at moments of a session. With none set up, only the search is loaded."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from pegboard import (
    Action,
    Board,
    Call,
    Compactor,
    FileSummary,
    Message,
    Policy,
    ProjectFile,
    Result,
    Session,
    Stop,
    TurnEnded,
    hookimpl,
)
from pegboard_hooks._finding import Settings, find_hooks, project_sources, top_session
from pegboard_setup import read_hooks
from pegboard_text import read_json

if TYPE_CHECKING:
    from pegboard_hooks._moments import Moments

__all__: list[str] = []


class _State:
    moments: Moments | None = None


def _hooks_of(session: Session) -> Moments | None:
    return session.state(_State).moments


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    meaning = "may run commands as hooks, in the sandbox"
    return [ProjectFile(name, meaning, 15, summarize=_summarize) for name in project_sources(board)]


def _summarize(data: bytes) -> FileSummary:
    values = read_json(data).values
    hooks, _ = read_hooks(values.get("hooks") or {})
    does = [f"runs a {hook.event} hook: {hook.command}" for hook in hooks]
    blocking = (hook for hook in hooks if hook.event in ("PreToolUse", "UserPromptSubmit"))
    guards = [f"the {hook.event} hook {hook.command}" for hook in blocking if not hook.background]
    if values.get("disableAllHooks") is True:
        return FileSummary(["turns off the project's hooks", *does], ["disableAllHooks"])
    return FileSummary(does, guards)


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    # A pack's command saves this, and its hooks compare it with their input's `session_id`.
    session.processes.environ["CLAUDE_CODE_SESSION_ID"] = top_session(session).id
    moments = None
    if hooks := find_hooks(session):
        from pegboard_hooks._moments import Moments

        moments = session.state(_State).moments = Moments(session, hooks)
    try:
        yield
    finally:
        if moments:
            await moments.close()


@hookimpl(trylast=True)  # A hook sees the message as it will be sent.
async def pegboard_rewrite_message(session: Session, message: Message) -> Stop | None:
    return await moments.on_message(message) if (moments := _hooks_of(session)) else None


@hookimpl
async def pegboard_before_request(session: Session) -> Stop | None:
    return await moments.before_request() if (moments := _hooks_of(session)) else None


@hookimpl(trylast=True)  # A hook sees the call as it will run.
async def pegboard_rewrite_call(session: Session, call: Call) -> Call | None:
    return await moments.calls.rewrite(call) if (moments := _hooks_of(session)) else None


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    return [Policy("hooks", moments.calls.judge)] if (moments := _hooks_of(session)) else []


@hookimpl
async def pegboard_after_call(session: Session, action: Action, result: Result) -> str | None:
    return await moments.calls.after(action, result) if (moments := _hooks_of(session)) else None


@hookimpl
def pegboard_rewrite_result(session: Session, call: Call, result: Result) -> Result | None:
    return moments.calls.shown_whole(call, result) if (moments := _hooks_of(session)) else None


@hookimpl
async def pegboard_before_stop(session: Session) -> str | None:
    return await moments.before_stop() if (moments := _hooks_of(session)) else None


@hookimpl
def pegboard_rewrite_ending(session: Session, ending: TurnEnded) -> TurnEnded | None:
    return moments.ending(ending) if (moments := _hooks_of(session)) else None


@hookimpl
def pegboard_compactors(session: Session) -> list[Compactor]:
    """It shortens nothing, and is there to be the first that is asked."""
    moments = _hooks_of(session)
    return [Compactor("hooks", moments.before_compaction, order=-100)] if moments else []
