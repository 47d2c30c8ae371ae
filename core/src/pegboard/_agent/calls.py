"""The one call path: validate, declare effects, judge, ask, run, cap, `after_call`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pegboard._agent.approval import approve, judge, why_unconfined
from pegboard._agent.overrides import Gateway
from pegboard._agent.tools import CallContext, Tool
from pegboard._plugins.dispatch import log
from pegboard._types.effects import Action, Effects, Verdict
from pegboard._types.errors import StoreError, ToolError, explain
from pegboard._types.events import CallStarted
from pegboard._types.messages import Call, Json, Result
from pegboard._types.text import suggest

if TYPE_CHECKING:
    from pegboard._agent.session import Session

MAX_PARALLEL = 16

SKIPPED = Result("Not run, because an earlier call of this step was refused.", "denied")
NOT_STARTED = Result("Not run: the turn was interrupted first.", "interrupted")


class _Ready(NamedTuple):
    tool: Tool
    arguments: Json
    action: Action


async def run_calls(
    session: Session, calls: Sequence[Call], deliver: Callable[[Result], object]
) -> None:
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
            ready = SKIPPED if skip_rest else await _prepare(session, call)
            if isinstance(ready, Result):
                answer(call, ready)
                continue
            alone = not ready.action.effects.read_only
            if alone or len(running) == MAX_PARALLEL:
                await _finish(running)
            session.emit(CallStarted(ready.action))
            verdict = await _authorize(session, ready)
            if isinstance(verdict, Result):
                answer(call, verdict)
            elif verdict.decision != "allow":
                skip_rest = verdict.skip_rest
                answer(call, Result(f"Refused: {verdict.reason or 'not allowed'}", "denied"))
            elif alone:
                await _run(session, ready, verdict, answer)
            else:
                running.append(asyncio.create_task(_run(session, ready, verdict, answer)))
        await _finish(running)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        for call in list(unanswered.values()):
            answer(call, NOT_STARTED)


async def _finish(running: list[asyncio.Task[None]]) -> None:
    await asyncio.gather(*running)
    running.clear()


async def _prepare(session: Session, call: Call) -> _Ready | Result:
    try:
        tool = session.tools.get(call.name)
        if tool is None:
            raise ToolError(f"There is no tool {call.name}.{suggest(call.name, session.tools)}")
        if call.problem:
            raise ToolError(f"{call.problem} The call was not run.")
        resolve = session.files.resolve
        arguments = call.arguments
        if tool.schema is None:
            arguments = tool._arguments.check(arguments, resolve)
        if isinstance(tool, Gateway):
            tool, arguments = tool.function(**arguments)
            call = replace(call, name=tool.name, arguments=arguments)
            if tool.schema is None:
                arguments = tool._arguments.check(arguments, resolve)
        effects = tool.effects if isinstance(tool.effects, Effects) else tool.effects(**arguments)
        reads, writes = tuple(map(resolve, effects.reads)), tuple(map(resolve, effects.writes))
        effects = replace(effects, reads=reads, writes=writes)
        unconfined = await why_unconfined(session.limits, effects)
    except Exception as error:
        return _failure(error)
    return _Ready(tool, arguments, Action(call, effects, unconfined))


async def _authorize(session: Session, ready: _Ready) -> Verdict | Result:
    action = ready.action
    try:
        verdict = await judge(session, action)
        # After the policies, as one of them may have had the user reveal the file.
        for path in (*action.effects.reads, *action.effects.writes):
            if not session.limits.can_read(path):
                return Verdict("deny", f"the sandbox hides {session.files.label(path)}")
        if verdict.decision != "ask":
            return verdict
        if ready.tool.preview:
            preview = await CallContext(session, action)._invoke(
                ready.tool.preview, ready.arguments
            )
            action = replace(action, preview=preview)
        return replace(await approve(session, action, verdict.reason), within=verdict.within)
    except Exception as error:
        return _failure(error)


async def _run(
    session: Session, ready: _Ready, verdict: Verdict, answer: Callable[[Call, Result], None]
) -> None:
    action, hooks = ready.action, session.board._hooks
    context = CallContext(session, action)
    result = Result("Interrupted before it finished.", "interrupted")
    try:
        try:
            if action.effects.command is not None or action.effects.unknown:
                await hooks.announce(
                    "before_change", None, session=session, paths=None, action=action
                )
            async with context._limited(verdict):
                result = await context._result(ready.tool.function, ready.arguments)
        except StoreError:
            raise
        except Exception as error:
            result = _failure(error)
        finally:
            result = _capped(context, result)
        additions = await hooks.announce(
            "after_call", session.warn, session=session, action=action, result=result
        )
        for addition in additions:
            context._output.write(str(addition).encode(errors="replace"))
            result = replace(result, text=f"{result.text}\n\n{context._output.take()}")
    finally:
        answer(action.call, result)


def _capped(context: CallContext, result: Result) -> Result:
    streamed = context._output.take()
    context._output.write(result.text.encode(errors="replace"))
    parts = (streamed.removesuffix("\n") if result.text else streamed, context._output.take())
    text = "\n".join(filter(None, parts)) or "(no output)"
    return replace(result, text=text, changes=(*context._changes, *result.changes))


def _failure(error: Exception) -> Result:
    log.debug("A call failed", exc_info=error)
    return Result(explain(error), "error")
