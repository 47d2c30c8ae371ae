"""A request as plain chat messages.

Chat templates differ in whether they show earlier calls at all, so calls and results are written
into the text, in the tags that most open models were trained on.
"""

import json
import re

from pegboard import Block, Call, Image, Json, Request, Result, Text

# Text that the tokenizer or the model would take for the structure of the conversation.
_MARKUP = re.compile(r"<(?=\|\w+\|>|/?tool_response>)")


def as_chat(request: Request) -> list[Json]:
    chat = [{"role": "system", "content": _inert(request.system)}] if request.system else []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        content = "\n".join(filter(None, map(_as_text, message.blocks)))
        if chat and chat[-1]["role"] == role:  # Some templates insist that roles alternate.
            chat[-1]["content"] += f"\n\n{content}"
        else:
            chat.append({"role": role, "content": content})
    return chat


def as_schemas(request: Request) -> list[Json]:
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        for tool in request.tools
    )
    return [{"type": "function", "function": function} for function in functions]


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
