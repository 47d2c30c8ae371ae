"""Deciding whether an action runs: every policy is asked, and then perhaps the user."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pegboard._plugins.dispatch import PluginError, settled
from pegboard._types.effects import Action, Effects, Verdict
from pegboard._types.errors import explain
from pegboard._types.events import YES_OR_NO, Question
from pegboard._workspace.limits import Limits

if TYPE_CHECKING:
    from pegboard._agent.session import Session


@runtime_checkable
class Approver(Protocol):
    """The service that settles what policies want asked. Without one, it is a plain yes or no."""

    async def approve(self, session: Session, action: Action, reason: str) -> Verdict:
        """Any verdict but `allow` refuses the action."""


async def why_unconfined(limits: Limits, effects: Effects) -> str:
    if limits.in_force is None:
        return ""
    if effects.command is not None:
        if effects.escalate:
            return "it would run outside the sandbox"
        if gap := await limits.gap():
            return gap
    outside = [str(path) for path in effects.writes if not limits.can_write(path)]
    return f"the sandbox does not allow writing {', '.join(outside)}" if outside else ""


async def judge(session: Session, action: Action) -> Verdict:
    """The strictest verdict. A policy that fails is a denial."""
    if action.unconfined and not session.board._managed.allows("sandbox", "danger-full-access"):
        return Verdict("deny", f"{action.unconfined}, which the administrator does not allow")
    verdicts = [Verdict("ask", action.unconfined)] if action.unconfined else []
    try:
        policies = session._policies
    except PluginError as error:
        return Verdict("deny", str(error))
    for policy in policies:
        try:
            verdict = await settled(policy.judge(action))
            if verdict is not None and verdict.decision not in ("allow", "ask", "deny"):
                raise ValueError(f"{verdict.decision!r} is not a decision")
        except Exception as error:
            verdict = Verdict("deny", f"the {policy.name} policy failed: {explain(error)}")
        if verdict:
            verdicts.append(verdict)
    for decision in ("deny", "ask", "allow"):
        if agreeing := [verdict for verdict in verdicts if verdict.decision == decision]:
            reasons = dict.fromkeys(verdict.reason for verdict in agreeing if verdict.reason)
            skip_rest = any(verdict.skip_rest for verdict in agreeing)
            within = next((verdict.within for verdict in verdicts if verdict.within), None)
            return Verdict(agreeing[0].decision, "; ".join(reasons), skip_rest, within)
    return Verdict("ask", "no policy allows it")


async def approve(session: Session, action: Action, reason: str) -> Verdict:
    if approver := session.board.service(Approver):
        return await approver.approve(session, action, reason)
    if session.approval == "never" or not session.interactive:
        return Verdict("deny", f"{reason}, and nobody can be asked")
    detail = action.effects.command or action.preview or str(action.call.arguments)
    answer = await session.ask(Question(f"Run {action.call.name}? ({reason})", YES_OR_NO, detail))
    if answer and answer.key == "y":
        return Verdict("allow")
    return Verdict("deny", "the user said no", skip_rest=True)
