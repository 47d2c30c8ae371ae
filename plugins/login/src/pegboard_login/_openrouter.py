"""OpenRouter's sign-in for other programs: PKCE, with no registered client, ending in a key."""

import asyncio
import base64
import hashlib
import secrets
import sys
import threading
import webbrowser
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import httpx

from pegboard import PegboardError
from pegboard_http import http_client
from pegboard_login._asking import Console

WAIT_SECONDS = 600  # as long as a code lasts
REQUEST_SECONDS = 30
PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nYou may go back to Pegboard."
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\n\r\n"


async def sign_in(address: str, environ: Mapping[str, str], console: Console) -> str:
    verifier = secrets.token_urlsafe(32)
    digest = hashlib.sha256(verifier.encode()).digest()
    challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    query = {"code_challenge": challenge, "code_challenge_method": "S256", "key_label": "Pegboard"}
    page = f"{urljoin(address, '/auth')}?{urlencode(query)}"
    if _has_browser(environ):
        code = await _code_from_browser(page, console)
    else:
        lead = f"Open this in any browser, and it will show a code:\n{page}"
        code = await console.secret(lead, "Code: ") or ""
    return await _exchange(f"{address}/auth/keys", code, verifier, environ) if code else ""


def _has_browser(environ: Mapping[str, str]) -> bool:
    """One that runs on this computer, and so can come back to its localhost."""
    has_desktop = sys.platform != "linux" or environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    return bool(has_desktop) and "SSH_CONNECTION" not in environ


async def _code_from_browser(page: str, console: Console) -> str:
    path = f"/{secrets.token_urlsafe(16)}"  # No other page can guess it, and end the wait.
    returns: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), REQUEST_SECONDS)
            target = urlsplit(head.decode().split(" ")[1])
            writer.write(PAGE if target.path == path else NOT_FOUND)
            if target.path == path:
                returns.put_nowait(dict(parse_qsl(target.query)))
        except (EOFError, OSError, ValueError, IndexError, asyncio.LimitOverrunError):
            pass  # Browsers open connections that they never use.
        finally:
            writer.close()

    # Not `async with`, which would wait for those unused connections to end.
    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        callback = f"http://localhost:{listener.sockets[0].getsockname()[1]}{path}"
        url = f"{page}&{urlencode({'callback_url': callback})}"
        console.say(f"Sign in in your browser. If it does not open, go to:\n{url}")
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        query = await asyncio.wait_for(returns.get(), WAIT_SECONDS)
    except TimeoutError:
        raise PegboardError(f"Nobody signed in within {WAIT_SECONDS // 60} minutes.") from None
    finally:
        listener.close()
    if "code" not in query:
        raise PegboardError(f"The sign-in was not granted. {query.get('error', '')[:200]}".strip())
    return query["code"]


async def _exchange(url: str, code: str, verifier: str, environ: Mapping[str, str]) -> str:
    fields = {"code": code, "code_verifier": verifier, "code_challenge_method": "S256"}
    try:
        async with http_client(url, environ, timeout=REQUEST_SECONDS) as http:
            answer = await http.post(url, json=fields)
    except httpx.HTTPError as error:
        raise PegboardError(f"{url} could not be reached: {error!r}") from None
    try:
        key = answer.raise_for_status().json()["key"]
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        key = None
    if not (key and isinstance(key, str)):
        raise PegboardError(f"{url} gave no key for that code (HTTP {answer.status_code}).")
    return key
