"""What the page asks for. Each request names what the user saw, and is refused if that is stale."""

import asyncio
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
from pegboard_server._holding import Holder, find_command, holder_of, send, stop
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
BUSY_ELSEWHERE = "This session is working in another window. Stop it, or let it finish."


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
    leave_git: bool = False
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
    async with host.watching(id) as view:
        holder = await holder_of(host, view)
        if isinstance(holder, Hosted):
            await holder.choose(body.model, body.agent)
            return
        if body.model and holder.busy:
            raise Refusal(409, BUSY_ELSEWHERE)
        for name, choice in (("agent", body.agent), ("model", body.model)):
            if choice:
                await core.Command.find(holder.commands, name).invoke(choice)
        host.views.wake()


@router.post("/session/{sessionID}/stop")
async def stop_turn(host: TheHost, id: Id, body: Stop) -> None:
    async with host.watching(id) as view:
        if body.turn and view.transcript.turn and view.transcript.turn.id != body.turn:
            raise Refusal(409, STALE)
        await stop(view)


@router.post("/answer/{requestID}")
async def answer(host: TheHost, id: Asked, body: bodies.ChoiceReply) -> None:
    """Words beside a choice that takes none go to the model as a message."""
    pending = host.asking.find(id)
    plain = [choice.key for choice in pending.question.choices if not choice.wants_text]
    if body.text.strip() and body.key in plain:
        async with host.watching(pending.session_id) as view:
            await send(await holder_of(host, view), core.Message.user(body.text))
        host.asking.find(id).settle(core.Answer(body.key))
    else:
        pending.settle(core.Answer(body.key, body.text))


@router.post("/session/{sessionID}/accept")
async def accept_offer(host: TheHost, id: Id, body: Offered) -> None:
    async with _unchanged(host, id, body) as view:
        holder = await holder_of(host, view)
        await _run(view, holder, find_command(holder, body.command), "")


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
        holder, info = await holder_of(host, view), await host.find(id)
        if view.transcript.mark != body.mark:  # Opening it may have added what a kill cut off.
            raise Refusal(409, f"{STALE} Try again.")
        if isinstance(holder, Hosted):
            wishes = body.leave, body.leave_git, body.preview
            work = partial(undoing.move, holder, info, message, *wishes)
            return await holder.do(work, announced=not body.preview)
        if not body.preview:  # It has moved since the preview, whose choices no command takes.
            raise HeldElsewhere
        # These commands do the same, and ask first. /undo would leave the conversation as it is.
        if message:
            said = list(filter(is_users, core.path_to(view.transcript.entries)))
            await _run(
                view, holder, find_command(holder, "rewind"), f"{said.index(message) + 1} both"
            )
        else:
            await _run(view, holder, find_command(holder, "redo"), "")
        return {"elsewhere": True}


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
            holder = await holder_of(host, view)
            command = find_command(holder, name)
        except HeldElsewhere:
            if not is_path:
                raise
        except core.ConfigError as error:
            if not is_path:
                raise Refusal(404, f"{error} To send it as a message, put a space first.") from None
        else:
            if said.files:
                raise Refusal(400, "A command takes no attachments.")
            await _run(view, holder, command, argument)
            return
    text = bodies.TextInput(type="text", text=said.text.strip(" "))
    await send(await holder_of(host, view), to_message([text, *said.files]))


async def _run(view: View, holder: Holder, command: core.Command, argument: str) -> None:
    """Without waiting, as a command may ask questions or run a turn."""

    async def run() -> None:
        view.remark("command", f"/{command.name} {argument}".strip())
        try:
            if isinstance(holder, Hosted):
                await holder.use_next_model()
            if text := await command.invoke(argument):
                view.remark("output", text)
        except Exception as error:
            view.remark("failure", str(error) or type(error).__name__)

    if isinstance(holder, Hosted):
        await holder.settle()
        if holder.busy:
            raise Refusal(409, "A command needs an idle session. Stop the turn, or let it end.")
        holder.begin(run)
    elif holder.busy or (view.command and not view.command.done()):
        raise Refusal(409, BUSY_ELSEWHERE)
    else:
        view.command = asyncio.create_task(run())
