"""Another permission system: reading is free, listed tools are refused, and the rest is asked.

Install it as `permission_system`, and run `pegboard plugins disable permissions`. Secrets stay
hidden, as that is the `protection` plugin's job.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from pegboard import YES_OR_NO, Policy, Question, Verdict


@dataclass
class Settings:
    refuse: tuple[str, ...] = ()


class Gatekeeper:
    def rule_key(self, kind):  # Rules: an agent's `deny.tools` arrives as one more layer of config.
        return "plugins.permission_system.refuse" if kind == "deny.tools" else None

    async def approve(self, session, action, reason):  # Approver: it settles every "ask".
        if session.approval == "never":
            return Verdict("deny", f"{reason}, and nobody can be asked")
        question = Question(
            f"Let {action.call.name} run? ({reason})", YES_OR_NO, action.call.summary
        )
        answer = await session.ask(question)
        return Verdict("allow") if answer and answer.key == "y" else Verdict("deny", "not approved")


def pegboard_policies(session):
    def judge(action):
        for layer in session.board.layers:  # All of them, so that none lifts another's denial.
            table = layer.values.get("plugins", {}).get("permission_system", {})
            if any(fnmatchcase(action.call.name, glob) for glob in table.get("refuse", ())):
                return Verdict("deny", f"{layer.source} refuses {action.call.name}")
        only_reads = action.effects.read_only and not action.effects.network
        return Verdict("allow") if only_reads else Verdict("ask", "it does more than read")

    return [Policy("gatekeeper", judge)]


def pegboard_services():
    return [Gatekeeper()]


def pegboard_settings():
    return Settings
