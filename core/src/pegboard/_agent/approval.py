"""Deciding whether an action runs: every policy is asked, and then perhaps the user."""

from collections.abc import Iterable

from pegboard._plugins.dispatch import settled
from pegboard._types.effects import Action, Effects, Policy, Verdict
from pegboard._types.errors import explain
from pegboard._types.events import YES_OR_NO, Asker, Question
from pegboard._workspace.limits import Limits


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


async def judge(policies: Iterable[Policy], action: Action) -> Verdict:
    """The strictest verdict. A policy that fails is a denial."""
    verdicts = [Verdict("ask", action.unconfined)] if action.unconfined else []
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


async def ask_yes_or_no(ask: Asker | None, action: Action, reason: str) -> Verdict:
    """What is done when no plugin supplies an `Approver`."""
    if ask is None:
        return Verdict("deny", f"{reason}, and nobody can be asked")
    detail = action.effects.command or action.preview or str(action.call.arguments)
    answer = await ask(Question(f"Run {action.call.name}? ({reason})", YES_OR_NO, detail))
    if answer and answer.key == "y":
        return Verdict("allow")
    return Verdict("deny", "the user said no", skip_rest=True)
