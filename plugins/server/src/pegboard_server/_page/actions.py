"""What the page asks for. Each request names what the user saw, and is refused if that is stale."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter
from pydantic import Field

import pegboard as core
from pegboard import Json, call_blocking
from pegboard_server import _bodies as bodies
from pegboard_server._errors import HeldElsewhere, Refusal
from pegboard_server._host import Host
from pegboard_server._hosted import Hosted
from pegboard_server._needs import Folder, Id, TheHost
from pegboard_server._page import undoing
from pegboard_server._prompts import to_message
from pegboard_server._question_routes import Asked
from pegboard_server._transcript import is_users
from pegboard_server._view import View

router = APIRouter()

STALE = "The session has changed since you looked, so nothing was done."


class Choices(bodies.Body):
    agent: bodies.Name | None = None
    model: bodies.Name | None = None


class Said(bodies.Body):
    text: str
    files: list[bodies.FileInput] = Field(default=[], max_length=100)


class Opening(Said, Choices):
    pass


class Seen(bodies.Body):
    mark: str


class Offered(Seen):
    command: bodies.Name


class AtMessage(Seen):
    at: bodies.Name | None = None


class Move(AtMessage):
    """An undo to before the message `at`. Without one, a redo."""

    leave: list[str] = Field(default=[])
    preview: bool = False


class Stop(bodies.Body):
    turn: str | None


@router.post("/session")
async def begin(host: TheHost, board: Folder, body: Opening) -> Json:
    hosted = await host.create(board, None)
    id = hosted.session.id
    try:
        async with host.watching(id) as view:
            view.is_provisional = True
            hosted.use_agent(body.agent)
            hosted.next_model = body.model  # Not now: the page could not see what it may ask.
            await _say(host, view, body)
    except core.PegboardError:
        await host.close(id)
        raise
    await host.announce("session.created", id)
    return {"id": id}


@router.post("/session/{sessionID}/say")
async def say(host: TheHost, id: Id, body: Said) -> None:
    async with host.watching(id) as view, view.acting:
        await _say(host, view, body)


@router.post("/session/{sessionID}/choose")
async def choose(host: TheHost, id: Id, body: Choices) -> None:
    await (await host.hosted(id)).choose(body.model, body.agent)


@router.post("/session/{sessionID}/stop")
async def stop(host: TheHost, id: Id, body: Stop) -> None:
    async with host.watching(id) as view:
        if body.turn and view.transcript.turn and view.transcript.turn.id != body.turn:
            raise Refusal(409, STALE)
        if view.hosted:
            await view.hosted.abort()
        elif view.joined:
            view.joined.cancel()


@router.post("/answer/{requestID}")
async def answer(host: TheHost, id: Asked, body: bodies.ChoiceReply) -> None:
    """Words beside a choice that takes none go to the model as a message."""
    pending = host.asking.find(id)
    plain = [choice.key for choice in pending.question.choices if not choice.wants_text]
    if body.text.strip() and body.key in plain:
        async with host.watching(pending.session_id) as view:
            await _send(host, view, core.Message.user(body.text))
        host.asking.find(id).settle(core.Answer(body.key))
    else:
        pending.settle(core.Answer(body.key, body.text))


@router.post("/session/{sessionID}/accept")
async def accept_offer(host: TheHost, id: Id, body: Offered) -> None:
    async with _unchanged(host, id, body) as view:
        hosted = await host.hosted(id)
        await _run(view, hosted, core.Command.find(hosted.session.commands, body.command), "")


@router.post("/session/{sessionID}/fork")
async def fork(host: TheHost, id: Id, body: AtMessage) -> Json:
    """All of it, or what came before a message. Asking twice gives the same, unused, fork."""
    async with _unchanged(host, id, body) as view:
        if made := view.forks.get((body.at, body.mark)):
            listed = await call_blocking(host.catalog.list_sessions, view.board.cwd)
            if any(info.id == made and info.updated <= info.created for info in listed):
                return {"id": made}
        cut = _users_message(view, body.at).parent if body.at else None
        if body.at and not cut:
            raise Refusal(400, "Nothing comes before that message. Begin a new session instead.")
        made = await call_blocking(host.catalog.fork_session, id, cut)
        view.forks[body.at, body.mark] = made
        await host.announce("session.created", made)
        return {"id": made}


@router.post("/session/{sessionID}/move")
async def move(host: TheHost, id: Id, body: Move) -> Json:
    async with _unchanged(host, id, body) as view:
        message = _users_message(view, body.at) if body.at else None
        hosted, info = await host.hosted(id), await host.find(id)
        if view.transcript.mark != body.mark:  # Opening it may have added what a kill cut off.
            raise Refusal(409, f"{STALE} Try again.")
        work = partial(undoing.move, hosted, info, message, body.leave, body.preview)
        return await hosted.do(work, announced=not body.preview)


@asynccontextmanager
async def _unchanged(host: Host, id: str, seen: Seen) -> AsyncIterator[View]:
    async with host.watching(id) as view, view.acting:
        if view.transcript.mark != seen.mark:
            raise Refusal(409, STALE)
        yield view


def _users_message(view: View, id: str) -> core.Entry:
    for entry in core.path_to(view.transcript.entries):
        if entry.id == id and is_users(entry):
            return entry
    raise Refusal(409, STALE)


async def _say(host: Host, view: View, said: Said) -> None:
    parsed = core.Command.parse(said.text) if said.text.startswith("/") else None
    if parsed:
        name, argument = parsed
        is_path = os.path.exists(f"/{name}")
        try:
            hosted = await host.hosted(view.id)
            command = core.Command.find(hosted.session.commands, name)
        except HeldElsewhere:
            if not is_path:
                raise
        except core.ConfigError as error:
            if not is_path:
                raise Refusal(404, f"{error} To send it as a message, put a space first.") from None
        else:
            if said.files:
                raise Refusal(400, "A command takes no attachments.")
            await _run(view, hosted, command, argument)
            return
    text = bodies.TextInput(type="text", text=said.text.strip(" "))
    await _send(host, view, to_message([text, *said.files]))


async def _send(host: Host, view: View, message: core.Message) -> None:
    try:
        hosted = await host.hosted(view.id)
    except HeldElsewhere:
        if not view.joined:
            raise
        await view.joined.send(message)
        return
    await hosted.settle()
    hosted.accept(message)
    await hosted.session.log.wait_until_saved()


async def _run(view: View, hosted: Hosted, command: core.Command, argument: str) -> None:
    """Without waiting, as a command may ask questions or run a turn."""

    async def run() -> None:
        view.remark("command", f"/{command.name} {argument}".strip())
        try:
            await hosted.use_next_model()
            if text := await command.invoke(argument):
                view.remark("output", text)
        except Exception as error:
            view.remark("failure", str(error) or type(error).__name__)

    await hosted.settle()
    if hosted.busy:
        raise Refusal(409, "A command needs an idle session. Stop the turn, or let it end.")
    hosted.begin(run)
