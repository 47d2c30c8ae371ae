"""What the wires share."""

import json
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
        return sse(self.error(503, message))

    def signature(self, thought: str) -> str:
        return f"{self.path}:{len(thought)}"


def require(condition: object, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def sse(data: Json) -> bytes:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def halves(block: Block) -> list[str]:
    text = json.dumps(block.arguments) if isinstance(block, Call) else getattr(block, "text", "")
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def as_blocks(content: str | list[Json] | None) -> list[Block]:
    """Text and images, as either of OpenAI's APIs takes them."""
    if not isinstance(content, list):
        return [Text(content)] if content else []
    return [_block(part) for part in content]


def _block(part: Json) -> Block:
    if "thinking" in part:  # Mistral's
        return Thinking("".join(each["text"] for each in part["thinking"]))
    return Text(part["text"]) if "text" in part else _image(part["image_url"])


def _image(url: str | Json) -> Image:
    head, _, data = (url if isinstance(url, str) else url["url"]).partition(";base64,")
    return Image(head.removeprefix("data:"), data)


def as_result(call_id: str, blocks: list[Block]) -> Message:
    images = tuple(block for block in blocks if isinstance(block, Image))
    text = Message("tool", tuple(blocks)).text
    return Message("tool", (Result(text, images=images, call_id=call_id),))
