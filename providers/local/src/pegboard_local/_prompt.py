"""A request as plain chat messages.

Tools, calls and results are written into the text, in the tags that most open models were trained
on. Some chat templates drop earlier calls, and given tools, mistral.rs forces a call into a grammar
that need not be the model's own.
"""

import json
import re
from pathlib import Path
from string import Template

from pegboard import Block, Call, Image, Json, Request, Result, Text

# Text that the tokenizer or the model would take for the structure of the conversation.
_MARKUP = re.compile(r"<(?=\|\w+\|>|/?tool_response>)")


def as_chat(request: Request) -> list[Json]:
    system = _inert(_system(request))
    chat = [{"role": "system", "content": system}] if system else []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        content = "\n".join(filter(None, map(_as_text, message.blocks)))
        if chat and chat[-1]["role"] == role:  # Some templates insist that roles alternate.
            chat[-1]["content"] += f"\n\n{content}"
        else:
            chat.append({"role": role, "content": content})
    return chat


def _system(request: Request) -> str:
    if not request.tools:
        return request.system
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        for tool in request.tools
    )
    guide = Template(Path(__file__).with_name("tools.md").read_text(encoding="utf-8"))
    listing = "\n".join(json.dumps(function, ensure_ascii=False) for function in functions)
    return f"{request.system}\n\n{guide.substitute(tools=listing)}".strip()


def _as_text(block: Block) -> str:
    match block:
        case Text():
            return _inert(block.text)
        case Call():
            call = json.dumps(
                {"name": block.name, "arguments": block.arguments}, ensure_ascii=False
            )
            return f"<tool_call>\n{_inert(call)}\n</tool_call>"
        case Result():
            return f"<tool_response>\n{_inert(block.text)}\n</tool_response>"
        case Image():
            return "[An image, which this model cannot see.]"
    return ""


def _inert(text: str) -> str:
    return _MARKUP.sub("<\u200b", text)
