"""A server's tools and resources, as tools that every provider will take."""

import hashlib
import json
import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from jsonschema import Draft7Validator, SchemaError
from mcp import Client, MCPError, types

from pegboard import Image, Json, PegboardError, Result, Tool
from pegboard_mcp._server import Server, pages

MAX_NAME = 64
MAX_SCHEMA_CHARS = 100_000
UNIONS = ("allOf", "anyOf", "oneOf")


def alias(server: str, tool: str) -> str:
    """A name that had to be changed gets a hash, so it clashes with none, whatever comes later."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= MAX_NAME and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{safe[: MAX_NAME - 9]}_{digest}"


async def server_tools(server: Server, client: Client) -> list[Tool]:
    capabilities = client.server_capabilities
    tools = {each.name: each for each in _resource_tools(server) if capabilities.resources}
    listed = await server.listing(client.list_tools, "tools") if capabilities.tools else ()
    only, never = server.config.enabled_tools, server.config.disabled_tools
    wanted = (t for t in listed if t.name not in never and (only is None or t.name in only))
    tools |= {alias(server.name, each.name): _tool(server, each) for each in wanted}
    return [tools[name] for name in sorted(tools)]


async def mend_listing(
    server: Server, message: Any, send: Callable[[Any], Awaitable[Json]]
) -> Json:
    """Client middleware. The SDK would refuse a whole list for one bad tool in it."""
    answer = await send(message)
    if message.method != "tools/list":
        return answer
    mended = []
    for each in answer.get("tools") or ():
        try:
            kept = {key: each[key] for key in ("name", "title", "description") if each.get(key)}
            kept["inputSchema"] = portable(each.get("inputSchema") or {})
            types.Tool.model_validate(kept)
            mended.append(kept)
        except (SchemaError, ValueError, TypeError, AttributeError, RecursionError) as error:
            name = each.get("name") if isinstance(each, dict) else each
            why = str(error).partition("\n")[0][:200]
            server.warn_once(f"The tool {name} of {server.name} is left out: {why}")
    return {**answer, "tools": mended}


def _tool(server: Server, listed: types.Tool) -> Tool:
    async def call(**arguments: Any) -> Result:
        async with server.using() as client:
            answer = await client.call_tool(listed.name, arguments)
        text, images = rendered(answer.content)
        if not text and answer.structured_content is not None:
            text = json.dumps(answer.structured_content, ensure_ascii=False)
        return Result(text, "error" if answer.is_error else "ok", images)

    # Its effects stay unknown: a server's own word that a tool is harmless proves nothing.
    return Tool(
        name=alias(server.name, listed.name),
        description=listed.description or listed.title or "",
        schema=listed.input_schema,
        function=call,
    )


def portable(schema: Json) -> Json:
    """Providers want a plain object at the top. The server still checks its own, stricter form."""
    if len(json.dumps(schema, allow_nan=False)) > MAX_SCHEMA_CHARS:
        raise ValueError(f"its schema is over {MAX_SCHEMA_CHARS:,} characters")
    Draft7Validator.check_schema(schema)
    dropped = (*UNIONS, "$schema", "not", "enum")
    plain = {key: value for key, value in schema.items() if key not in dropped}
    properties = dict(schema.get("properties", {}))
    for branch in (branch for key in UNIONS for branch in schema.get(key, ())):
        for name, shape in _followed(branch, schema).get("properties", {}).items():
            if properties.setdefault(name, shape) != shape:
                properties[name] = {"anyOf": [properties[name], shape]}
    return {**plain, "type": "object", "properties": properties}


def _followed(branch: Any, root: Json) -> Json:
    if isinstance(branch, dict) and branch.get("$ref", "").startswith("#/"):
        path, branch = branch["$ref"].split("/")[1:], root
        for part in path:
            branch = branch.get(part) if isinstance(branch, dict) else None
    return branch if isinstance(branch, dict) else {}


def _resource_tools(server: Server) -> list[Tool]:
    async def list_resources(**unused: Any) -> str:
        async with server.using() as client:
            resources = pages(client.list_resources, "resources")
            pairs = [(each.uri, each) async for page in resources for each in page]
            with suppress(MCPError):  # Many a server has no templates, and refuses the question.
                async for page in pages(client.list_resource_templates, "resource_templates"):
                    pairs += [(each.uri_template, each) for each in page]
        return "\n".join(f"{uri}  {each.description or each.name}" for uri, each in pairs)

    async def read_resource(uri: str) -> Result:
        async with server.using() as client:
            text, images = rendered((await client.read_resource(uri)).contents)
        return Result(text, images=images)

    return [
        Tool(
            name=alias(server.name, "list_resources"),
            description="List this server's resources and URI templates.",
            function=list_resources,
            schema={"type": "object", "properties": {}},
        ),
        Tool(
            name=alias(server.name, "read_resource"),
            description="Read a resource by its URI, or by a template with its {parts} filled in.",
            function=read_resource,
            schema={
                "type": "object",
                "properties": {"uri": {"type": "string"}},
                "required": ["uri"],
            },
        ),
    ]


def rendered(blocks: Iterable[Any]) -> tuple[str, tuple[Image, ...]]:
    """Text and images. What is neither is named, so that the model knows that it is missing."""
    parts: list[str | Image] = []
    for block in blocks:
        match block.resource if isinstance(block, types.EmbeddedResource) else block:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                parts.append(text)
            case types.ResourceLink() as link:
                parts.append(f"Resource {link.uri}: {link.description or link.name}")
            case types.ImageContent(data=data) | types.BlobResourceContents(blob=data) as content:
                parts.append(_binary(data, content.mime_type))
            case other:
                parts.append(f"[{getattr(other, 'type', 'Some')} content, left out]")
    text = "\n".join(part for part in parts if isinstance(part, str))
    return text, tuple(part for part in parts if isinstance(part, Image))


def _binary(base64: str, media_type: str | None) -> str | Image:
    with suppress(ValueError, PegboardError):
        data = b64decode(base64)
        return Image.from_bytes(data) or data.decode()
    return f"[{media_type or 'Binary'} content, left out]"
