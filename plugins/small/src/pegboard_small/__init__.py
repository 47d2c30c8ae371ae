"""The aids that a small model needs. Each hook does nothing unless `session.model.small`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from pegboard import Action, Call, Message, PromptLayer, Session, Tool, hookimpl
from pegboard_small._coach import Coach, prompt

__all__: list[str] = []

MAX_ATTACHED, MAX_ATTACHED_BYTES = 3, 4000

_IMAGE = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")


@dataclass(frozen=True)
class Settings:
    hidden_tools: tuple[str, ...] = (
        *("git", "glob", "grep", "job_*", "ls", "lsp", "mcp__*", "memory_*"),
        *("question", "restore", "task", "todo", "web_*"),
    )
    """Tools that a small model is not offered. `*` is any text."""
    hidden_layers: tuple[str, ...] = (
        "caches",
        "permissions",
        "ports",
        "project",
        "protection",
        "shell",
        "tmp",
    )
    """Parts of the system prompt that it is not sent, as `/context` names them."""


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_rewrite_tools(session: Session, tools: Sequence[Tool]) -> list[Tool] | None:
    if not session.model.small:
        return None
    hidden = session.board.settings(Settings).hidden_tools
    return [replace(each, offered=False) if _matches(each.name, hidden) else each for each in tools]


@hookimpl
def pegboard_rewrite_layers(
    session: Session, layers: Sequence[PromptLayer]
) -> list[PromptLayer] | None:
    if not session.model.small:
        return None
    shorter = {
        "base": prompt("system.md"),
        # Shown an absolute path, a small model copies it, with mistakes.
        "environment": "Paths are relative to the project's folder.",
    }
    hidden = session.board.settings(Settings).hidden_layers
    kept = (layer for layer in layers if not _matches(layer.name, hidden))
    return [replace(layer, text=shorter.get(layer.name, layer.text)) for layer in kept]


@hookimpl
def pegboard_rewrite_call(session: Session, call: Call) -> Call | None:
    if not session.model.small:
        return None
    from pegboard_small._edits import require_no_loss, with_double_quotes

    if call.name == "write":
        require_no_loss(session.files, call)
    return with_double_quotes(session.files, call) if call.name == "edit" else None


@hookimpl
async def pegboard_before_turn(session: Session) -> str | None:
    return await session.state(Coach).begin(session) if session.model.small else None


@hookimpl
def pegboard_after_call(session: Session, action: Action) -> None:
    session.state(Coach).watch(action)
    if session.parent:  # What a sub-agent does counts as the work of its parent too.
        pegboard_after_call(session.parent, action)


@hookimpl
async def pegboard_before_stop(session: Session) -> str | None:
    return await session.state(Coach).urge(session) if session.model.small else None


@hookimpl(optionalhook=True)
def pegboard_files_mentions(session: Session, text: str) -> list[str]:
    """It would otherwise begin by changing a file that it has not seen."""
    if not session.model.small:
        return []
    from pegboard_small._claims import FILE_NAME

    names = FILE_NAME.findall(text)
    return [name for name in dict.fromkeys(names) if _is_short_text(session, name)][:MAX_ATTACHED]


@hookimpl(optionalhook=True)
def pegboard_sessions_title(session: Session, message: Message) -> str | None:
    """A small model runs on this computer, one request at a time, so the turn would wait."""
    return (message.text.strip() or "(no text)") if session.model.small else None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_short_text(session: Session, name: str) -> bool:
    path = session.files.resolve(name)
    inside = path.is_relative_to(session.cwd) and session.limits.can_read(path)
    is_text = inside and os.path.isfile(path) and not _IMAGE.search(name)
    return is_text and path.stat().st_size <= MAX_ATTACHED_BYTES
