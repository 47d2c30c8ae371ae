"""What all providers that speak HTTP share. A subclass adds one wire format."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pegboard import (
    ConfigError,
    Json,
    Message,
    Model,
    Piece,
    Provider,
    ProviderError,
    Reply,
    Request,
    Session,
    TextDelta,
    ThinkingDelta,
    estimate_tokens,
    suggest,
)
from pegboard_openai._body import Body
from pegboard_openai._endpoint import Endpoint, is_local
from pegboard_openai._failures import failure
from pegboard_openai._framing import Lines, ServerEvents
from pegboard_openai._keys import find_key, redact
from pegboard_openai._textual import calls_as_text, tools_as_text, with_calls_from_text

if TYPE_CHECKING:
    from pegboard_openai._http import Connection

Deltas = Sequence[TextDelta | ThinkingDelta]

LOOKUP_SECONDS = 15
LOCAL_LOOKUP_SECONDS = 3
LOCAL_STALL_SECONDS = 900
SMALL_PARAMETERS = 7e9
SMALLEST_WINDOW = 1000
MAX_ERROR_LENGTH = 600
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Reader(ABC):
    """Builds one reply from the events of a stream."""

    ended = False
    """The stream's last event has come."""

    @abstractmethod
    def feed(self, event: Json) -> Deltas: ...

    @abstractmethod
    def reply(self) -> Reply | None:
        """None if the stream stopped short."""


class HttpProvider(Provider):
    path: str
    history_field = "messages"
    framing: type[Lines] = ServerEvents

    def __init__(self, session: Session, name: str, endpoint: Endpoint) -> None:
        self.session, self.name, self.endpoint = session, name, endpoint
        # `base_url` belongs to the configured model. No other provider's key may go there.
        chosen = (session.config.model or "openai-compatible").partition("/")[0]
        self.told_url = session.config.base_url if name == chosen else None
        self.base_url = self.told_url or endpoint.base_url or ""
        self.local = is_local(self.base_url)
        self.needs_key = bool(endpoint.key_variable or endpoint.key_command)
        self.order = 10 if self.told_url else self.order if self.needs_key else 70
        if self.local:
            self.stall_seconds = LOCAL_STALL_SECONDS
        if endpoint.key_variable and endpoint.default_model:
            self.hint = f"For {name}, set {endpoint.key_variable}."
        self.without_calls: set[str] = set()
        """The ids of the models that are known to have no native calls."""
        self._key: str | None = None
        self._bodies: dict[bool, Body] = {}
        self._warned_of_cut = False

    # The wire format

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """The body of a request, with only what precedes the messages under `history_field`."""

    @abstractmethod
    def items(self, message: Message, after: str) -> list[Json]:
        """A message on the wire. `after` is the role of the one before it."""

    @abstractmethod
    def reader(self) -> Reader: ...

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    async def listing(self) -> list[Model]:
        return [self._listed(entry) for entry in (await self.fetch("/models"))["data"]]

    def _listed(self, entry: Json) -> Model:
        facts = entry | (entry.get("meta") or {})
        names = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")
        window = next((int(facts[name]) for name in names if facts.get(name)), None)
        model_id = entry["id"].removeprefix("models/") if self.name == "gemini" else entry["id"]
        return self.describe(model_id, window, facts.get("n_params"))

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
        await self.key()
        # Only a local server knows the window that it was started with. Asking takes a request,
        # which a bare URL is spared.
        if self.local and not self.needs_key and self.name != "openai-compatible":
            with suppress(ProviderError, *MALFORMED):
                return {model.id: model for model in await self.listing()}[model_id]
        return self.describe(model_id)

    async def default_model(self) -> str | None:
        if self.endpoint.default_model and self.needs_key:
            return self.endpoint.default_model if self._at_hand else None
        with suppress(ProviderError):
            ids = [model.id for model in await self.models() if "embed" not in model.id]
            return (self.endpoint.default_model or ids[0]) if ids else None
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
        may_look = self.told_url or not self.local or self.session.config.find_servers
        return bool(self.base_url and may_look)

    # Requests

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        native = self.endpoint.native_calls
        native = request.model.id not in self.without_calls if native is None else native
        body, reader = self._body(request, native), self.reader()
        try:
            async with aclosing(self.exchange(body, reader)) as deltas:
                async for delta in deltas:
                    yield delta
            reply = reader.reply()
        except (ProviderError, *MALFORMED) as error:
            raise await self._with_fix(self.safe(error), request.model.id) from None
        if reply:
            self._check_not_cut(request, reply, len(body))
            yield with_calls_from_text(reply, request) if self.local or not native else reply

    async def exchange(self, body: bytes, reader: Reader) -> AsyncGenerator[Piece, None]:
        framing, headers = self.framing(), await self._all_headers()
        async with self._connection.open(self.path, headers, body) as response:
            if response.status != 200:
                raise failure(await response.text(), response.status, response.headers)
            if (kind := response.headers.get("content-type", "")).startswith(framing.not_streams):
                text = await response.text()
                if '"error"' in text:
                    raise failure(text)
                raise ProviderError(f"The server sent {kind}, not a stream. Check the base URL.")
            async for chunk in response.chunks:
                for data in framing.feed(chunk):
                    if data == b"[DONE]":
                        reader.ended = True
                    else:
                        for delta in reader.feed(json.loads(data.decode(errors="replace"))):
                            yield delta
                    if reader.ended:
                        await response.drain()
                        return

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

    def _body(self, request: Request, native: bool) -> bytes:
        def items(message: Message, after: str) -> list[Json]:
            return self.items(message if native else calls_as_text(message), after)

        body = self._bodies.setdefault(native, Body(self.history_field, items))
        fields = self.fields(request if native else tools_as_text(request))
        return body.encode(fields | self.endpoint.body, request)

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

    def _check_not_cut(self, request: Request, reply: Reply, body_bytes: int) -> None:
        """Some servers drop the start of a prompt that does not fit, and say nothing."""
        read = reply.usage.input
        if self._warned_of_cut or not SMALLEST_WINDOW <= read < body_bytes / 7:
            return
        opening = Message.user(f"{request.system}{request.tools}")
        if read < (sent := estimate_tokens([opening, *request.messages])) / 2:
            self._warned_of_cut = True
            self.session.warn(
                f"{self.name} read {read:,} tokens of about {sent:,}, so it may be cutting the "
                "prompt. Give the server a larger context, or set context_window to its size."
            )


def short_id(id: str, valid: str, length: int = 24) -> str:
    """A call's id, or a steady stand-in if another vendor made one that this API refuses."""
    return id if re.fullmatch(valid, id) else hashlib.sha256(id.encode()).hexdigest()[:length]
