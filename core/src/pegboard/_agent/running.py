"""Running one tool's function inside its wrappers, with what it writes leading its result."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pegboard._agent.arguments import takes_context
from pegboard._agent.context import CallContext
from pegboard._agent.tools import Wrap
from pegboard._plugins.dispatch import log, settled
from pegboard._types.errors import StoreError, explain
from pegboard._types.messages import Json, Result
from pegboard._workspace.capture import Capture

NOT_WRAPPED = b"[Its output so far is left out, as the plugin that wraps this tool did not see it.]"


async def invoke(function: Callable[..., Any], context: CallContext, arguments: Json) -> Any:
    leading = [context] if takes_context(function) else []
    if inspect.iscoroutinefunction(function):
        return await function(*leading, **arguments)
    return await settled(await asyncio.to_thread(function, *leading, **arguments))


async def run_wrapped(
    function: Callable[..., Any],
    context: CallContext,
    arguments: Json,
    wraps: Sequence[Wrap],
    output: Capture,
) -> Result:
    """`wraps` has the innermost first. Any failure but the store's becomes the result."""
    seen = Result("")

    async def proceed() -> Result:
        nonlocal seen
        try:
            result = await run_wrapped(function, context, arguments, wraps[:-1], output)
        except asyncio.CancelledError:
            if output.take():  # A redacting wrapper never got to see this output.
                output.write(NOT_WRAPPED)
            raise
        seen = replace(result, text=led_by(output.take(), result.text))
        return seen

    try:
        work = wraps[-1].around(context, proceed) if wraps else invoke(function, context, arguments)
        returned = await work
    except StoreError:
        raise
    except Exception as error:
        return failure(error)
    if isinstance(returned, Result):
        return returned
    return replace(seen, text="" if returned is None else str(returned))


def led_by(output: str, text: str) -> str:
    return "\n".join(filter(None, [output.removesuffix("\n") if text else output, text]))


def failure(error: Exception) -> Result:
    log.debug("A call failed", exc_info=error)
    return Result(explain(error), "error")
