"""The Chat Completions API, as OpenAI and its many imitators speak it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pegboard import (
    Block,
    Call,
    Image,
    Json,
    Message,
    ProviderError,
    Reply,
    Request,
    Text,
    TextDelta,
    Thinking,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard_llm._body import valid_call_id
from pegboard_llm._errors import provider_error
from pegboard_llm._provider import HttpProvider
from pegboard_llm._reader import Delta, Reader

THINKING_FIELDS = ("reasoning_content", "reasoning")
SIGNED_FIELDS = ("reasoning_details", "thinking_blocks")  # OpenRouter's, and LiteLLM's
CALL_EXTRAS = ("extra_content", "provider_specific_fields")  # Gemini's, and LiteLLM's


class ChatProvider(HttpProvider):
    """A provider for any server that speaks OpenAI's Chat Completions."""

    path = "/chat/completions"

    def request_fields(self, request: Request) -> Json:
        fields = {
            "model": request.model.id,
            "stream": True,
            "stream_options": {"include_usage": True},
            "reasoning_effort": request.effort,
            "temperature": request.temperature,
            "max_tokens": request.max_output_tokens,
            "tools": [_function(tool) for tool in request.tools] or None,
            "messages": [{"role": "system", "content": request.system}] if request.system else [],
        }
        return {key: value for key, value in fields.items() if value is not None}

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        if message.role == "user":
            return [_user(message.blocks)]
        if message.role == "assistant":
            return [self._assistant(message)]
        items: list[Json] = [
            {"role": "tool", "tool_call_id": self.call_id(result.call_id), "content": result.text}
            for result in message.results
        ]
        # A tool message holds only text, so its images follow as the user's.
        if images := [image for result in message.results for image in result.images]:
            items.append(_user([Text("The images from those results:"), *images]))
        return items

    def reader(self) -> Reader:
        return ChatReader()

    def call_id(self, id: str) -> str:
        """A call's id as it is sent. Override it if the server is stricter than OpenAI."""
        return valid_call_id(id, r".{1,40}")

    def _schema_fields(self, schema: Json) -> Json:
        wanted = {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}
        return {"response_format": wanted} if self._is_local else {}  # Vendors refuse this shape.

    def _assistant(self, message: Message) -> Json:
        item: Json = {"role": "assistant", "content": message.text}
        if message.calls:
            item["content"] = message.text or None
            item["tool_calls"] = [self._call(call) for call in message.calls]
        for block in message.blocks:
            match block:  # Thinking goes back in the field that it came in.
                case Thinking(opaque={"signed": fields}):  # These hold the text too.
                    item |= fields
                case Thinking(opaque={"field": "content", **signature}):
                    thought = {"type": "thinking", "thinking": _text_parts(block.text), **signature}
                    item["content"] = [thought, *_text_parts(message.text)]
                case Thinking(opaque={"field": name}):
                    item[name] = block.text
        return item

    def _call(self, call: Call) -> Json:
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        item = {"id": self.call_id(call.id), "type": "function", "function": function}
        return item | {
            key: value for key, value in (call.opaque or {}).items() if key in CALL_EXTRAS
        }


