"""The Responses API. Nothing is stored on the server: reasoning travels encrypted, both ways."""

import json
import re
from collections.abc import Iterable, Sequence

from pegboard import (
    Block,
    Call,
    Image,
    Json,
    Message,
    ProviderError,
    Reply,
    Request,
    Result,
    Text,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard_llm import Delta, HttpProvider, Reader, provider_error, valid_call_id

WITHOUT_REASONING = r"(ft:)?(chat)?gpt-[34]|.*-chat"


class ResponsesProvider(HttpProvider):
    path = "/responses"
    history_field = "input"

    def request_fields(self, request: Request) -> Json:
        reasons = not re.match(WITHOUT_REASONING, request.model.id)
        fields = {
            "model": request.model.id,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"] if reasons else None,
            "reasoning": {"effort": request.effort, "summary": "auto"} if request.effort else None,
            "temperature": request.temperature,
            "max_output_tokens": request.max_output_tokens,
            "prompt_cache_key": self.session.id,
            "instructions": request.system or None,
            "tools": [_function(tool) for tool in request.tools] or None,
        }
        return {key: value for key, value in fields.items() if value is not None}

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        if message.role == "user":
            return [{"type": "message", "role": "user", "content": _parts(message.blocks)}]
        return [item for block in message.blocks if (item := _item(block))]

    def reader(self) -> Reader:
        return ResponsesReader()


def _function(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    # Strict mode, the default here, refuses a schema with optional arguments.
    return {"type": "function", **function, "strict": False}


def _data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def _parts(blocks: Iterable[Block]) -> list[Json]:
    return [
        {"type": "input_image", "image_url": _data_url(block), "detail": "auto"}
        if isinstance(block, Image)
        else {"type": "input_text", "text": block.text}
        for block in blocks
        if isinstance(block, Text | Image)
    ]


def _item(block: Block) -> Json | None:
    # Items go back without their ids, which would tie each to reasoning that may be left out.
    match block:
        case Thinking(opaque=item):
            return item
        case Text(text=text, opaque=phase) if text:
            content = [{"type": "output_text", "text": text}]
            return {"type": "message", "role": "assistant", "content": content, **(phase or {})}
        case Call():
            call = {"type": "function_call", "call_id": _call_id(block.id), "name": block.name}
            return call | {"arguments": json.dumps(block.arguments, ensure_ascii=False)}
        case Result(text=text, images=images):
            output = _parts([Text(text), *images]) if images else text
            call_id = _call_id(block.call_id)
            return {"type": "function_call_output", "call_id": call_id, "output": output}
    return None


def _call_id(id: str) -> str:
    return valid_call_id(id, r".{1,64}")


class ResponsesReader(Reader):
    """Deltas are only shown. The reply is built from finished items, which every server sends."""

    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None
        self._failed = False

    def feed(self, event: Json) -> Sequence[Delta]:
        match event.get("type", "error").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                return (TextDelta(event["delta"]),)
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                return (ThinkingDelta(event["delta"]),)
            case "reasoning_summary_part.added" if event.get("summary_index"):
                return (ThinkingDelta("\n\n"),)
            case "function_call_arguments.delta":
                return (TextDelta(""),)
            case "output_item.done":
                self._items.append(event["item"])
                return (TextDelta(""),)
            case "completed" | "incomplete" | "failed" as ending:
                self._response, self.ended = event["response"], True
                self._failed = ending == "failed"
                return (_usage(event["response"].get("usage") or {}),)
            case "error":
                raise provider_error(event)
        return ()

    def reply(self) -> Reply | None:
        if self._response is None:
            return None
        if self._failed:
            raise provider_error(self._response)
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise ProviderError("The server's content filter stopped the reply.")
        output = self._response.get("output") or []
        items = self._items if len(self._items) >= len(output) else output
        blocks = tuple(block for item in items if (block := _block(item)))
        return Reply(blocks, _usage(self._response.get("usage") or {}), bool(reason))


def _block(item: Json) -> Block | None:
    match item["type"]:
        case "message":
            text = "".join(part.get("text") or part.get("refusal", "") for part in item["content"])
            return Text(text, {"phase": item["phase"]} if item.get("phase") else None)
        case "function_call":
            return Call.parse(item["name"], item.get("arguments") or "", item.get("call_id") or "")
        case "reasoning":
            parts = item.get("summary") or item.get("content") or ()
            # With neither its content nor that encrypted, the server would look for it by id.
            replayable = item.get("encrypted_content") or item.get("content")
            kept = {key: value for key, value in item.items() if key != "status"}
            text = "\n\n".join(part["text"] for part in parts)
            return Thinking(text, kept if replayable else None)
    return None


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    fresh = max((usage.get("input_tokens") or 0) - read - written, 0)
    reasoning = (usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0
    return Usage(fresh, read, written, usage.get("output_tokens") or 0, reasoning)
