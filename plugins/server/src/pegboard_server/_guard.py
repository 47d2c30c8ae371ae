"""What every request must pass before any route sees it."""

import base64
import hmac
from collections.abc import Callable, Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pegboard_server._errors import Refusal, failure

MAX_BODY_BYTES = 32 << 20
PAGE_PREFIX = "/_page"

SAFETY = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
CHALLENGE = {"WWW-Authenticate": 'Basic realm="Pegboard", charset="UTF-8"'}


class Guard:
    def __init__(self, app: ASGIApp, password: Callable[[], str], hosts: Collection[str]) -> None:
        self._app = app
        self._password = password
        self._hosts = {host.lower().strip("[]") for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        password = self._password()

        async def send_safely(message: Message) -> None:
            if self._password() != password:  # A stream must not outlive its password.
                raise ConnectionAbortedError
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY)
            await send(message)

        async def receive_safely() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and self._password() != password:
                return {"type": "websocket.disconnect", "code": 1008}
            return message

        try:
            self._check(Headers(scope=scope), password)
            if scope["type"] == "http":
                receive = await _whole_body(receive)
        except Refusal as refusal:
            # The page explains a refusal itself. A challenge would open the browser's own prompt.
            asks = refusal.status == 401 and not scope["path"].startswith(f"{PAGE_PREFIX}/")
            answer = failure(refusal.status, str(refusal), CHALLENGE if asks else None)
            await answer(scope, receive, send_safely)
        else:
            await self._app(scope, receive_safely, send_safely)

    def _check(self, headers: Headers, password: str) -> None:
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # A page elsewhere can point its own name at this address, but cannot change that name.
        if name not in self._hosts:
            raise Refusal(403, f"This server does not answer to {name!r}. See --allow-host.")
        # A browser sends the password along with any page's requests, so ask whose they are.
        origin = headers.get("origin", f"http://{host}").lower()
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin not in (f"http://{host}", f"https://{host}") or (
            from_elsewhere and headers.get("sec-fetch-dest") != "document"
        ):
            raise Refusal(403, "Requests from other sites are refused.")
        expected = password.encode(errors="surrogateescape")
        if not (expected and hmac.compare_digest(_password(headers), expected)):
            raise Refusal(401, "This needs the server's password, by HTTP Basic.")
        length = headers.get("content-length", "0")
        if length.isdecimal() and int(length[:20]) > MAX_BODY_BYTES:
            raise _too_large()


def _password(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    try:
        return (
            base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
        )
    except ValueError:
        return b""


async def _whole_body(receive: Receive) -> Receive:
    """A chunked body states no length, so count it as it comes."""
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise _too_large()
        if not message.get("more_body"):
            break
    unread = [{**message, "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _too_large() -> Refusal:
    return Refusal(413, f"A request holds at most {MAX_BODY_BYTES >> 20} MiB.")
