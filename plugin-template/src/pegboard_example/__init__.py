"""Counts words, and keeps the agent's file tools away from frozen files.

Pegboard imports this module at every start, so import heavy libraries inside functions.
"""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

from pegboard import (
    Action,
    CallContext,
    Command,
    Effects,
    Policy,
    PromptLayer,
    Session,
    Tool,
    Verdict,
    hookimpl,
    tool,
)


@dataclass(frozen=True)
class Settings:
    """The `[plugins.example]` table."""

    frozen: tuple[str, ...] = ("*.frozen",)


@hookimpl
def pegboard_settings() -> type:
    return Settings


@tool(effects=lambda path: Effects(reads=[path]))
def example_count(context: CallContext, path: Annotated[Path, "A text file"]) -> str:
    """Count the words in a file."""
    return f"{len(context.files.read(path).split())} words"


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [example_count]


@hookimpl
def pegboard_policies(session: Session) -> list[Policy]:
    frozen = session.board.settings(Settings).frozen

    def judge(action: Action) -> Verdict | None:
        for name in map(session.files.label, action.effects.writes):
            if any(fnmatch(name, pattern) for pattern in frozen):
                return Verdict("deny", f"{name} is frozen")
        return None  # Other policies decide.

    return [Policy("example", judge)]


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    return [PromptLayer("example", f"Never change these files: {_frozen(session)}")]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    return [Command("example", "list the frozen files", lambda argument: _frozen(session))]


def _frozen(session: Session) -> str:
    return ", ".join(session.board.settings(Settings).frozen) or "none"
