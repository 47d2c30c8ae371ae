"""One request to a model: choosing its form, reading the reply, and learning from a refusal."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Protocol

from pegboard import Json, Message, Piece, ProviderError, Request, Session, TextDelta
from pegboard_llm._body import Body, TruncationCheck
from pegboard_llm._endpoint import Endpoint
from pegboard_llm._errors import MALFORMED
from pegboard_llm._grammar import call_schema, constrain, unwrap_answer
from pegboard_llm._reader import Delta, Reader
from pegboard_llm._text_calls import calls_as_text, tools_as_text, with_calls_from_text
from pegboard_llm._think_tags import ThinkTags, without_think_tags

OPTIONAL_FIELDS = ("stream_options", "eager_input_streaming", "prompt_cache_key")


class WireFormat(Protocol):
    """The part of `HttpProvider` that its subclasses write or may override."""

    session: Session
    name: str
    endpoint: Endpoint
    history_field: str
    omitted: set[str]

    def request_fields(self, request: Request) -> Json: ...
    def encode_message(self, message: Message, previous_role: str) -> list[Json]: ...
    def reader(self) -> Reader: ...
    def has_native_calls(self, model_id: str) -> bool: ...
    def exchange(self, body: bytes, reader: Reader) -> AsyncGenerator[Delta, None]: ...


class Streamer:
    def __init__(
        self,
        provider: WireFormat,
        *,
        is_local: bool,
        schema_fields: Callable[[Json], Json],
        on_response: Callable[[], None],
        explain: Callable[[Exception, str], Awaitable[ProviderError]],
    ) -> None:
        """`explain(error, model_id)` gives the error as the user may see it."""
        self._provider, self._is_local = provider, is_local
        self._schema_fields, self._on_response, self._explain = schema_fields, on_response, explain
        self._bodies: dict[tuple[str, bool], Body] = {}
        self._truncation = TruncationCheck(provider.session, provider.name)
        self._refuses_schemas = False

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        provider = self._provider
        native, constraint = provider.endpoint.native_calls, {}
        if request.model.small and request.tools and not (native or self._refuses_schemas):
            constraint = self._schema_fields(call_schema(request))
        if constraint:
            request, native = constrain(request), False
        elif native is None:
            native = provider.has_native_calls(request.model.id)
        body, reader = self._body(request, bool(native), constraint), provider.reader()
        tags = ThinkTags()
        try:
            async with aclosing(provider.exchange(body, reader)) as deltas:
                async for delta in deltas:
                    self._on_response()
                    if not isinstance(delta, TextDelta):
                        yield delta
                        continue
                    # Constrained text is JSON, which is not for showing.
                    for part in [TextDelta("")] if constraint else tags.feed(delta):
                        yield part
            reply = reader.reply()
        except (ProviderError, *MALFORMED) as error:
            self._on_response()
            failed = await self._explain(error, request.model.id)
            # The session retries, now without what the server has refused.
            refused = {name for name in OPTIONAL_FIELDS if name in str(failed)} - provider.omitted
            if failed.kind == "request" and refused:
                provider.omitted, failed.kind = provider.omitted | refused, "transient"
            elif failed.kind == "request" and constraint:
                self._refuses_schemas, failed.kind = True, "transient"
            raise failed from None
        if not reply:
            return
        self._truncation.check(request, reply, len(body))
        reply = without_think_tags(reply)
        if self._is_local or not native:
            reply = with_calls_from_text(reply, request)
        if constraint:
            reply = unwrap_answer(reply)
            yield TextDelta(Message("assistant", reply.blocks).text)
        yield reply

    def _body(self, request: Request, native: bool, constraint: Json) -> bytes:
        provider = self._provider

        def encode(message: Message, previous_role: str) -> list[Json]:
            return provider.encode_message(
                message if native else calls_as_text(message), previous_role
            )

        body = self._bodies.setdefault(
            (request.model.id, native), Body(provider.history_field, encode)
        )
        fields = provider.request_fields(request if native else tools_as_text(request))
        fields = {name: value for name, value in fields.items() if name not in provider.omitted}
        return body.encode(fields | constraint | provider.endpoint.body, request)
