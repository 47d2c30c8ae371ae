"""Building a request's bytes, at a cost that does not grow with the history."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pegboard import (
    Block,
    Image,
    Json,
    Message,
    Reply,
    Request,
    Result,
    Session,
    Text,
    estimate_tokens,
)

UNREADABLE = "\n[An image is left out here: it is damaged or too large to read.]"
SMALLEST_WINDOW = 1000
MAX_BYTES_PER_TOKEN = 7


class Body:
    """Each message is encoded once, and they go last, so a request's bytes only grow."""

    def __init__(self, history_field: str, items: Callable[[Message, str], list[Json]]) -> None:
        self._field = history_field
        self._items = items
        self._sent: list[Message] = []
        self._history = b""

    def encode(self, fields: Json, request: Request) -> bytes:
        messages, done = list(request.messages), len(self._sent)
        # Messages are shared between requests, so this compares only their identities.
        done, history = (done, self._history) if messages[:done] == self._sent else (0, b"")
        parts = [history]
        for index, message in enumerate(messages[done:], done):
            previous_role = messages[index - 1].role if index else ""
            parts.append(_encode(self._items(_fit_images(message), previous_role))[1:-1])
        history = b",".join(filter(None, parts))
        if request.purpose == "turn":
            self._sent, self._history = messages, history
        opening = map(_encode, fields.pop(self._field, ()))
        items = b",".join(filter(None, [*opening, history]))
        return b'%s,"%s":[%s]}' % (_encode(fields)[:-1], self._field.encode(), items)


class TruncationCheck:
    """Some servers silently drop the start of a prompt that does not fit. This warns once."""

    def __init__(self, session: Session, provider: str) -> None:
        self._session, self._provider, self._warned = session, provider, False

    def check(self, request: Request, reply: Reply, body_bytes: int) -> None:
        read = reply.usage.input
        # The body's size rules out most requests, without the cost of estimating their tokens.
        if self._warned or not SMALLEST_WINDOW <= read < body_bytes / MAX_BYTES_PER_TOKEN:
            return
        opening = Message.user(f"{request.system}{request.tools}")
        if read < (sent := estimate_tokens([opening, *request.messages])) / 2:
            self._warned = True
            self._session.warn(
                f"{self._provider} read {read:,} tokens of about {sent:,}, so it may be cutting "
                "the prompt. Give the server a larger context, or set context_window to its size."
            )


def valid_call_id(id: str, pattern: str, length: int = 24) -> str:
    """The id if it matches the API's pattern, or else `length` hex digits of its hash.

    After a change of model, the history holds ids that another vendor made.
    """
    return id if re.fullmatch(pattern, id) else hashlib.sha256(id.encode()).hexdigest()[:length]


def _encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _fit_images(message: Message) -> Message:
    return replace(message, blocks=tuple(map(_fit_block, message.blocks)))


def _fit_block(block: Block) -> Block:
    if not (isinstance(block, Image) or (isinstance(block, Result) and block.images)):
        return block
    from pegboard_llm._images import fitted

    if isinstance(block, Image):
        return fitted(block) or Text(UNREADABLE)
    images = tuple(filter(None, map(fitted, block.images)))
    text = block.text + UNREADABLE * (len(block.images) - len(images))
    return replace(block, text=text, images=images)
