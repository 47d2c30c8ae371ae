"""The Messages API."""

import json
from collections.abc import Iterable, Sequence

from pegboard import (
    Block,
    Call,
    Image,
    Json,
    Message,
    Model,
    ProviderError,
    Reply,
    Request,
    Result,
    Session,
    Text,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard_anthropic._listing import listed_facts
from pegboard_llm import (
    Delta,
    Endpoint,
    HttpProvider,
    Reader,
    newest_model,
    provider_error,
    valid_call_id,
)

LINES = ("opus", "sonnet", "haiku")
OUTPUT_TOKENS = 32_000  # For a model whose limit is unknown
CACHED = {"type": "ephemeral"}
SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}
BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_000}
LARGEST_BUDGET = 28_000


class MessagesProvider(HttpProvider):
    order = 40
    lists_facts = True
    can_search = True

    def __init__(self, session: Session, name: str, endpoint: Endpoint) -> None:
        super().__init__(session, name, endpoint)
        # Anthropic's SDKs take a base URL without /v1, and others' one with it.
        version = "" if self.base_url.rstrip("/").endswith("/v1") else "/v1"
        self.path, self.models_path = f"{version}/messages", f"{version}/models?limit=1000"

    async def load(self, model_id: str) -> Model:
        newest = newest_model(f"claude-{model_id}") if model_id in LINES else None
        return await super().load(newest or model_id)

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def model_facts(self, entry: Json) -> Json:
        return listed_facts(entry)

    def request_fields(self, request: Request) -> Json:
        limit = request.max_output_tokens or request.model.max_output_tokens or OUTPUT_TOKENS
        fields: Json = {"model": request.model.id, "stream": True, "max_tokens": limit}
        fields |= _thinking(request, limit)
        if request.temperature is not None and request.effort in (None, "none"):
            fields["temperature"] = request.temperature  # Thinking forbids one.
        if request.web_search:
            fields["tools"] = [SEARCH]
        elif request.tools:
            fields["tools"] = [self._tool(tool) for tool in request.tools]
        if request.system:
            fields["system"] = [{"type": "text", "text": request.system}]
        # Writing to the cache costs extra, and only a conversation is sent twice. One breakpoint
        # ends the prompt, which outlives compaction. The server moves the other to the last block.
        if request.is_conversation:
            fields["cache_control"] = CACHED
            if request.system:
                fields["system"][0]["cache_control"] = CACHED
        return fields

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        role = "assistant" if message.role == "assistant" else "user"
        content = _content(message.blocks)
        return [{"role": role, "content": content}] if content else []

    def reader(self) -> Reader:
        return MessagesReader()

    def _tool(self, tool: ToolSpec) -> Json:
        fields = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
        # Otherwise each argument is held back until it is whole, and a long file looks stalled.
        is_eager = "eager_input_streaming" not in self.omitted
        return fields | ({"eager_input_streaming": True} if is_eager else {})


