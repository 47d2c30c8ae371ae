"""The server's side of each wire API: how it checks a request, and how it streams a reply."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from pegboard import Block, Call, Image, Json, Message, Reply, Result, Text, Thinking

ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}


class Wire(ABC):
    """One API. Subclass it to test a provider that speaks another."""

    path: str
    """How the path of a request for a reply ends."""
    content_type = "text/event-stream"

    @abstractmethod
    def read(self, body: Json) -> list[Message]:
        """The conversation in a request. Raise if the real server would refuse it."""

    @abstractmethod
    def frames(self, reply: Reply) -> Iterator[bytes]:
        """A reply's stream, event by event. Thinking is signed with `signature(text)`."""

    def error(self, status: int, message: str) -> Json:
        kind = ERROR_TYPES.get(status, "overloaded_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_frame(self, message: str) -> bytes:
        """A failure after the status 200 has gone out."""
        return _event(self.error(503, message))

    def signature(self, thought: str) -> str:
        return f"{self.path}:{len(thought)}"


def require(condition: object, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def _event(data: Json) -> bytes:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def _pieces(block: Block) -> list[str]:
    text = json.dumps(block.arguments) if isinstance(block, Call) else getattr(block, "text", "")
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _parts(content: str | list[Json] | None) -> list[Block]:
    """Text and images, as either of OpenAI's APIs takes them."""
    if not isinstance(content, list):
        return [Text(content)] if content else []
    return [Text(part["text"]) if "text" in part else _image(part["image_url"]) for part in content]


def _image(url: str | Json) -> Image:
    head, _, data = (url if isinstance(url, str) else url["url"]).partition(";base64,")
    return Image(head.removeprefix("data:"), data)


def _result(call_id: str, blocks: list[Block]) -> Message:
    images = tuple(block for block in blocks if isinstance(block, Image))
    text = Message("tool", tuple(blocks)).text
    return Message("tool", (Result(text, images=images, call_id=call_id),))


class ChatWire(Wire):
    path = "/chat/completions"

    def read(self, body: Json) -> list[Message]:
        require(body.get("tools") != [], "tools may not be empty")
        messages = []
        for item in body["messages"]:
            blocks = _parts(item.get("content"))
            if item["role"] == "tool":
                require(all(isinstance(each, Text) for each in blocks), "a result is text")
                messages.append(_result(item["tool_call_id"], blocks))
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
            return _event(
                head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
            )

        head = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "model"}
        calls = 0
        yield chunk({"role": "assistant", "content": ""})
        for block in reply.blocks:
            if isinstance(block, Call):
                start = {"index": calls, "id": block.id, "type": "function"}
                yield chunk({"tool_calls": [start | {"function": {"name": block.name}}]})
                for piece in _pieces(block):
                    yield chunk(
                        {"tool_calls": [{"index": calls, "function": {"arguments": piece}}]}
                    )
                calls += 1
            else:
                field = "content" if isinstance(block, Text) else "reasoning_content"
                yield from (chunk({field: piece}) for piece in _pieces(block))
        yield chunk({}, "length" if reply.cut_off else "tool_calls" if calls else "stop")
        usage = {
            "prompt_tokens": reply.usage.input,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cache_read},
            "completion_tokens": reply.usage.output,
            "total_tokens": reply.usage.input + reply.usage.output,
        }
        yield _event(head | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"

    def error_frame(self, message: str) -> bytes:
        return _event({"error": {"message": message, "code": 503}})


class ResponsesWire(Wire):
    path = "/responses"

    def read(self, body: Json) -> list[Message]:
        require(all("name" in tool for tool in body.get("tools", ())), "a tool has a name")
        messages = []
        for item in body["input"]:
            if item["type"] == "function_call":
                call = Call(item["name"], json.loads(item["arguments"]), item["call_id"])
                messages.append(Message("assistant", (call,)))
            elif item["type"] == "function_call_output":
                messages.append(_result(item["call_id"], _parts(item["output"])))
            elif item["type"] == "reasoning":
                thought = item["summary"][0]["text"]
                require(item["encrypted_content"] == self.signature(thought), "bad signature")
                messages.append(Message("assistant", (Thinking(thought),)))
            else:
                side = "input_" if item["role"] == "user" else "output_"
                require(all(part["type"].startswith(side) for part in item["content"]), "bad part")
                messages.append(Message(item["role"], tuple(_parts(item["content"]))))
        return messages

    def frames(self, reply: Reply) -> Iterator[bytes]:
        yield _event({"type": "response.created", "response": {"status": "in_progress"}})
        items: list[Json] = []
        for block in reply.blocks:
            text = "".join(_pieces(block))
            item: Json = {"id": f"item_{len(items)}"}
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
                item |= {"type": "message", "content": [{"type": kind, "text": text}]}
            for piece in _pieces(block):
                yield _event({"type": f"response.{kind}.delta", "delta": piece})
            yield _event({"type": "response.output_item.done", "item": item})
            items.append(item)
        usage: Json = {"input_tokens": reply.usage.input, "output_tokens": reply.usage.output}
        usage["input_tokens_details"] = {"cached_tokens": reply.usage.cache_read}
        status = "incomplete" if reply.cut_off else "completed"
        response: Json = {"status": status, "output": items, "usage": usage}
        response["incomplete_details"] = {"reason": "max_output_tokens"} if reply.cut_off else None
        yield _event({"type": f"response.{status}", "response": response})

    def error_frame(self, message: str) -> bytes:
        response = {"status": "failed", "error": {"code": "server_error", "message": message}}
        return _event({"type": "response.failed", "response": response})


class MessagesWire(Wire):
    path = "/messages"

    def read(self, body: Json) -> list[Message]:
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(body["max_tokens"] > budget, "max_tokens must be above the budget")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most four breakpoints")
        messages = []
        for item in body["messages"]:
            require(item["role"] in ("user", "assistant") and item["content"], "bad message")
            for block in map(self._block, item["content"]):
                is_result = isinstance(block, Result)
                messages.append(Message("tool" if is_result else item["role"], (block,)))
        return messages

    def _block(self, part: Json) -> Block:
        match part["type"]:
            case "tool_use":
                require(re.fullmatch(r"[\w-]+", part["id"]), "an id is letters, digits, _ and -")
                return Call(part["name"], part["input"], part["id"])
            case "tool_result":
                return _result(part["tool_use_id"], [*map(self._block, part["content"])]).blocks[0]
            case "thinking":
                require(part["signature"] == self.signature(part["thinking"]), "bad signature")
                return Thinking(part["thinking"])
            case "image":
                require(len(part["source"]["data"]) <= 5 << 20, "image exceeds 5 MB maximum")
                return Image(part["source"]["media_type"], part["source"]["data"])
        require(part["text"].strip(), "text may not be blank")
        return Text(part["text"])

    def frames(self, reply: Reply) -> Iterator[bytes]:
        usage = {"input_tokens": reply.usage.fresh, "output_tokens": 1}
        usage["cache_read_input_tokens"] = reply.usage.cache_read
        usage["cache_creation_input_tokens"] = reply.usage.cache_write
        yield _event({"type": "message_start", "message": {"id": "msg", "usage": usage}})
        yield _event({"type": "ping"})
        stop = "end_turn"
        for index, block in enumerate(reply.blocks):
            start: Json = {"type": block.type, block.type: ""}
            deltas = [{"type": f"{block.type}_delta", block.type: each} for each in _pieces(block)]
            if isinstance(block, Call):
                start = {"type": (stop := "tool_use"), "id": block.id, "name": block.name}
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(block)]
            elif isinstance(block, Thinking):
                deltas.append({"type": "signature_delta", "signature": self.signature(block.text)})
            yield _event({"type": "content_block_start", "index": index, "content_block": start})
            for delta in deltas:
                yield _event({"type": "content_block_delta", "index": index, "delta": delta})
            yield _event({"type": "content_block_stop", "index": index})
        end = {"stop_reason": "max_tokens" if reply.cut_off else stop}
        counts = {"output_tokens": reply.usage.output}
        yield _event({"type": "message_delta", "delta": end, "usage": counts})
        yield _event({"type": "message_stop"})


class OllamaWire(Wire):
    path = "/api/chat"
    content_type = "application/x-ndjson"

    def read(self, body: Json) -> list[Message]:
        messages = []
        for item in body["messages"]:
            blocks: list[Block] = [Thinking(item["thinking"])] if "thinking" in item else []
            blocks += _parts(item["content"])
            blocks += [Image("image/png", data) for data in item.get("images", ())]
            for call in item.get("tool_calls", ()):
                blocks.append(
                    Call(call["function"]["name"], call["function"]["arguments"], call["id"])
                )
            if item["role"] == "tool":
                require(item["tool_name"], "a result names its tool")
                messages.append(_result(item["tool_call_id"], blocks))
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
                yield from (line({field: piece}) for piece in _pieces(block))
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


WIRES = {
    "chat": ChatWire(),
    "responses": ResponsesWire(),
    "messages": MessagesWire(),
    "ollama": OllamaWire(),
}
