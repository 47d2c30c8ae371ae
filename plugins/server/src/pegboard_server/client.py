"""A small client for `pegboard serve`.

async with Client(url, password) as client:
    session = await client.create_session()
    reply = await client.prompt(session["id"], "Fix the failing test")
"""

import asyncio
import base64
from collections.abc import AsyncGenerator, Sequence
from typing import Any, Literal, Self, cast
from urllib.parse import quote

import httpx
from httpx_sse import aconnect_sse

from pegboard import PegboardError
from pegboard_server.types import Context, Event, Message, Named, Permission, Question, Session

__all__ = ["Client", "ServerError"]

_RECONNECTS = 60


class ServerError(PegboardError):
    """`status` is the HTTP status, or None if the server could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """The password may be in `url`, as in the link that the server prints."""

    def __init__(self, url: str, password: str = "", *, directory: str | None = None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ServerError(f"That is not a valid URL: {error}") from error
        self._http = httpx.AsyncClient(
            base_url=address.copy_with(userinfo=b"", fragment=None),
            auth=("pegboard", address.password or password),
            headers={"x-opencode-directory": quote(directory or "")},
            timeout=httpx.Timeout(20, read=None),
            limits=httpx.Limits(max_connections=None),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._http.aclose()

    async def request(self, method: str, path: str, body: object = None) -> Any:
        """Call any route. The server's /openapi.json describes them all."""
        try:
            response = await self._http.request(method, path, json=body)
        except httpx.TransportError as error:
            raise self._unreachable(error) from error
        _check(response)
        return response.json() if response.content else None

    async def sessions(self) -> list[Session]:
        return cast(list[Session], await self.request("GET", "/session"))

    async def create_session(self, title: str | None = None) -> Session:
        return cast(Session, await self.request("POST", "/session", {"title": title}))

    async def messages(self, session_id: str) -> list[Message]:
        return cast(list[Message], await self.request("GET", _at(session_id, "message")))

    async def prompt(self, session_id: str, text: str, files: Sequence[bytes] = ()) -> Message:
        """Run a turn, and return its last message. `files` are images or text to attach."""
        body = _parts(text, files)
        return cast(Message, await self.request("POST", _at(session_id, "message"), body))

    async def send(self, session_id: str, text: str, files: Sequence[bytes] = ()) -> None:
        """Like `prompt`, without waiting."""
        await self.request("POST", _at(session_id, "prompt_async"), _parts(text, files))

    async def abort(self, session_id: str) -> None:
        await self.request("POST", _at(session_id, "abort"))

    async def context(self, session_id: str) -> Context:
        return cast(Context, await self.request("GET", _at(session_id, "context")))

    async def commands(self, session_id: str) -> list[Named]:
        return cast(list[Named], await self.request("GET", _at(session_id, "command")))

    async def command(self, session_id: str, name: str, arguments: str = "") -> str:
        body = {"command": name, "arguments": arguments}
        return str((await self.request("POST", _at(session_id, "command"), body))["text"])

    async def permissions(self) -> list[Permission]:
        return cast(list[Permission], await self.request("GET", "/permission"))

    async def questions(self) -> list[Question]:
        return cast(list[Question], await self.request("GET", "/question"))

    async def permit(self, request_id: str, reply: Literal["once", "always", "reject"]) -> None:
        await self.request("POST", f"/permission/{quote(request_id, '')}/reply", {"reply": reply})

    async def answer(self, request_id: str, key: str = "", text: str = "") -> None:
        await self.request("POST", f"/answer/{quote(request_id, '')}", {"key": key, "text": text})

    async def events(self, after: str = "", *, watch: str = "") -> AsyncGenerator[Event, None]:
        """Every event from now, or after an id. It reconnects for up to a minute, missing none.

        The session that `watch` names has events even while a terminal runs it.
        """
        failures = 0
        while True:
            options: Any = {"params": {"after": after, "watch": watch}, "timeout": 30}
            try:
                async with aconnect_sse(self._http, "GET", "/event", **options) as source:
                    if source.response.is_error:
                        await source.response.aread()
                        _check(source.response)
                    async for frame in source.aiter_sse():
                        if frame.data:
                            after, failures = frame.id, 0
                            yield frame.json()
            except httpx.TransportError as error:
                if not after or failures == _RECONNECTS:
                    raise self._unreachable(error) from error
            failures += 1
            await asyncio.sleep(1)

    def _unreachable(self, error: Exception) -> ServerError:
        return ServerError(f"{self._http.base_url} cannot be reached: {error or type(error)}")


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    try:
        message = response.json()["data"]["message"]
    except (ValueError, KeyError, TypeError):
        message = f"The server answered with HTTP {response.status_code}."
    raise ServerError(message, response.status_code)


def _at(session_id: str, route: str) -> str:
    return f"/session/{quote(session_id, '')}/{route}"


def _parts(text: str, files: Sequence[bytes]) -> dict[str, Any]:
    urls = (f"data:;base64,{base64.b64encode(data).decode()}" for data in files)
    attached = ({"type": "file", "mime": "application/octet-stream", "url": url} for url in urls)
    return {"parts": [{"type": "text", "text": text}, *attached]}
