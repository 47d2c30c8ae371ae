"""Keeping a small model on the rails.

Left free, it describes calls instead of making them, breaks their JSON, fills in every optional
argument, and edits a file in the same breath as it asks to read it. So a grammar holds each reply
to one valid call, and the final answer is a call too.
"""

import re
from dataclasses import replace

from pegboard import Call, Json, Message, Reply, Request, Text, ToolSpec

ANSWER = ToolSpec(
    "final_answer",
    "Reply to the user, once every step of the task is done.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)


def narrowed(request: Request) -> Request:
    tools = [replace(tool, schema=_narrow(tool.schema)) for tool in request.tools]
    return replace(request, tools=[*tools, ANSWER], messages=list(map(_as_call, request.messages)))


def grammar(request: Request) -> Json:
    """The JSON schema of one call of any of the request's tools, or of the final answer."""
    advice = _last_advice(request)
    schemas = {tool.name: _narrow(tool.schema, advice.get(tool.name, "")) for tool in request.tools}
    schemas.pop(_stuck_on(request), None)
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


def answered(reply: Reply) -> Reply:
    """The reply, with a final answer as the text that it stands for."""
    blocks = (
        Text(str(block.arguments.get("text", "")))
        if isinstance(block, Call) and block.name == ANSWER.name and not block.problem
        else block
        for block in reply.blocks
    )
    return replace(reply, blocks=tuple(blocks))


def _last_advice(request: Request) -> dict[str, str]:
    """The last line of each tool's latest result. It may name an argument to try, as `offset`."""
    names = {call.id: call.name for each in request.messages[-5:] for call in each.calls}
    results = (result for each in request.messages[-4:] for result in each.results)
    return {names[result.call_id]: result.text.rpartition("\n")[2] for result in results}


def _stuck_on(request: Request) -> str:
    """The tool of a call that was just repeated. Left to itself, the model would never stop."""
    calls = [(call.name, call.arguments) for each in request.messages[-5:] for call in each.calls]
    return calls[-1][0] if len(calls) > 1 and calls[-1] == calls[-2] else ""


def _narrow(schema: Json, advice: str = "") -> Json:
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
