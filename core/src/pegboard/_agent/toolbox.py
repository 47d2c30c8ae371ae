"""A session's tools: gathering them from the plugins, and having them say how calls are shown."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from pegboard._agent.tools import Gateway, Replace, Tool, Wrap, arguments_of
from pegboard._plugins.dispatch import Hooks, Warn, first_of_each, supplied_by
from pegboard._types.errors import explain
from pegboard._types.messages import Call, Result, View
from pegboard._types.models import ToolSpec

T = TypeVar("T")


class Toolbox:
    def __init__(self, hooks: Hooks, warn: Warn) -> None:
        self._hooks = hooks
        self._tell_user = warn
        self.reset()

    def reset(self) -> None:
        """Ask the plugins again when the tools are next wanted."""
        self._supplied: dict[str, list[Any]] = {}
        self._tools: dict[str, Tool] | None = None
        self._gathering = False
        self._warned: set[str] = set()

    @property
    def tools(self) -> Mapping[str, Tool]:
        if self._tools is None:
            if self._gathering:  # A plugin asks from its own hook, and gets the others' tools.
                return self._gather()
            self._gathering = True
            tools = self._hooks.rewrite_list("tools", [*self._gather().values()], Tool, self._warn)
            self._tools = {each.name: each for each in tools if self._is_valid(each)}
        return self._tools

    @property
    def offered(self) -> tuple[ToolSpec, ...]:
        return tuple(_spec(each) for each in self.tools.values() if each.offered)

    def wraps(self, name: str) -> list[Wrap]:
        """Those around a tool, innermost first."""
        if self._tools is None:  # A change of model has reset them since the call was prepared.
            self._gather()
        return [wrap for _, wrap in self._of_kind(Wrap) if fnmatchcase(name, wrap.name)]

    def titled(self, call: Call, tool: Tool | None = None) -> Call:
        tool = tool or self.tools.get(call.name)
        title = self._ask(tool, "title", str, call) if tool and not call.problem else None
        return replace(call, title=title or "")

    def view(self, tool: Tool, call: Call, result: Result) -> View | None:
        return self._ask(tool, "show", View, call, result)

    def _gather(self) -> dict[str, Tool]:
        for plugin, hook in self._hooks.each("tools"):
            if plugin not in self._supplied:
                self._supplied[plugin] = []  # so that it is not asked again while it answers
                kinds = (Tool, Replace, Wrap)
                self._supplied[plugin] = supplied_by(plugin, "tools", hook, kinds, self._warn) or []
        replacements = [(plugin, each.tool) for plugin, each in self._of_kind(Replace)]
        tools = first_of_each(self._of_kind(Tool), self._warn)
        tools |= first_of_each(replacements, self._warn)
        for _, wrap in self._of_kind(Wrap):
            if isinstance(tools.get(wrap.name), Gateway):
                self._warn(f"{wrap.name} only leads to other tools, so it cannot be wrapped.")
        return tools

    def _of_kind(self, kind: type[T]) -> list[tuple[str, T]]:
        supplied = self._supplied.items()
        return [(plugin, e) for plugin, items in supplied for e in items if isinstance(e, kind)]

    def _is_valid(self, tool: Tool) -> bool:
        """An invalid tool would make every request invalid."""
        try:
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
                raise ValueError("a name is up to 64 letters, digits, dashes and underscores")
            if tool.offered:
                json.dumps(_spec(tool).schema, allow_nan=False)
        except Exception as error:
            self._warn(f"The tool {tool.name} is left out: {explain(error)}")
            return False
        return True

    def _ask(self, tool: Tool, field: str, kind: type[T], *arguments: object) -> T | None:
        """A call is shown in the usual way if its tool fails to say how."""
        function = getattr(tool, field)
        try:
            answer = function(*arguments) if function else None
            if answer is None or isinstance(answer, kind):
                return answer
            raise TypeError(f"it returned a {type(answer).__name__}, not a {kind.__name__}")
        except Exception as error:
            self._warn(f"The {field} function of the tool {tool.name} failed: {explain(error)}")
            return None

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._tell_user(text)


def _spec(tool: Tool) -> ToolSpec:
    schema = tool.schema or arguments_of(tool).schema
    if tool.freeform and [e.get("type") for e in schema["properties"].values()] != ["string"]:
        raise ValueError("a freeform tool has one argument, which is text")
    return ToolSpec(tool.name, tool.description, schema, tool.freeform)
