"""Tools: a typed function with a docstring, and a declaration of what it touches."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pegboard._agent.arguments import Arguments
from pegboard._agent.context import CallContext
from pegboard._types.effects import Effects
from pegboard._types.messages import Call, Json, Result, View


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Most are made with the `tool` decorator, which explains the fields."""

    name: str
    description: str
    function: Callable[..., Any]
    effects: Effects | Callable[..., Effects | Awaitable[Effects]] = field(
        default_factory=lambda: Effects(unknown=True)
    )
    preview: Callable[..., Any] | None = None
    schema: Json | None = None
    """If set, the model is shown this, and `function` gets its arguments unchecked."""
    offered: bool = True
    """A tool that is not offered costs no context, but a call of it is still accepted."""
    title: Callable[[Call], str] | None = None
    show: Callable[[Call, Result], View | None] | None = None
    adapt: Callable[[Json], Json] | None = None
    freeform: bool = False
    """Its only argument is text, which a model that can may write as it is, without JSON."""

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self.name, self.function)


def arguments_of(tool: Tool) -> Arguments:
    return tool._arguments


def mended(tool: Tool, arguments: Json) -> Json:
    """The arguments under the names that the tool takes, and still unchecked."""
    arguments = tool.adapt(dict(arguments)) if tool.adapt else arguments
    return arguments if tool.schema is not None else tool._arguments.mended(arguments)


def tool(
    *,
    effects: Effects | Callable[..., Effects | Awaitable[Effects]] | None = None,
    preview: Callable[..., Any] | None = None,
    name: str | None = None,
    title: Callable[[Call], str] | None = None,
    show: Callable[[Call, Result], View | None] | None = None,
    adapt: Callable[[Json], Json] | None = None,
) -> Callable[[Callable[..., Any]], Tool]:
    """Turn a function into a tool. Its docstring and annotations are what the model is shown.

    Describe an argument with `Annotated[int, "..."]`. A `Path` arrives absolute and free of links.
    A first parameter annotated `CallContext` gets one. Return text or a `Result`, or raise
    `ToolError`. A function that is not async runs in a thread.

    `effects` is an `Effects`, or a function of the same arguments that returns one; without it,
    policies take the tool to do anything. The function may be async, and must change nothing, as
    it runs before they are asked. `preview` is called like the tool itself, and returns the diff to
    show when the user is asked.

    `title(call)` is the line that people see for a call. It gets the arguments as the model wrote
    them, unchecked. `show(call, result)` is what they see of a call that has run, well or badly;
    None gives the usual view. Its `result` lacks what plugins have added to the text.

    `adapt(arguments)` gets a copy of those that the model wrote, and returns them as the tool takes
    them. Use it to meet the habits that models bring from other agents.
    """

    def decorate(function: Callable[..., Any]) -> Tool:
        return Tool(
            name=name or function.__name__,
            description=inspect.getdoc(function) or "",
            function=function,
            effects=effects or Effects(unknown=True),
            preview=preview,
            title=title,
            show=show,
            adapt=adapt,
        )

    return decorate


@dataclass(frozen=True, kw_only=True)
class Gateway(Tool):
    """One tool that reaches many. `function` returns the `Tool` meant, and its arguments.

    Policies and the user then judge a call of that tool, under its own name.
    """


@dataclass(frozen=True)
class Replace:
    """Supplied in place of a tool, to take over from any other plugin's tool of that name."""

    tool: Tool


@dataclass(frozen=True)
class Wrap:
    """Supplied in place of a tool, to run around each one that `name` matches. `*` is any text.

    `around(context, proceed)` awaits `proceed()` for the tool's result, with its output in the
    text and a failure as the status `error`. It returns a `Result`, or text to put in that one.
    It cannot change the arguments, as policies have already judged them.
    """

    name: str
    around: Callable[[CallContext, Callable[[], Awaitable[Result]]], Awaitable[str | Result]]