def _thinking(request: Request, limit: int) -> Json:
    model, effort = request.model, request.effort
    if effort is None and not (model.efforts and request.is_conversation):
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if model.thinking_budget:
        budget = min(BUDGETS.get(effort or "medium", LARGEST_BUDGET), limit * 7 // 8)
        enough = budget >= BUDGETS["minimal"]
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if enough else {}
    # Unless it is asked for, new models' thinking is hidden, and with it their notes between calls.
    fields = {"thinking": {"type": "adaptive", "display": "summarized"}}
    if effort:
        fields["output_config"] = {"effort": "low" if effort == "minimal" else effort}
    return fields


def _content(blocks: Iterable[Block]) -> list[Json]:
    return [part for block in blocks if (part := _part(block))]


def _part(block: Block) -> Json | None:
    match block:
        case Text(text=text) if text.strip():
            return {"type": "text", "text": text}
        case Image():
            source = {"type": "base64", "media_type": block.media_type, "data": block.base64}
            return {"type": "image", "source": source}
        case Thinking(opaque={"signature": signature}):
            return {"type": "thinking", "thinking": block.text, "signature": signature}
        case Thinking(opaque={"data": data}):
            return {"type": "redacted_thinking", "data": data}
        case Call():
            call = {"type": "tool_use", "id": _call_id(block.id), "name": block.name}
            return call | {"input": block.arguments}
        case Result():
            return {
                "type": "tool_result",
                "tool_use_id": _call_id(block.call_id),
                "content": _content([Text(block.text), *block.images]),
                "is_error": block.status != "ok",
            }
    return None


def _call_id(id: str) -> str:
    return valid_call_id(id, r"[A-Za-z0-9_-]{1,64}")


class MessagesReader(Reader):
    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Json, list[str]]] = {}
        self._usage: Json = {}
        self._stop = ""
        self._stop_details: Json = {}

    def feed(self, event: Json) -> Sequence[Delta]:
        match event.get("type", "error" if "error" in event else ""):
            case "content_block_delta":
                return (self._add(*self._blocks[event["index"]], event["delta"]),)
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"], []
            case "message_start":
                return (self._count(event["message"]),)
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
                self._stop_details = event["delta"].get("stop_details") or self._stop_details
                return (self._count(event),)
            case "ping":  # The model is at work, as when it thinks unseen.
                return (TextDelta(""),)
            case "message_stop":
                self.ended = True
            case "error":
                raise provider_error(event)
        return ()

    def reply(self) -> Reply | None:
        if not (self._stop or self.ended):
            return None
        if self._stop == "refusal":
            raise ProviderError(_refusal(self._stop_details))
        blocks = (_block(start, "".join(parts)) for start, parts in self._blocks.values())
        cut_off = self._stop in ("max_tokens", "model_context_window_exceeded")
        return Reply(tuple(filter(None, blocks)), self._count({}), cut_off)

    def _count(self, holder: Json) -> Usage:
        """Counts are running totals, and exclude one another already."""
        self._usage |= {key: count for key, count in (holder.get("usage") or {}).items() if count}
        names = ("input", "cache_read_input", "cache_creation_input", "output", "thinking")
        counts = self._usage | self._usage.get("output_tokens_details", {})
        searches = counts.get("server_tool_use", {}).get("web_search_requests") or 0
        fresh, read, written, output, thinking = (counts.get(f"{n}_tokens", 0) for n in names)
        return Usage(fresh, read, written, output, thinking, searches)

    def _add(self, start: Json, parts: list[str], delta: Json) -> TextDelta | ThinkingDelta:
        match delta["type"]:
            case "text_delta":
                parts.append(delta["text"])
                return TextDelta(delta["text"])
            case "thinking_delta":
                parts.append(delta["thinking"])
                return ThinkingDelta(delta["thinking"])
            case "input_json_delta":
                parts.append(delta["partial_json"])
            case "signature_delta":
                start["signature"] = (start.get("signature") or "") + delta["signature"]
        return TextDelta("")


def _refusal(details: Json) -> str:
    category = f" ({details['category']})" if details.get("category") else ""
    reason = f": {details['explanation'].rstrip('. ')}" if details.get("explanation") else ""
    return f"The model declined to go on{category}{reason}. Reword the request, or switch models."


def _block(start: Json, streamed: str) -> Block | None:
    match start["type"]:
        case "text":
            return Text(start.get("text", "") + streamed)
        case "thinking":
            signed = {"signature": start["signature"]} if start.get("signature") else None
            return Thinking(start.get("thinking", "") + streamed, signed)
        case "redacted_thinking":
            return Thinking("", {"data": start["data"]})
        case "tool_use":
            arguments = streamed or json.dumps(start.get("input") or {})
            return Call.parse(start["name"], arguments, start.get("id") or "")
        case "web_search_tool_result" if isinstance(hits := start["content"], list):
            found = "".join(f"{hit['title']}: {hit['url']}\n" for hit in hits)
            return Text(f"\n{found}\n")
    return None
