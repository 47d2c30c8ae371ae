"""When to compact, and what the window is spent on."""

from collections import Counter

from pegboard import Session, Stop, estimate_tokens
from pegboard_compaction._history import prefix_tokens, room, usable_window
from pegboard_compaction._settings import Settings
from pegboard_text import WindowParts, bars

WARN_AT = 0.85
"""The share of the threshold at which the model is told."""
TIER_SHARE = 0.9
"""The share of a price tier past which to compact. The rest is a margin, as sizes are estimates."""

RUNNING_LOW = (
    "About {left} tokens of context are left before older steps are condensed. Keep output short, "
    "and write down anything that must not be lost. Then carry on: there is no need to stop."
)


class Budget:
    def __init__(self) -> None:
        self._warned = False
        self._floor = 0  # The size that the last compaction could not get below.

    async def check(self, session: Session) -> str | Stop | None:
        if not (window := session.model.context_window):
            return None
        session.next_request()  # This fixes the prompt and tools, so they are counted.
        size = session.context_size
        limit = _limit(session, window)
        # Where little could be cut, wait for growth rather than pay for a summary at every step.
        if size > max(limit, min((self._floor + window) // 2, window) if self._floor else 0):
            return await self._compact(session, limit, window)
        warned, self._warned = self._warned, size > limit * WARN_AT
        if self._warned and not warned and size < limit:
            return RUNNING_LOW.format(left=limit - size)
        return None

    async def _compact(self, session: Session, limit: int, window: int) -> Stop | None:
        fixed = prefix_tokens(session)
        # Compactors work in estimates, which run low for some text: correct for that.
        scale = min((fixed + estimate_tokens(session.messages)) / session.context_size, 1)
        await session.compact(max(int(limit * scale) - fixed, room(session) // 4) // 2)
        self._floor = session.context_size if session.context_size > limit * WARN_AT else 0
        self._warned = bool(self._floor)
        if session.context_size <= window:
            return None
        largest = ", ".join(f"{name} ({size:,})" for name, size in _parts(session).most_common(3))
        return Stop(
            f"The request needs about {session.context_size:,} tokens even after compaction, and "
            f"{session.model.name} takes {window:,}. The largest parts: {largest}. "
            "Shorten them, or use a model with a larger window."
        )


def _limit(session: Session, window: int) -> int:
    limit = int(window * session.board.settings(Settings).threshold)
    usable = usable_window(session) or window
    return min(limit, int(usable * TIER_SHARE)) if usable < window else limit


def report(session: Session) -> str:
    session.next_request()
    size, window = session.context_size, session.model.context_window
    if window:
        limit = _limit(session, window)
        head = f"{size:,} of {window:,} tokens ({size / window:.0%}). Compacts past {limit:,}."
        if tier := session.model.price_tier:
            head += f" The price rises past {tier:,}."
    else:
        head = (
            f"{size:,} tokens. The window of {session.model.name} is unknown: set context_window."
        )
    rows = bars(_parts(session), lambda count: f"{count:,.0f}")
    return "\n".join([head, "", "By estimate:", *rows])


def _parts(session: Session) -> Counter[str]:
    return WindowParts(session.log.path()).tokens
