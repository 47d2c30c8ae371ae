"""Approvals and questions: listing those that wait, and answering them."""

from typing import Annotated, Any

from fastapi import APIRouter, Path

import pegboard as core
from pegboard_server import _bodies as bodies
from pegboard_server import types
from pegboard_server._errors import Refusal
from pegboard_server._host import Host
from pegboard_server._needs import Folder, Id, TheHost

router = APIRouter()
Asked = Annotated[str, Path(alias="requestID")]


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


def _waiting(host: Host, board: core.Board, kind: str) -> list[core.Json]:
    here = host.broadcasts(board)
    waiting = (each for each in host.asking.pending if each.session_id in here)
    return [each.to_json() for each in waiting if each.kind == kind]
