"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator

from pegboard import Block, Call, Image, Json, Message, Reply, Result, Text, Thinking
from pegboard.testing._wires.base import Wire, as_result, halves, require, sse


class MessagesWire(Wire):
    path = "/messages"

    def read(self, body: Json) -> list[Message]:
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(body["max_tokens"] > budget, "max_tokens must be above the budget")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most four breakpoints")
        messages = []
        for item in body["messages"]:
            require(item["role"] in ("user", "assistant") and item["content"], "bad message")
            for block in self._blocks(item["content"]):
                is_result = isinstance(block, Result)
                messages.append(Message("tool" if is_result else item["role"], (block,)))
        return messages

    def _blocks(self, content: str | list[Json]) -> list[Block]:
        return [Text(content)] if isinstance(content, str) else [*map(self._block, content)]

    def _block(self, part: Json) -> Block:
        match part["type"]:
            case "tool_use":
                require(re.fullmatch(r"[\w-]+", part["id"]), "an id is letters, digits, _ and -")
                return Call(part["name"], part["input"], part["id"])
            case "tool_result":
                return as_result(part["tool_use_id"], self._blocks(part["content"])).blocks[0]
            case "thinking":
                require(part["signature"] == self.signature(part["thinking"]), "bad signature")
                return Thinking(part["thinking"])
            case "redacted_thinking":
                return Thinking("", {"data": part["data"]})
            case "image":
                require(len(part["source"]["data"]) <= 5 << 20, "image exceeds 5 MB maximum")
                return Image(part["source"]["media_type"], part["source"]["data"])
        require(part["text"].strip(), "text may not be blank")
        return Text(part["text"])

    def frames(self, reply: Reply) -> Iterator[bytes]:
        usage = {"input_tokens": reply.usage.fresh, "output_tokens": 1}
        usage["cache_read_input_tokens"] = reply.usage.cache_read
        usage["cache_creation_input_tokens"] = reply.usage.cache_write
        yield sse({"type": "message_start", "message": {"id": "msg", "usage": usage}})
        yield sse({"type": "ping"})
        stop = "end_turn"
        for index, block in enumerate(reply.blocks):
            start: Json = {"type": block.type, block.type: ""}
            deltas = [{"type": f"{block.type}_delta", block.type: each} for each in halves(block)]
            if isinstance(block, Call):
                start = {"type": (stop := "tool_use"), "id": block.id, "name": block.name}
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(block)]
            elif isinstance(block, Thinking):
                deltas.append({"type": "signature_delta", "signature": self.signature(block.text)})
            yield sse({"type": "content_block_start", "index": index, "content_block": start})
            for delta in deltas:
                yield sse({"type": "content_block_delta", "index": index, "delta": delta})
            yield sse({"type": "content_block_stop", "index": index})
        end = {"stop_reason": "max_tokens" if reply.cut_off else stop}
        counts = {"output_tokens": reply.usage.output}
        yield sse({"type": "message_delta", "delta": end, "usage": counts})
        yield sse({"type": "message_stop"})
