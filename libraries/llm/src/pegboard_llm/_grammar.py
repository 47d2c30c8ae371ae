"""Constrained decoding for small models.

Unconstrained, one describes calls instead of making them, breaks their JSON, fills in every
optional argument, and edits a file in the same reply that asks to read it. So a JSON Schema
restricts each reply to one valid call, and the final answer is a call too.
"""

import re
from dataclasses import replace

from pegboard import Call, Json, Message, Reply, Request, Text, ToolSpec

ANSWER = ToolSpec(
    "final_answer",
    "Reply to the user, once every step of the task is done.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


def constrain(request: Request) -> Request:
    """The request with only required arguments, and with final answers written as calls."""
    tools = [replace(tool, schema=_required_only(tool.schema)) for tool in request.tools]
    return replace(request, tools=[*tools, ANSWER], messages=list(map(_as_call, request.messages)))


def call_schema(request: Request) -> Json:
    """The JSON schema of one call of any of the request's tools, or of the final answer."""
    advice = _last_lines(request)
    schemas = {
        tool.name: _required_only(tool.schema, advice.get(tool.name, "")) for tool in request.tools
    }
    schemas.pop(_repeated_tool(request), None)
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": name}, "arguments": schema},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for name, schema in {**schemas, ANSWER.name: ANSWER.schema}.items()
    ]
    return {"anyOf": calls}


def unwrap_answer(reply: Reply) -> Reply:
    """The reply, with a final answer as the text that it stands for."""
    blocks = (
        Text(str(block.arguments.get("text", "")))
        if isinstance(block, Call) and block.name == ANSWER.name and not block.problem
        else block
        for block in reply.blocks
    )
    return replace(reply, blocks=tuple(blocks))


def _last_lines(request: Request) -> dict[str, str]:
    """The last line of each tool's latest result. It may name an argument to try, as `offset`."""
    names = {call.id: call.name for each in request.messages[-5:] for call in each.calls}
    results = (result for each in request.messages[-4:] for result in each.results)
    return {names[result.call_id]: result.text.rpartition("\n")[2] for result in results}


def _repeated_tool(request: Request) -> str:
    """The tool of a call that was just repeated. Without a ban, the model would loop."""
    calls = [(call.name, call.arguments) for each in request.messages[-5:] for call in each.calls]
    return calls[-1][0] if len(calls) > 1 and calls[-1] == calls[-2] else ""


def _required_only(schema: Json, advice: str = "") -> Json:
    """Only the required arguments, and those that the advice names."""
    required = schema.get("required", [])
    # A reference would dangle once this schema is put inside another.
    known = {
        key: value
        for key, value in schema.get("properties", {}).items()
        if "$ref" not in str(value)
    }
    properties = {name: known.get(name, {}) for name in required}
    properties |= {name: known[name] for name in known if name in re.findall(r"\w+", advice)}
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _as_call(message: Message) -> Message:
    if message.role != "assistant" or message.calls:
        return message
    return Message("assistant", (Call(ANSWER.name, {"text": message.text}),))
