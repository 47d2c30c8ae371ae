"""A provider for a model server. A subclass adds the wire format."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import urlsplit

from pegboard import (
    ConfigError,
    Json,
    Message,
    Model,
    Notice,
    Piece,
    Provider,
    ProviderError,
    Request,
    Session,
    Usage,
    suggest,
)
from pegboard_llm._credentials import Credentials
from pegboard_llm._endpoint import Endpoint, base_url_override, check_base_url, is_local
from pegboard_llm._errors import MALFORMED
from pegboard_llm._framing import Lines, ServerEvents
from pegboard_llm._key_store import address_of
from pegboard_llm._listing import Listing, checked, is_small, usual_facts
from pegboard_llm._reader import Delta, Reader, read_stream
from pegboard_llm._streamer import Streamer
from pegboard_llm._table import table_facts
from pegboard_llm._transport import Transport

LOOKUP_SECONDS = 15
LOCAL_LOOKUP_SECONDS = 3
EMBEDDING_SECONDS = 60
LOCAL_STALL_SECONDS = 900
MODEL_SETTINGS = ("context_window", "small", "images", "freeform_tools")


class HttpProvider(Provider):
    """Streaming, keys and errors for any API. Set `path`, and write the abstract methods."""

    path: str
    """Where a request is posted, after the base URL."""
    history_field: str = "messages"
    """The request's field for the conversation."""
    stream_format: Literal["sse", "ndjson"] = "sse"
    models_path: str = "/models"
    embeddings_path: str = "/embeddings"
    lists_facts: bool = False
    """Whether the listing says what each model takes. If so, it is fetched daily, and cached."""
    can_search: bool = False
    """Whether `request_fields` honours a request's `web_search`."""

    def __init__(
        self,
        session: Session,
        name: str,
        endpoint: Endpoint,
        *,
        token: Callable[[bool], Awaitable[str | None] | str | None] | None = None,
        url_is_guess: bool = False,
    ) -> None:
        """`token(refresh)` gives an access token, or None if the user has not signed in.

        With `url_is_guess`, the server is looked for only if `find_servers` is on.
        """
        self.session, self.name, self.endpoint = session, name, endpoint
        self._override = base_url_override(session.board, name)
        gateway = session.board.environ.get(endpoint.url_variable or "", "").strip()
        self._uses_gateway = bool(gateway) and not self._override
        self.base_url = self._override or gateway or endpoint.base_url or ""
        self._may_probe = bool(self._override) or not url_is_guess or session.config.find_servers
        self._is_local = is_local(self.base_url)
        self.address = address_of(self.base_url)
        """The base URL as it may be shown. A stored key is sent only to the one that it is for."""
        self._credentials = Credentials(session, name, endpoint, token, self.address)
        self._transport = Transport(self, self._credentials)
        self._streamer = Streamer(
            self,
            is_local=self._is_local,
            schema_fields=self._schema_fields,
            on_response=self._refresh_listing,
            explain=self._with_advice,
        )
        self._listing = Listing(session.board.folders.cache, name, self.base_url)
        self.omitted = set(endpoint.omit or ())
        """The fields that the user has said to leave out, or that the server has refused."""
        if self._override or not self._credentials.required:
            self.order = 10 if self._override else 70
        elif not (token or self._credentials.is_given):
            self.order = 60  # Whoever has any provider's variable set never waits for a keyring.
        if self._is_local:
            self.stall_seconds = LOCAL_STALL_SECONDS
        if endpoint.key_variable and endpoint.default_model and not self.hint:
            login = self._credentials.login and f", or run: {self._credentials.login}"
            self.hint = f"For {name}, set {endpoint.key_variable}{login or '.'}"

    # The wire format

    @abstractmethod
    def request_fields(self, request: Request) -> Json:
        """A request's body without its messages, which are appended to `history_field`."""

    @abstractmethod
    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        """A message as items of `history_field`. The result is kept for later requests."""

    @abstractmethod
    def reader(self) -> Reader:
        """A new reader, for one response."""

    # To override where a server differs

    def headers(self, key: str) -> dict[str, str]:
        """The headers of every request, in lower case. `key` is empty if none is needed."""
        return {"authorization": f"Bearer {key}"} if key else {}

    async def list_models(self) -> list[Model]:
        """Ask the server for its models. This reads OpenAI's `/models`."""
        entries = (await self.fetch(self.models_path))["data"]
        self._listing.facts = {entry["id"]: checked(self.model_facts(entry)) for entry in entries}
        if self.lists_facts and not self._is_own_server:
            self._listing.save()
        return [self.describe(id) for id in self._listing.facts]

    def model_facts(self, entry: Json) -> Json:
        """What an entry of the listing says, as fields of `Model`. None stands for unknown."""
        return usual_facts(entry)

    def has_native_calls(self, model_id: str) -> bool:
        """If not, tools go in the prompt. The `native_calls` setting wins over this."""
        return True

    async def explain_missing_model(self, model_id: str, error: ProviderError) -> ProviderError:
        """The error to show when the server knows no such model. This suggests the nearest."""
        try:
            known = [model.id for model in await self.list_models()]
        except (ProviderError, *MALFORMED):
            return ProviderError(f"{error} Check the model's name and the base URL.", "model")
        if model_id in known:
            return error
        hint = suggest(model_id, known)
        return ProviderError(f"{self.name} has no model {model_id}.{hint}", "model")

    def secrets(self) -> list[str]:
        """What to cut out of errors, since servers quote the key that they reject."""
        return self._credentials.secrets(self.base_url)

    async def exchange(self, body: bytes, reader: Reader) -> AsyncGenerator[Delta, None]:
        """Post the body, and feed the response to the reader. Override it to use an SDK."""
        framing = ServerEvents() if self.stream_format == "sse" else Lines()
        async with (
            self._transport.open(self.path, body) as response,
            aclosing(read_stream(response, framing, reader)) as deltas,
        ):
            async for delta in deltas:
                yield delta

    # To call

    def describe(
        self, id: str, window: int | None = None, parameters: int | None = None, images: bool = True
    ) -> Model:
        """A model with these facts. The settings win over them; the listing and table add more."""
        facts = checked(table_facts(self.name, id)) | self._listing.facts.get(id, {})
        facts |= checked({"context_window": window, "small": is_small(parameters) or None})
        facts["images"] = images and facts.get("images", True)
        facts["web_search"] = self.can_search and facts.get("web_search", False)
        facts |= checked({key: getattr(self.endpoint, key) for key in MODEL_SETTINGS})
        return Model(f"{self.name}/{id}", **facts)

    async def fetch(self, path: str, fields: Json | None = None) -> Any:
        """GET the JSON at a path, or POST `fields` for it. `ValueError` if it is not JSON."""
        seconds = LOCAL_LOOKUP_SECONDS if self._is_local else LOOKUP_SECONDS
        try:
            return await self._transport.fetch(path, fields, seconds)
        except TimeoutError:
            silent = f"{self._transport.connection.address} does not answer."
            raise ProviderError(silent, "transient") from None
        except ProviderError as error:
            raise self._transport.redacted(error) from None

    async def key(self) -> str:
        """The key or token, or "" if none is needed. `ConfigError` if it is missing."""
        return await self._credentials.require(self.hint)

    @property
    def key_source(self) -> str:
        """The variable, command or store that gives the key, in words. Empty if none does."""
        return self._credentials.source

    # The methods of Provider

    async def load(self, model_id: str) -> Model:
        if not self.base_url:
            fix = "Pass --base-url URL with --model, or set its base_url in the config."
            raise ConfigError(f"{self.name} needs the address of a server. {fix}")
        check_base_url(self.base_url, self.name)
        await self.key()
        if self._uses_gateway and not self.session.parent:
            self._uses_gateway = False  # Say it once.
            host, variable = urlsplit(self.base_url).hostname, self.endpoint.url_variable
            self.session.emit(Notice(f"Requests to {self.name} go to {host}, as {variable} says."))
        # Only a local server knows the window that it was started with, and its model's size.
        if self._is_own_server:
            with suppress(ProviderError, *MALFORMED):
                listed = await self.list_models()
                if len(listed) == 1:  # llama.cpp answers to any name with the one that it has.
                    return replace(listed[0], name=f"{self.name}/{model_id}")
                return {model.id: model for model in listed}[model_id]
        return self.describe(model_id)

    async def default_model(self) -> str | None:
        if self.endpoint.default_model and self._credentials.required:
            return self.endpoint.default_model if await self._is_configured() else None
        with suppress(ProviderError):
            if ids := [model.id for model in await self.models() if "embed" not in model.id]:
                return self.endpoint.default_model or ids[0]
        if self._override:  # Falling through to a vendor would send the work somewhere unasked.
            raise ConfigError(f"The base URL lists no models. Pass --model {self.name}/NAME.")
        return None

    async def models(self) -> Sequence[Model]:
        try:
            return await self.list_models() if await self._is_configured() else []
        except (ProviderError, *MALFORMED) as error:
            if self._is_own_server:
                return []  # Nothing is running there, or something else is.
            raise self._transport.redacted(error) from None

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        async with aclosing(self._streamer.stream(request)) as pieces:
            async for piece in pieces:
                yield piece

    async def embed(self, model_id: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        fields = {"model": model_id, "input": list(texts)}
        try:
            answer = await self._transport.fetch(self.embeddings_path, fields, EMBEDDING_SECONDS)
            rows = {row.get("index", at): row["embedding"] for at, row in enumerate(answer["data"])}
            vectors = [list(map(float, rows[at])) for at in range(len(texts))]
            return vectors, Usage(fresh=int((answer.get("usage") or {}).get("prompt_tokens", 0)))
        except TimeoutError:
            raise ProviderError(f"{self.name}/{model_id} has stalled.", "transient") from None
        except (ProviderError, *MALFORMED) as error:
            raise self._transport.redacted(error) from None

    async def close(self) -> None:
        await self._listing.close()
        await self._transport.close()

    @property
    def _is_own_server(self) -> bool:
        return self._is_local and not self._credentials.required

    def _refresh_listing(self) -> None:
        """Called once a request has been answered, so that it never holds up the first."""
        if self.lists_facts and not self._is_own_server:
            self._listing.refresh_if_stale(self._learn_from_listing)

    async def _learn_from_listing(self) -> None:
        await self.list_models()
        session, old = self.session, self.session.model
        if old.name == f"{self.name}/{old.id}":
            new = self.describe(old.id)
            window = session.config.context_window or new.context_window or old.context_window
            # The prompt and tools were chosen by `small`, so that cannot change in mid-session.
            session.model = replace(new, context_window=window, small=old.small)

    def _schema_fields(self, schema: Json) -> Json:
        """The fields that constrain a reply to a JSON Schema. Empty if the server has none."""
        return {}

    async def _is_configured(self) -> bool:
        if self.base_url and self._credentials.required:
            return await self._credentials.available()
        return bool(self.base_url) and self._may_probe

    async def _with_advice(self, cause: Exception, model_id: str) -> ProviderError:
        error = self._transport.redacted(cause)
        if error.kind == "auth":
            fix = self._credentials.rejected(self.hint)
            return ProviderError(f"{self.name} wants a valid key. {fix} {error}", "auth")
        return await self.explain_missing_model(model_id, error) if error.kind == "model" else error
