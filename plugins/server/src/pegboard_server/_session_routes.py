"""Sessions and their messages, in the shape of OpenCode 1."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

import pegboard as core
from pegboard import call_blocking
from pegboard_server import _bodies as bodies
from pegboard_server import types
from pegboard_server._errors import Refusal
from pegboard_server._holding import stop
from pegboard_server._hosted import Hosted
from pegboard_server._needs import Folder, Id, Open, TheHost
from pegboard_server._prompts import submit

router = APIRouter(prefix="/session")
Limit = Annotated[int | None, Query(ge=1)]


@router.get("", response_model=list[types.Session])
async def list_sessions(
    host: TheHost, board: Folder, search: str = "", roots: bool = False, limit: Limit = None
) -> Any:
    found = await call_blocking(host.catalog.list_sessions, board.cwd, search)
    return [host.describe(info) for info in found if not (roots and info.subagent)][:limit]


@router.post("", response_model=types.Session)
async def create_session(
    host: TheHost, board: Folder, body: bodies.NewSession | None = None
) -> Any:
    body = body or bodies.NewSession()
    parent = await host.hosted(body.parentID) if body.parentID else None
    hosted = await host.create(parent.session.board if parent else board, parent)
    id = hosted.session.id
    try:
        if body.model or body.agent:
            model = f"{body.model.providerID}/{body.model.id}" if body.model else None
            await hosted.choose(model, body.agent)
        if body.title or body.metadata:
            await call_blocking(
                host.catalog.update_session, id, title=body.title or None, metadata=body.metadata
            )
        return await host.announce("session.created", id)
    except core.PegboardError:
        await host.close(id)
        raise


@router.get("/status")
async def statuses(host: TheHost, board: Folder) -> dict[str, dict[str, Any]]:
    """Those that are not idle."""
    here = {id: each.status for id, each in host.broadcasts(board).items()}
    return {id: status for id, status in here.items() if status["type"] != "idle"}


@router.get("/{sessionID}", response_model=types.Session)
async def get_session(host: TheHost, id: Id) -> Any:
    return host.describe(await host.find(id))


@router.patch("/{sessionID}", response_model=types.Session)
async def update_session(host: TheHost, id: Id, body: bodies.SessionChange) -> Any:
    archived = bool(body.time.archived) if body.time else None
    await host.find(id)
    await call_blocking(
        host.catalog.update_session, id, title=body.title, metadata=body.metadata, archived=archived
    )
    return await host.announce("session.updated", id)


@router.delete("/{sessionID}")
async def delete_session(host: TheHost, id: Id) -> bool:
    info = await host.find(id)
    await host.close(id)
    await host.take(id)
    try:
        await call_blocking(host.catalog.delete_session, id)
    except core.ConfigError as error:
        # If nothing had been said in it, closing it has deleted it already.
        if isinstance(error, NotImplementedError):
            raise
    host.tell("session.deleted", info)
    return True


@router.get("/{sessionID}/children", response_model=list[types.Session])
async def children(host: TheHost, id: Id) -> Any:
    """Its sub-agents' sessions."""
    await host.find(id)
    every = await call_blocking(host.catalog.list_sessions)
    return [host.describe(info) for info in every if info.subagent and info.parent == id]


@router.get("/{sessionID}/message", response_model=list[types.Message])
async def messages(host: TheHost, id: Id, response: Response, limit: Limit = None) -> Any:
    """The `Last-Event-ID` header names the last event that these already include."""
    found = await host.messages(id)
    response.headers["Last-Event-ID"] = host.bus.last_id
    return found.all[-limit if limit else 0 :]


@router.post("/{sessionID}/message", response_model=types.Message)
async def prompt(host: TheHost, hosted: Open, body: bodies.Prompt) -> Any:
    """Run a turn, or steer the one that is running, and answer with its last message."""
    if turn := await submit(hosted, body):
        await asyncio.wait([turn])
    for message in reversed(hosted.messages.all):
        if not turn or message["info"]["role"] == "assistant":
            return message
    raise Refusal(409, "The message was refused, or its turn stopped before it began.")


@router.post("/{sessionID}/prompt_async", status_code=204)
async def prompt_async(host: TheHost, hosted: Open, body: bodies.Prompt) -> None:
    await submit(hosted, body)


@router.post("/{sessionID}/abort")
async def abort(host: TheHost, id: Id) -> bool:
    async with host.watching(id) as view:
        await stop(view)
    return True


@router.post("/{sessionID}/fork", response_model=types.Session)
async def fork(host: TheHost, id: Id, body: bodies.Fork | None = None) -> Any:
    """Copy the session: all of it, or what came before a message."""
    await host.find(id)
    at = None
    if body and body.messageID:
        entry_id = _entry((await host.messages(id)).entry_ids, body.messageID)
        entries = await call_blocking(host.catalog.read_session, id)
        at = next(each.parent for each in entries if each.id == entry_id)
        if at is None:
            raise Refusal(400, "Nothing comes before that message. Create a session instead.")
    copy = await call_blocking(host.catalog.fork_session, id, at)
    return await host.announce("session.created", copy)


@router.post("/{sessionID}/summarize")
async def summarize(hosted: Open, body: bodies.Summarize | None = None) -> bool:
    """Compact the history, with the named model as summarizer. False if nothing could be cut."""
    session, config = hosted.session, hosted.session.config

    async def compact() -> bool:
        own = session.model.name
        try:
            if body:
                await session.use_model(str(body))  # A wrong name must fail, not fall back.
                session.config = replace(config, roles={**config.roles, "summarizer": str(body)})
            await session.use_model(own)
            return await session.compact(focus="whatever is needed to carry on")
        finally:
            session.config = config

    return await hosted.do(compact)


@router.post("/{sessionID}/revert", response_model=types.Session)
async def revert(host: TheHost, hosted: Open, body: bodies.AtMessage) -> Any:
    """Take back a user's message, all that followed it, and its changes to files."""

    async def go_back() -> None:
        asked, entry_id = users_message(hosted, body.messageID)
        session = hosted.session
        tell_what_is_left(session, await checkpoints(session).revert(session, entry_id))
        hosted.reverted = asked

    await hosted.do(go_back)
    return host.describe(await host.find(hosted.session.id))


@router.post("/{sessionID}/unrevert", response_model=types.Session)
async def unrevert(host: TheHost, hosted: Open) -> Any:
    async def go_forward() -> None:
        session = hosted.session
        tell_what_is_left(session, await checkpoints(session).unrevert(session))
        hosted.reverted = None

    await hosted.do(go_forward)
    return host.describe(await host.find(hosted.session.id))


def users_message(hosted: Hosted, message_id: str) -> tuple[str, str]:
    """The ids of a user's message, or of the one that a reply answers, and of its entry."""
    infos = {message["info"]["id"]: message["info"] for message in hosted.messages.all}
    asked = infos.get(message_id, {}).get("parentID", message_id)
    return asked, _entry(hosted.messages.entry_ids, asked)


def checkpoints(session: core.Session) -> core.Checkpoints:
    if found := session.board.service(core.Checkpoints):
        return found
    raise Refusal(400, "No plugin keeps track of changes to files.")


def tell_what_is_left(session: core.Session, restoration: core.Restoration) -> None:
    if restoration.left:
        session.warn("\n".join(["Not restored:", *restoration.left]))


def _entry(entry_ids: dict[str, str], message_id: str) -> str:
    if message_id not in entry_ids:
        raise Refusal(404, f"This session has no message {message_id}.")
    return entry_ids[message_id]
