"""Ollama's /api/chat."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pegboard import (
    Block,
    Call,
    ConfigError,
    Image,
    Json,
    Message,
    Model,
    ProviderError,
    Reply,
    Request,
    Session,
    Text,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard_llm import Delta, Endpoint, HttpProvider, Reader, provider_error

# Memory is set aside for the whole window, so a model's own, often 128k or more, is too much.
DEFAULT_WINDOW = 32_768
LEVELS = {"minimal": "low", "xhigh": "high", "max": "high"}


class OllamaProvider(HttpProvider):
    path = "/api/chat"
    embeddings_path = "/v1/embeddings"
    stream_format = "ndjson"
    hint = "For ollama, start its server and pull a model."

    def __init__(self, session: Session, endpoint: Endpoint, url_is_guess: bool) -> None:
        super().__init__(session, "ollama", endpoint, url_is_guess=url_is_guess)
        self.base_url = self.base_url.rstrip("/").removesuffix("/v1")
        self._without_tools: set[str] = set()
        self._with_thinking: set[str] = set()
        self._tools_by_call: dict[str, str] = {}

    async def list_models(self) -> list[Model]:
        names = [each["model"] for each in (await self.fetch("/api/tags"))["models"]]
        return [self.describe(name.removesuffix(":latest")) for name in names]

    async def models(self) -> list[Model]:
        models = []
        for model in await super().models():
            with suppress(ConfigError):
                models.append(await self.load(model.id))
        return models

    async def load(self, model_id: str) -> Model:
        try:
            shown = await self.fetch("/api/show", {"model": model_id})
        except ValueError:
            raise ConfigError("What answers at ollama's address is not Ollama.") from None
        except ProviderError as error:
            if error.kind == "model":
                missing = await self.explain_missing_model(model_id, error)
                raise ConfigError(f"{missing} To fetch it, run: ollama pull {model_id}") from None
            raise ConfigError(f"{error} Is `ollama serve` running?") from None
        facts, can = shown.get("model_info") or {}, shown.get("capabilities") or ("tools", "vision")
        if "tools" not in can:
            self._without_tools.add(model_id)
        if "thinking" in can:
            self._with_thinking.add(model_id)
        trained = facts.get(f"{facts.get('general.architecture')}.context_length")
        window = min(trained or DEFAULT_WINDOW, DEFAULT_WINDOW)
        parameters = facts.get("general.parameter_count")
        return self.describe(model_id, window, parameters, "vision" in can)

    def has_native_calls(self, model_id: str) -> bool:
        return model_id not in self._without_tools

    def request_fields(self, request: Request) -> Json:
        options = {
            "num_ctx": request.model.context_window,
            "num_predict": request.max_output_tokens,
            "temperature": request.temperature,
        }
        fields: Json = {"model": request.model.id, "stream": True}
        fields["options"] = {key: value for key, value in options.items() if value is not None}
        if request.effort and request.model.id in self._with_thinking:
            # Only gpt-oss takes a level. For the rest, thinking is on or off.
            level = LEVELS.get(request.effort, request.effort)
            fields["think"] = level != "none" and (level if "gpt-oss" in request.model.id else True)
        if request.tools:
            fields["tools"] = [_function(tool) for tool in request.tools]
        if request.system:
            fields["messages"] = [{"role": "system", "content": request.system}]
        return fields

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
                | {"tool_name": self._tools_by_call.get(result.call_id, "")}
                | _images(result.images)
                for result in message.results
            ]
        item = {"role": message.role, "content": message.text} | _images(message.blocks)
        if thoughts := [block.text for block in message.blocks if isinstance(block, Thinking)]:
            item["thinking"] = "".join(thoughts)
        if message.calls:
            self._tools_by_call = {call.id: call.name for call in message.calls}
            item["tool_calls"] = [
                {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
        return [item]

    def reader(self) -> Reader:
        return OllamaReader()


def _function(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _images(blocks: Iterable[Block]) -> Json:
    images = [block.base64 for block in blocks if isinstance(block, Image)]
    return {"images": images} if images else {}


class OllamaReader(Reader):
    def __init__(self) -> None:
        self._text: list[str] = []
        self._thoughts: list[str] = []
        self._calls: list[Call] = []
        self._last: Json = {}

    def feed(self, event: Json) -> Sequence[Delta]:
        if event.get("error"):
            raise provider_error(event)
        self._last, self.ended = event, bool(event.get("done"))
        message = event.get("message") or {}
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
            self._calls.append(Call.parse(name, json.dumps(arguments), call.get("id") or ""))
        self._thoughts.append(thought := message.get("thinking") or "")
        self._text.append(text := message.get("content") or "")
        return ThinkingDelta(thought), TextDelta(text)

    def reply(self) -> Reply | None:
        if not self.ended:
            return None
        said = (Thinking("".join(self._thoughts)), Text("".join(self._text)))
        blocks = (*(block for block in said if block.text), *self._calls)
        names = ("prompt_eval_count", "prompt_eval_cached_count", "eval_count")
        prompt, cached, output = (self._last.get(name) or 0 for name in names)
        usage = Usage(max(prompt - cached, 0), cached, output=output)
        return Reply(blocks, usage, self._last.get("done_reason") == "length")
