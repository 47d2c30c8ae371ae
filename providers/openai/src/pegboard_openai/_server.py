"""A model server: getting in, and finding out what it has."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pegboard import (
    Board,
    ConfigError,
    Json,
    Model,
    Provider,
    ProviderError,
    Session,
    suggest,
)
from pegboard_openai._endpoint import Endpoint, is_local
from pegboard_openai._failures import failure
from pegboard_openai._keys import find_key, redact

if TYPE_CHECKING:
    from pegboard_openai._http import Connection

LOOKUP_SECONDS = 15
LOCAL_LOOKUP_SECONDS = 3
LOCAL_STALL_SECONDS = 900
SMALL_PARAMETERS = 7e9
MAX_ERROR_LENGTH = 600
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ServerProvider(Provider):
    def __init__(
        self, session: Session, name: str, endpoint: Endpoint, guessed: bool = False
    ) -> None:
        """`guessed` means that nobody has said that there is a server at this address."""
        self.session, self.name, self.endpoint = session, name, endpoint
        self.told_url = session.config.base_url if name == _moved(session.board) else None
        self.base_url = self.told_url or endpoint.base_url or ""
        self._may_look = bool(self.told_url) or not guessed or session.config.find_servers
        self.local = is_local(self.base_url)
        self.needs_key = bool(endpoint.key_variable or endpoint.key_command)
        self.order = 10 if self.told_url else self.order if self.needs_key else 70
        if self.local:
            self.stall_seconds = LOCAL_STALL_SECONDS
        if endpoint.key_variable and endpoint.default_model:
            self.hint = f"For {name}, set {endpoint.key_variable}."
        self._key: str | None = None

    # Models

    def describe(
        self, id: str, window: int | None = None, parameters: int | None = None, images: bool = True
    ) -> Model:
        """A model as its server tells of it, unless the config says otherwise."""
        found = Model(f"{self.name}/{id}", window, 0 < (parameters or 0) < SMALL_PARAMETERS, images)
        told = self.endpoint.given.items()
        return replace(found, **{key: value for key, value in told if key in vars(found)})

    async def load(self, model_id: str) -> Model:
        if not self.base_url:
            raise ConfigError(
                f"{self.name} needs the address of a server. Pass --base-url URL with --model, or "
                f"set plugins.openai.endpoints.{self.name}.base_url."
            )
        address = re.match(r"https?://(?:\[.+\]|[^/:]+)(?::(\d{1,5}))?([/?]|$)", self.base_url)
        if not address or int(address[1] or 0) > 65535:
            raise ConfigError(f"The base URL of {self.name} must be like http://HOST:PORT/v1.")
        await self.key()
        # Only a local server knows the window that it was started with, and its model's size.
        if self.local and not self.needs_key:
            with suppress(ProviderError, *MALFORMED):
                listed = await self.listing()
                if len(listed) == 1:  # llama.cpp answers to any name with the one that it has.
                    return replace(listed[0], name=f"{self.name}/{model_id}")
                return {model.id: model for model in listed}[model_id]
        return self.describe(model_id)

    async def default_model(self) -> str | None:
        if self.endpoint.default_model and self.needs_key:
            return self.endpoint.default_model if self._at_hand else None
        with suppress(ProviderError):
            if ids := [model.id for model in await self.models() if "embed" not in model.id]:
                return self.endpoint.default_model or ids[0]
        if self.told_url:  # Falling through to a vendor would send the work somewhere unasked.
            raise ConfigError(f"The base URL lists no models. Pass --model {self.name}/NAME.")
        return None

    async def models(self) -> Sequence[Model]:
        try:
            return await self.listing() if self._at_hand else []
        except (ProviderError, *MALFORMED) as error:
            if self.local and not self.needs_key:
                return []  # Nothing is running there, or something else is.
            raise self.safe(error) from None

    @property
    def _at_hand(self) -> bool:
        if self.needs_key:
            variable = self.session.board.environ.get(self.endpoint.key_variable or "", "")
            return bool(self.base_url and (self.endpoint.key_command or variable.strip()))
        return bool(self.base_url) and self._may_look

    async def listing(self) -> list[Model]:
        return [self._listed(entry) for entry in (await self.fetch("/models"))["data"]]

    def _listed(self, entry: Json) -> Model:
        facts = entry | (entry.get("meta") or {})
        names = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")
        window = next((int(facts[name]) for name in names if facts.get(name)), None)
        model_id = entry["id"].removeprefix("models/") if self.name == "gemini" else entry["id"]
        return self.describe(model_id, window, facts.get("n_params"))

    # Getting in

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    async def fetch(self, path: str, fields: Json | None = None) -> Any:
        """The JSON at a path: got, or posted for if there are `fields`."""
        body = None if fields is None else json.dumps(fields).encode()
        headers, connection = await self._all_headers(), self._connection
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(LOCAL_LOOKUP_SECONDS if self.local else LOOKUP_SECONDS),
                connection.open(path, headers, body) as response,
            ):
                if response.status != 200:
                    raise failure(await response.text(), response.status)
                return json.loads(await response.text())
        raise ProviderError(f"{connection.address} does not answer.", "transient")

    async def key(self) -> str:
        if self._key is None:
            self._key = await find_key(self.session, self.name, self.endpoint)
        return self._key

    def secrets(self) -> list[str]:
        return [self._key or "", *(value.split()[-1] for value in self._own_headers.values())]

    async def close(self) -> None:
        if "_connection" in vars(self):
            await self._connection.close()

    @cached_property
    def _connection(self) -> Connection:
        from pegboard_openai._http import Connection

        return Connection(self.base_url, self.session.board.environ)

    @property
    def _own_headers(self) -> dict[str, str]:
        return {name.lower(): text for name, text in self.endpoint.headers.items() if text.strip()}

    async def _all_headers(self) -> dict[str, str]:
        return self.headers(await self.key()) | self._own_headers

    # Failures

    def safe(self, error: Exception) -> ProviderError:
        """Servers quote the key that they refuse."""
        if not isinstance(error, ProviderError):
            return ProviderError(f"{self.name} sent something that is not its API.", "transient")
        text = redact(str(error), self.secrets())[:MAX_ERROR_LENGTH]
        return ProviderError(text, error.kind, retry_after=error.retry_after)

    async def _with_fix(self, error: ProviderError, model_id: str) -> ProviderError:
        if error.kind == "auth":
            self._key = None  # A command may give a fresh one next time.
            source = "its key_command" if self.endpoint.key_command else self.endpoint.key_variable
            fix = f"Check {source}." if source else "Give it a key_variable in the config."
            return ProviderError(f"{self.name} wants a valid key. {fix} {error}", "auth")
        return await self.no_such_model(model_id, error) if error.kind == "model" else error

    async def no_such_model(self, model_id: str, error: ProviderError) -> ProviderError:
        try:
            known = [model.id for model in await self.listing()]
        except (ProviderError, *MALFORMED):
            return ProviderError(f"{error} Check the model's name and the base URL.", "model")
        if model_id in known:
            return error
        hint = suggest(model_id, known)
        return ProviderError(f"{self.name} has no model {model_id}.{hint}", "model")


def _moved(board: Board) -> str:
    """The provider that `base_url` is for. No other's key may go there.

    An address stays with the model that it was set beside, even if a later layer names another.
    """
    beside = None
    for layer in board.layers:
        if layer.source == "PEGBOARD_BASE_URL":  # Each variable is a layer of its own.
            beside = board.environ.get("PEGBOARD_MODEL")
        elif "base_url" in layer.values:
            beside = layer.values.get("model")
    chosen = beside or board.config.model or board.config.roles.get("coder")
    return (chosen or "openai-compatible").partition("/")[0]
