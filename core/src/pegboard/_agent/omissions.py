"""Leaving out of a request what its model cannot take. The log keeps all of it."""

from collections.abc import Iterator
from dataclasses import replace

from pegboard._agent.history import unsigned
from pegboard._types.errors import ProviderError
from pegboard._types.messages import Block, Image, Message, Result, Text, Thinking
from pegboard._types.models import Request

TEXT_ONLY = "[An image is left out here: this model takes only text.]"
REFUSED = "[An image is left out here: the model's server refused it.]"


class Omissions:
    def __init__(self) -> None:
        # By model and id(message). The message is kept, so that no other can take its id.
        self._mended: dict[str, dict[int, tuple[Message, Message]]] = {}

    def apply(self, request: Request) -> Request:
        messages = request.messages
        if mended := self._mended.get(request.model.name):
            messages = [mended.get(id(each), (each, each))[1] for each in messages]
        if request.purpose != "turn":  # Signed thinking holds only in the conversation itself.
            messages = list(filter(_has_content, map(_without_thinking, messages)))
        if not request.model.images:
            messages = [_without_images(each, TEXT_ONLY) for each in messages]
        return replace(request, messages=messages)

    def learn(self, error: ProviderError, request: Request) -> bool:
        """Leave out from now on what the server refused. False if there is nothing of the kind."""
        if error.kind not in ("thinking", "image"):
            return False
        mended, learnt = self._mended.setdefault(request.model.name, {}), False
        for message in request.messages:
            _, sent = mended.get(id(message), (message, message))
            is_image = error.kind == "image"
            better = _without_images(sent, REFUSED) if is_image else _without_signatures(sent)
            if better != sent:
                mended[id(message)], learnt = (message, better), True
        return learnt


def _has_content(message: Message) -> bool:
    return bool(message.blocks)


def _without_thinking(message: Message) -> Message:
    blocks = (unsigned(block) for block in message.blocks if not isinstance(block, Thinking))
    return replace(message, blocks=tuple(blocks))


def _without_signatures(message: Message) -> Message:
    """For the model that made it, so a text keeps what its provider has marked as unsigned."""

    def plain(block: Block) -> Block:
        if isinstance(block, Text) and block.opaque and "unsigned" in block.opaque:
            return replace(block, opaque={"unsigned": block.opaque["unsigned"]})
        return unsigned(block)

    blocks = (plain(block) for block in message.blocks if not isinstance(block, Thinking))
    return replace(message, blocks=tuple(blocks))


def _without_images(message: Message, note: str) -> Message:
    def blocks() -> Iterator[Block]:
        for block in message.blocks:
            if isinstance(block, Result) and block.images:
                yield replace(block, text=f"{block.text}\n{note}", images=())
            else:
                yield Text(f"\n{note}") if isinstance(block, Image) else block

    changed = tuple(blocks())
    return message if changed == message.blocks else replace(message, blocks=changed)
