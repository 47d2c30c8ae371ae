"""A server's questions, put to the user as approvals are."""

import json
from typing import Any

from jsonschema import Draft7Validator
from mcp import types

from pegboard import YES_OR_NO, Choice, Json, Question, Session
from pegboard_mcp._server import Server


class _Dismissed(Exception):
    pass


async def elicit(
    server: Server, context: object, params: types.ElicitRequestParams
) -> types.ElicitResult:
    session, asker = server.session, f"The MCP server {server.name}"
    if session.approval == "never" or not session.interactive:
        return types.ElicitResult(action="decline")
    if isinstance(params, types.ElicitRequestURLParams):
        schema: Json = {}
        first = Question(f"{asker} asks you to open a page. Will you?", YES_OR_NO, _page(params))
    else:
        schema = params.requested_schema
        verb = "Answer" if schema.get("properties") else "Agree"
        first = Question(f"{asker} asks this. {verb}?", YES_OR_NO, params.message)
    try:
        with server.paused():
            if await _ask(session, first) != "y":
                return types.ElicitResult(action="decline")
            values = {
                name: await _field(session, name, shape, name in schema.get("required", ()))
                for name, shape in schema.get("properties", {}).items()
            }
    except _Dismissed:
        return types.ElicitResult(action="cancel")
    content = {name: value for name, value in values.items() if value is not None}
    return types.ElicitResult(action="accept", content=content if schema else None)


def _page(params: types.ElicitRequestURLParams) -> str:
    return f"{params.message}\n{params.url}"


async def _ask(session: Session, question: Question) -> str:
    if (answer := await session.ask(question)) is None:
        raise _Dismissed
    return answer.key if question.choices else answer.text.strip()


async def _field(session: Session, name: str, shape: Json, required: bool) -> Any:
    """Ask until the answer fits. An empty one takes the default, or leaves the field out."""
    title, kind = shape.get("title", name), shape.get("type")
    hints = [shape.get("description", "")]
    if kind == "boolean":
        return await _ask(session, Question(f"{title}?", YES_OR_NO, hints[0])) == "y"
    if options := _options(shape):
        choices = [Choice(value, label) for value, label in options.items()]
        choices += [] if required else [Choice("", "leave out")]
        return await _ask(session, Question(title, tuple(choices), hints[0], is_list=True)) or None
    if kind == "array":
        hints.append(f"With commas between, any of: {', '.join(_options(shape.get('items', {})))}")
    if "default" in shape:
        hints.append(f"The default is {shape['default']}.")
    problem = ""
    while True:
        detail = "\n".join(filter(None, [*hints, problem]))
        text = await _ask(session, Question(f"{title}?", detail=detail))
        if not text and ("default" in shape or not required):
            return shape.get("default")
        value = _typed(text, kind)
        if not (error := next(Draft7Validator(shape).iter_errors(value), None)):
            return value
        problem = error.message


def _options(shape: Json) -> dict[str, str]:
    titled = [each for each in shape.get("oneOf") or shape.get("anyOf") or () if "const" in each]
    plain = {str(value): str(value) for value in shape.get("enum", ())}
    return plain | {str(each["const"]): str(each.get("title", each["const"])) for each in titled}


def _typed(text: str, kind: str | None) -> Any:
    if kind == "array":
        return [part.strip() for part in text.split(",") if part.strip()]
    try:
        return json.loads(text, parse_constant=str) if kind in ("number", "integer") else text
    except ValueError:
        return text
