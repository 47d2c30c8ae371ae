"""Tools for a model without native calls: described in the prompt, and called in plain text.

The tags are those that most open models were trained on.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from string import Template

from pegboard import (
    Block,
    Call,
    Image,
    Json,
    Message,
    Reply,
    Request,
    Result,
    Text,
    Thinking,
    calls_in_text,
)
from pegboard_llm._grammar import call_schema, constrain, unwrap_answer
from pegboard_llm._think_tags import without_think_tags

# Text that the tokenizer or the model would take for the structure of the conversation.
_MARKUP = re.compile(r"<(?=\|\w+\|>|/?tool_response>)")


class TextCalls:
    """Tool calls for an engine that takes and gives only text. `HttpProvider` needs none.

    Send `request`, which has the tools in its prompt and the calls in its text. If `constrained`,
    make the engine follow the JSON Schema in `schema`, which allows one call; if not, that is None.
    """

    def __init__(self, request: Request, *, constrained: bool = False) -> None:
        self.schema: Json | None = call_schema(request) if constrained else None
        self._with_tools = request = constrain(request) if constrained else request
        messages = [calls_as_text(message) for message in request.messages]
        self.request = replace(tools_as_text(request), messages=messages)

    def parse(self, reply: Reply) -> Reply:
        """The reply, with the calls that are written in its text as `Call` blocks."""
        reply = with_calls_from_text(without_think_tags(reply), self._with_tools)
        return unwrap_answer(reply) if self.schema else reply


def tools_as_text(request: Request) -> Request:
    system = request.system
    if request.tools:
        guide = Template(Path(__file__).with_name("tools.md").read_text(encoding="utf-8"))
        listing = "\n".join(
            _json(name=tool.name, description=tool.description, parameters=tool.schema)
            for tool in request.tools
        )
        system = f"{system}\n\n{guide.substitute(tools=listing)}".strip()
    return replace(request, system=_escape(system), tools=())


def calls_as_text(message: Message) -> Message:
    text = "\n".join(filter(None, map(_as_text, message.blocks)))
    thoughts = [block for block in message.blocks if isinstance(block, Thinking)]
    images = [block for block in message.blocks if isinstance(block, Image)]
    images += [image for result in message.results for image in result.images]
    role = "user" if message.role == "tool" else message.role
    return Message(role, (*thoughts, Text(text), *images))


def with_calls_from_text(reply: Reply, request: Request) -> Reply:
    said = Message("assistant", reply.blocks)
    if said.calls or not request.tools:
        return reply
    text, calls = calls_in_text(said.text, [tool.name for tool in request.tools])
    if not calls:
        return reply
    kept = [block for block in reply.blocks if not isinstance(block, Text)]
    schemas = {tool.name: tool.schema.get("properties", {}) for tool in request.tools}
    typed = (_typed(call, schemas.get(call.name, {})) for call in calls)
    return replace(reply, blocks=(*kept, *([Text(text)] if text else []), *typed))


def _typed(call: Call, properties: Json) -> Call:
    """Qwen's form of a call has only text, so a number or a list comes as its JSON."""
    arguments = dict(call.arguments)
    for name, value in call.arguments.items():
        wanted = properties.get(name, {}).get("type")
        if isinstance(value, str) and wanted in ("integer", "number", "boolean", "array", "object"):
            parsed = Call.parse(call.name, f'{{"value": {value}}}')
            arguments[name] = parsed.arguments.get("value", value)
    return replace(call, arguments=arguments)


def _as_text(block: Block) -> str:
    match block:
        case Text():
            return _escape(block.text)
        case Call():
            call = _json(name=block.name, arguments=block.arguments)
            return f"<tool_call>\n{_escape(call)}\n</tool_call>"
        case Result():
            return f"<tool_response>\n{_escape(block.text)}\n</tool_response>"
    return ""


def _json(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)


def _escape(text: str) -> str:
    return _MARKUP.sub("<\u200b", text)
