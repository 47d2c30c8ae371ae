"""LiteLLM takes and gives Chat Completions, so only the exchange itself differs."""

import asyncio
import importlib
import json
import logging
import os
import re
import warnings
from collections.abc import AsyncGenerator
from typing import Any

from pegboard import ConfigError, Json, Model, ProviderError, Request, suggest
from pegboard_llm import ChatProvider, Delta, Reader, provider_error

# Without these, LiteLLM downloads tables and reads whichever .env file it finds.
OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
NO_LIMIT_SECONDS = 86_400  # The session's stall timer does that job.


def _import_litellm() -> Any:
    for name, value in OFFLINE.items():
        os.environ.setdefault(name, value)
    litellm: Any = importlib.import_module("litellm")
    # It would write over the terminal, and its messages may quote a key.
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", module="litellm|pydantic")
    return litellm


class LiteLLMProvider(ChatProvider):
    _litellm: Any = None

    async def load(self, model_id: str) -> Model:
        self._litellm = await asyncio.to_thread(_import_litellm)
        route, _, name = model_id.partition("/")
        routes = [each.value for each in self._litellm.LlmProviders]
        if not name:
            raise ConfigError(f"Name the model as litellm/ROUTE/{route}.{suggest('', routes)}")
        if route not in routes and route not in self._litellm.openai_compatible_providers:
            raise ConfigError(f"LiteLLM has no route {route}.{suggest(route, routes)}")
        await self.key()
        known = self._litellm.model_cost
        facts = known.get(model_id) or known.get(name) or {}
        images = facts.get("supports_vision") is not False
        return self.describe(model_id, facts.get("max_input_tokens"), images=images)

    async def default_model(self) -> str | None:
        return self.endpoint.default_model

    async def models(self) -> list[Model]:
        return []  # It knows thousands, and cannot tell which of them would work.

    async def explain_missing_model(self, model_id: str, error: ProviderError) -> ProviderError:
        route = model_id.partition("/")[0]
        known = self._litellm.models_by_provider.get(route, ())
        names = {f"{route}/{name.removeprefix(f'{route}/')}" for name in known}
        return (
            error
            if model_id in names
            else ProviderError(f"{error}{suggest(model_id, names)}", "model")
        )

    def request_fields(self, request: Request) -> Json:
        fields = super().request_fields(request)
        if "claude" in request.model.id and request.is_conversation:
            places = ({"role": "system"}, {"index": -1})
            points = [{"location": "message", **place} for place in places]
            fields["cache_control_injection_points"] = points
        return fields

    def call_id(self, id: str) -> str:
        # LiteLLM carries Gemini's signatures inside ids, and drops them for other routes.
        return id if "__thought__" in id else super().call_id(id)

    def secrets(self) -> list[str]:
        named = {**os.environ, **self.endpoint.body}.items()
        found = (str(value) for name, value in named if re.search("(?i)key|token|secret", name))
        return [*super().secrets(), *found]

    async def exchange(self, body: bytes, reader: Reader) -> AsyncGenerator[Delta, None]:
        given = {
            "api_base": self.base_url,
            "api_key": await self.key(),
            "extra_headers": self.endpoint.headers,
        }
        arguments = {"drop_params": True, "max_retries": 0, "timeout": NO_LIMIT_SECONDS}
        arguments |= {name: value for name, value in given.items() if value} | json.loads(body)
        stream = None
        try:
            stream = await self._litellm.acompletion(**arguments)
            async for chunk in stream:
                for delta in reader.feed(chunk.model_dump(exclude_none=True)):
                    yield delta
        except ProviderError:
            raise
        except Exception as error:
            raise _as_provider_error(error) from None
        finally:
            if stream is not None:
                await stream.aclose()
        # On some routes it makes up a last chunk for a stream that was cut short.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise ProviderError("The connection ended before the reply did.", "transient")


def _as_provider_error(error: Exception) -> ProviderError:
    text = str(error).partition("\nTraceback")[0]
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    status = getattr(error, "status_code", 400)
    return provider_error({"message": text}, status if isinstance(status, int) else 400, headers)
