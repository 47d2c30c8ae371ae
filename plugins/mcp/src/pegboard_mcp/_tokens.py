"""OAuth tokens: one private file for each server's URL, shared by every running Pegboard."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncGenerator

import httpx2
from filelock import AsyncFileLock

from pegboard import Board, Json, PegboardError, replace_file
from pegboard_mcp._http import http_client

FORMAT = 1
EARLY_SECONDS = 30
LOCK_SECONDS = 60


class Tokens:
    def __init__(self, board: Board, url: str) -> None:
        name = hashlib.sha256(url.encode()).hexdigest()[:32]
        self.path = board.folders.data / "mcp" / f"{name}.json"

    def lock(self) -> AsyncFileLock:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return AsyncFileLock(self.path.with_suffix(".lock"), timeout=LOCK_SECONDS)

    def read(self) -> Json:
        try:
            stored: Json = json.loads(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise PegboardError(f"{self.path} is damaged. Log in again") from error
        if stored.get("format") != FORMAT:
            raise PegboardError(f"{self.path} is in a format that this Pegboard cannot read")
        return stored

    async def save(self, stored: Json, granted: Json) -> Json:
        """`granted` is the token endpoint's answer. It may keep the old refresh token silently."""
        lifetime = granted.get("expires_in")
        stored = {
            **stored,
            "format": FORMAT,
            "access_token": granted["access_token"],
            "refresh_token": granted.get("refresh_token") or stored.get("refresh_token"),
            "expires": time.time() + float(lifetime) if lifetime else None,
        }
        data = json.dumps(stored, indent=2).encode()
        # Shielded, as the old refresh token may be used up: the new one must reach the disk.
        await asyncio.shield(asyncio.to_thread(replace_file, self.path.resolve(), data, 0o600))
        return stored


class StoredAuth(httpx2.Auth):
    """The SDK's own would refresh with no lock, and a rotating token can be used only once."""

    def __init__(self, tokens: Tokens, server: str) -> None:
        self._tokens = tokens
        self._advice = f"it wants a login. Run: pegboard mcp login {server}"

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        stored = self._tokens.read()
        if stored.get("expires") and stored["expires"] < time.time() + EARLY_SECONDS:
            stored = await self._renewed(stored)
        for may_renew in (True, False):
            if stored:
                request.headers["Authorization"] = f"Bearer {stored['access_token']}"
            response = yield request
            if response.status_code != 401:
                return
            if may_renew:  # A request that was not let in has done nothing, so it can be repeated.
                stored = await self._renewed(stored)
        raise PegboardError(self._advice)

    async def _renewed(self, stale: Json) -> Json:
        if not stale.get("refresh_token"):
            if (stored := self._tokens.read()) == stale:
                raise PegboardError(self._advice)
            return stored
        async with self._tokens.lock():
            if (stored := self._tokens.read()) != stale:
                return stored  # Another process was first.
            form = {"grant_type": "refresh_token", "refresh_token": stored["refresh_token"]}
            async with http_client(timeout=20) as http:
                answer = await http.post(
                    stored["token_url"], data=form | stored["form"], headers=stored["headers"]
                )
            if answer.status_code != 200:
                problem = f"its token was not renewed (HTTP {answer.status_code})"
                raise PegboardError(problem if answer.is_server_error else self._advice)
            return await self._tokens.save(stored, answer.json())
