"""Building a request's bytes, at a cost that does not grow with the history."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pegboard import Block, Image, Json, Message, Request, Result, Text

UNREADABLE = "\n[An image is left out here: it is damaged or too large to read.]"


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
            after = messages[index - 1].role if index else ""
            parts.append(_encode(self._items(_fit_images(message), after))[1:-1])
        history = b",".join(filter(None, parts))
        if request.purpose == "turn":
            self._sent, self._history = messages, history
        opening = map(_encode, fields.pop(self._field, ()))
        items = b",".join(filter(None, [*opening, history]))
        return b'%s,"%s":[%s]}' % (_encode(fields)[:-1], self._field.encode(), items)


def _encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _fit_images(message: Message) -> Message:
    return replace(message, blocks=tuple(map(_fit_block, message.blocks)))


def _fit_block(block: Block) -> Block:
    if not (isinstance(block, Image) or (isinstance(block, Result) and block.images)):
        return block
    from pegboard_openai._images import fitted

    if isinstance(block, Image):
        return fitted(block) or Text(UNREADABLE)
    images = tuple(filter(None, map(fitted, block.images)))
    text = block.text + UNREADABLE * (len(block.images) - len(images))
    return replace(block, text=text, images=images)
