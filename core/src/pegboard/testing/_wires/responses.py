"""The Responses API."""

import json
from collections.abc import Iterator

from pegboard import Call, Json, Message, Reply, Thinking
from pegboard.testing._wires.base import Wire, as_blocks, as_result, halves, require, sse


class ResponsesWire(Wire):
    path = "/responses"

    def read(self, body: Json) -> list[Message]:
        tools = [tool for tool in body.get("tools", ()) if tool["type"] != "web_search"]
        require(all("name" in tool for tool in tools), "a tool has a name")
        messages, kinds = [], {}
        for item in body["input"]:
            if item["type"] in ("function_call", "custom_tool_call"):
                kinds[item["call_id"]] = item["type"]
                is_json = item["type"] == "function_call"
                arguments = json.loads(item["arguments"]) if is_json else {"input": item["input"]}
                messages.append(
                    Message("assistant", (Call(item["name"], arguments, item["call_id"]),))
                )
            elif item["type"].endswith("_call_output"):
                wanted = f"{kinds.get(item['call_id'])}_output"
                require(item["type"] == wanted, "a result follows a call of its kind")
                messages.append(as_result(item["call_id"], as_blocks(item["output"])))
            elif item["type"] == "reasoning":
                thought = item["summary"][0]["text"]
                require(item["encrypted_content"] == self.signature(thought), "bad signature")
                messages.append(Message("assistant", (Thinking(thought),)))
            else:
                side = "input_" if item["role"] == "user" else "output_"
                parts = item["content"] if isinstance(item["content"], list) else ()
                require(all(part["type"].startswith(side) for part in parts), "bad part")
                messages.append(Message(item["role"], tuple(as_blocks(item["content"]))))
        return messages

    def frames(self, reply: Reply) -> Iterator[bytes]:
        yield sse({"type": "response.created", "response": {"status": "in_progress"}})
        items: list[Json] = []
        for block in reply.blocks:
            text = "".join(halves(block))
            item: Json = {"id": f"item_{len(items)}", "status": "completed"}
            if isinstance(block, Call):
                kind = "function_call_arguments"
                item |= {"type": "function_call", "call_id": block.id, "name": block.name}
                item["arguments"] = text
            elif isinstance(block, Thinking):
                kind = "reasoning_summary_text"
                item |= {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
                item["encrypted_content"] = self.signature(text)
            else:
                kind = "output_text"
                content = [{"type": kind, "text": text, "annotations": []}]
                item |= {"type": "message", "role": "assistant", "content": content}
            for piece in halves(block):
                yield sse({"type": f"response.{kind}.delta", "delta": piece})
            yield sse({"type": "response.output_item.done", "item": item})
            items.append(item)
        usage: Json = {"input_tokens": reply.usage.input, "output_tokens": reply.usage.output}
        usage["input_tokens_details"] = {"cached_tokens": reply.usage.cache_read}
        status = "incomplete" if reply.cut_off else "completed"
        response: Json = {"status": status, "output": items, "usage": usage}
        response["incomplete_details"] = {"reason": "max_output_tokens"} if reply.cut_off else None
        yield sse({"type": f"response.{status}", "response": response})

    def error_frame(self, message: str) -> bytes:
        response = {"status": "failed", "error": {"code": "server_error", "message": message}}
        return sse({"type": "response.failed", "response": response})
