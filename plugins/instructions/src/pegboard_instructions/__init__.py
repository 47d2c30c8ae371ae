"""The system prompt: who the agent is, where it is, and what the project asks of it."""

import datetime
import platform
from pathlib import Path

from pegboard import Action, Command, PromptLayer, Session, hookimpl
from pegboard_instructions._files import Visited, add_nested, instruction_layers
from pegboard_instructions._settings import Settings

__all__: list[str] = []

MAX_URGINGS = 2


class _Urged:
    times = 0


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    base = _prompt("system-small.md" if session.model.small else "system.md")
    settings = session.board.settings(Settings)
    return [
        PromptLayer(
            "base", base if settings.base_prompt is None else settings.base_prompt, order=0
        ),
        PromptLayer("extra", settings.extra_prompt, order=5),
        PromptLayer("environment", _environment(session), order=10),
        *instruction_layers(session),
    ]


@hookimpl
def pegboard_after_call(session: Session, action: Action) -> None:
    add_nested(session, (*action.effects.reads, *action.effects.writes))


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    async def init(wishes: str) -> None:
        await session.run(f"{_prompt('init.md')}\n\n{wishes}".strip())

    return [Command("init", "draft an AGENTS.md for this project", init)]


@hookimpl
def pegboard_settings() -> type:
    return Settings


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
    session.state(Visited).folders.clear()  # An undo may have taken their notes back.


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
