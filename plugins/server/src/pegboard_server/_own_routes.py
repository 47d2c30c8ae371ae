"""What a client needs beyond OpenCode's routes for sessions."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Response

import pegboard as core
from pegboard_server import _bodies as bodies
from pegboard_server import types
from pegboard_server._errors import Refusal
from pegboard_server._host import VERSION
from pegboard_server._markdown import Node, render
from pegboard_server._needs import Folder, Id, Open, TheHost
from pegboard_server._session_routes import checkpoints, users_message
from pegboard_store import export_from

router = APIRouter()

EXTENSIONS = {"jsonl": "jsonl", "markdown": "md", "html": "html", "otel": "json"}
STATUSES = {"add": "added", "delete": "deleted", "update": "modified"}


@router.get("/global/health")
async def health() -> dict[str, Any]:
    return {"healthy": True, "version": VERSION}


@router.get("/folder")
async def folders(host: TheHost) -> list[str]:
    return list(map(str, host.boards))


@router.get("/model")
async def models(board: Folder) -> list[str]:
    async with core.open_session(board, save=False) as session:
        found = [model.name for model in await session.list_models()]
    return list(dict.fromkeys(filter(None, [board.config.model, *found])))


@router.get("/agent", response_model=list[types.Named])
async def agents(board: Folder) -> Any:
    if not (service := board.service(core.Agents)):
        return []
    async with core.open_session(board, save=False) as session:
        return [{"name": n, "description": d} for n, d in service.list_agents(session).items()]


@router.get("/session/{sessionID}/context", response_model=types.Context)
async def context(hosted: Open) -> Any:
    session = hosted.session
    return {
        "model": session.model.name or session.config.model or "",
        "agent": hosted.agent,
        "tokens": session.context_size,
        "window": session.model.context_window or session.config.context_window,
        "approval": session.approval,
        "sandbox": session.limits.mode,
    }


@router.get("/session/{sessionID}/diff", response_model=list[types.FileDiff])
async def diff(hosted: Open) -> Any:
    """All that the session has changed."""
    session = hosted.session
    return _file_diffs(session, await checkpoints(session).session_changes(session))


@router.get("/session/{sessionID}/revert", response_model=types.RevertPreview)
async def preview_revert(hosted: Open, messageID: str) -> Any:
    """What a revert to this message would do to files, and what it would leave."""
    session, (_, entry_id) = hosted.session, users_message(hosted, messageID)
    revert = partial(checkpoints(session).revert, session, entry_id, preview=True)
    planned = await hosted.do(revert, announced=False)
    return {"files": _file_diffs(session, planned.changes), "left": planned.left}


def _file_diffs(session: core.Session, changes: Sequence[core.Change]) -> list[core.Json]:
    return [
        {
            "file": session.files.label(change.path),
            "patch": change.diff,
            "additions": change.diff.partition("\n@@")[2].count("\n+"),
            "deletions": change.diff.partition("\n@@")[2].count("\n-"),
            "status": STATUSES[change.kind],
        }
        for change in changes
    ]


@router.get("/session/{sessionID}/export", response_class=Response)
async def export(
    host: TheHost, id: Id, format: Literal["jsonl", "markdown", "html", "otel"] = "jsonl"
) -> Response:
    await host.find(id)
    text = await export_from(host.catalog, id, format, host.board(None).environ)
    saved = {"Content-Disposition": f'attachment; filename="{id}.{EXTENSIONS[format]}"'}
    return Response(text.encode(errors="replace"), headers=saved, media_type="text/plain")


@router.get("/session/{sessionID}/command", response_model=list[types.Named])
async def commands(hosted: Open) -> Any:
    return [{"name": n, "description": each.help} for n, each in hosted.session.commands.items()]


@router.post("/session/{sessionID}/command")
async def run_command(hosted: Open, body: bodies.CommandLine) -> dict[str, str]:
    """Run a slash command, and answer with its `text`."""
    try:
        command = core.Command.find(hosted.session.commands, body.command)
    except core.ConfigError as error:
        raise Refusal(404, str(error)) from error
    return {"text": await hosted.do(lambda: command.invoke(body.arguments))}


@router.post("/markdown", response_model=list[Any])
async def markdown(body: bodies.Markdown) -> list[Node]:
    """Markdown as a tree that a page can build without parsing any HTML."""
    return await asyncio.to_thread(render, body.text)
