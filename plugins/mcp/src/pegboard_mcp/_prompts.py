"""A server's prompts, as slash commands."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pegboard import Message, PegboardError, Question, Session
from pegboard_mcp._server import Server

if TYPE_CHECKING:
    from mcp.types import Prompt


def command_name(server: Server, prompt: Prompt) -> str:
    return ":".join(re.sub(r"[^\w-]", "-", part) for part in (server.name, prompt.name))


async def send(session: Session, server: Server, prompt: Prompt, typed: str) -> None:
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
                raise PegboardError(f"/{command_name(server, prompt)} needs {each.name}.")
            arguments[each.name] = answer.text
    async with server.using() as client:
        made = await client.get_prompt(prompt.name, arguments)
    text, images = rendered(message.content for message in made.messages)
    await session.run(Message.user(text if wanted else f"{text}\n\n{typed}".strip(), *images))