def _text_parts(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def _function(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _user(blocks: Iterable[Block]) -> Json:
    parts: list[Json] = []
    for block in blocks:
        if isinstance(block, Image):
            url = f"data:{block.media_type};base64,{block.base64}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
        elif isinstance(block, Text) and block.text:
            parts.append({"type": "text", "text": block.text})
    if all(part["type"] == "text" for part in parts):  # Not every server takes a list.
        return {"role": "user", "content": "".join(part["text"] for part in parts)}
    return {"role": "user", "content": parts}


@dataclass
class _PartialCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)

    def parse(self) -> Call:
        return Call.parse(self.name, "".join(self.arguments), self.id, self.extras or None)


class ChatReader(Reader):
    def __init__(self) -> None:
        self._text: list[str] = []
        self._thoughts: list[str] = []
        self._replay: Json = {}
        self._signed: dict[str, list[Json]] = {}
        self._calls: list[_PartialCall] = []
        self._usage = Usage()
        self._finish = ""

    def feed(self, event: Json) -> Sequence[Delta]:
        if event.get("error") or event.get("object") == "error":
            raise provider_error(event)
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._usage = _usage(usage)
        if not ((choices := event.get("choices")) and choices[0]):
            return (self._usage,) if usage else ()
        self._finish = choices[0].get("finish_reason") or self._finish
        delta = choices[0].get("delta") or {}
        if len(delta) == 1 and isinstance(text := delta.get("content"), str) and text:
            self._text.append(text)  # Nearly every event is this one.
            return (TextDelta(text),)
        return (*self._read_delta(delta), self._usage) if usage else self._read_delta(delta)

    def reply(self) -> Reply | None:
        if not (self._finish or self.ended):
            return None
        if self._finish == "error":
            raise ProviderError("The server failed in the middle of its reply.", "transient")
        if self._finish == "content_filter":
            raise ProviderError("The server's content filter stopped the reply.")
        blocks: list[Block] = []
        if self._thoughts or self._signed:
            replay = self._replay
            if self._signed and not (self._finish == "length" and not (self._text or self._calls)):
                replay = {"signed": {key: _joined(parts) for key, parts in self._signed.items()}}
            blocks.append(Thinking("".join(self._thoughts), replay or None))
        if self._text:
            blocks.append(Text("".join(self._text)))
        blocks += [call.parse() for call in self._calls]
        return Reply(tuple(blocks), self._usage, self._finish in ("length", "model_length"))

    def _read_delta(self, delta: Json) -> Sequence[Delta]:
        text, thought = delta.get("content") or delta.get("refusal") or "", ""
        if isinstance(text, list):  # Mistral's reasoning models send typed parts.
            for part in (part for part in text if "thinking" in part):
                thought += "".join(each.get("text", "") for each in part["thinking"] or ())
                self._replay["field"] = "content"
                if part.get("signature"):
                    self._replay["signature"] = part["signature"]
            text = "".join(part.get("text", "") for part in text)
        for name in THINKING_FIELDS:
            if delta.get(name) and not thought:
                thought, self._replay = delta[name], {"field": name}
        for name in SIGNED_FIELDS:
            if delta.get(name):
                self._signed.setdefault(name, []).extend(delta[name])
        deltas: list[TextDelta | ThinkingDelta] = []
        if thought:
            self._thoughts.append(thought)
            deltas.append(ThinkingDelta(thought))
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        if text:
            self._text.append(text)
        if text or delta.get("tool_calls"):
            deltas.append(TextDelta(text))
        return deltas

    def _add_to_call(self, part: Json) -> None:
        id, index, function = part.get("id") or "", part.get("index"), part.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not (call := self._call_for(id, index, name)):
            self._calls.append(call := _PartialCall(id, index))
        call.name = call.name or name
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extras |= {key: part[key] for key in CALL_EXTRAS if part.get(key)}

    def _call_for(self, id: str, index: int | None, name: str) -> _PartialCall | None:
        """The call that a part belongs to, by id, then index, then the last. None if it is new."""
        calls = [each for each in reversed(self._calls) if index in (None, each.index)]
        if id and (call := next((each for each in calls if each.id == id), None)):
            return call
        # Some servers give every call the same index and no id.
        is_new = not calls or (name and (id or _is_complete(calls[0])))
        return None if is_new else calls[0]


def _is_complete(call: _PartialCall) -> bool:
    return call.arguments[-1].rstrip().endswith("}") and not call.parse().problem


def _joined(fragments: list[Json]) -> list[Json]:
    """Signed thinking streams in pieces, and must go back as the blocks that were signed."""
    blocks: list[Json] = []
    for fragment in fragments:
        last = blocks[-1] if blocks else {}
        key = next((k for k in ("text", "summary", "thinking") if k in last), None)
        same = all(last.get(each) == fragment.get(each) for each in ("type", "index"))
        if key and same and not last.get("signature"):
            last |= fragment | {key: (last[key] or "") + (fragment.get(key) or "")}
        else:
            blocks.append(dict(fragment))
    return blocks


def _usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    prompt, output = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
    # Gemini and xAI count reasoning in the total, and not in the completion.
    uncounted = max((usage.get("total_tokens") or 0) - prompt - output, 0)
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or uncounted
    return Usage(max(prompt - read - written, 0), read, written, output + uncounted, reasoning)
