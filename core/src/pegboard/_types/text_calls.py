"""Calls that a model wrote as text, as small models do."""

import json
import re
from collections.abc import Collection
from typing import Any

from pegboard._types.messages import Call

# Quoted text is matched too, so that a tag inside it is passed over.
_QUOTE_OR_TAG = re.compile(
    r"^[ \t]*(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|^[ \t]*>.*"
    r"|`[^`\n]+`"
    r"|<tool_response>(?s:.*?)(?:</tool_response>|\Z)"
    r"|<think>(?s:.*?)(?:</think>|\Z)"
    r"|<(?P<tag>tool_call|tools)>\s*(?=[{\[]|<function=)",
    re.MULTILINE,
)
# Qwen's form. It often leaves a `</parameter>` out, and puts each value on lines of its own.
_FUNCTION = re.compile(
    r"<function=([^>\n]{1,100})>((?:(?!</?tool_call>).)*?)</function>", re.DOTALL
)
_PARAMETER = re.compile(
    r"<parameter=([^>\n]{1,100})>\n?(.*?)\n?(?:</parameter>|(?=<parameter=)|\Z)", re.DOTALL
)
_SPACE = re.compile(r"[\s,]*")


def calls_in_text(text: str, tool_names: Collection[str]) -> tuple[str, list[Call]]:
    """Part a model's own reply into its prose and its calls. Never use it on a tool's result.

    A call is JSON with `name` and `arguments`: in `<tool_call>` or `<tools>` tags, or as the whole
    reply if it names known tools. In those tags it may also be `<function=NAME>` with
    `<parameter=NAME>` values, which are all text. Nothing in a code block, a quotation or `<think>`
    tags is a call.
    """
    bare, end = _read_calls(text, 0)
    if bare and end == len(text) and all(call.name in tool_names for call in bare):
        return "", bare

    prose: list[str] = []
    calls: list[Call] = []
    kept = position = 0
    while found := _QUOTE_OR_TAG.search(text, position):
        position = found.end()
        if not found["tag"]:
            continue
        tagged, end = _read_calls(text, position)
        closing = f"</{found['tag']}>"
        if not tagged or not (text.startswith(closing, end) or end == len(text)):
            end = text.find(closing, end)
            end = len(text) if end < 0 else end
            tagged = tagged or [_broken(text[position:end])]
        prose.append(text[kept : found.start()])
        calls += tagged
        kept = position = min(end + len(closing), len(text))
    return ("".join(prose) + text[kept:]).strip() if calls else text, calls


def _read_calls(text: str, position: int) -> tuple[list[Call], int]:
    """As many calls as follow one another from a position, and where they end."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_Pairs)
    calls: list[Call] = []
    while True:
        space = _SPACE.match(text, position)
        position = space.end() if space else position
        if function := _FUNCTION.match(text, position):
            pairs = _Pairs(_PARAMETER.findall(function[2]))
            calls.append(Call.parse(function[1].strip(), json.dumps(pairs)))
            position = function.end()
            continue
        try:
            value, end = decoder.raw_decode(text, position)
            found = [_as_call(item) for item in (value if isinstance(value, list) else [value])]
        except (ValueError, RecursionError):
            return calls, position
        calls, position = calls + found, end


class _Pairs(dict[str, Any]):
    """An object that is written out again with its repeated keys, for `Call.parse` to judge."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self._pairs = pairs

    def items(self) -> Any:
        return self._pairs


def _as_call(value: object) -> Call:
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise ValueError("not a call")
    beside_name = {key: item for key, item in value.items() if key != "name"}
    arguments = value.get("arguments", value.get("parameters", beside_name))
    return Call.parse(
        value["name"], arguments if isinstance(arguments, str) else json.dumps(arguments)
    )


def _broken(source: str) -> Call:
    name = re.search(r"""["']name["']\s*:\s*["']([\w-]+)""", source)
    name = name or re.search(r"<function=([\w-]+)", source)
    shape = 'Write it as {"name": "…", "arguments": {…}}, with quotes inside strings escaped.'
    return Call(name[1] if name else "unnamed", problem=f"The call is not valid JSON. {shape}")
