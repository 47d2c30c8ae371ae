"""One localhost: the sandbox's servers open for the user, and the user's for the sandbox."""

import sys
from collections.abc import Callable

from pegboard import (
    Action,
    Launch,
    PromptLayer,
    Remark,
    Result,
    RunningSandbox,
    Session,
    Verdict,
    hookimpl,
)
from pegboard_ports import _hooks
from pegboard_ports._settings import Settings
from pegboard_ports._state import State, published_ports

__all__: list[str] = []

PUBLISHED = "- A server that you start in the background opens for the user too, at the same port."
PRIVATE = "- Only your own commands can reach a server that you start. The user cannot."


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_hooks.pegboard_ports_verdict, _hooks.pegboard_ports_reserved]


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    policy = session.limits.in_force
    if policy is None or policy.network or sys.platform != "linux":
        return []
    text = PUBLISHED if session.board.settings(Settings).publish else PRIVATE
    return [PromptLayer("ports", text, order=13)]


@hookimpl
async def pegboard_before_command(
    session: Session, launch: Launch, sandbox: RunningSandbox
) -> None:
    session.state(State).lacks_network = not (sandbox.has_own_network or launch.policy.network)
    if sandbox.has_own_network:
        from pegboard_ports._bridge import before_command

        await before_command(session, launch, sandbox)


@hookimpl
async def pegboard_after_call(session: Session, action: Action, result: Result) -> Remark | None:
    """The user hears of these things by notices."""
    effects, state = action.effects, session.state(State)
    # What is left is a confined command, or a look at a job's output.
    may_be_output = not (effects.reads or effects.writes or effects.network or effects.escalate)
    if state.lacks_network and may_be_output:
        from pegboard_ports._blocked import after_output

        blocked = await after_output(session, result.text)
        return Remark(blocked, ("the sandbox blocked a socket",)) if blocked else None
    if not state.bridges:
        return None
    from pegboard_ports._news import clash, news

    state.jobs.append(action)
    lines = [await news(session)]
    if may_be_output:
        lines.append(clash(session, effects.command, result.text))
    return Remark("\n".join(filter(None, lines))) if any(lines) else None


@hookimpl
async def pegboard_before_request(session: Session) -> str | None:
    if not session.state(State).bridges:
        return None
    from pegboard_ports._news import news

    return await news(session)


@hookimpl
async def pegboard_before_stop(session: Session) -> str | None:
    """The answer may hand the user an address that does not lead to the agent's server."""
    if not session.state(State).bridges:
        return None
    from pegboard_ports._news import news

    return await news(session, only_problems=True)


@hookimpl(optionalhook=True)
def pegboard_permissions_address(session: Session, port: int) -> Verdict | None:
    return Verdict("allow") if port in published_ports(session) else None
