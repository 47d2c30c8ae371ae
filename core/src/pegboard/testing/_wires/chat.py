"""Chat Completions."""

import json
from collections.abc import Iterator

from pegboard import Call, Json, Message, Reply, Text, Thinking
from pegboard.testing._wires.base import Wire, as_blocks, as_result, halves, require, sse


class ChatWire(Wire):
    path = "/chat/completions"

    def read(self, body: Json) -> list[Message]:
        require(body.get("tools") != [], "tools may not be empty")
        messages = []
        for item in body["messages"]:
            blocks = as_blocks(item.get("content"))
            if item["role"] == "tool":
                require(all(isinstance(each, Text) for each in blocks), "a result is text")
                messages.append(as_result(item["tool_call_id"], blocks))
            elif item["role"] != "system":
                if thought := item.get("reasoning_content"):
                    blocks.insert(0, Thinking(thought))
                for call in item.get("tool_calls", ()):
                    require(len(call["id"]) <= 40, "an id is at most 40 characters")
                    arguments = json.loads(call["function"]["arguments"])
                    blocks.append(Call(call["function"]["name"], arguments, call["id"]))
                messages.append(Message(item["role"], tuple(blocks)))
        return messages

    def frames(self, reply: Reply) -> Iterator[bytes]:
        def chunk(delta: Json, finish: str | None = None) -> bytes:
            return sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        head = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "model"}
        calls = 0
        yield chunk({"role": "assistant", "content": ""})
        for block in reply.blocks:
            if isinstance(block, Call):
                start = {"index": calls, "id": block.id, "type": "function"}
                yield chunk({"tool_calls": [start | {"function": {"name": block.name}}]})
                for piece in halves(block):
                    yield chunk(
                        {"tool_calls": [{"index": calls, "function": {"arguments": piece}}]}
                    )
                calls += 1
            else:
                field = "content" if isinstance(block, Text) else "reasoning_content"
                yield from (chunk({field: piece}) for piece in halves(block))
        yield chunk({}, "length" if reply.cut_off else "tool_calls" if calls else "stop")
        usage = {
            "prompt_tokens": reply.usage.input,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cache_read},
            "completion_tokens": reply.usage.output,
            "total_tokens": reply.usage.input + reply.usage.output,
        }
        yield sse(head | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"

    def error_frame(self, message: str) -> bytes:
        return sse({"error": {"message": message, "code": 503}})
