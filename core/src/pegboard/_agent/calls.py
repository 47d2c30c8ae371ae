"""The one call path: rewrite, validate, declare effects, judge, ask, run, cap, rewrite, show."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from pegboard._agent.approval import judge, why_unconfined
from pegboard._agent.context import CallContext
from pegboard._agent.events import Events
from pegboard._agent.remarks import with_view
from pegboard._agent.running import failure, invoke, led_by, run_wrapped
from pegboard._agent.toolbox import Toolbox
from pegboard._agent.tools import Gateway, Tool, arguments_of, mended
from pegboard._plugins.dispatch import Hooks, PluginError
from pegboard._types import views
from pegboard._types.effects import Action, Effects, Policy, Verdict
from pegboard._types.errors import StoreError, ToolError, explain
from pegboard._types.events import CallStarted
from pegboard._types.messages import Call, Change, Json, Remark, Result
from pegboard._types.supplies import Stop
from pegboard._types.text import suggest
from pegboard._workspace.capture import Capture, capped
from pegboard._workspace.files import Files
from pegboard._workspace.limits import Limits
from pegboard._workspace.pool import Pool

MAX_PARALLEL = 16

SKIPPED = Result("Not run, because an earlier call of this step was refused.", "denied")
NOT_STARTED = Result("Not run: the turn was interrupted first.", "interrupted")
INTERRUPTED = Result(views.INTERRUPTED, "interrupted")


class Prepared(NamedTuple):
    tool: Tool
    arguments: Json
    action: Action


Answer = Callable[[Call, Result], None]


@dataclass(frozen=True, kw_only=True)
class CallPath:
    toolbox: Toolbox
    hooks: Hooks
    events: Events
    limits: Limits
    files: Files
    pool: Pool
    may_leave_sandbox: bool
    approve: Callable[[Action, str], Awaitable[Verdict]]
    wait_until_saved: Callable[[], Awaitable[None]]
    capture: Callable[[], Capture]
    context: Callable[[Action, Capture, list[Change]], CallContext]

    async def run(self, calls: Sequence[Call], deliver: Callable[[Result], object]) -> None:
        """Deliver one result for each call, even if cancelled.

        Read-only calls overlap. Any other waits for those before it, and runs alone.
        """
        unanswered = {call.id: call for call in calls}
        running: list[asyncio.Task[None]] = []

        def answer(call: Call, result: Result) -> None:
            del unanswered[call.id]
            deliver(replace(result, call_id=call.id))

        try:
            skip_rest = False
            for call in calls:
                prepared = SKIPPED if skip_rest else await self._prepare(call)
                if isinstance(prepared, Result):
                    answer(call, await self.final(call, prepared))
                    continue
                alone = not prepared.action.effects.read_only
                if alone or len(running) == MAX_PARALLEL:
                    await _finish(running)
                self.events.emit(CallStarted(prepared.action))
                verdict = await self._authorize(prepared)
                if isinstance(verdict, Result):
                    answer(call, await self.final(prepared.action.call, verdict))
                elif verdict.decision != "allow":
                    skip_rest = verdict.skip_rest
                    refusal = Result(f"Refused: {verdict.reason or 'not allowed'}", "denied")
                    answer(call, await self.final(prepared.action.call, refusal))
                elif alone:
                    await self.wait_until_saved()  # Nothing changes before the log says why.
                    await self._execute(prepared, verdict, answer)
                else:
                    running.append(asyncio.create_task(self._execute(prepared, verdict, answer)))
            await _finish(running)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            for call in list(unanswered.values()):
                answer(call, NOT_STARTED)

    async def _prepare(self, call: Call) -> Prepared | Result:
        try:
            tool, call, arguments = await self._validated(call)
            if isinstance(tool, Gateway):
                meant, given = tool.function(**arguments)
                call = replace(call, name=meant.name, arguments=given)
                tool, call, arguments = await self._validated(call, meant)
            declared = tool.effects
            effects = declared if isinstance(declared, Effects) else declared(**arguments)
            effects = effects if isinstance(effects, Effects) else await effects
            reads = tuple(map(self.files.resolve, effects.reads))
            writes = tuple(map(self.files.resolve, effects.writes))
            effects = replace(effects, reads=reads, writes=writes)
            unconfined = await why_unconfined(self.limits, effects)
        except Exception as error:
            return failure(error)
        return Prepared(
            tool, arguments, Action(self.toolbox.titled(call, tool), effects, unconfined)
        )

    async def _validated(self, call: Call, meant: Tool | None = None) -> tuple[Tool, Call, Json]:
        """The tool, the call as plugins leave it, and its typed arguments."""
        tools = {**self.toolbox.tools, meant.name: meant} if meant else self.toolbox.tools
        if not call.problem:
            if tool := tools.get(call.name):
                # Mend names first, so that a plugin which looks for `path` also sees a `file_path`.
                call = replace(call, arguments=mended(tool, call.arguments))
            call = await self.hooks.rewrite("call", call, _accept_call)
        if (tool := tools.get(call.name)) is None:
            raise ToolError(f"There is no tool {call.name}.{suggest(call.name, tools)}")
        if call.problem:
            raise ToolError(f"{call.problem} The call was not run.")
        if tool.schema is not None:
            return tool, call, call.arguments
        return tool, call, arguments_of(tool).check(call.arguments, self.files.resolve)

    async def _authorize(self, prepared: Prepared) -> Verdict | Result:
        tool, arguments, action = prepared
        if action.unconfined and not self.may_leave_sandbox:
            return Verdict("deny", f"{action.unconfined}, which the administrator does not allow")
        try:
            policies = self._policies
        except (PluginError, ToolError) as error:
            return Verdict("deny", str(error))
        try:
            verdict = await judge(policies, action)
            # After the policies, as one of them may have had the user reveal the file.
            for path in (*action.effects.reads, *action.effects.writes):
                if not self.limits.can_read(path):
                    return Verdict("deny", f"the sandbox hides {self.files.label(path)}")
            if verdict.decision != "ask":
                return verdict
            if tool.preview:
                context = self.context(action, self.capture(), [])
                action = replace(action, preview=await invoke(tool.preview, context, arguments))
            return replace(await self.approve(action, verdict.reason), within=verdict.within)
        except Exception as error:
            return failure(error)

    async def _execute(self, prepared: Prepared, verdict: Verdict, answer: Answer) -> None:
        """The call is answered also if it is interrupted, with what it had written by then."""
        tool, _, action = prepared
        output, changes = self.capture(), list[Change]()
        result, added = INTERRUPTED, list[Remark | str]()
        try:
            try:
                context = self.context(action, output, changes)
                result = await self._result(prepared, verdict, context, output)
            finally:
                text = led_by(output.take(), capped(output, result.text)) or "(no output)"
                result = replace(result, text=text, changes=(*changes, *result.changes))
            for addition in await self.hooks.announce(
                "after_call", self.events.warn, action=action, result=result
            ):
                text = capped(output, str(addition))
                added.append(replace(addition, text=text) if isinstance(addition, Remark) else text)
                result = replace(result, text=f"{result.text}\n\n{text}")
        finally:
            final = _withheld(result, "The turn was interrupted while a plugin looked at it.")
            try:
                show = partial(self.toolbox.view, tool, action.call)
                final = with_view(await self.final(action.call, result), added, show)
            finally:
                answer(action.call, final)

    async def _result(
        self, prepared: Prepared, verdict: Verdict, context: CallContext, output: Capture
    ) -> Result:
        tool, arguments, action = prepared
        try:
            if action.effects.command is not None or action.effects.unknown:
                await self.hooks.announce("before_change", None, paths=None, action=action)
            async with AsyncExitStack() as stack:
                if verdict.within:
                    context.own_limits = stack.enter_context(verdict.within())
                    stack.push_async_callback(self.pool.release, action.call.id)
                wraps = self.toolbox.wraps(tool.name)
                return await run_wrapped(tool.function, context, arguments, wraps, output)
        except StoreError:
            raise
        except Exception as error:
            return failure(error)

    async def final(self, call: Call, result: Result) -> Result:
        """The result as plugins leave it. If one fails, what it would have taken out stays out."""
        try:
            final = await self.hooks.rewrite("result", result, _accept_result, call=call)
        except Exception as error:
            if isinstance(error, PluginError):
                self.events.warn(str(error))
            # The error is not repeated to the model, as it may quote the result.
            why = explain(error) if isinstance(error, ToolError) else "A plugin failed on it."
            return _withheld(result, why)
        if len(final.text) > 2 * len(result.text):
            return replace(final, text=capped(self.capture(), final.text))
        return final if final.text.strip() else replace(final, text="(no output)")

    @cached_property
    def _policies(self) -> list[Policy]:
        return self.hooks.supplies("policies", Policy, None)


async def _finish(running: list[asyncio.Task[None]]) -> None:
    await asyncio.gather(*running)
    running.clear()


def _withheld(result: Result, why: str) -> Result:
    text = f"The call ended as {result.status}, and its result is withheld. {why}"
    return Result(text, "error", changes=result.changes)


def _accept_call(last: Call, answer: object) -> Call:
    if isinstance(answer, Stop):
        raise ToolError(answer.reason)
    if not isinstance(answer, Call):
        raise TypeError(f"it returned a {type(answer).__name__}, not a Call")
    return replace(answer, id=last.id)


def _accept_result(last: Result, answer: object) -> Result:
    if not isinstance(answer, str | Result):
        raise TypeError(f"it returned a {type(answer).__name__}, not text or a Result")
    return replace(last, text=answer) if isinstance(answer, str) else answer
