"""The system prompt: who the agent is, where it is, and what the project asks of it."""

import datetime
import platform
from pathlib import Path

from pegboard import PromptLayer, Session, hookimpl
from pegboard_instructions._files import instruction_layers

MAX_URGINGS = 2


class _Urged:
    times = 0


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    base = _prompt("system-small.md" if session.model.small else "system.md")
    return [
        PromptLayer("base", base, order=0),
        PromptLayer("environment", _environment(session), order=10),
        *instruction_layers(session),
    ]


@hookimpl
def pegboard_before_stop(session: Session) -> str | None:
    """A small model tends to report a failed call and give up. Once told, it often mends it."""
    if not session.model.small or session.state(_Urged).times == MAX_URGINGS:
        return None
    results = [result for message in session.messages[-2:] for result in message.results]
    if not results or results[-1].status != "error":
        return None
    session.state(_Urged).times += 1
    return _prompt("go-on.md")


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    session.state(_Urged).times = 0


def _prompt(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").strip()


def _environment(session: Session) -> str:
    if session.model.small:
        # Shown an absolute path, a small model copies it, with mistakes.
        return "Paths are relative to the project's folder."
    in_git = (session.board.project / ".git").exists()
    facts = [
        f"Working folder: {session.cwd}{' (in a git repository)' if in_git else ''}",
        f"System: {platform.system()}",
        f"Date: {datetime.date.today()}",
        f"Sandbox: {_sandbox(session)}",
    ]
    if not session.interactive:
        facts.append("Nobody is there to answer questions, so use your own judgement.")
    return "\n".join(facts)


def _sandbox(session: Session) -> str:
    policy = session.limits.in_force
    if policy is None:
        return "none"
    roots = ", ".join([*map(str, policy.writable), "$TMPDIR"])
    return f"writes only in {roots}; network {'on' if policy.network else 'off'}"
