"""A server on the Python SDK. With `oauth`, it serves HTTP behind rotating tokens."""

import asyncio
import os
import socket
import sys
from urllib.parse import parse_qsl, urlencode

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

server = MCPServer("sdk")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
async def grow(context: Context) -> None:
    server.add_tool(lambda: "new", name="sprout")
    await context.notify_tools_changed()


@server.resource("notes://{topic}")
def note(topic: str) -> str:
    return f"All about {topic}"


@server.prompt()
def review(file: str, focus: str) -> str:
    return f"Review {file} for {focus}."


def guarded(app, base):
    state = {"generation": 0, "valid": False, "down": False, "meeting": None}

    async def answer(request):
        path = request.url.path
        if path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
        if path == "/.well-known/oauth-authorization-server":
            names = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{key}_endpoint": f"{base}/{name}" for key, name in names.items()}
            methods = {"code_challenge_methods_supported": ["S256"]}
            return JSONResponse({"issuer": base, **endpoints, **methods})
        if path == "/register":
            return JSONResponse({**await request.json(), "client_id": "c"}, 201)
        if path == "/authorize":
            query = urlencode({"code": "granted", "state": request.query_params["state"]})
            return RedirectResponse(f"{request.query_params['redirect_uri']}?{query}")
        if path == "/expire":
            state.update(valid=False, down="down" in request.query_params)
            state["meeting"] = asyncio.Barrier(int(request.query_params.get("together", 1)))
            return JSONResponse(state["generation"])
        if path == "/token":
            form = dict(parse_qsl((await request.body()).decode()))
            fits = form.get("refresh_token") == f"r{state['generation']}"
            if state["down"] or not (fits or form.get("code") == "granted"):
                return JSONResponse({"error": "invalid_grant"}, 503 if state["down"] else 400)
            state.update(generation=(new := state["generation"] + 1), valid=True)
            return JSONResponse({"access_token": f"a{new}", "refresh_token": f"r{new}"})
        given, current = request.headers.get("authorization"), f"Bearer a{state['generation']}"
        if given == "Bearer fixed" or (given == current and state["valid"]):
            return app
        if given == current:  # So that several clients learn at once that it has expired.
            await state["meeting"].wait()
        return JSONResponse({}, 401)

    async def guard(scope, receive, send):
        chosen = await answer(Request(scope, receive)) if scope["type"] == "http" else app
        await chosen(scope, receive, send)

    return guard


if "oauth" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(base, flush=True)
    config = uvicorn.Config(guarded(server.streamable_http_app(), base), log_level="error")
    uvicorn.Server(config).run([listener])
elif "sse" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/sse", flush=True)
    uvicorn.Server(uvicorn.Config(server.sse_app(), log_level="error")).run([listener])
else:
    server.run()
