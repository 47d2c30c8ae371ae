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
        # By id(message). The message is kept, so that no other can take its id.
        self._known: dict[int, tuple[Message, bytes]] = {}

    def encode(self, fields: Json, request: Request) -> bytes:
        parts = [_encode(item) for item in fields.pop(self._field, ())]
        known, after = {}, ""
        for message in request.messages:
            if not (pair := self._known.get(id(message))):
                pair = message, _encode(self._items(_fit_images(message), after))[1:-1]
            known[id(message)], after = pair, message.role
            parts.append(pair[1])
        if request.purpose == "turn":
            self._known = known
        history = b",".join(filter(None, parts))
        return b'%s,"%s":[%s]}' % (_encode(fields)[:-1], self._field.encode(), history)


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
