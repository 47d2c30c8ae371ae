"""Approval modes: what runs at once, what the user is asked about, and what is refused."""

from functools import partial

from pegboard import Action, Choice, Policy, Question, Session, Verdict, hookimpl


def judge(session: Session, action: Action) -> Verdict:
    effects = action.effects
    if effects.unknown:
        return Verdict("ask", "the sandbox does not confine this tool")
    if effects.network and not session.limits.policy.network:
        return Verdict("ask", f"it contacts {', '.join(effects.network)}")
    changes = effects.command is not None or (effects.writes and session.approval == "always")
    if changes and session.approval in ("always", "untrusted"):
        return Verdict("ask", f"the approval mode is {session.approval}")
    return Verdict("allow")


class Approvals:
    async def approve(self, session: Session, action: Action, reason: str) -> Verdict:
        if session.config.yes and not action.unconfined:
            return Verdict("allow")
        if session.approval == "never" or not session.interactive:
            return Verdict("deny", f"{reason}, and nobody can be asked")
        detail = action.effects.command or action.preview or str(action.call.arguments)
        choices = (Choice("y", "yes"), Choice("n", "no", wants_text=True))
        answer = await session.ask(Question(f"Run {action.call.name}? ({reason})", choices, detail))
        if answer and answer.key == "y":
            return Verdict("allow")
        said = f": {answer.text}" if answer and answer.text else ""
        return Verdict("deny", f"the user said no{said}", skip_rest=True)


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    return [Policy("permissions", partial(judge, session))]


@hookimpl
def pegboard_services() -> list[object]:
    return [Approvals()]
