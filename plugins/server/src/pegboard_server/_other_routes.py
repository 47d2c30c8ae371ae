"""Approvals and questions, and what OpenCode's API lacks."""

import asyncio
import inspect
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response

import pegboard as core
from pegboard_server import _bodies as bodies
from pegboard_server import types
from pegboard_server._errors import Refusal
from pegboard_server._host import VERSION, Host
from pegboard_server._markdown import Node, render
from pegboard_server._needs import Folder, Id, Open, TheHost
from pegboard_server._session_routes import checkpoints

router = APIRouter()
Asked = Annotated[str, Path(alias="requestID")]

EXTENSIONS = {"jsonl": "jsonl", "markdown": "md", "html": "html", "otel": "json"}
STATUSES = {"add": "added", "delete": "deleted", "update": "modified"}


@router.get("/global/health")
async def health() -> dict[str, Any]:
    return {"healthy": True, "version": VERSION}


@router.get("/folder")
async def folders(host: TheHost) -> list[str]:
    return list(map(str, host.boards))


@router.get("/permission", response_model=list[types.Permission])
async def permissions(host: TheHost, board: Folder) -> Any:
    return _waiting(host, board, "permission")


@router.post("/permission/{requestID}/reply")
async def reply_to_permission(host: TheHost, id: Asked, body: bodies.PermissionReply) -> bool:
    host.asking.find(id, "permission").permit(body.reply, body.message)
    return True


@router.post("/session/{sessionID}/permissions/{requestID}")
async def respond(host: TheHost, session: Id, id: Asked, body: bodies.PermissionResponse) -> bool:
    pending = host.asking.find(id, "permission")
    if pending.session_id != session:
        raise Refusal(404, f"{id} was not asked by that session.")
    pending.permit(body.response, "")
    return True


@router.get("/question", response_model=list[types.Question])
async def questions(host: TheHost, board: Folder) -> Any:
    return _waiting(host, board, "question")


@router.post("/question/{requestID}/reply")
async def reply_to_question(host: TheHost, id: Asked, body: bodies.QuestionReply) -> bool:
    host.asking.find(id, "question").reply(body.answers[0][0])
    return True


@router.post("/question/{requestID}/reject")
async def dismiss(host: TheHost, id: Asked) -> bool:
    host.asking.find(id).settle(None)
    return True


@router.post("/answer/{requestID}")
async def answer(host: TheHost, id: Asked, body: bodies.ChoiceReply) -> bool:
    """Answer a permission or a question by the key of any choice in its `metadata`."""
    host.asking.find(id).settle(core.Answer(body.key, body.text))
    return True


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
    return [
        {
            "file": session.files.label(change.path),
            "patch": change.diff,
            "additions": change.diff.partition("\n@@")[2].count("\n+"),
            "deletions": change.diff.partition("\n@@")[2].count("\n-"),
            "status": STATUSES[change.kind],
        }
        for change in await checkpoints(session).session_changes(session)
    ]


@router.get("/session/{sessionID}/export", response_class=Response)
async def export(
    host: TheHost, id: Id, format: Literal["jsonl", "markdown", "html", "otel"] = "jsonl"
) -> Response:
    text = host.catalog.export_session(host.find(id).id, format)
    saved = {"Content-Disposition": f'attachment; filename="{id}.{EXTENSIONS[format]}"'}
    return Response(text.encode(errors="replace"), headers=saved, media_type="text/plain")


@router.get("/session/{sessionID}/command", response_model=list[types.Named])
async def commands(hosted: Open) -> Any:
    return [{"name": n, "description": each.help} for n, each in hosted.session.commands.items()]


@router.post("/session/{sessionID}/command")
async def run_command(hosted: Open, body: bodies.CommandLine) -> dict[str, str]:
    """Run a slash command, and answer with its `text`."""
    known = hosted.session.commands
    if body.command not in known:
        raise Refusal(
            404, f"There is no command {body.command}.{core.suggest(body.command, known)}"
        )

    async def run() -> str:
        outcome = known[body.command].run(body.arguments)
        return (await outcome if inspect.isawaitable(outcome) else outcome) or ""

    return {"text": await hosted.do(run)}


@router.post("/markdown", response_model=list[Any])
async def markdown(body: bodies.Markdown) -> list[Node]:
    """Markdown as a tree that a page can build without parsing any HTML."""
    return await asyncio.to_thread(render, body.text)


def _waiting(host: Host, board: core.Board, kind: str) -> list[core.Json]:
    here = {id for id, hosted in host.open.items() if hosted.session.cwd == board.cwd}
    waiting = (each for each in host.asking.pending if each.session_id in here)
    return [each.to_json() for each in waiting if each.kind == kind]
