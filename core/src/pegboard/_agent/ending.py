"""What a turn cost and changed. That goes in its ending, so that its events alone can tell it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pegboard._agent.protocols import ChangedFiles
from pegboard._types.entries import Charge, Entry, TurnEnded
from pegboard._types.models import Prices

NAMING_SECONDS = 1
"""Nobody should wait while thousands of new files are recorded."""


def priced(ended: TurnEnded, entries: Sequence[Entry], prices: Prices | None) -> TurnEnded:
    charges = [entry.data for entry in entries if isinstance(entry.data, Charge)]
    if not (prices and charges):
        return ended
    try:
        costs = [prices.cost(charge.model, charge.usage) for charge in charges]
    except Exception:  # The turn must still end. Whoever reports on costs meets the same fault.
        return ended
    return ended if None in costs else replace(ended, cost=sum(filter(None, costs)))


async def with_files(
    ended: TurnEnded, asked: Awaitable[ChangedFiles], label: Callable[[str], str]
) -> TurnEnded:
    try:
        changed = await asyncio.wait_for(asked, NAMING_SECONDS)
    except Exception:  # The turn must still end. Its results name the files that tools changed.
        return ended
    paths = (*changed.added, *changed.updated, *changed.deleted)
    return replace(ended, files=tuple(sorted(map(label, paths))))
