"""The tools that read and change files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pegboard import Session, Tool, hookimpl
from pegboard_files import _mentions, _views
from pegboard_files._coverage import Coverage
from pegboard_files._mentions import Unread, attach
from pegboard_files._patch import apply_patch
from pegboard_files._read import read
from pegboard_files._stale import Outputs
from pegboard_files._write import edit, write

__all__: list[str] = []


@hookimpl
def pegboard_hooks() -> list[Callable[..., object]]:
    return [_mentions.pegboard_files_mentions]


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    name = session.model.name.rpartition("/")[2].lower()
    trained = "gpt-" in name or "codex" in name  # OpenAI's models know the patch format best.
    patch = replace(apply_patch, offered=trained, freeform=True, show=_views.show_change)
    title = partial(_views.title, session.cwd)
    return [
        replace(read, title=title, show=_views.show_read),
        replace(write, title=title, show=_views.show_change),
        replace(edit, title=title, show=_views.show_change, offered=not trained),
        patch,
    ]


@hookimpl
def pegboard_session(session: Session) -> None:
    session.subscribe(session.state(Unread).hear)
    session.subscribe(session.state(Coverage).hear)


@hookimpl(tryfirst=True)  # so that what is attached is counted toward the model's window
async def pegboard_before_request(session: Session) -> None:
    await attach(session)


@hookimpl
def pegboard_before_change(session: Session, paths: Sequence[Path] | None) -> None:
    for path in paths or ():
        session.state(Outputs).remember(session, path)
