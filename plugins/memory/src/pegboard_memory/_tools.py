"""The model's tools."""

from typing import Annotated, Literal

from pegboard import CallContext, Effects, ToolError, View, call_blocking, tool
from pegboard_memory._memory import as_lines, memory_of, saved
from pegboard_memory._shelf import Scope

SHOWN = 5
PAGE = 10_000


@tool(effects=Effects(), show=lambda call, result: View(minor=True))
async def memory_search(context: CallContext, query: str) -> str:
    """Search what is remembered from earlier sessions."""
    from pegboard_memory._search import index_of

    index = index_of(context.session)
    await index.offer_model(context.session)
    hits = await index.search(context.session, query, SHOWN)
    return f"{as_lines([hit.item for hit in hits]) or 'Nothing found.'}\n{index.caveat}".strip()


@tool(effects=Effects(), show=lambda call, result: View(minor=True))
async def memory_read(context: CallContext, id: str, offset: int = 0) -> str:
    """Read a whole memory."""
    text, start = memory_of(context.session).get(id).text, max(offset, 0)
    more = f"\n[Go on with offset={start + PAGE}]" if len(text) > start + PAGE else ""
    return text[start : start + PAGE] + more


def _effects(tier: str, scope: str, **_: object) -> Effects:
    # A note in the project comes back only if it is relevant. These reach every session or project.
    return Effects(lasting=tier == "core" or scope == "user")


@tool(effects=_effects)
async def memory_write(
    context: CallContext,
    text: str,
    tier: Annotated[Literal["archival", "core"], "core is always in the prompt"] = "archival",
    scope: Scope = "project",
) -> str:
    """Remember something for later sessions."""
    session = context.session
    if session.limits.mode == "read-only":
        raise ToolError("This session is read-only, so you cannot write to memory.")
    return saved(await call_blocking(memory_of(session).add, text, tier, scope, session.id), text)


async def _preview(context: CallContext, id: str) -> str:
    return "".join(f"-{line}\n" for line in memory_of(context.session).get(id).text.splitlines())


@tool(effects=Effects(lasting=True), preview=_preview)
async def memory_forget(context: CallContext, id: str) -> str:
    """Delete a memory that is wrong or out of date."""
    await call_blocking(memory_of(context.session).forget, id)
    return "Forgotten."


TOOLS = (memory_search, memory_read, memory_write, memory_forget)
