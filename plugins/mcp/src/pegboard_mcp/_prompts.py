"""A server's prompts, as slash commands."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from pegboard import Command, Message, PegboardError, Question, Session
from pegboard_mcp._server import Server

if TYPE_CHECKING:
    from mcp.types import Prompt


def prompt_commands(session: Session, server: Server) -> list[Command]:
    """Until the server has listed them, one command stands for them all."""

    async def once_connected(typed: str) -> None:
        async with server.using():
            known = {each.name: each for each in prompt_commands(session, server)}
        name, _, argument = typed.partition(" ")
        await Command.find(known, _name(server, name)).invoke(argument)

    if server.state != "connected" and not server.prompts:
        return [Command(_name(server, ""), f"send a prompt of {server.name}", once_connected)]
    return [
        Command(
            _name(server, prompt.name),
            (prompt.description or "").partition("\n")[0][:70],
            partial(_send, session, server, prompt),
        )
        for prompt in server.prompts
    ]


def _name(server: Server, prompt: str) -> str:
    return ":".join(re.sub(r"[^\w-]", "-", part) for part in (server.name, prompt))


async def _send(session: Session, server: Server, prompt: Prompt, typed: str) -> None:
    """Words fill the arguments in order, and the last takes all that is left."""
    from pegboard_mcp._tools import rendered

    wanted = prompt.arguments or []
    words = ["".join(word) for word in re.findall(r""""([^"]*)"|'([^']*)'|(\S+)""", typed)]
    if wanted and len(words) > len(wanted):
        words[len(wanted) - 1 :] = [" ".join(words[len(wanted) - 1 :])]
    arguments = dict(zip((each.name for each in wanted), words, strict=False))
    for each in wanted[len(words) :]:
        if each.required:
            answer = await session.ask(Question(f"{each.name}?", detail=each.description or ""))
            if not answer:
                raise PegboardError(f"/{_name(server, prompt.name)} needs {each.name}.")
            arguments[each.name] = answer.text
    async with server.using() as client:
        made = await client.get_prompt(prompt.name, arguments)
    text, images = rendered(message.content for message in made.messages)
    text = text if wanted else f"{text}\n\n{typed}".strip()
    await session.run(Message.user(text, *images, title=f"/{_name(server, prompt.name)} {typed}"))
