"""What the model is shown: a few tools directly, and a fixed pair that reaches all of them."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pegboard import Effects, Gateway, Json, Session, Tool, ToolError, View, suggest, tool
from pegboard_mcp._config import Settings
from pegboard_mcp._hub import Hub

MAX_FOUND = 8
MAX_NAMES = 300
CALL_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
    "required": ["name"],
}


def tools(session: Session) -> list[Tool]:
    """The pair is there even if all tools are shown, as a server may add more at any time."""
    hub = session.state(Hub)

    @tool(effects=Effects(), show=lambda call, result: View(minor=True))
    async def mcp_search(query: str = "") -> str:
        return _search(hub, query)

    def route(name: str = "", arguments: Any = None, **strays: Any) -> tuple[Tool, Json]:
        known, name = _all(hub), str(name)
        if name not in known:
            raise ToolError(f"There is no MCP tool {name}.{suggest(name, known)}")
        with suppress(ValueError):
            arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict | None):
            raise ToolError("Give arguments as an object.")
        return known[name], {**strays, **(arguments or {})}

    about = f"Find tools of the MCP servers ({', '.join(hub.servers)}) by words. Empty lists all."
    call = "Call a tool that mcp_search found."
    found = [
        replace(mcp_search, description=about),
        Gateway(name="mcp_call", description=call, function=route, schema=CALL_SCHEMA),
    ]
    room = session.board.settings(Settings).max_tools
    # The smallest first, so that one huge server does not push the others out.
    for server in sorted(hub.servers.values(), key=lambda server: len(server.tools)):
        room -= len(server.tools)
        found += [replace(each, offered=room >= 0) for each in server.tools]
    return found


def _all(hub: Hub) -> dict[str, Tool]:
    return {each.name: each for server in hub.servers.values() for each in server.tools}


def _search(hub: Hub, query: str) -> str:
    known, words = _all(hub), set(re.findall(r"[^\W_]+", query.casefold()))

    def score(each: Tool) -> int:
        name, about = each.name.casefold(), each.description.casefold()
        return sum(3 * (word in name) + (word in about) for word in words)

    ranked = sorted(filter(score, known.values()), key=score, reverse=True)
    ranked = [known[query]] if query in known else ranked
    lines = [
        f"{each.name}: {each.description}\nArguments: {json.dumps(each.schema, ensure_ascii=False)}"
        for each in ranked[:MAX_FOUND]
    ]
    if others := [each.name for each in ranked[MAX_FOUND:]] if ranked else list(known):
        more = ", …" if len(others) > MAX_NAMES else ""
        lines.append(f"Search by name for more of: {', '.join(others[:MAX_NAMES])}{more}")
    for server in hub.servers.values():
        if server.state != "connected":
            lines.append(f"Server {server.name}: {server.summary}")
    return "\n\n".join(lines) or "There are no tools."
