"""The Chat Completions API."""

import json
from dataclasses import dataclass, field

from pegboard import (
    Block,
    Call,
    Json,
    Message,
    Reply,
    Request,
    Text,
    TextDelta,
    ThinkingDelta,
    Usage,
)
from pegboard_openai._failures import failure
from pegboard_openai._provider import HttpProvider, Reader


class ChatProvider(HttpProvider):
    path = "/chat/completions"

    def fields(self, request: Request) -> Json:
        fields: Json = {"model": request.model.id, "stream": True}
        fields["stream_options"] = {"include_usage": True}
        if request.tools:
            functions = (
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            )
            fields["tools"] = [{"type": "function", "function": each} for each in functions]
        if request.system:
            fields["messages"] = [{"role": "system", "content": request.system}]
        return fields

    def items(self, message: Message) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
                for result in message.results
            ]
        item: Json = {"role": message.role, "content": message.text}
        if message.calls:
            item["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for call in message.calls
            ]
        return [item]

    def reader(self) -> Reader:
        return ChatReader()


@dataclass
class _OpenCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChatReader(Reader):
    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: list[_OpenCall] = []
        self._usage = Usage()
        self._finish = ""

    def feed(self, event: Json) -> list[TextDelta | ThinkingDelta]:
        if event.get("error"):
            raise failure(event)
        if usage := event.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            fresh = (usage.get("prompt_tokens") or 0) - cached
            self._usage = Usage(fresh, cached, output=usage.get("completion_tokens") or 0)
        if not (choices := event.get("choices")):
            return []
        self._finish = choices[0].get("finish_reason") or self._finish
        delta = choices[0].get("delta") or {}
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        if text := delta.get("content"):
            self._text.append(text)
            return [TextDelta(text)]
        return []

    def reply(self) -> Reply | None:
        if not (self._finish or self.ended):
            return None
        blocks: list[Block] = [Text("".join(self._text))] if self._text else []
        blocks += [Call.parse(each.name, "".join(each.arguments), each.id) for each in self._calls]
        return Reply(tuple(blocks), self._usage, self._finish == "length")

    def _add_to_call(self, part: Json) -> None:
        id, index, function = part.get("id") or "", part.get("index"), part.get("function") or {}
        fits = (
            call
            for call in reversed(self._calls)
            if (call.id == id if id else index in (None, call.index))
        )
        if not (call := next(fits, None)):
            self._calls.append(call := _OpenCall(id, index))
        call.name = call.name or function.get("name") or ""
        call.arguments.append(function.get("arguments") or "")
