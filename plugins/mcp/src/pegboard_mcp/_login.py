"""`pegboard mcp login`: the SDK's OAuth flow, with the browser sent back to a port of ours."""

import asyncio
import threading
import webbrowser
from functools import partial
from urllib.parse import parse_qsl, urljoin, urlsplit

from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)

from pegboard import Board, Json, PegboardError, printable
from pegboard_mcp._http import http_client
from pegboard_mcp._tokens import Tokens

WAIT_SECONDS = 300
REQUEST_SECONDS = 60
PAGE = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nYou may close this."
)


class _Blank:
    """A login starts from nothing, and stored tokens stay as they are until it succeeds."""

    async def get_tokens(self) -> None: ...

    async def get_client_info(self) -> None: ...

    async def set_tokens(self, tokens: OAuthToken) -> None: ...

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None: ...


async def login(board: Board, url: str) -> bool:
    """False if the server asked for none."""
    returns: asyncio.Queue[Json] = asyncio.Queue()

    async def code() -> AuthorizationCodeResult:
        try:
            query = await asyncio.wait_for(returns.get(), WAIT_SECONDS)
        except TimeoutError:
            raise PegboardError(f"nobody logged in within {WAIT_SECONDS} s") from None
        if "code" not in query:
            raise PegboardError(query.get("error_description") or query["error"])
        return AuthorizationCodeResult.model_validate(query)

    async with await asyncio.start_server(partial(_callback, returns), "127.0.0.1", 0) as listener:
        port = listener.sockets[0].getsockname()[1]
        about = {
            "client_name": "Pegboard",
            "redirect_uris": [f"http://127.0.0.1:{port}/callback"],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        }
        metadata = OAuthClientMetadata.model_validate(about)
        provider = OAuthClientProvider(url, metadata, _Blank(), _open_browser, code)
        async with (
            http_client(auth=provider, timeout=REQUEST_SECONDS) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            if client.server_capabilities.tools:  # Some servers ask only once they are used.
                await client.list_tools()

    context, tokens = provider.context, Tokens(board, url)
    if not (context.current_tokens and context.client_info):
        return False
    form = {"client_id": context.client_info.client_id, "resource": context.get_resource_url()}
    form, headers = context.prepare_token_auth(form)
    found = context.oauth_metadata
    token_url = str(found.token_endpoint) if found else urljoin(url, "/token")
    async with tokens.lock():
        renewal = {"token_url": token_url, "form": form, "headers": headers}
        await tokens.save(renewal, context.current_tokens.model_dump())
    return True


async def _open_browser(url: str) -> None:
    if urlsplit(url).scheme not in ("http", "https"):
        raise PegboardError("its login page is not a web address")
    print(printable(f"Log in at: {url}"), flush=True)
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


async def _callback(
    returns: asyncio.Queue[Json], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 10)
        query = dict(parse_qsl(urlsplit(head.decode().split(" ")[1]).query))
        if query.keys() & {"code", "error"}:
            returns.put_nowait(query)
        writer.write(PAGE)
    except (TimeoutError, EOFError, OSError, ValueError, IndexError, asyncio.LimitOverrunError):
        pass  # Browsers open connections that they never use.
    finally:
        writer.close()
