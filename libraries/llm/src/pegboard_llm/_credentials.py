"""Getting a key or token, and keeping it out of everything that is shown or stored."""

import asyncio
import base64
import inspect
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from pegboard import ConfigError, PegboardError, Session
from pegboard_llm._endpoint import Endpoint
from pegboard_llm._key_store import KeyStore

MAX_OUTPUT_BYTES = 1 << 20
COMMAND_SECONDS = 60

TokenCallback = Callable[[bool], Awaitable[str | None] | str | None]


class Credentials:
    """The key comes from `key_command`, else `key_variable`, the key store or the callback."""

    def __init__(
        self,
        session: Session,
        name: str,
        endpoint: Endpoint,
        token: TokenCallback | None,
        address: str,
    ) -> None:
        self._address = address
        self._session, self._name, self._endpoint, self._token = session, name, endpoint, token
        self.required = bool(endpoint.key_command or endpoint.key_variable or token)
        self.headers = {key.lower(): text for key, text in endpoint.headers.items() if text.strip()}
        """The user's own, any of which may hold a key."""
        self._key = ""
        self._seen: set[str] = set()
        self._lock = asyncio.Lock()  # A refresh token may be good for only one use.

    async def available(self) -> bool:
        """Whether there is a key to be had. A command is not run just to find that out."""
        return bool(self.is_given or self._stored or await self._current())

    @property
    def is_given(self) -> bool:
        """Whether the config or the environment has the key, so that nothing is looked up."""
        return bool(self._endpoint.key_command or self._variable)

    @property
    def source(self) -> str:
        if self.is_given:
            return "its key_command" if self._endpoint.key_command else self._variable_name
        return self._stored.get(self._address, "")

    @property
    def login(self) -> str:
        """The command that stores a key, if a plugin has one."""
        return self._store.login_advice(self._name) if self._store and self._address else ""

    async def require(self, hint: str) -> str:
        """The key, or "" if none is needed. `hint` is the provider's advice on signing in."""
        if (key := await self._current()) or not self.required:
            return key
        if self._token:
            raise ConfigError(f"{self._name} needs you to sign in. {hint}".strip())
        ways = f"Set {self._variable_name}, or key_command in the config"
        ways += f", or run: {self.login}" if self.login else "."
        if elsewhere := " and ".join(self._stored):
            ways = f"Its stored key is only for {elsewhere}, and not for {self._address}. {ways}"
        raise ConfigError(f"{self._name} needs a key. {ways}")

    async def renew(self, rejected: str) -> bool:
        """Ask the callback for another token after a 401. True if there now is one."""
        if not self._uses_callback:
            return False
        async with self._lock:
            if self._key in (rejected, ""):  # Otherwise a concurrent request has renewed it.
                self._key = await self._fetch(refresh=True)
            return bool(self._key)

    def rejected(self, hint: str) -> str:
        """Forget the key, as its source may have a new one next time. Returns advice."""
        self._key = ""
        if self._uses_callback:
            return hint or "Sign in again."
        if self.is_given:
            return f"Check {self.source}."
        return f"Run `{self.login}`." if self.login else "Give it a key_variable in the config."

    def secrets(self, base_url: str) -> list[str]:
        """Every key so far, the user's headers, and the URL's login as typed and as sent."""
        secrets = [*self._seen, *(value.split()[-1] for value in self.headers.values())]
        with suppress(ValueError):
            url = urlsplit(base_url)
            user, password = unquote(url.username or ""), unquote(url.password or "")
            secrets += [password, base64.b64encode(f"{user}:{password}".encode()).decode()]
        return secrets

    async def _current(self) -> str:
        async with self._lock:
            if self._uses_store:
                assert self._store
                # It is not kept here, so that a login or logout counts from the next request.
                key = await self._store.read_key(self._name, self._address)
                return self._checked(key, f"The key store of {self._name}")
            self._key = self._key or await self._fetch(refresh=False)
            return self._key

    @property
    def _variable(self) -> str:
        return self._session.board.environ.get(self._variable_name, "").strip()

    @property
    def _variable_name(self) -> str:
        return self._endpoint.key_variable or ""

    @property
    def _store(self) -> KeyStore | None:
        return self._session.board.service(KeyStore)

    @property
    def _stored(self) -> Mapping[str, str]:
        return self._store.stored_keys(self._name) if self._store else {}

    @property
    def _uses_store(self) -> bool:
        return not self.is_given and self._address in self._stored

    @property
    def _uses_callback(self) -> bool:
        return bool(self._token) and not (self.is_given or self._uses_store)

    async def _fetch(self, refresh: bool) -> str:
        if self._endpoint.key_command:
            source = f"The key_command of {self._name}"
            key = await _run(self._session, self._endpoint.key_command, source)
        elif self._variable:
            source, key = self._variable_name, self._variable
        elif self._token:
            source = f"The token callback of {self._name}"
            if not (key := await _call(self._token, refresh, source)):
                return ""
        else:
            return ""
        return self._checked(key, source)

    def _checked(self, key: str, source: str) -> str:
        if not re.fullmatch(r"[!-~]+", key):
            raise ConfigError(f"{source} does not give a key: one word of plain ASCII.")
        self._seen.add(key)
        return key


async def _call(callback: TokenCallback, refresh: bool, source: str) -> str:
    try:
        # In a thread, since a plain function may wait for the network or a keyring.
        token = await asyncio.to_thread(callback, refresh)
        return ((await token if inspect.isawaitable(token) else token) or "").strip()
    except PegboardError:
        raise
    except Exception as error:
        raise ConfigError(f"{source} failed: {type(error).__name__}: {error}") from error


async def _run(session: Session, command: str, source: str) -> str:
    # It is the user's own command and needs their keychain, so it runs outside the sandbox, and
    # away from the workspace, whose files the agent can write.
    home = session.board.folders.config
    home.mkdir(parents=True, exist_ok=True)
    argv = ["cmd", "/c", command] if os.name == "nt" else ["/bin/sh", "-c", command]
    process = await session.processes.start(
        argv, cwd=home, env=session.board.environ, pipes=True, unconfined=True
    )
    assert process.stdin
    process.stdin.close()
    output = bytearray()

    def keep(data: bytes) -> None:
        output.extend(data[: MAX_OUTPUT_BYTES - len(output)])  # Only the first line is wanted.

    status = await process.communicate(keep, COMMAND_SECONDS)
    if status is None:
        raise ConfigError(f"{source} took over {COMMAND_SECONDS} seconds.")
    if status:  # What it printed is not shown, as that may hold the key.
        raise ConfigError(f"{source} failed with status {status}. Run it yourself to see why.")
    return output.decode(errors="replace").strip().partition("\n")[0].strip()
