"""What `pegboard attach` asks for. It speaks in a session whichever window has that open."""

import asyncio

from fastapi import APIRouter

import pegboard as core
from pegboard import Json, call_blocking
from pegboard_server import _bodies as bodies
from pegboard_server import _holding as holding
from pegboard_server._errors import Refusal
from pegboard_server._hosted import Hosted
from pegboard_server._needs import Id, TheHost
from pegboard_server._prompts import submit, to_message

router = APIRouter(prefix="/_attach/{sessionID}")


class Said(bodies.Body):
    text: str
    wait: bool = False
    """Answer only once the turn has ended."""


@router.get("/id")
async def whole_id(host: TheHost, id: Id) -> str:
    """People type the start of an id."""
    try:
        return (await host.find((await call_blocking(host.catalog.describe_session, id)).id)).id
    except core.ConfigError as error:
        raise Refusal(404, str(error)) from error


@router.get("/state")
async def state(host: TheHost, id: Id) -> Json:
    async with host.watching(id) as view:
        # Looking takes no session from another window. One that nobody has open is opened here.
        if (joined := view.joined) and joined.status:
            holder: holding.Holder = joined
        else:
            holder = await holding.holder_of(host, view)
    if isinstance(holder, Hosted):
        session = holder.session
        model = session.model.name or session.config.model or ""
        status = [session.approval, session.limits.mode, holder.agent]
    else:
        model, status = holder.model.name, list(holder.status)
    commands = [[c.name, c.help, c.at_once] for c in holding.commands_of(holder).values()]
    return {"model": model, "status": status, "commands": commands}


@router.post("/say")
async def say(host: TheHost, id: Id, body: Said) -> None:
    parts = [bodies.TextInput(type="text", text=body.text)]
    async with host.watching(id) as view:
        holder = await holding.holder_of(host, view)
        if not body.wait:
            await holding.send(holder, to_message(parts))
        elif not isinstance(holder, Hosted):
            await holder.run(body.text)
        elif turn := await submit(holder, bodies.Prompt(parts=[*parts])):
            await asyncio.wait([turn])


@router.post("/command")
async def run_command(host: TheHost, id: Id, body: bodies.CommandLine) -> str:
    async with host.watching(id) as view:
        holder = await holding.holder_of(host, view)
        command = holding.find_command(holder, body.command)
        if isinstance(holder, Hosted) and not command.at_once:
            return await holder.do(lambda: command.invoke(body.arguments))
        return await command.invoke(body.arguments)
