"""The system prompt: who the agent is, where it is, and what the project asks of it."""

import datetime
import sys
from itertools import islice

from pegboard import (
    Action,
    Board,
    Command,
    Message,
    Prefix,
    ProjectFile,
    PromptLayer,
    Session,
    hookimpl,
)
from pegboard_instructions._files import Visited, add_nested, instruction_layers, name_unused
from pegboard_instructions._news import Known, tell_of_branch, tell_of_instructions
from pegboard_instructions._project import overview
from pegboard_instructions._prompts import prompt
from pegboard_instructions._settings import Settings
from pegboard_setup import reads_other_agents

__all__: list[str] = []

SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    names = (".claude/CLAUDE.md", ".claude/rules/") if reads_other_agents(board) else ()
    return [ProjectFile(name, "is text for the model", needs_trust=False) for name in names]


@hookimpl
def pegboard_session(session: Session) -> None:
    name_unused(session)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    settings, environment = session.board.settings(Settings), _environment(session)
    files = list(instruction_layers(session))
    known = session.state(Known)
    known.in_prompt, known.told = {layer.name: layer.text for layer in files}, {}
    return [
        PromptLayer("base", prompt("system.md"), order=0)
        if settings.base_prompt is None
        else PromptLayer("base_prompt", settings.base_prompt, order=0),
        PromptLayer("extra", settings.extra_prompt, order=5),
        PromptLayer("environment", environment, order=10),
        PromptLayer(
            "project", _earlier_overview(session, environment) or overview(session), order=11
        ),
        *files,
    ]


@hookimpl
def pegboard_after_call(session: Session, action: Action) -> None:
    add_nested(session, (*action.effects.reads, *action.effects.writes))


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    async def init(wishes: str) -> None:
        await session.run(
            Message.user(f"{prompt('init.md')}\n\n{wishes}".strip(), title=f"/init {wishes}")
        )

    return [Command("init", "draft an AGENTS.md for this project", init)]


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    session.state(Visited).clear()  # An undo may have taken their notes back.
    session.state(Known).branch = None
    tell_of_instructions(session)


@hookimpl
def pegboard_before_request(session: Session) -> None:
    tell_of_branch(session)


def _earlier_overview(session: Session, environment: str) -> str | None:
    """A new file or branch is not worth a resumed session's cache and signed thinking."""
    prefixes = (each.data for each in reversed(session.log.path()) if isinstance(each.data, Prefix))
    texts = {layer.name: layer.text for last in islice(prefixes, 1) for layer in last.layers}
    return texts.get("project") if texts.get("environment") == environment else None


def _environment(session: Session) -> str:
    in_git = (session.board.project / ".git").exists()
    facts = [
        f"Working folder: {session.cwd}{' (in a git repository)' if in_git else ''}",
        f"System: {SYSTEMS.get(sys.platform, sys.platform)}",
        f"Date: {datetime.date.today()}",
    ]
    if not session.interactive:
        facts.append("Nobody is there to answer questions, so use your own judgement.")
    return "\n".join([*facts, f"Sandbox: {_sandbox(session)}"])


def _sandbox(session: Session) -> str:
    policy = session.limits.in_force
    if policy is None:
        return "none"
    writes = f"writes only in {', '.join([*map(str, policy.writable), '$TMPDIR'])}"
    if session.processes.proxy and not policy.network:  # The proxy's plugin explains the network.
        return writes
    return f"{writes}; network {'on' if policy.network else 'off'}"
