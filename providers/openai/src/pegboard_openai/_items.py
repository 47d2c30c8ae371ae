"""The items of the Responses API, to and from blocks.

An output item is kept in its block's `opaque` and goes back just as it came. The server may
discard the model's reasoning if anything around it has changed.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from pegboard import Block, Call, Image, Json, Message, Result, Text, Thinking
from pegboard_llm import valid_call_id

Freeform = Mapping[str, str]
"""The tools that take plain text, each with the name of its one argument."""


def blocks_from(items: Iterable[Json], freeform: Freeform) -> Iterator[Block]:
    reasoned = False
    for item in items:
        if item["type"] == "reasoning":
            reasoned = True
            yield _thinking(item)
        elif block := _said(item, freeform):
            kept = {"item": item, "after_reasoning": reasoned} if item.get("id") else {}
            # OpenAI wants the phase back on every message, also once its reasoning is refused.
            kept |= {"unsigned": phase} if (phase := _phase(item)) else {}
            yield replace(block, opaque=kept or None)


def assistant_items(message: Message, freeform: Freeform) -> list[Json]:
    items: list[Json] = []
    reasoned = False
    for block in message.blocks:
        kept = getattr(block, "opaque", None) or {}
        # An id ties an item to the reasoning before it, and is refused once that is left out.
        may_replay = "item" in kept and (reasoned or not kept["after_reasoning"])
        match block:
            case Thinking() if kept.get("type") == "reasoning":
                reasoned = True
                items.append(kept)
            case Text() | Call() if may_replay and _is_unchanged(block, kept["item"], freeform):
                items.append(kept["item"])
            case Text(text=text) if text:
                phase = _phase(kept.get("unsigned") or kept.get("item", kept))
                items.append({"type": "message", "role": "assistant", "content": text, **phase})
            case Call():
                items.append(_rebuilt_call(block, freeform))
    return items


def result_item(result: Result, is_freeform: bool) -> Json:
    output = input_parts([Text(result.text), *result.images]) if result.images else result.text
    kind = "custom_tool_call_output" if is_freeform else "function_call_output"
    return {"type": kind, "call_id": call_id(result.call_id), "output": output}


def input_parts(blocks: Iterable[Block]) -> list[Json]:
    return [
        {"type": "input_image", "image_url": _data_url(block), "detail": "auto"}
        if isinstance(block, Image)
        else {"type": "input_text", "text": block.text}
        for block in blocks
        if isinstance(block, Text | Image)
    ]


def call_id(id: str) -> str:
    return valid_call_id(id, r".{1,64}")


def _thinking(item: Json) -> Thinking:
    parts = item.get("summary") or item.get("content") or ()
    # With neither its content nor that encrypted, the server would look for it by id.
    replayable = item.get("encrypted_content") or item.get("content")
    return Thinking("\n\n".join(part["text"] for part in parts), item if replayable else None)


def _said(item: Json, freeform: Freeform) -> Text | Call | None:
    id = item.get("call_id") or ""
    match item["type"]:
        case "message":
            parts = item["content"]
            return Text("".join(part.get("text") or part.get("refusal", "") for part in parts))
        case "function_call":
            return Call.parse(item["name"], item.get("arguments") or "", id)
        case "custom_tool_call":
            return Call(item["name"], {freeform.get(item["name"], "input"): item["input"]}, id)
    return None


def _is_unchanged(block: Text | Call, item: Json, freeform: Freeform) -> bool:
    """The session mends a call whose id, name or arguments would make later requests invalid."""
    if isinstance(block, Call) and (block.problem or call_id(block.id) != block.id):
        return False
    return _said(item, freeform) == replace(block, opaque=None)


def _rebuilt_call(call: Call, freeform: Freeform) -> Json:
    item = {"call_id": call_id(call.id), "name": call.name}
    if call.name in freeform and isinstance(text := call.arguments.get(freeform[call.name]), str):
        return {"type": "custom_tool_call", **item, "input": text}
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return {"type": "function_call", **item, "arguments": arguments}


def _phase(item: Json) -> Json:
    return {"phase": item["phase"]} if item.get("phase") else {}


def _data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"
