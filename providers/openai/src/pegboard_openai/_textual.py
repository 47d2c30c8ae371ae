"""Tools for a model without native calls: described in the prompt, and called in plain text."""

import json
from dataclasses import replace
from pathlib import Path

from pegboard import Block, Call, Message, Reply, Request, Result, Text, calls_in_text


def tools_as_text(request: Request) -> Request:
    if not request.tools:
        return request
    tools = "\n".join(
        json.dumps({"name": tool.name, "description": tool.description, "parameters": tool.schema})
        for tool in request.tools
    )
    guide = Path(__file__).with_name("tools.md").read_text(encoding="utf-8")
    return replace(request, system=f"{request.system}\n\n{guide}\n{tools}".strip(), tools=())


def calls_as_text(message: Message) -> Message:
    blocks: list[Block] = []
    for block in message.blocks:
        if isinstance(block, Call):
            call = json.dumps({"name": block.name, "arguments": block.arguments})
            blocks.append(Text(f"\n<tool_call>{call}</tool_call>"))
        elif isinstance(block, Result):
            blocks += [Text(f"<tool_response>\n{block.text}\n</tool_response>\n"), *block.images]
        else:
            blocks.append(block)
    return Message("user" if message.role == "tool" else message.role, tuple(blocks))


def with_calls_from_text(reply: Reply, request: Request) -> Reply:
    said = Message("assistant", reply.blocks)
    if said.calls or not request.tools:
        return reply
    text, calls = calls_in_text(said.text, [tool.name for tool in request.tools])
    if not calls:
        return reply
    kept = [block for block in reply.blocks if not isinstance(block, Text)]
    return replace(reply, blocks=(*kept, *([Text(text)] if text else []), *calls))
