"""Tools: a typed function with a docstring, and a declaration of what it touches."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pegboard._agent.arguments import Arguments, takes_context
from pegboard._plugins.dispatch import settled
from pegboard._types.effects import Action, Effects, Verdict
from pegboard._types.events import CallOutput
from pegboard._types.messages import Change, Json, Result
from pegboard._types.models import ToolSpec
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.process import Process

if TYPE_CHECKING:
    from pegboard._agent.session import Session

LIVE_OUTPUT_BYTES = 4096


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Most are made with the `tool` decorator, which explains the fields.

    With a `schema`, the model is shown that, and `function` gets its arguments unchecked.
    """

    name: str
    description: str
    function: Callable[..., Any]
    effects: Effects | Callable[..., Effects] = field(default_factory=lambda: Effects(unknown=True))
    preview: Callable[..., Any] | None = None
    schema: Json | None = None
    offered: bool = True
    """A tool that is not offered costs no context, but a call of it is still accepted."""

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self.name, self.function)

    def _check(self) -> None:
        """Raise if this tool would make every request invalid."""
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ValueError("a name is up to 64 letters, digits, dashes and underscores")
        if self.offered:
            json.dumps(self._spec.schema, allow_nan=False)

    @property
    def _spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema or self._arguments.schema)


def tool(
    *,
    effects: Effects | Callable[..., Effects] | None = None,
    preview: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Callable[[Callable[..., Any]], Tool]:
    """Turn a function into a tool. Its docstring and annotations are what the model is shown.

    Describe an argument with `Annotated[int, "..."]`. A `Path` arrives absolute and free of links.
    A first parameter annotated `CallContext` gets one. Return text or a `Result`, or raise
    `ToolError`. A function that is not async runs in a thread.

    `effects` is an `Effects`, or a function of the same arguments that returns one; without it,
    policies take the tool to do anything. `preview` is called like the tool itself, and returns
    the diff to show when the user is asked.
    """

    def decorate(function: Callable[..., Any]) -> Tool:
        return Tool(
            name=name or function.__name__,
            description=inspect.getdoc(function) or "",
            function=function,
            effects=effects or Effects(unknown=True),
            preview=preview,
        )

    return decorate


class CallContext:
    """What a running call works with. Its files and commands may go as far as was approved."""

    def __init__(self, session: Session, action: Action) -> None:
        self.session = session
        self.action = action
        self.own_limits: SandboxPolicy | None = None
        """Limits granted to this call alone. What it starts under them ends when it does."""
        self._changes: list[Change] = []
        self._output = session.capture()
        self.files = session.files._for_call(action.effects.writes, self._changes)

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pipes: bool = False,
    ) -> Process:
        """Like `session.processes.start`, but with the limits that were approved for this call."""
        process = await self._start(argv, cwd, env, pipes)
        self.session.processes._started_by(self.action, process)
        return process

    async def _start(
        self, argv: Sequence[str], cwd: Path | None, env: Mapping[str, str] | None, pipes: bool
    ) -> Process:
        processes, effects = self.session.processes, self.action.effects
        let_out = bool(self.action.unconfined) and effects.command is not None
        if let_out and effects.escalate:
            # So that it finds the files that confined commands have put in $TMPDIR.
            env = {"TMPDIR": str(self.session.limits.policy.temp), **(env or {})}
            return await processes.start(argv, cwd=cwd, env=env, pipes=pipes, unconfined=True)
        if let_out or self.own_limits:  # A gap was approved, but what does work still holds.
            policy = self.own_limits or self.session.limits.in_force
            return await processes._start(policy, argv, cwd, env, pipes, self.own_limits and self)
        return await processes.start(argv, cwd=cwd, env=env, pipes=pipes)

    async def run(
        self, argv: Sequence[str], seconds: float, *, env: Mapping[str, str] | None = None
    ) -> Result:
        """Run a program to its end, or for `seconds`. Its output is shown, and leads the result."""
        status = await (await self.start(argv, env=env)).communicate(self.write, seconds)
        ending = f"Stopped after {seconds:g} s" if status is None else Process.describe(status)
        details = {"exit_code": status}
        if status == 0:
            return Result("", details=details)
        return Result(f"[{ending}]", "error", details=details)

    def write(self, output: bytes) -> None:
        """Show output as it comes. It leads the result, even if the call fails or is cancelled."""
        self._output.write(output)
        latest = output[-LIVE_OUTPUT_BYTES:].decode(errors="replace")
        self.session.emit(CallOutput(self.action.call.id, latest))

    @asynccontextmanager
    async def _limited(self, verdict: Verdict) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if verdict.within:
                self.own_limits = stack.enter_context(verdict.within())
                stack.push_async_callback(self.session.processes._pool.release, self)
            yield

    async def _result(self, function: Callable[..., Any], arguments: Json) -> Result:
        returned = await self._invoke(function, arguments)
        if isinstance(returned, Result):
            return returned
        return Result("" if returned is None else str(returned))

    async def _invoke(self, function: Callable[..., Any], arguments: Json) -> Any:
        leading = [self] if takes_context(function) else []
        if inspect.iscoroutinefunction(function):
            return await function(*leading, **arguments)
        return await settled(await asyncio.to_thread(function, *leading, **arguments))
