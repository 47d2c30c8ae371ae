"""The Responses API. Nothing is stored on the server: reasoning travels encrypted, both ways."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from types import MappingProxyType

from pegboard import (
    Call,
    Json,
    Message,
    ProviderError,
    Reply,
    Request,
    TextDelta,
    ThinkingDelta,
    ToolSpec,
    Usage,
)
from pegboard_llm import Delta, HttpProvider, Reader, provider_error
from pegboard_openai._items import (
    Freeform,
    assistant_items,
    blocks_from,
    call_id,
    input_parts,
    result_item,
)

WITHOUT_REASONING = r"(ft:)?(chat)?gpt-[34]|.*-chat"
# With live access it would also open any address that a query names, which no policy has judged.
SEARCH = {"type": "web_search", "external_web_access": False}
MAX_SEARCHES = 3


class ResponsesProvider(HttpProvider):
    path = "/responses"
    history_field = "input"
    can_search = True
    _freeform: Freeform = MappingProxyType({})
    """Those of the request that is being built."""
    _freeform_calls: Sequence[str] = ()
    """Their ids in the latest reply. A result must be of the same kind as its call."""

    def request_fields(self, request: Request) -> Json:
        tools = request.tools if request.model.freeform_tools else ()
        self._freeform = {e.name: next(iter(e.schema["properties"])) for e in tools if e.freeform}
        reasons = not re.match(WITHOUT_REASONING, request.model.id)
        fields = {
            "model": request.model.id,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"] if reasons else None,
            "reasoning": {"effort": request.effort, "summary": "auto"} if request.effort else None,
            "temperature": request.temperature,
            "max_output_tokens": request.max_output_tokens,
            "prompt_cache_key": self.session.id,
            "instructions": request.system or None,
            "tools": [self._tool(tool) for tool in request.tools] or None,
        }
        if request.web_search:
            fields |= {"tools": [SEARCH], "tool_choice": "required", "max_tool_calls": MAX_SEARCHES}
            fields["reasoning"] = {"effort": request.effort} if request.effort else None
        return {key: value for key, value in fields.items() if value is not None}

    def encode_message(self, message: Message, previous_role: str) -> list[Json]:
        if message.role == "user":
            return [{"type": "message", "role": "user", "content": input_parts(message.blocks)}]
        if message.role == "tool":
            freeform = self._freeform_calls
            return [result_item(e, call_id(e.call_id) in freeform) for e in message.results]
        items = assistant_items(message, self._freeform)
        self._freeform_calls = [e["call_id"] for e in items if e["type"] == "custom_tool_call"]
        return items

    def reader(self) -> Reader:
        return ResponsesReader(self._freeform, self._warn_once)

    @cached_property
    def _warn_once(self) -> Callable[[str], None]:
        return cache(self.session.warn)

    def _tool(self, tool: ToolSpec) -> Json:
        named = {"name": tool.name, "description": tool.description}
        if tool.name in self._freeform:
            return {"type": "custom", **named}
        # Strict mode, the default here, refuses a schema with optional arguments.
        return {"type": "function", **named, "parameters": tool.schema, "strict": False}


class ResponsesReader(Reader):
    """Deltas are only shown. The reply is built from finished items, which every server sends."""

    def __init__(self, freeform: Freeform, warn: Callable[[str], None]) -> None:
        self._freeform, self._warn = freeform, warn
        self._items: list[Json] = []
        self._response: Json | None = None
        self._failed = False

    def feed(self, event: Json) -> Sequence[Delta]:
        match event.get("type", "error").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                return (TextDelta(event["delta"]),)
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                return (ThinkingDelta(event["delta"]),)
            case "reasoning_summary_part.added" if event.get("summary_index"):
                return (ThinkingDelta("\n\n"),)
            case "function_call_arguments.delta" | "custom_tool_call_input.delta":
                return (TextDelta(""),)
            case "output_item.done":
                self._items.append(event["item"])
                return (TextDelta(""),)
            case "completed" | "incomplete" | "failed" as ending:
                self._response, self.ended = event["response"], True
                self._failed = ending == "failed"
                if len(output := event["response"].get("output") or []) > len(self._items):
                    self._items = output
                return (_usage(event["response"], self._items),)
            case "error":
                raise provider_error(event)
        return ()

    def reply(self) -> Reply | None:
        if self._response is None:
            return None
        if self._failed:
            raise provider_error(self._response)
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise ProviderError("The server's content filter stopped the reply.")
        for change in self._response.get("input_transformations") or ():
            self._warn(
                f"The server withheld some of the model's earlier reasoning "
                f"({change.get('reason')}), so it may have to think again."
            )
        blocks = list(blocks_from(self._items, self._freeform))
        # Unlike JSON, plain text that is cut short looks whole. Emptied, the call is not run.
        if (
            reason
            and blocks
            and isinstance(last := blocks[-1], Call)
            and last.name in self._freeform
        ):
            blocks[-1] = replace(last, arguments={})
        return Reply(tuple(blocks), _usage(self._response, self._items), bool(reason))


def _usage(response: Json, items: list[Json]) -> Usage:
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    fresh = max((usage.get("input_tokens") or 0) - read - written, 0)
    reasoning = (usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0
    actions = (item.get("action") or {} for item in items if item["type"] == "web_search_call")
    searches = sum(action.get("type", "search") == "search" for action in actions)
    return Usage(fresh, read, written, usage.get("output_tokens") or 0, reasoning, searches)
