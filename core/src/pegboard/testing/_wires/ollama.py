"""Ollama's native API."""

import json
from collections.abc import Iterator

from pegboard import Block, Call, Image, Json, Message, Reply, Text, Thinking
from pegboard.testing._wires.base import Wire, as_blocks, as_result, halves, require


class OllamaWire(Wire):
    path = "/api/chat"
    content_type = "application/x-ndjson"

    def read(self, body: Json) -> list[Message]:
        messages = []
        for item in body["messages"]:
            blocks: list[Block] = [Thinking(item["thinking"])] if "thinking" in item else []
            blocks += as_blocks(item["content"])
            blocks += [Image("image/png", data) for data in item.get("images", ())]
            for call in item.get("tool_calls", ()):
                blocks.append(
                    Call(call["function"]["name"], call["function"]["arguments"], call["id"])
                )
            if item["role"] == "tool":
                require(item["tool_name"], "a result names its tool")
                messages.append(as_result(item["tool_call_id"], blocks))
            elif item["role"] != "system":
                messages.append(Message(item["role"], tuple(blocks)))
        return messages

    def frames(self, reply: Reply) -> Iterator[bytes]:
        def line(said: Json, **more: object) -> bytes:
            event = {"message": {"role": "assistant", "content": "", **said}, "done": False, **more}
            return json.dumps(event, ensure_ascii=False).encode() + b"\n"

        for block in reply.blocks:
            if isinstance(block, Call):
                function = {"name": block.name, "arguments": block.arguments}
                yield line({"tool_calls": [{"function": function}]})
            else:
                field = "content" if isinstance(block, Text) else "thinking"
                yield from (line({field: piece}) for piece in halves(block))
        yield line(
            {},
            done=True,
            done_reason="length" if reply.cut_off else "stop",
            prompt_eval_count=reply.usage.input,
            prompt_eval_cached_count=reply.usage.cache_read,
            eval_count=reply.usage.output,
        )

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def error_frame(self, message: str) -> bytes:
        return json.dumps({"error": message}).encode() + b"\n"
