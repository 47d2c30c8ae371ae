"""Tools that stand for other tools: replacements, wrappers and gateways."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pegboard._agent.tools import CallContext, Tool
from pegboard._plugins.dispatch import first_of_each
from pegboard._types.messages import Result

if TYPE_CHECKING:
    from pegboard._agent.arguments import Arguments
    from pegboard._agent.session import Session


@dataclass(frozen=True)
class Replace:
    """Supplied in place of a tool, to take over from any other plugin's tool of that name."""

    tool: Tool


@dataclass(frozen=True)
class Wrap:
    """Supplied in place of a tool, to run around the named one, if there is one.

    `around(context, proceed)` awaits `proceed()` for the tool's result, and returns text or a
    `Result`. It cannot change the arguments, as policies have already judged them.
    """

    name: str
    around: Callable[[CallContext, Callable[[], Awaitable[Result]]], Awaitable[str | Result]]


@dataclass(frozen=True, kw_only=True)
class Gateway(Tool):
    """One tool that reaches many. `function` returns the `Tool` meant, and its arguments.

    Policies and the user then judge a call of that tool, under its own name.
    """


@dataclass(frozen=True, kw_only=True)
class _Wrapped(Tool):
    inner: Tool

    @cached_property
    def _arguments(self) -> Arguments:
        return self.inner._arguments


def supplied_tools(session: Session) -> dict[str, Tool]:
    kinds = (Tool, Replace, Wrap)
    found = session.board._hooks.collect("tools", kinds, session.warn, session=session)
    chosen = [(plugin, item.tool) for plugin, item in found if isinstance(item, Replace)]
    plain = [(plugin, item) for plugin, item in found if isinstance(item, Tool)]
    tools = first_of_each(plain, session.warn) | first_of_each(chosen, session.warn)
    for _, item in found:
        if isinstance(item, Wrap) and item.name in tools:
            if isinstance(tools[item.name], Gateway):
                session.warn(f"{item.name} only leads to other tools, so it cannot be wrapped.")
            else:
                tools[item.name] = _wrapped(tools[item.name], item)
    return tools


def _wrapped(inner: Tool, wrap: Wrap) -> Tool:
    async def function(context: CallContext, /, **arguments: Any) -> str | Result:
        return await wrap.around(context, lambda: context._result(inner.function, arguments))

    fields = {name: getattr(inner, name) for name in Tool.__dataclass_fields__}
    return _Wrapped(**{**fields, "function": function}, inner=inner)
